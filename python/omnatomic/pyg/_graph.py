"""A graph as a plan, with the steps that the fused layers take on it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _engine
from .._call import Call
from .._plan import Plan
from .._torch import memory
from .._torch.operators import ops
from ._changes import is_transformed

Map = Callable[[Tensor], Tensor]


def _is_plain(tensor: Tensor) -> bool:
    """False for the batch of gradients of a vectorised Jacobian, which only an operator takes."""
    return not (torch._C._functorch.is_legacy_batchedtensor(tensor) or is_transformed())


def _reduce(call: Call) -> Tensor:
    result: Tensor = _engine.reduce(memory, call)[0] if _is_plain(call.src) else ops.reduce(*call)
    return result


class _Linear(torch.autograd.Function):
    """A linear map with its adjoint. On a small graph, an operator's dispatch would cost more
    than the work."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, there: Map, back: Map) -> Tensor:
        ctx.maps = back, there
        return there(x.resolve_neg())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        there, back = ctx.maps
        return _Linear.apply(grad, there, back) if _is_plain(grad) else there(grad), None, None


def _rows(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, with a planned gradient."""
    rows = x.shape[0]

    def back(grad: Tensor) -> Tensor:
        return _reduce(Call(grad, index, None, None, rows, 0))

    by_edge: Tensor = _Linear.apply(x, lambda x: x.index_select(0, index), back)
    return by_edge


class Graph(Plan):
    """A plan whose items are edges, and whose bins are their targets."""

    def __init__(self, edge_index: Tensor, flow: str, targets: int) -> None:
        source, target = edge_index.unbind()
        if flow == "target_to_source":
            source, target = target, source
        super().__init__(target, targets, source=source)

    def aggregate(self, x: Tensor, weight: Tensor | None, names: list[str]) -> Sequence[Tensor]:
        """`gather_reduce`, with PyG's promotion of dtypes."""
        if weight is not None and weight.dtype != x.dtype:
            wider = torch.promote_types(x.dtype, weight.dtype)
            x, weight = x.to(wider), weight.to(wider)
        is_fixed_sum = names == ["sum"] and (weight is None or hasattr(weight, _engine.PLANS))
        is_plain_mean = names == ["mean"] and weight is None
        if not (is_fixed_sum or is_plain_mean):
            return self.gather_reduce(x, weight, names)
        rows = x.shape[0]

        def there(x: Tensor) -> Tensor:
            call = Call(x, self._index, self._source, weight, self._size, 0, reduce=names[0])
            return _reduce(call)

        def back(grad: Tensor) -> Tensor:
            share = grad
            if is_plain_mean:
                counts = self.degrees.clamp(min=1).view(-1, *[1] * (grad.ndim - 1))
                share = memory.wide(grad) / counts
            return _reduce(Call(share, self._source, self._index, weight, rows, 0)).to(grad.dtype)

        return [_Linear.apply(x, there, back)]

    def at_sources(self, x: Tensor) -> Tensor:
        return _rows(x, self._source)

    def at_targets(self, x: Tensor) -> Tensor:
        return _rows(x, self._index)

    @functools.cached_property
    def degrees(self) -> Tensor:
        """The edges that end at each target."""
        with torch.inference_mode(False):
            return torch.bincount(self._index, minlength=self.dim_size)
