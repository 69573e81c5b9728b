"""`Plan.apply`, for tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._call import Call
from .._edges import Edges
from .._torch import runner
from .api import gather, per_edge, recording, reduce
from .steps import index_of


def apply(
    edges: Edges,
    message: Callable[..., Any],
    operands: Sequence[tuple[Tensor, str]],
    names: Sequence[str],
    check: Callable[[Any], Any],
) -> list[Any]:
    """Each operand is a tensor and its side. `check` converts and checks the message's result."""
    if torch.compiler.is_dynamo_compiling():
        # The compiler cannot follow the recorder, nor hand it a function. It gets the plain form.
        rows = [
            x if side == "edge" else x.index_select(0, index_of(edges, side))
            for x, side in operands
        ]
        call = Call(check(message(*rows)), edges.index, size=edges.size, reduce=",".join(names))
        return runner.reduce(call)
    with recording():
        return reduce(
            check(message(*[_rows(edges, *each) for each in operands])), edges, list(names)
        )


def _rows(edges: Edges, x: Tensor, side: str) -> Tensor:
    return per_edge(x, edges) if side == "edge" else gather(x, edges, side)
