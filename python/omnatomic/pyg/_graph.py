"""What is made from an edge index, kept for as long as that lives and is unchanged."""

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from .. import _engine, _native
from .._call import Call
from .._plan import Plan
from .._torch import memory
from .._torch.memory import lend

T = TypeVar("T")
Map = Callable[[Tensor], Tensor]


class _Linear(torch.autograd.Function):
    """A linear map with its adjoint. On a small graph, an operator's dispatch would cost more
    than the work."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, there: Map, back: Map) -> Tensor:
        ctx.maps = back, there
        return there(x.resolve_neg())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Linear.apply(grad, *ctx.maps), None, None


def _rows(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, with a planned gradient."""
    rows = x.shape[0]

    def back(grad: Tensor) -> Any:
        return _engine.reduce(memory, Call(grad, index, None, None, rows, 0))[0]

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
        is_fixed = weight is None or hasattr(weight, _engine.PLANS)
        if not is_fixed or names not in (["sum"], ["mean"]):
            return self.gather_reduce(x, weight, names)
        rows, (name,) = x.shape[0], names

        def there(x: Tensor) -> Any:
            call = Call(x, self._index, self._source, weight, self._size, 0, reduce=name)
            return _engine.reduce(memory, call)[0]

        def back(grad: Tensor) -> Any:
            if name == "mean":
                grad = grad / self.degrees.clamp(min=1).view(-1, *[1] * (grad.ndim - 1))
            return _engine.reduce(memory, Call(grad, self._source, self._index, weight, rows, 0))[0]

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


#: By the `id` of an edge index: the reference that removes the entry, a copy, and what was made.
_KEPT: dict[int, tuple[object, Tensor, dict[Hashable, Any]]] = {}


def _same(a: Tensor, b: Tensor) -> bool:
    return torch.equal(a, b) if memory.is_on_gpu(a) else _native.same_integers(lend(a), lend(b))


def is_kept(edge_index: Tensor) -> bool:
    return id(edge_index) in _KEPT


def kept(edge_index: Tensor, key: Hashable, make: Callable[[Tensor], T]) -> T:
    """`make` of a copy of `edge_index`, called once for each `key`."""
    entry, name = _KEPT.get(id(edge_index)), id(edge_index)
    # A tensor's version counter misses writes through NumPy or `.data`, so compare the contents.
    current = edge_index.long().contiguous()
    if entry is not None and key in entry[2] and _same(current, entry[1]):
        made: T = entry[2][key]
        return made
    # What is kept may be used in training later, which cannot save a tensor made for inference.
    with torch.inference_mode(False):
        if entry is None or not torch.equal(current, entry[1]):
            forget = _KEPT.pop
            reference = weakref.ref(edge_index, lambda _: forget(name, None))
            entry = _KEPT[name] = reference, current.clone(), {}
        made = entry[2][key] = make(entry[1])
    return made
