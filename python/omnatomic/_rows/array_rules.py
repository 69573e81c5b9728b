"""The functions of NumPy that are recorded. A rule takes their arguments, and gives a value."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .value import (
    ENDS,
    Held,
    Unknown,
    Value,
    leaf,
    own_axes,
    own_axis,
    resolved,
    subscripts,
    without,
)

_SAME_NAME = "exp expm1 log log2 log10 log1p sqrt square reciprocal sin cos tanh sign erf"
#: By a ufunc's name, which SciPy's have too.
_UFUNCS = {
    **{name: name for name in [*_SAME_NAME.split(), "add", "maximum", "minimum"]},
    "negative": "neg",
    "absolute": "abs",
    "expit": "sigmoid",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "power": "pow",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "equal": "eq",
    "not_equal": "ne",
    "bitwise_and": "bitwise_and",
    "bitwise_or": "bitwise_or",
    "invert": "bitwise_not",
}


def _require(condition: object) -> None:
    if not condition:
        raise Unknown


def _lazy(item: Any) -> Value:
    if not isinstance(item, Value):
        raise Unknown
    return item


def _leaf(array: Any, side: str) -> Value:
    _require(type(array) is np.ndarray and array.size and array.dtype.isnative)
    return leaf(Held(array), side, array.shape[side != "shared" :], array.dtype.name)


def _without_rows(item: Any) -> Any:
    """On these, NumPy itself says what shape and dtype a result has."""
    if not isinstance(item, Value):
        return item
    return item.held.array if item.side == "shared" else np.empty((0, *item.shape), item.dtype)


def _like(op: str, args: Sequence[Any], empty: Any) -> Value:
    plain = [each.item() if isinstance(each, np.generic) else each for each in args]
    return Value(op, plain, empty.shape[1:], empty.dtype.name)


class Notes:
    def __init__(self, count: int) -> None:
        self.count = count

    def rows(self, item: Any) -> Value:
        if isinstance(item, Value):
            return item
        _require(isinstance(item, np.ndarray) and item.shape[:1] == (self.count,))
        return _leaf(item, "edge")

    def pointwise(self, op: str, func: Callable[..., Any], *items: Any) -> Value:
        ranks = {len(item.shape) for item in items if isinstance(item, Value)}
        _require(len(ranks) == 1)
        args = [self._aligned(item, min(ranks)) for item in items]
        return _like(op, args, func(*map(_without_rows, args)))

    def _aligned(self, item: Any, rank: int) -> Any:
        if isinstance(item, np.ndarray):
            _require(item.ndim <= rank + 1)
            return _leaf(item, "shared") if item.ndim <= rank or len(item) == 1 else self.rows(item)
        _require(item is None or isinstance(item, (Value, int, float, np.integer, np.floating)))
        return item


def record_ufunc(ufunc: Any, notes: Notes, *args: Any) -> Value:
    if ufunc is np.matmul:
        return _matmul(notes, *args)
    _require(ufunc.__name__ in _UFUNCS)
    return notes.pointwise(_UFUNCS[ufunc.__name__], ufunc, *args)


def _matmul(notes: Notes, a: Any, b: Any) -> Value:
    _require(_lazy(a).shape)
    if isinstance(b, Value):
        _require(len(a.shape) == len(b.shape) >= 2)
        return _like("matmul", [a, b], _without_rows(a) @ _without_rows(b))
    _require(type(b) is np.ndarray and b.ndim in (1, 2))
    if a.side in ENDS and len(a.held.array) <= notes.count:
        # A node without edges may hold anything.
        with np.errstate(all="ignore"):
            return _leaf(a.held.array.reshape(-1, *a.shape) @ b, a.args[1])
    weight = _leaf(np.atleast_2d(b.T), "shared")
    product = _like("linear", [a, weight, None], _without_rows(a) @ weight.held.array.T)
    return product if b.ndim == 2 else _reshaped(product, product.shape[:-1])


def _reshaped(value: Value, shape: Sequence[int]) -> Value:
    if value.op == "leaf":
        return leaf(value.held, value.args[1], shape, value.dtype)
    return Value("reshape", [value, tuple(shape)], shape, value.dtype)


def _reshape(notes: Notes, a: Any, *shape: Any) -> Value:
    first, *rest = shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
    _require(all(type(length) is int for length in rest))
    _require(first == notes.count or (first == -1 and -1 not in rest))
    return _reshaped(a, resolved(rest, _lazy(a).size))


def _expand_dims(notes: Notes, a: Any, axis: int) -> Value:
    own = own_axis(axis, len(_lazy(a).shape) + 1)
    return _reshaped(a, (*a.shape[:own], 1, *a.shape[own:]))


def _subscript(notes: Notes, a: Any, key: Any) -> Value:
    slices, shape = subscripts(key, _lazy(a).shape)
    for axis, start, length in slices:
        narrowed = (*a.shape[:axis], length, *a.shape[axis + 1 :])
        a = Value("narrow", [a, axis, start, length], narrowed, a.dtype)
    return _reshaped(a, shape)


def _folded(op: str, a: Any, axis: Any, keepdims: bool, *options: Any) -> Value:
    axes = own_axes(axis, len(_lazy(a).shape))
    _require(a.is_float)
    kept = [1 if at in axes else length for at, length in enumerate(a.shape)]
    value = Value(op, [a, *options, axes], kept, a.dtype)
    return value if keepdims else _reshaped(value, without(a.shape, axes))


def _fold(op: str) -> Callable[..., Value]:
    return lambda notes, a, axis, *, keepdims=False: _folded(op, a, axis, keepdims)


def _norm(notes: Notes, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    _require(type(axis) is int)
    return _folded("norm", x, axis, keepdims, 2 if ord is None else ord)


def _concatenate(notes: Notes, arrays: Sequence[Any], axis: int = 0) -> Value:
    parts = [notes.rows(each) for each in arrays]
    own = own_axis(axis, len(parts[0].shape))
    return _like("cat", [own, *parts], np.concatenate([*map(_without_rows, parts)], axis))


def _stack(notes: Notes, arrays: Sequence[Any], axis: int = 0) -> Value:
    return _concatenate(notes, [_expand_dims(notes, notes.rows(a), axis) for a in arrays], axis)


def _clip(notes: Notes, a: Any, min: Any = None, max: Any = None) -> Value:
    return notes.pointwise("clamp", np.clip, a, min, max)


def _astype(notes: Notes, a: Any, dtype: Any) -> Value:
    name = np.dtype(dtype).name
    return Value("cast", [_lazy(a), name], a.shape, name)


#: Their results may share memory with their arguments.
VIEWING: dict[Any, Callable[..., Value]] = {
    np.reshape: lambda notes, a, shape: _reshape(notes, a, shape),
    np.ndarray.reshape: _reshape,
    np.expand_dims: _expand_dims,
    np.ndarray.__getitem__: _subscript,
}
RULES: dict[Any, Callable[..., Value]] = {
    **VIEWING,
    **dict.fromkeys([np.sum, np.ndarray.sum], _fold("sum")),
    **dict.fromkeys([np.mean, np.ndarray.mean], _fold("mean")),
    **dict.fromkeys([np.clip, np.ndarray.clip], _clip),
    np.linalg.norm: _norm,
    np.where: lambda notes, condition, x, y: notes.pointwise("where", np.where, condition, x, y),
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.ndarray.astype: _astype,
}
