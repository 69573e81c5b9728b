"""Prints the times of planned runs and of their peers, after checking that the results agree.

Usage: planned.py DIR [SRC.npy DST.npy]
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import json
import mmap
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch
from timing import THREADS, median_ms, scatter
from torch_geometric.utils import softmax

Row = dict[str, Any]
RNG = np.random.default_rng(0)
REPEAT = 15


@dataclass
class Graph:
    name: str
    nodes: int
    sources: Any
    targets: Any
    widths: tuple[int, ...]


def skewed(nodes: int, edges: int) -> tuple[Any, Any]:
    odds = np.arange(1, nodes + 1) ** -0.7
    targets = RNG.permutation(nodes)[RNG.choice(nodes, edges, p=odds / odds.sum())]
    return RNG.integers(0, nodes, edges), targets


def graphs(files: list[str]) -> Iterator[Graph]:
    a, b = map(np.load, files) if files else skewed(37_700, 289_003)
    yield Graph(
        "social",
        int(max(a.max(), b.max())) + 1,
        np.r_[a, b],
        np.r_[b, a],
        (7, 16, 64, 100, 128),
    )
    yield Graph("skewed", 170_000, *skewed(170_000, 2_300_000), (16, 33, 64, 128))
    sources, targets = skewed(100_000, 1_000_000)
    yield Graph(
        "hub",
        100_000,
        sources,
        np.where(RNG.random(len(targets)) < 0.5, 7, targets),
        (16, 64),
    )


def share(work: Path, name: str, array: Any) -> Any:
    """Saves an array for the program, and returns a tensor of it on huge pages, as the program's is."""
    np.save(work / f"{name}.npy", array)
    return tensor(array)


def tensor(array: Any) -> Any:
    memory = mmap.mmap(-1, array.nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    copy = np.frombuffer(memory, array.dtype).reshape(array.shape)
    copy[...] = array
    return torch.from_numpy(copy)


def normal(*shape: int) -> Any:
    return RNG.standard_normal(shape, np.float32)


def planned(work: Path, expected: Any, *flags: str) -> Row:
    """Times a planned run of values.npy, whose result must be `expected` but for rounding."""
    report = scatter(work, REPEAT, "--plan", "--values=values.npy", *flags)
    error = np.linalg.norm(np.load(work / "out.npy") - expected.numpy())
    if not error <= 1e-4 * np.linalg.norm(expected.numpy()):
        sys.exit(f"omnatomic differs from PyTorch by {error}, with {flags}")
    return report


def layer(work: Path, graph: Graph, width: int) -> Row:
    """Gather, scale and reduce. The peers are given edges that are sorted already."""
    weights, nodes = RNG.random(len(graph.targets), np.float32), graph.nodes
    order = np.argsort(graph.targets, kind="stable")
    offsets = np.r_[0, np.bincount(graph.targets, minlength=nodes).cumsum()]
    share(work, "weights", weights)
    x, scales = share(work, "values", normal(nodes, width)), tensor(weights[order])
    csr = [
        (tensor(offsets.astype(kind)), tensor(graph.sources[order].astype(kind)))
        for kind in (np.int32, np.int64)
    ]
    matrices = [
        torch.sparse_csr_tensor(*parts, scales, (nodes, nodes)) for parts in csr
    ]
    matrix = scipy.sparse.csr_array(
        (scales.numpy(), csr[0][1].numpy(), csr[0][0].numpy()), (nodes, nodes)
    )

    def bag(starts: Any, rows: Any) -> Any:
        return torch.nn.functional.embedding_bag(
            rows,
            x,
            starts,
            mode="sum",
            per_sample_weights=scales,
            include_last_offset=True,
        )

    def best(*reduce: str) -> float:
        return min(
            median_ms(partial(torch.sparse.mm, each, x, *reduce)) for each in matrices
        )

    def ours(expected: Any, *flags: str) -> Row:
        return planned(
            work,
            expected,
            "--index=targets.npy",
            "--source=sources.npy",
            "--weights=weights.npy",
            *flags,
        )

    edges = (weights, (graph.targets.astype(np.int32), graph.sources.astype(np.int32)))
    coo = scipy.sparse.coo_array(edges, (nodes, nodes))
    sums = ours(bag(*csr[0]))
    return {
        "graph": graph.name,
        "width": width,
        "simd": sums["simd"],
        "sum_ms": sums["median_ms"],
        "bag_ms": min(median_ms(partial(bag, *parts), REPEAT) for parts in csr),
        "csr_ms": min(best(), best("sum")),
        "scipy_ms": median_ms(lambda: matrix @ x.numpy(), 3),
        "exact_ms": ours(bag(*csr[0]), "--exact")["median_ms"],
        "mean_ms": ours(torch.sparse.mm(matrices[0], x, "mean"), "--reduce=mean")[
            "median_ms"
        ],
        "torch_mean_ms": best("mean"),
        "max_ms": ours(torch.sparse.mm(matrices[0], x, "amax"), "--reduce=maximum")[
            "median_ms"
        ],
        "torch_max_ms": best("amax"),
        "plan_ms": sums["plan_ms"],
        "tocsr_ms": median_ms(coo.tocsr, 3),
    }


def attention(work: Path, graph: Graph, heads: int) -> Row:
    scores = share(work, "values", normal(len(graph.targets), heads).squeeze())
    index = tensor(graph.targets.astype(np.int64))

    def peer() -> Any:
        return softmax(scores, index, num_nodes=graph.nodes)

    report = planned(work, peer(), "--index=targets.npy", "--reduce=softmax")
    return {
        "job": f"softmax of {heads} on {graph.name}",
        "peer": "PyG",
        "peer_ms": median_ms(peer),
        "ours_ms": report["median_ms"],
    }


def segments(work: Path) -> Row:
    items, bins = 1 << 24, 1 << 20
    counts = np.bincount(RNG.integers(0, bins, items), minlength=bins)
    offsets, values = (
        share(work, "offsets", np.r_[0, counts.cumsum()]),
        share(work, "values", normal(items)),
    )

    def peer() -> Any:
        return torch.segment_reduce(values, "sum", offsets=offsets, unsafe=True)

    report = planned(work, peer(), "--offsets=offsets.npy")
    return {
        "job": "sum of 2^24 over 2^20 offsets",
        "peer": "`torch.segment_reduce`",
        "peer_ms": median_ms(peer),
        "ours_ms": report["median_ms"],
    }


def main(work: Path, files: list[str]) -> None:
    warnings.filterwarnings("ignore", "Sparse")
    torch.set_num_threads(THREADS)
    layers, others = [], [segments(work)]
    for graph in graphs(files):
        share(work, "sources", graph.sources.astype(np.int32))
        share(work, "targets", graph.targets.astype(np.int32))
        layers += [layer(work, graph, width) for width in graph.widths]
        others += [
            attention(work, graph, heads) for heads in (1, 8) if graph.name != "hub"
        ]
    print(json.dumps({"layers": layers, "others": others}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
