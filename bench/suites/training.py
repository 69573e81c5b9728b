"""Training steps of whole models beside PyG's: on one graph, and on a new batch each step."""

from __future__ import annotations

import copy
import itertools
import sys
from collections.abc import Callable
from typing import Any

import torch
from harness import graphs, workloads
from harness.context import Bench, Results
from harness.report import Row
from omnatomic import pyg
from torch.utils._pytree import tree_map_only
from torch_geometric.utils import to_torch_csr_tensor

from .models import ON_MOLECULES, ON_ONE_GRAPH, TWO_LAYERS, Batch, Model
from .shared import peak_mib, set_up, touch_heap

# More than a layer remembers, so that none is recognised when its turn comes again.
BATCHES = 20
MOLECULES = 256
# For the turns of one row.
PATIENCE_MS = 2500


def trainer(model: Model, module: Any, batches: list[Batch]) -> Callable[[], None]:
    """Each call is the forward pass, the backward pass and Adam, on the next batch."""
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    # Copies, or each contender would fetch the next one's batch into the cache.
    upcoming = itertools.cycle(tree_map_only(torch.Tensor, torch.clone, batches))

    def step() -> None:
        arguments, labels = next(upcoming)
        optimizer.zero_grad()
        model.loss(module(*arguments), labels).backward()
        optimizer.step()

    return step


def prepared(
    bench: Bench, name: str, model: Model, edges: list[Any], nodes: int
) -> tuple[list[Any], list[Batch]]:
    """PyG's module and an accelerated copy that gives the same outputs, and the batches."""
    tensors = [torch.from_numpy(each.copy()) for each in edges]
    batches = [model.batch(each, nodes) for each in tensors]
    batches = tree_map_only(torch.Tensor, lambda t: t.to(bench.torch_device), batches)
    plain = model.make(tensors[0]).to(bench.torch_device)
    # A copy of its own, since it would keep the plans that the timed one is to make.
    checked = pyg.accelerate(copy.deepcopy(plain))
    with torch.no_grad():
        expected = plain(*batches[0].arguments)
        difference = checked(*batches[0].arguments) - expected
    # Of the mean, since rounding can move a deviation across PNA's cut-off.
    if not (error := difference.abs().mean() / expected.abs().mean()) < 1e-3:
        sys.exit(f"{name}: the outputs differ by {error:.2g} of their size")
    return [copy.deepcopy(plain), pyg.accelerate(copy.deepcopy(plain))], batches


def with_csr(model: Model, batch: Batch) -> Callable[[], None]:
    """PyG at its best: an SpMM, and for GCN a normalisation that is kept."""
    features, edges = batch.arguments
    module = model.make(edges)
    module.first.cached = module.second.cached = True
    adjacency = to_torch_csr_tensor(edges.flip(0), size=len(features))
    return trainer(model, module, [Batch((features, adjacency), batch.labels)])


def compare(bench: Bench, name: str, model: Model, edges: list[Any], nodes: int) -> Row:
    modules, batches = prepared(bench, name, model, edges, nodes)
    steps = {
        who: trainer(model, module, batches)
        for who, module in zip(["PyG", "omnatomic"], modules)
    }
    notes: dict[str, object] = {}
    if bench.on_cpu:
        peaks = {f"{who}, MiB": peak_mib(step) for who, step in steps.items()}
        notes.update(peaks)
        touch_heap(max(peaks.values()))
        if name in ("GCN", "GraphSAGE", "GIN"):
            steps["PyG with CSR"] = with_csr(model, batches[0])
    times = dict(zip(steps, bench.race(list(steps.values()), 15, PATIENCE_MS)))
    # A GPU does not plan a new batch.
    if len(batches) == 1 and (reasons := pyg.unfused(modules[1])):
        sys.exit(f"{name} is not fused: {reasons}")
    ours = times.pop("omnatomic")
    if bench.on_cpu:
        notes = {"Over plain PyG": f"{times['PyG'] / ours:.1f}×", **notes}
    return Row("A training step, in milliseconds", name, ours, times, notes)


def measure(bench: Bench) -> Results:
    chosen = bench.chosen([*ON_ONE_GRAPH, *ON_MOLECULES])
    yield f"{set_up(bench)}; {graphs.provenance()}"
    whole, small = workloads.graphs("training")
    edges = graphs.make(graphs.resized(whole, 5000) if bench.tiny else whole)
    for name in chosen:
        if name in ON_ONE_GRAPH:
            yield compare(bench, name, ON_ONE_GRAPH[name], [edges], whole.nodes)
        else:
            size = 4 if bench.tiny else MOLECULES
            title = f"{name}, {small.name} × {size}"
            drawn = draw(bench, small, size)
            yield compare(bench, title, ON_MOLECULES[name], drawn, small.nodes)


def draw(bench: Bench, graph: workloads.Graph, size: int) -> list[Any]:
    return [
        graphs.make(graph, size, seed) for seed in range(2 if bench.tiny else BATCHES)
    ]


def batches(bench: Bench) -> Results:
    yield set_up(bench)
    [graph] = workloads.graphs("batches")
    models = TWO_LAYERS | ON_MOLECULES
    for size in graph.batches[:1] if bench.tiny else graph.batches:
        edges = draw(bench, graph, size)
        for name in bench.chosen(models):
            modules, made = prepared(bench, name, models[name], edges, graph.nodes)
            steps = [trainer(models[name], module, made) for module in modules]
            # Telling 0.97 from 1 takes many turns, which short steps can afford.
            theirs, ours = bench.race(steps, 300, PATIENCE_MS)
            title = "A step on a new batch each time, in milliseconds"
            yield Row(title, f"{name}, {graph.name} × {size}", ours, {"PyG": theirs})
