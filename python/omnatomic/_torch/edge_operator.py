"""The operator that runs a program, for whatever traces or transforms a model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._edges import kernel
from .._edges.graph import Edges
from .._edges.kernel import Launch
from .._edges.program import parsed
from . import batching, memory
from .lending import frozen_twin
from .operators import define, ops


def launch_of(arguments: Sequence[Any]) -> tuple[Launch, Sequence[Tensor]]:
    operands, text, index, source, size, ignore, dtype, correction = arguments
    return Launch(parsed(text), Edges(index, source, size, ignore), dtype, correction), operands


def arguments_of(launch: Launch, operands: Sequence[Tensor]) -> tuple[Any, ...]:
    return list(operands), launch.program.text, *launch.edges, launch.dtype, launch.correction


def dispatch(launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    return list(ops.edges(*arguments_of(launch, operands)))


def compute(launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    dtype = getattr(torch, launch.dtype)
    arrays = []
    for each, side in zip(operands, launch.program.sides, strict=True):
        if side == "edge" and (twin := frozen_twin(each)) is not None and len(twin) == len(each):
            each = twin
        is_ready = each.is_floating_point() and each.itemsize <= dtype.itemsize
        arrays.append((each if is_ready else each.to(dtype)).contiguous())
    return kernel.run(launch, arrays, memory)


def _fake(*arguments: Any) -> list[Tensor]:
    launch = launch_of(arguments)[0]
    return [memory.empty(launch.edges.index, shape, launch.dtype) for shape in launch.shapes()]


define(
    "edges(Tensor[] operands, str program, Tensor index, Tensor? source, SymInt size, int? ignore,"
    " str dtype, float correction) -> Tensor[]",
    lambda *arguments: compute(*launch_of(arguments)),
    _fake,
)
batching.register("edges")
