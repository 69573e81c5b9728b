"""Views and joins that leave the axis of the edges first and whole."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from torch import SymInt, Tensor

from ..._rows.value import Value, own_axes, own_axis, resolved, subscripts, without
from ..steps import same, step
from .scribe import Scribe, lazy, require, rule


def _lengths(given: Sequence[Any]) -> list[Any]:
    """From `f(1, 2)` or `f((1, 2))`. Only the first may stay a symbol."""
    lengths = list(given[0] if len(given) == 1 and isinstance(given[0], Sequence) else given)
    require(lengths and all(type(length) in (int, SymInt) for length in lengths))
    return [lengths[0], *map(int, lengths[1:])]


def _keeps_edges(s: Scribe, length: Any) -> bool:
    return (type(length) is int and length == -1) or same(length, s.tape.count)


@rule("view reshape", views=True)
def _reshape(s: Scribe, input: Any, *shape: Any) -> Value:
    first, *rest = _lengths(shape)
    require(_keeps_edges(s, first) and not (-1 in rest and type(first) is int and first == -1))
    return s.reshape(input, resolved(rest, lazy(input).size))


@rule("expand broadcast_to", views=True)
def _expand(s: Scribe, input: Any, *shape: Any) -> Value:
    first, *rest = _lengths(shape)
    require(_keeps_edges(s, first) and len(rest) == len(lazy(input).shape))
    lengths = [own if new == -1 else new for own, new in zip(input.shape, rest, strict=True)]
    return step("expand", input, tuple(lengths))


rule("view_as reshape_as", views=True)(lambda s, input, other: _reshape(s, input, other.shape))
rule("expand_as", views=True)(lambda s, input, other: _expand(s, input, other.shape))
rule("contiguous", views=True)(lambda s, input: s.reshape(input, lazy(input).shape))


@rule("flatten", views=True)
def _flatten(s: Scribe, input: Any, start_dim: int = 0, end_dim: int = -1) -> Value:
    shape = lazy(input).shape
    if not shape and start_dim in (0, -1) and end_dim in (0, -1):
        return s.reshape(input, ())
    start = own_axis(start_dim, len(shape))
    end = own_axis(end_dim, len(shape)) + 1
    require(start < end)
    return s.reshape(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@rule("unflatten", views=True)
def _unflatten(s: Scribe, input: Any, dim: int, sizes: Sequence[int]) -> Value:
    shape = lazy(input).shape
    axis = own_axis(dim, len(shape))
    parts = resolved([int(length) for length in _lengths([sizes])], shape[axis])
    return s.reshape(input, (*shape[:axis], *parts, *shape[axis + 1 :]))


@rule("unsqueeze", views=True)
def _unsqueeze(s: Scribe, input: Any, dim: int) -> Value:
    shape = lazy(input).shape
    axis = own_axis(dim, len(shape) + 1)
    return s.reshape(input, (*shape[:axis], 1, *shape[axis:]))


@rule("squeeze", views=True)
def _squeeze(s: Scribe, input: Any, dim: Any = None) -> Value:
    shape = lazy(input).shape
    # There are never fewer than two edges, so their axis stays.
    axes = range(len(shape)) if dim is None or not shape else own_axes(dim, len(shape))
    require(shape or dim in (None, 0, -1))
    return s.reshape(input, without(shape, [axis for axis in axes if shape[axis] == 1]))


def permuted(s: Scribe, value: Value, axes: Sequence[int]) -> Value:
    require(sorted(axes) == list(range(len(value.shape))))
    long = [axis for axis in axes if value.shape[axis] > 1]
    if long == sorted(long):
        return s.reshape(value, [value.shape[axis] for axis in axes])
    return step("permute", value, tuple(axes))


@rule("permute", views=True)
def _permute(s: Scribe, input: Any, *dims: Any) -> Value:
    rank = len(lazy(input).shape)
    first, *rest = _lengths(dims)
    require(first in (0, -rank - 1))
    return permuted(s, input, [own_axis(dim, rank) for dim in rest])


@rule("transpose swapaxes swapdims", views=True)
def _transpose(s: Scribe, input: Any, dim0: int, dim1: int) -> Value:
    axes = list(range(len(lazy(input).shape)))
    one = own_axis(dim0, len(axes))
    other = own_axis(dim1, len(axes))
    axes[one] = other
    axes[other] = one
    return permuted(s, input, axes)


@rule("narrow", views=True)
def _narrow(s: Scribe, input: Any, dim: int, start: int, length: int) -> Value:
    axis = own_axis(dim, len(lazy(input).shape))
    require(type(start) is int and type(length) is int and start >= 0)
    return step("narrow", input, axis, start, length)


@rule("select", views=True)
def _select(s: Scribe, input: Any, dim: int, index: int) -> Value:
    axis = own_axis(dim, len(lazy(input).shape))
    return _subscript(s, input, (*[slice(None)] * (axis + 1), index))


@rule("__getitem__", Tensor, views=True)
def _subscript(s: Scribe, input: Any, key: Any) -> Value:
    # PyTorch 2.8 passes `table[index]` on as `table[(index,)]`.
    key = key[0] if type(key) is tuple and len(key) == 1 else key
    if isinstance(key, Value):
        require(key.dtype in ("int32", "int64"))
        return step("lookup", s.shared(input), key)
    slices, shape = subscripts(key, lazy(input).shape)
    for each in slices:
        input = step("narrow", input, *each)
    return s.reshape(input, shape)


@rule("index_select")
def _index_select(s: Scribe, input: Any, dim: int, index: Any) -> Value:
    require(dim == 0 and lazy(index).shape == () and index.dtype in ("int32", "int64"))
    table = s.shared(input)
    require(table.shape)
    rows = step("embedding", s.shared(input.reshape(len(input), -1)), index)
    return s.reshape(rows, table.shape[1:])


@rule("split split_with_sizes", views=True)
def _split(s: Scribe, input: Any, sizes: Any, dim: int = 0) -> tuple[Value, ...]:
    whole = lazy(input).shape[own_axis(dim, len(input.shape))]
    if type(sizes) is int:
        require(sizes > 0)
        sizes = [min(sizes, whole - start) for start in range(0, whole, sizes)]
    require(all(type(size) is int for size in sizes) and sum(sizes) == whole)
    starts = itertools.accumulate(sizes, initial=0)
    return tuple(_narrow(s, input, dim, *each) for each in zip(starts, sizes, strict=False))


@rule("chunk", views=True)
def _chunk(s: Scribe, input: Any, chunks: int, dim: int = 0) -> tuple[Value, ...]:
    require(type(chunks) is int and chunks > 0)
    return _split(s, input, -(-lazy(input).shape[own_axis(dim, len(input.shape))] // chunks), dim)


@rule("unbind", views=True)
def _unbind(s: Scribe, input: Any, dim: int = 0) -> tuple[Value, ...]:
    count = lazy(input).shape[own_axis(dim, len(input.shape))]
    return tuple(_select(s, input, dim, at) for at in range(count))


@rule("cat concat concatenate")
def _cat(s: Scribe, tensors: Sequence[Any], dim: int = 0, *, axis: int | None = None) -> Value:
    parts = [s.rows(each) for each in tensors]
    require(len({len(part.shape) for part in parts}) == 1)
    own = own_axis(dim if axis is None else axis, len(parts[0].shape))
    dtype = s.step("cat", own, *parts).dtype
    return step("cat", own, *[s.cast(part, dtype) for part in parts])


@rule("stack")
def _stack(s: Scribe, tensors: Sequence[Any], dim: int = 0) -> Value:
    return _cat(s, [_unsqueeze(s, s.rows(each), dim) for each in tensors], dim)


@rule("repeat", Tensor)
def _repeat(s: Scribe, input: Any, *counts: Any) -> Value:
    first, *rest = _lengths(counts)
    require(same(first, 1) and len(rest) == len(lazy(input).shape))
    repeated = step("repeat", input, tuple(rest))
    if all(1 in pair for pair in zip(input.shape, rest, strict=True)):
        return step("expand", input, repeated.shape)
    return repeated


@rule("repeat_interleave")
def _repeat_interleave(s: Scribe, input: Any, repeats: int, dim: int) -> Value:
    shape = lazy(input).shape
    axis = own_axis(dim, len(shape))
    require(type(repeats) is int and repeats > 0)
    spread = _unsqueeze(s, input, axis + 2)
    spread = step("expand", spread, (*shape[: axis + 1], repeats, *shape[axis + 1 :]))
    return _flatten(s, spread, axis + 1, axis + 2)


@rule("flip")
def _flip(s: Scribe, input: Any, dims: Any) -> Value:
    return step("flip", input, own_axes(dims, len(lazy(input).shape)))
