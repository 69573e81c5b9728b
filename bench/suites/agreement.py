"""Accelerated models against PyG's in `float64`: their outputs and their gradients. Nothing is timed."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from harness import graphs, workloads
from harness.context import Absent, Bench, Results
from harness.report import Row
from omnatomic import pyg
from torch_geometric import nn

from .shared import set_up

WIDTH = 64
HEADS = 4
# In float32, rounding can change which of two edges is a maximum, and so its gradient.
LIMITS = {torch.float64: 1e-8, torch.float32: 1e-2}
LAYERS: dict[str, Callable[[], Any]] = {
    "GCN": lambda: nn.GCNConv(WIDTH, WIDTH),
    "GraphSAGE": lambda: nn.SAGEConv(WIDTH, WIDTH),
    "GIN": lambda: nn.GINConv(torch.nn.Linear(WIDTH, WIDTH)),
    "GAT": lambda: nn.GATConv(WIDTH, WIDTH // HEADS, HEADS),
    "PNA": lambda: nn.PNAConv(
        WIDTH, WIDTH, ["mean", "max", "var"], ["amplification"], torch.ones(20)
    ),
}


def graph(bench: Bench, seed: int = 0) -> tuple[Any, Any]:
    """Features and edges, few enough for PyG to hold in `float64`."""
    listed = graphs.resized(
        workloads.graphs("agreement")[0], 10_000 if bench.tiny else 400_000
    )
    edge_index = torch.from_numpy(graphs.make(listed, seed=seed))
    features = torch.randn(listed.nodes, WIDTH)
    return features.to(bench.torch_device), edge_index.to(bench.torch_device)


def models(name: str, device: Any) -> tuple[Any, Any]:
    """Two layers as PyG has them, and accelerated."""
    plain = torch.nn.ModuleList([LAYERS[name]() for _ in range(2)]).to(device)
    return plain, pyg.accelerate(copy.deepcopy(plain))


def step(model: Any, x: Any, edge_index: Any) -> list[Any]:
    """The output, and the gradients of all parameters as one vector."""
    for layer in model:
        x = torch.nn.functional.layer_norm(layer(x, edge_index), [WIDTH]).tanh()
    gradients = torch.autograd.grad(x.sin().sum(), list(model.parameters()))
    return [x.detach(), torch.cat([each.flatten() for each in gradients])]


def judged(name: str, got: list[Any], expected: list[Any]) -> Row:
    errors = [(a - b).norm() / b.norm() for a, b in zip(got, expected)]
    title = "The greatest relative error of an output or a gradient"
    return Row(
        title,
        name,
        torch.stack(errors).max().item(),
        notes={"Limit": LIMITS[got[0].dtype]},
    )


def call(bench: Bench, name: str) -> Iterator[Row]:
    x, edge_index = graph(bench)
    plain, fused = models(name, bench.torch_device)
    expected = step(plain.double(), x.double(), edge_index)
    for dtype in (torch.float32, torch.float64):
        # A GPU plans an edge index when it comes back.
        for _ in range(2):
            got = step(fused.to(dtype), x.to(dtype), edge_index)
        if reasons := pyg.unfused(fused):
            sys.exit(f"{name} is not fused: {reasons}")
        yield judged(f"{name}, {dtype}", got, expected)


def capture(bench: Bench, name: str) -> Iterator[Row]:
    """A step is captured on one graph, and replayed on that and then on another."""
    x, edge_index = graph(bench)
    plain, fused = models(name, bench.torch_device)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(fused, x, edge_index)
    torch.cuda.current_stream().wait_stream(side)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        got = step(fused, x, edge_index)
    for which in ("the same edges", "new edges"):
        captured.replay()
        expected = step(plain.double(), x.double(), edge_index)
        yield judged(f"{name}, {which}", got, expected)
        edge_index.copy_(graph(bench, seed=1)[1])


def each_layer(bench: Bench, check: Callable[[Bench, str], Iterator[Row]]) -> Results:
    yield set_up(bench)
    wrong = []
    for name in LAYERS:
        for row in check(bench, name):
            yield row
            if not row.ours <= row.notes["Limit"]:
                wrong.append(row.workload)
    if wrong:
        sys.exit(f"these differ from PyG's: {'; '.join(wrong)}")


def called(bench: Bench) -> Results:
    return each_layer(bench, call)


def captured(bench: Bench) -> Results:
    if bench.torch_device.type != "cuda":
        raise Absent(f"the {bench.torch_device.type} has no CUDA graphs")
    return each_layer(bench, capture)
