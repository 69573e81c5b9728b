"""A step of each of PyG's stock layers, forward and backward: its time and its peak memory."""

from __future__ import annotations

import copy
import gc
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import omnatomic
import torch
from harness import graphs, markdown, workloads
from harness.context import Bench, Results
from harness.report import Row
from omnatomic import pyg
from torch.utils._pytree import tree_leaves

from .shared import LAYERS, WIDTH, output_of, peak_mib, set_up, touch_heap

TITLES = {
    "copy": "Layers that copy or scale a row",
    "elementwise": "Layers whose messages are elementwise, dots or a softmax",
    "network": "Layers with a network or a matrix for each edge",
}
GROWN = ["GCNConv", "GATv2Conv", "TransformerConv", "ResGatedGraphConv", "EdgeConv"]
# For the turns of one layer.
PATIENCE_MS = 1200

# Or each collection below would walk all of PyTorch's objects.
gc.freeze()

# It gives the output, and then the gradients.
Step = Callable[[], list[Any]]


def inputs(name: str, nodes: int, edges: Any) -> tuple[Any, ...]:
    """What belongs to the nodes needs a gradient. The attributes of the edges are data."""
    arguments = LAYERS[name].arguments(torch.randn(nodes, WIDTH), edges.clone())
    for each in tree_leaves(arguments):
        each.requires_grad_(each.is_floating_point() and len(each) == nodes)
    return tuple(arguments)


def stepper(layer: Any, arguments: tuple[Any, ...]) -> Step:
    leaves = [*tree_leaves(arguments), *layer.parameters()]
    learned = [each for each in leaves if each.requires_grad]
    # Not ones, with which the gradient of a softmax or a normalisation would vanish.
    slopes = torch.linspace(-1, 2, 4 * WIDTH)

    def step() -> list[Any]:
        out = output_of(layer(*arguments))
        grad = slopes[: out.shape[-1]].expand_as(out).contiguous()
        gradients = torch.autograd.grad(out, learned, grad, materialize_grads=True)
        return [out.detach(), *gradients]

    return step


def first_step(step: Step) -> tuple[float, list[Any]]:
    """Its peak memory, plans included. Then its output, and all its gradients as one vector."""
    results: list[Any] = []
    gc.collect()
    omnatomic.empty_cache()
    mib = peak_mib(lambda: results.extend(step()))
    return mib, [results[0], torch.cat([each.flatten() for each in results[1:]])]


def is_compiled(bench: Bench, name: str) -> bool:
    return name in bench.compiled or "all" in bench.compiled


def compare(bench: Bench, name: str, nodes: int, edges: Any) -> Row:
    arguments = inputs(name, nodes, edges)
    plain = LAYERS[name].make(WIDTH)
    fused = pyg.accelerate(copy.deepcopy(plain))
    steps = {"omnatomic": stepper(fused, arguments), "PyG": stepper(plain, arguments)}
    if is_compiled(bench, name):
        torch.compiler.reset()
        steps["PyG, compiled"] = stepper(torch.compile(plain, dynamic=False), arguments)
        steps["PyG, compiled"]()
    mib, results = {}, {}
    for who, step in steps.items():
        mib[who], results[who] = first_step(step)
    for got, expected in zip(results["omnatomic"], results["PyG"]):
        # Loose, since rounding can change which of two edges is a maximum.
        if not (error := (got - expected).norm() / expected.norm()) < 2e-2:
            sys.exit(f"{name} differs from PyG's by {error:.2g} of its norm")
    touch_heap(max(mib.values()))
    times = dict(zip(steps, bench.race(list(steps.values()), 5, PATIENCE_MS)))
    ours = mib.pop("omnatomic")
    notes = {
        "PyG, MiB": min(mib.values()),
        "omnatomic, MiB": ours,
        "Less memory": f"{markdown.number(min(mib.values()) / max(ours, 1))}×",
        "Fused": "no" if pyg.unfused(fused) else "yes",
    }
    title = f"{TITLES[LAYERS[name].kind]}, in milliseconds"
    return Row(title, name, times.pop("omnatomic"), times, notes)


def sized(bench: Bench, suite: str) -> workloads.Graph:
    [graph] = workloads.graphs(suite)
    return graphs.resized(graph, 2000) if bench.tiny else graph


def measure(bench: Bench) -> Results:
    if unknown := {*bench.compiled} - {*LAYERS, "all", "none"}:
        sys.exit(f"there is no stock layer {min(unknown)} to compile")
    # PyG's are about its optional packages.
    warnings.simplefilter("ignore")
    yield f"{set_up(bench)}; {graphs.provenance()}"
    graph = sized(bench, "stock")
    edges = torch.from_numpy(graphs.make(graph))
    kinds = list(TITLES)
    for name in sorted(bench.chosen(LAYERS), key=lambda n: kinds.index(LAYERS[n].kind)):
        yield compare(bench, name, graph.nodes, edges)


def growth(bench: Bench) -> Results:
    yield set_up(bench)
    graph = sized(bench, "growth")
    few, many = (
        torch.from_numpy(graphs.make(replace(graph, edges=factor * graph.edges)))
        for factor in (1, 10)
    )
    for name in bench.chosen(LAYERS) if bench.only else GROWN:
        layer = pyg.accelerate(LAYERS[name].make(WIDTH))
        # Code that is run for the first time would count as memory.
        stepper(layer, inputs(name, graph.nodes, few))()
        steps = [stepper(layer, inputs(name, graph.nodes, e)) for e in (few, many)]
        small, large = (first_step(step)[0] for step in steps)
        short, long = bench.race(steps, 5, PATIENCE_MS)
        notes = {
            "With ten times the edges": long,
            "Times as long": long / short,
            "MiB": small,
            "MiB with ten times": large,
            "Bytes for each added edge": (large - small) * 2**20 / (9 * graph.edges),
        }
        yield Row("A step of one layer, in milliseconds", name, short, notes=notes)
