"""The graphs, the networks and the measurements that `train.py` and the benchmarks share."""

import ctypes
import itertools
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import nn

WIDTH, CLASSES, HEADS = 64, 16, 4
KINDS = ["GCN", "GraphSAGE", "GIN", "GAT", "PNA"]


class Data(NamedTuple):
    features: Tensor
    edges: Tensor
    labels: Tensor


def social_graph() -> tuple[str, Tensor]:
    """The MUSAE GitHub graph from the folder `OMNATOMIC_DATA`, or a made-up one of its size."""
    folder = Path(os.environ.get("OMNATOMIC_DATA", "."))
    files = [folder / f"github-graph.{end}.npy" for end in ("src", "dst")]
    is_real = all(file.exists() for file in files)
    if is_real:
        edges = torch.tensor(np.stack([np.load(file) for file in files])).long()
    else:
        edges = skewed_graph(37_700, 289_003)
    return "GitHub" if is_real else "made-up", torch.cat([edges, edges.flip(0)], 1)


def skewed_graph(nodes: int, edges: int) -> Tensor:
    """Uniform sources, and targets in proportion to their rank to the power of -0.7."""
    ranks = torch.multinomial(torch.arange(1, nodes + 1) ** -0.7, edges, replacement=True)
    return torch.stack([torch.randint(nodes, (edges,)), torch.randperm(nodes)[ranks]])


def task(edges: Tensor) -> Data:
    """Random features, with labels that only a node's neighbours can tell."""
    features = torch.randn(int(edges.max()) + 1, WIDTH)
    votes = torch.zeros(len(features), CLASSES).index_add(0, edges[1], features[edges[0], :CLASSES])
    return Data(features, edges, votes.argmax(1))


class Network(torch.nn.Module):
    """Two layers of one kind."""

    def __init__(self, kind: str, edges: Tensor) -> None:
        super().__init__()
        aggregators = ["mean", "min", "max", "std"]
        scalers, degrees = ["identity", "amplification", "attenuation"], edges[1].bincount()
        layer: Callable[[int], torch.nn.Module] = {
            "GCN": lambda out: nn.GCNConv(WIDTH, out),
            "GraphSAGE": lambda out: nn.SAGEConv(WIDTH, out),
            "GIN": lambda out: nn.GINConv(torch.nn.Linear(WIDTH, out)),
            "GAT": lambda out: nn.GATConv(WIDTH, WIDTH // HEADS, HEADS, concat=out == WIDTH),
            "PNA": lambda out: nn.PNAConv(WIDTH, out, aggregators, scalers, degrees.bincount()),
        }[kind]
        self.first, self.second = layer(WIDTH), layer(CLASSES)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        scores: Tensor = self.second(self.first(features, edges).relu(), edges)
        return scores


def trainer(model: torch.nn.Module, batches: list[Data]) -> Callable[[], tuple[float, float]]:
    """Each call trains on the next batch, and returns the loss and the milliseconds."""
    optimizer, upcoming = torch.optim.Adam(model.parameters(), 0.01), itertools.cycle(batches)

    def step() -> tuple[float, float]:
        features, edges, labels = next(upcoming)
        # As from a loader, which makes each batch's tensors anew.
        edges = edges.clone() if len(batches) > 1 else edges
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(features, edges), labels)
        loss.backward()
        optimizer.step()
        return loss.item(), 1e3 * (time.perf_counter() - start)

    return step


def peak_mib(work: Callable[[], object]) -> float:
    """How far `work` raises the resident memory of this process. It needs Linux and glibc."""

    def status(key: str) -> float:
        return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    work()
    return status("VmHWM") - before
