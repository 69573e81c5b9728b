"""compare_pyg.py PART DEVICE EDGES: prints a line of JSON for each model that it tries.

PART is `results`, `capture` or `speed`. The first two fail if an accelerated model's outputs or
gradients differ from those of PyG in `float64`.
"""

from __future__ import annotations

import copy
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]
from omnatomic import pyg  # type: ignore[import-not-found, unused-ignore]
from time_torch import absent, median_ms, prepare  # type: ignore[import-not-found]
from torch_geometric import nn  # type: ignore[import-not-found, unused-ignore]

WIDTH = 64
HEADS = 4
EDGES_A_NODE = 14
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
Record = dict[str, Any]


def graph(edges: int, device: Any) -> tuple[Any, Any]:
    """Features, and edges of which a few nodes take many."""
    nodes = edges // EDGES_A_NODE
    targets = (torch.rand(edges) ** 2 * nodes).long() % nodes
    edge_index = torch.stack([torch.randint(nodes, [edges]), targets])
    return torch.randn(nodes, WIDTH).to(device), edge_index.to(device)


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


def judged(name: str, got: list[Any], expected: list[Any]) -> Record:
    errors = [(a - b).norm() / b.norm() for a, b in zip(got, expected)]
    error = torch.stack(errors).max().item()
    return {"workload": name, "error": error, "limit": LIMITS[got[0].dtype]}


def results(name: str, edges: int, device: Any) -> Iterator[Record]:
    x, edge_index = graph(edges, device)
    plain, fused = models(name, device)
    expected = step(plain.double(), x.double(), edge_index)
    for dtype in (torch.float32, torch.float64):
        # A GPU plans an edge index when it comes back.
        for _ in range(2):
            got = step(fused.to(dtype), x.to(dtype), edge_index)
        if reasons := pyg.unfused(fused):
            sys.exit(f"{name} is not fused: {reasons}")
        yield judged(f"{name}, {dtype}", got, expected)


def capture(name: str, edges: int, device: Any) -> Iterator[Record]:
    """A step is captured on one graph, and replayed on that and then on another."""
    if device.type != "cuda":
        absent(f"the {device.type} has no CUDA graphs")
    x, edge_index = graph(edges, device)
    plain, fused = models(name, device)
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
        edge_index.copy_(graph(edges, device)[1])


def speed(
    name: str, edges: int, device: Any, wait: Callable[[], None]
) -> Iterator[Record]:
    def on_new_edges(model: Any, x: Any, edge_index: Any) -> object:
        return step(model, x, edge_index.clone())

    for kind, work, size in [
        ("graph", step, edges),
        ("batches", on_new_edges, edges // 10),
    ]:
        data = graph(size, device)
        times = []
        for model in models(name, device):
            work(model, *data)
            times.append(median_ms(partial(work, model, *data), wait))
        yield {"workload": name, "kind": kind, "ms": times[0], "ours": times[1]}


def main(part: str, device_name: str, edges: str) -> None:
    device, setting, wait = prepare(device_name)
    parts: dict[str, Callable[[str, int, Any], Iterator[Record]]] = {
        "results": results,
        "capture": capture,
        "speed": partial(speed, wait=wait),
    }
    torch.manual_seed(0)
    wrong = []
    for name in LAYERS:
        for record in parts[part](name, int(edges), device):
            print(json.dumps(record | {"setting": setting}), flush=True)
            if "error" in record and not record["error"] <= record["limit"]:
                wrong.append(record["workload"])
    if wrong:
        sys.exit(f"these differ from PyG's: {'; '.join(wrong)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
