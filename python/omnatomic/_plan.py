"""Scatters that use their index many times."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, overload

from . import _apply, _cache, _engine, _pickles
from ._call import (
    PADDING,
    Call,
    check_dim,
    check_fill,
    check_ignore,
    check_integers,
    check_reduce,
    check_shape,
    check_size,
)
from ._edges import Edges
from ._functions import run
from ._kinds import Array, Kind, kind_of
from ._reductions import KINDS

if TYPE_CHECKING:
    from ._kinds import Indices


class Plan:
    """An index that has been checked and sorted once, for many scatters.

    Its results have the same bits on any number of threads. It keeps a copy of the index, takes
    arrays and tensors alike, and can be shared between threads and pickled.

    Args:
        index: The bin of each item, as a vector of integers.
        dim_size: The number of bins; by default the greatest index plus one.
        source: The row that each item takes in `gather_reduce` and `edge_dot`. In a graph, `index`
            has the edges' targets and `source` their sources.
        ignore_index: Items with this index take no part.
    """

    def __init__(
        self,
        index: "Indices",
        dim_size: int | None = None,
        *,
        source: "Indices | None" = None,
        ignore_index: int | None = None,
    ) -> None:
        kind = kind_of(index)
        size = check_size(dim_size)
        index = kind.convert(index, "index")
        ignore = _as_int64(check_ignore(ignore_index), kind.memory.dtype_name(index))
        self._index = _own_vector(kind, index, "index")
        self._source = None if source is None else _own_vector(kind, source, "source")
        if self._source is not None:
            check_shape("source", self._source.shape, self._index.shape)
        has_values = kind.has_values(self._index)
        if has_values:
            _cache.freeze(self._index)
            if self._source is not None:
                _cache.freeze(self._source)
            grouping = Call(src=None, bins=self._index, size=size, ignore=ignore)
            size = _engine.size_of(grouping, kind.memory)
            _engine.plan_of(grouping, size, kind.memory)
        self._size = size
        self._taking_part: tuple[Any, Plan] | None = None
        self._ignore = None if ignore is None else PADDING
        if ignore is not None:
            # The source gets the same mark, so that a backward pass can swap the two.
            ignored = self._index == ignore
            if not has_values:
                # Nothing has checked it yet, and a bad index must not pass for the mark.
                self._index[self._index == PADDING] = PADDING + 1
            self._index[ignored] = PADDING
            if self._source is not None:
                self._source[ignored] = PADDING

    @property
    def dim_size(self) -> int:
        """The number of bins."""
        if self._size is None:
            raise ValueError("a plan made while PyTorch traces has a dim_size only if given one")
        return self._size

    def __len__(self) -> int:
        """The number of items."""
        return len(self._index)

    def __repr__(self) -> str:
        return f"Plan({len(self)} items, dim_size={self._size})"

    def __getstate__(self) -> dict[str, Any]:
        return _pickles.state_of(self._index, self._size, self._source, self._ignore)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Plan.__init__(self, **_pickles.arguments_of(state))

    @overload
    def reduce(
        self,
        src: Array,
        reduce: str = ...,
        *,
        dim: int = ...,
        out: Array | None = ...,
        include_self: bool = ...,
        exact: bool = ...,
        fill: float | None = ...,
        correction: float = ...,
    ) -> Array: ...

    @overload
    def reduce(
        self,
        src: Array,
        reduce: list[str] | tuple[str, ...],
        *,
        dim: int = ...,
        exact: bool = ...,
        fill: float | None = ...,
        correction: float = ...,
    ) -> tuple[Array, ...]: ...

    def reduce(
        self,
        src: Any,
        reduce: str | Sequence[str] = "sum",
        *,
        dim: int = 0,
        out: Any = None,
        include_self: bool = True,
        exact: bool = False,
        fill: float | None = None,
        correction: float = 0,
    ) -> Any:
        """As `scatter`, with one item of `src` for each index.

        A list of reductions gives a tuple of results, from one pass over `src`.
        """
        kind = kind_of(src)
        src = kind.convert(src, "src")
        call = Call(
            src=src,
            bins=_as_kind(kind, self._index),
            size=self._size,
            dim=check_dim(dim, src.shape),
            reduce=_joined(reduce),
            exact=bool(exact),
            ignore=self._ignore,
            fill=check_fill(fill),
            correction=float(correction),
        )
        return _run(kind, call, not isinstance(reduce, str), out, include_self)

    @overload
    def gather_reduce(
        self,
        x: Array,
        weight: Array | None = ...,
        reduce: str = ...,
        *,
        out: Array | None = ...,
        include_self: bool = ...,
        exact: bool = ...,
        fill: float | None = ...,
        correction: float = ...,
    ) -> Array: ...

    @overload
    def gather_reduce(
        self,
        x: Array,
        weight: Array | None = ...,
        reduce: list[str] | tuple[str, ...] = ...,
        *,
        exact: bool = ...,
        fill: float | None = ...,
        correction: float = ...,
    ) -> tuple[Array, ...]: ...

    def gather_reduce(
        self,
        x: Any,
        weight: Any = None,
        reduce: str | Sequence[str] = "sum",
        *,
        out: Any = None,
        include_self: bool = True,
        exact: bool = False,
        fill: float | None = None,
        correction: float = 0,
    ) -> Any:
        """`reduce` of the items `weight * x[source]`, which are never stored: an SpMM.

        Args:
            x: `[rows, ...]`. If the plan has no source, a row for each item.
            weight: `[items]`, or `[items, heads]` with `x` as `[rows, heads, width]`. It has the
                dtype of `x`, to which each product is rounded, except for `var` and `std`.
        """
        kind = kind_of(x)
        x = kind.convert(x, "src")
        if weight is not None:
            x, weight = kind.promote(x, kind.convert(weight, "weight"))
            if weight.ndim == 2 and x.ndim > 2 and weight.shape[1] not in (1, x.shape[1]):
                check_shape("weight", weight.shape, (len(self), x.shape[1]))
        call = Call(
            src=x,
            bins=_as_kind(kind, self._index),
            source=_as_kind(kind, self._source),
            weight=weight,
            size=self._size,
            dim=check_dim(0, x.shape),
            reduce=_joined(reduce),
            exact=bool(exact),
            ignore=self._ignore,
            fill=check_fill(fill),
            correction=float(correction),
        )
        return _run(kind, call, not isinstance(reduce, str), out, include_self)

    def apply(
        self,
        message: Callable[..., Any],
        *,
        source: Any = (),
        target: Any = (),
        edge: Any = (),
        reduce: str | Sequence[str] = "sum",
    ) -> Any:
        """`reduce` of `message(*source_rows, *target_rows, *edge_rows)`, fused with it.

        The message gets stand-ins for its arguments, and what it does to them is recorded, so that
        no array needs a wide row for each item. Whatever cannot be recorded runs as it is written.

        Args:
            message: Gives a row for each item. It is called once, and sees no ignored item.
            source: An array, or a tuple of them, whose rows are taken by the plan's source.
            target: Likewise, with a row for each bin, taken by the plan's index.
            edge: Likewise, with a row for each item.
            reduce: One reduction, or a list, which gives a tuple.
        """
        kind, operands = _apply.operands_of(source, target, edge)
        names = _joined(reduce).split(",")
        if not names[0]:
            raise ValueError("a list of reductions has at least one")
        rows = {"target": self.dim_size, "edge": len(self)}
        if self._source is None:
            operands = [(x, "edge" if side == "source" else side) for x, side in operands]
        for x, side in operands:
            _apply.check_rows(side, x, rows.get(side))
        plan = self
        if self._ignore is not None:
            kept, plan = self._without_ignored()
            kept = kind.convert(kept, "index")
            operands = [(x[kept] if side == "edge" else x, side) for x, side in operands]
        edges = Edges(_as_kind(kind, plan._index), _as_kind(kind, plan._source), self.dim_size)
        results = _apply.apply(kind, edges, message, operands, names)
        return results[0] if isinstance(reduce, str) else tuple(results)

    def _without_ignored(self) -> tuple[Any, "Plan"]:
        """Which items take part, and their plan."""
        if self._taking_part is not None:
            return self._taking_part
        kind = kind_of(self._index)
        positions = (self._index != PADDING).nonzero()
        kept = kind.own_copy(positions[0] if isinstance(positions, tuple) else positions[:, 0])
        source = None if self._source is None else self._source[kept]
        found = kept, Plan(self._index[kept], self.dim_size, source=source)
        if kind.has_values(kept):
            self._taking_part = found
        return found

    def softmax(self, src: Array, *, dim: int = 0) -> Array:
        """As `softmax`, with one item of `src` for each index."""
        return self.reduce(src, "softmax", dim=dim)

    def edge_dot(self, a: Array, b: Array) -> Array:
        """Each item's dot product of `a[index]` and `b[source]` over the last axis: an SDDMM.

        `a` is `[bins, width]` and `b` is `[rows, width]`, which gives `[items]`; with an axis of
        heads before the width, `[items, heads]`. An ignored item gets 0.
        """
        kind = kind_of(a)
        a, b = kind.promote(kind.convert(a, "src"), kind.convert(b, "src"))
        if a.ndim == 0 or b.ndim == 0 or self._size is not None and a.shape[0] != self._size:
            shapes = f"{list(a.shape)} and {list(b.shape)}"
            raise ValueError(f"the shapes are {shapes}: expected {self._size} rows in the first")
        index = _as_kind(kind, self._index)
        source = _as_kind(kind, self._source)
        heads: Sequence[int] = a.shape[1:-1]
        dots: Array = kind.runner.edge_dot(a, b, index, source, math.prod(heads), self._ignore)
        return dots.reshape((index.shape[0], *heads))


def _run(kind: Kind, call: Call, is_list: bool, out: Any, include_self: bool) -> Any:
    if not is_list:
        return run(kind, call, out, include_self)
    if out is not None or not call.reduce:
        raise ValueError("a list of reductions has at least one, and takes no out")
    return tuple(kind.runner.reduce(call))


def _joined(reduce: str | Sequence[str]) -> str:
    if isinstance(reduce, (list, tuple)):
        return ",".join([check_reduce(name) for name in reduce])
    return check_reduce(reduce)


def _as_kind(kind: Kind, own: Any) -> Any:
    """One of a plan's own vectors. A view of it as the other kind has the same plans."""
    view = None if own is None else kind.convert(own, "index")
    if view is not own and kind.has_values(view):
        _cache.freeze(view, _cache.entry_of(own))
    return view


def _as_int64(ignore: int | None, dtype: str) -> int | None:
    """What an ignored index of `dtype` becomes, or `None` if no such index can equal it."""
    if ignore is None or (ignore < 0 if KINDS.get(dtype) == "unsigned" else ignore >= 2**63):
        return None
    return ignore if ignore < 2**63 else ignore - 2**64


def _own_vector(kind: Kind, vector: Any, what: str) -> Any:
    vector = kind.convert(vector, what)
    check_integers(what, kind.memory.dtype_name(vector))
    if vector.ndim != 1:
        raise ValueError(f"the shape of {what} is {list(vector.shape)}: expected one dimension")
    return kind.own_copy(vector)
