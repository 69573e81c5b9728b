"""Runs a program on the Rust engine: any on the CPU, and an SpMM on a GPU too."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _engine, _native
from .._call import Call
from .graph import Edges
from .patterns import scaled_rows
from .program import KEPT, Program


class Launch(NamedTuple):
    """One pass, but for its operands."""

    program: Program
    edges: Edges
    #: That of the work and of the results: "float32" or "float64".
    dtype: str
    correction: float = 0.0

    def shapes(self) -> list[tuple[Any, ...]]:
        outputs = zip(self.program.hows, self.program.shapes, strict=True)
        return [(self.edges.rows(how), *shape) for how, shape in outputs]


def run(launch: Launch, arrays: Sequence[Any], memory: _engine.Memory) -> list[Any]:
    """The arrays are contiguous floats, none wider than the launch's dtype."""
    program = launch.program
    edges = launch.edges
    if spmm := spmm_of(program, arrays):
        return _run_spmm(launch, arrays, memory, *spmm)
    sources = [array for array, side in zip(arrays, program.sides, strict=True) if side == "source"]
    ends = Call(None, edges.index, ignore=edges.ignore)
    if sources:
        ends = Call(sources[0], edges.index, edges.source, ignore=edges.ignore)
    plan = _engine.plan_of(ends, edges.size, memory)
    results = [memory.empty(edges.index, shape, launch.dtype) for shape in launch.shapes()]
    operands = [memory.lend(array) for array in arrays]
    lent = [memory.lend(result) for result in results]
    _native.edges(plan, _compiled(program), operands, lent, launch.correction)
    return results


@functools.lru_cache(KEPT)
def _compiled(program: Program) -> Any:
    program = program.lowered()
    nodes: list[tuple[Any, ...]] = []
    shapes = []
    for op, args, options, shape in program.nodes:
        if op == "operand":
            nodes.append((op, options[1]))
            shapes.append(shape)
        else:
            nodes.append((op, *options, *args) if op == "concat" else (op, *args, *options))
    return _native.Program(nodes, program.sides, shapes, list(program.outputs))


def spmm_of(program: Program, arrays: Sequence[Any]) -> tuple[int, int | None] | None:
    """The operands that are the rows and the weights, if the program only reduces their product."""
    spmm = _spmm(program)
    return spmm if spmm and arrays[0].dtype == arrays[-1].dtype else None


@functools.lru_cache(KEPT)
def _spmm(program: Program) -> tuple[int, int | None] | None:
    outputs = program.bound(range(len(program.sides)))[1]
    expr = outputs[0][0]
    if any(each is not expr or how in ("map", "total", "softmax") for each, how in outputs):
        return None
    parts = scaled_rows(expr) if expr.size else None
    if parts is None or [weight.side for weight in parts[1]] not in ([], ["edge"]):
        return None
    return parts[0].array, parts[1][0].array if parts[1] else None


def _run_spmm(
    launch: Launch, arrays: Sequence[Any], memory: _engine.Memory, rows: int, weights: int | None
) -> list[Any]:
    """On the loops of `gather_reduce`, whose plans keep frozen weights in their own order."""
    index, source, size, ignore = launch.edges
    src = arrays[rows]
    weight = None if weights is None else arrays[weights]
    if weight is not None and weight.ndim > 2:
        weight = weight.reshape((weight.shape[0], math.prod(weight.shape[1:])))
    call = Call(
        src=src.reshape((src.shape[0], *launch.program.shapes[0])),
        bins=index,
        source=source,
        weight=weight,
        size=size,
        reduce=",".join(launch.program.hows),
        ignore=ignore,
        correction=launch.correction,
        dtype=launch.dtype,
    )
    return _engine.reduce(call, memory)
