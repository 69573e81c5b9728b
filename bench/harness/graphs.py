"""Makes the graphs of the list, as int64 arrays of two rows: the sources and the targets."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .workloads import Graph


def resized(graph: Graph, edges: int) -> Graph:
    """The same kind, with as many edges a node."""
    return replace(graph, edges=edges, nodes=graph.nodes * edges // graph.edges)


def real_social(graph: Graph) -> Any:
    """GitHub's graph from the folder `OMNATOMIC_DATA`, if it is there and has the size asked for."""
    files = real_files()
    if not files:
        return None
    edges = np.stack([np.load(file) for file in files]).astype(np.int64)
    return edges if edges.shape[1] == graph.edges else None


def real_files() -> list[Path]:
    folder = Path(os.environ.get("OMNATOMIC_DATA", "."))
    files = [folder.resolve() / f"github-graph.{end}.npy" for end in ("src", "dst")]
    return files if all(file.exists() for file in files) else []


def provenance() -> str:
    return "the social graph is " + ("GitHub's" if real_files() else "made up")


def skewed(graph: Graph, rng: Any) -> Any:
    odds = np.arange(1, graph.nodes + 1) ** -0.7
    shuffled = rng.permutation(graph.nodes)
    targets = shuffled[rng.choice(graph.nodes, graph.edges, p=odds / odds.sum())]
    return np.stack([rng.integers(0, graph.nodes, graph.edges), targets])


def hub(graph: Graph, rng: Any) -> Any:
    edges = skewed(graph, rng)
    edges[1, rng.random(graph.edges) < 0.5] = 7
    return edges


def social(graph: Graph, rng: Any) -> Any:
    edges = real_social(graph)
    return both_ways(skewed(graph, rng) if edges is None else edges)


def trees(graph: Graph, rng: Any) -> Any:
    """Each node but the first is joined to an earlier one."""
    children = np.arange(1, graph.nodes)
    return both_ways(np.stack([children, rng.integers(0, children)]))


def both_ways(edges: Any) -> Any:
    return np.concatenate([edges, edges[::-1]], 1)


PATTERNS = {pattern.__name__: pattern for pattern in (skewed, hub, social, trees)}


def make(graph: Graph, copies: int = 1, seed: int = 0) -> Any:
    """The edges of so many graphs of this kind, side by side."""
    rng = np.random.default_rng(seed)
    pattern = PATTERNS[graph.pattern]
    parts = [pattern(graph, rng) + nth * graph.nodes for nth in range(copies)]
    return np.concatenate(parts, 1)
