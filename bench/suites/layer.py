"""A planned gather, scale and sum on any device, beside PyTorch's CSR product.

The numbers are small and whole, so every order of adding gives the same sums, and they must be equal.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from harness import graphs, workloads
from harness.context import Bench, Results
from harness.report import Row

WIDTHS = [1, 16, 64]


class Layer(NamedTuple):
    """The tensors of a gather, scale and reduce, named as the program's flags are."""

    index: Any
    source: Any
    weights: Any
    values: Any

    def csr(self, dtype: Any) -> list[Any]:
        """The offsets, the sources and the weights, sorted by bin."""
        order = self.index.argsort(stable=True)
        ends = torch.bincount(self.index, minlength=len(self.values)).cumsum(0)
        offsets = torch.cat([ends.new_zeros(1), ends])
        return [offsets.to(dtype), self.source[order].to(dtype), self.weights[order]]

    def matrix(self) -> Any:
        return torch.sparse_csr_tensor(*self.csr(torch.int32), [len(self.values)] * 2)

    def save(self, bench: Bench) -> list[str]:
        """Returns the flags that plan and run it."""
        for name, tensor in self._asdict().items():
            bench.save(name, tensor.cpu().numpy())
        files = [f"--{name}={name}.npy" for name in self._fields]
        return ["--plan", f"--bins={len(self.values)}", *files]


def compare(bench: Bench, ours: Callable[[Layer], tuple[float, Any]]) -> Results:
    """`ours` gives our time and our sums."""

    def row(name: str, layer: Layer) -> Row:
        took, sums = ours(layer)
        matrix = layer.matrix()
        if not torch.equal(sums.cpu(), (matrix @ layer.values).cpu()):
            sys.exit(f"the sums of {name} differ from PyTorch's")
        peers = {"PyTorch's CSR product": bench.best_ms(lambda: matrix @ layer.values)}
        return Row("Gather, scale and sum, in milliseconds", name, took, peers)

    for listed in workloads.graphs("layer"):
        graph = graphs.resized(listed, 300) if bench.tiny else listed
        source, index = torch.from_numpy(graphs.make(graph))
        for width in WIDTHS:
            weights = torch.randint(1, 3, [graph.edges]).float()
            values = torch.randint(-3, 4, [graph.nodes, width]).float()
            tensors = (
                each.to(bench.torch_device) for each in (index, source, weights, values)
            )
            yield row(f"{graph.name} × {width}", Layer(*tensors))


def by_program(bench: Bench) -> Results:
    def ours(layer: Layer) -> tuple[float, Any]:
        report = bench.scatter(5, *layer.save(bench))
        return report["median_ms"], torch.from_numpy(bench.load("out"))

    return compare(bench, ours)


def by_package(bench: Bench) -> Results:
    # Here, since the other suites of this file and its users run without it.
    import omnatomic

    def ours(layer: Layer) -> tuple[float, Any]:
        plan = omnatomic.Plan(layer.index, len(layer.values), source=layer.source)
        values = layer.values.clone().requires_grad_()
        sums = plan.gather_reduce(values, layer.weights)
        sums.backward(layer.values)
        back = layer._replace(index=layer.source, source=layer.index)
        if not torch.equal(values.grad, back.matrix() @ layer.values):
            sys.exit("the gradient differs from PyTorch's")
        took = bench.best_ms(lambda: plan.gather_reduce(layer.values, layer.weights))
        return took, sums.detach()

    return compare(bench, ours)
