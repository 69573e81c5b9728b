"""time_planned.py DEVICE EDGES FOLDER [PROGRAM...]: prints a line of JSON for each graph and width.

It times a gather, scale and sum beside PyTorch's CSR product, and fails if the two differ. With a
PROGRAM, that makes the plan. Without, the Python package does, and its gradient is checked too.
"""

from __future__ import annotations

import importlib
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np  # type: ignore[import-not-found, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]
from time_torch import RUNS, median_ms, prepare  # type: ignore[import-not-found]

WIDTHS = [1, 16, 64]
EDGES_A_NODE = 14


class Layer(NamedTuple):
    """The numbers are small and whole, so every order of adding gives the same sums."""

    index: Any
    source: Any
    weights: Any
    values: Any

    def matrix(self) -> Any:
        nodes, order = len(self.values), self.index.argsort(stable=True)
        ends = torch.bincount(self.index, minlength=nodes).cumsum(0)
        parts = torch.cat([ends.new_zeros(1), ends]).int(), self.source[order].int()
        return torch.sparse_csr_tensor(*parts, self.weights[order], (nodes, nodes))


def layer(graph: str, edges: int, width: int) -> Layer:
    nodes = edges // EDGES_A_NODE
    if graph == "skewed":
        index = torch.randperm(nodes)[(torch.rand(edges) ** 3 * nodes).long() % nodes]
    else:
        index = torch.randint(nodes, [edges]) * torch.randint(2, [edges])
    weights, values = torch.randint(1, 3, [edges]), torch.randint(-3, 4, [nodes, width])
    return Layer(index, torch.randint(nodes, [edges]), weights.float(), values.float())


def by_program(given: Layer, folder: Path, program: list[str]) -> tuple[float, Any]:
    command = [*program, "--plan", f"--repeat={RUNS}", f"--bins={len(given.values)}"]
    for name, array in given._asdict().items():
        np.save(folder / f"planned-{name}.npy", array.cpu().numpy())
        command += [f"--{name}", str(folder / f"planned-{name}.npy")]
    out = folder / "planned-out.npy"
    report = json.loads(subprocess.check_output([*command, "--out", out]))
    return report["median_ms"], torch.from_numpy(np.load(out))


def by_package(given: Layer, wait: Callable[[], None]) -> tuple[float, Any]:
    package = importlib.import_module("omnatomic")
    plan = package.Plan(given.index, len(given.values), source=given.source)
    values = given.values.clone().requires_grad_()
    out = plan.gather_reduce(values, given.weights)
    out.backward(given.values)
    back = Layer(given.source, given.index, given.weights, given.values)
    if not torch.equal(values.grad, back.matrix() @ given.values):
        sys.exit("the gradient differs from PyTorch's")
    took = median_ms(lambda: plan.gather_reduce(given.values, given.weights), wait)
    return took, out.detach().cpu()


def main(name: str, edges: str, folder: str, *program: str) -> None:
    device, setting, wait = prepare(name)

    def compare(graph: str, width: int) -> dict[str, object]:
        given = Layer(*(array.to(device) for array in layer(graph, int(edges), width)))
        if program:
            ours, out = by_program(given, Path(folder), list(program))
        else:
            ours, out = by_package(given, wait)
        matrix = given.matrix()
        if not torch.equal(out, (matrix @ given.values).cpu()):
            sys.exit(f"the sums of {graph} differ from PyTorch's at width {width}")
        theirs = median_ms(lambda: matrix @ given.values, wait)
        return {"workload": f"{graph} × {width}", "ours": ours, "ms": theirs}

    torch.manual_seed(0)
    for graph in ["skewed", "hub"]:
        for width in WIDTHS:
            print(json.dumps(compare(graph, width) | {"setting": setting}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
