"""Scatters that use their index many times."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from . import _engine, _pickles
from ._call import PADDING, Call, check_dim, check_fill, check_ignore, check_reduce, check_size
from ._functions import finish
from ._kinds import Array, Kind, kind_of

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
        kind, size, ignore = kind_of(index), check_size(dim_size), check_ignore(ignore_index)
        index = kind.convert(index, "index")
        self._index = _frozen(kind, index, "index")
        self._source = None if source is None else _frozen(kind, source, "source")
        if self._source is not None and self._source.shape != self._index.shape:
            shape, items = list(self._source.shape), list(self._index.shape)
            raise ValueError(f"the shape of source is {shape}: expected {items}, like the index")
        ignore = _as_frozen(ignore, kind.letter(index))
        if hasattr(self._index, _engine.PLANS):
            size = _engine.needed_bins(kind, self._index, ignore) if size is None else size
            _engine.planned(kind, self._index, size, ignore)
        self._size = size
        self._ignore = None if ignore is None else PADDING
        if ignore is not None:
            # The source gets the same mark, so that a backward pass can swap the two.
            ignored = self._index == ignore
            if not hasattr(self._index, _engine.PLANS):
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
        src, index = kind.convert(src, "src"), kind.convert(self._index, "index")
        arrays = src, index, None, None, self._size, check_dim(dim, src.shape)
        return self._run(kind, arrays, reduce, out, include_self, exact, fill, correction)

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
                dtype of `x`, to which each product is rounded.
        """
        kind = kind_of(x)
        x = kind.convert(x, "src")
        if weight is not None:
            x, weight = kind.promote(x, kind.convert(weight, "weight"))
            if weight.ndim == 2 and x.ndim > 2 and weight.shape[1] not in (1, x.shape[1]):
                expected = [len(self), x.shape[1]]
                raise ValueError(
                    f"the shape of weight is {list(weight.shape)}: expected {expected}"
                )
        arrays = x, *self._edges(kind), weight, self._size, check_dim(0, x.shape)
        return self._run(kind, arrays, reduce, out, include_self, exact, fill, correction)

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
        index, source = self._edges(kind)
        heads: Sequence[int] = a.shape[1:-1]
        dots: Array = kind.edge_dot(a, b, index, source, math.prod(heads), self._ignore)
        return dots.reshape((index.shape[0], *heads))

    def _edges(self, kind: Kind) -> tuple[Any, Any]:
        source = None if self._source is None else kind.convert(self._source, "source")
        return kind.convert(self._index, "index"), source

    def _run(
        self,
        kind: Kind,
        arrays: tuple[Any, Any, Any, Any, int | None, int],
        reduce: str | Sequence[str],
        out: Any,
        include_self: bool,
        exact: bool,
        fill: float | None,
        correction: float,
    ) -> Any:
        options = bool(exact), self._ignore, check_fill(fill), float(correction)
        if not isinstance(reduce, (list, tuple)):
            call = Call(*arrays, False, check_reduce(reduce), *options)
            return finish(kind, call, out, include_self)
        if out is not None or not reduce:
            raise ValueError("a list of reductions has at least one, and takes no out")
        names = ",".join([check_reduce(name) for name in reduce])
        return tuple(kind.reduce(Call(*arrays, False, names, *options)))


def _as_frozen(ignore: int | None, letter: str) -> int | None:
    """The `int64` that an ignored index becomes, or `None` if no such index can equal it."""
    if ignore is None or (ignore < 0 if letter == "u" else ignore >= 2**63):
        return None
    return ignore if ignore < 2**63 else ignore - 2**64


def _frozen(kind: Kind, vector: Any, what: str) -> Any:
    vector = kind.convert(vector, what)
    if not kind.is_integer(vector):
        raise TypeError(f"the dtype of {what} is {vector.dtype}: expected an integer type")
    if vector.ndim != 1:
        raise ValueError(f"the shape of {what} is {list(vector.shape)}: expected one dimension")
    return kind.freeze(vector)
