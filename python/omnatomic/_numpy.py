"""NumPy arrays as a `Kind`."""

import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import _engine, _native
from ._call import Call
from ._engine import PLANS, Memory, Plans

_MEMORY = cast(Memory, sys.modules[__name__])


class Frozen(np.ndarray[Any, np.dtype[np.int64]]):
    """An array that can have an attribute."""


def lend(array: NDArray[Any]) -> object:
    return array


def lend_index(index: NDArray[Any], values: NDArray[Any]) -> object:
    return index


needed_bins = _native.needed_bins


def is_on_gpu(array: NDArray[Any]) -> bool:
    return False


def is_captured(array: NDArray[Any]) -> bool:
    return False


def letter(array: NDArray[Any]) -> str:
    return array.dtype.kind


def empty(like: NDArray[Any], shape: Sequence[int], dtype: str | None) -> NDArray[Any]:
    return np.empty(shape, dtype or like.dtype)


def copy(array: NDArray[Any]) -> NDArray[Any]:
    return np.array(array, order="C")


def may_overlap(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return np.may_share_memory(a, b)


def convert(value: Any, what: str, beside: Any = None) -> NDArray[Any]:
    array: NDArray[Any] = value if type(value) is np.ndarray else _as_array(value, what)
    dtype = array.dtype
    # A complex field of a record can be aligned, and yet not a whole number of elements apart.
    uneven = dtype.kind == "c" and any(stride % dtype.itemsize for stride in array.strides)
    if dtype.isnative and array.flags.aligned and not uneven:
        return array
    return array.astype(dtype.newbyteorder("="))


def _as_array(value: Any, what: str) -> NDArray[Any]:
    if isinstance(value, Frozen):
        return value
    if hasattr(value, "mask") and isinstance(value, np.ndarray):
        raise TypeError(f"{what} is a masked array: leave items out with ignore_index")
    if getattr(value, "requires_grad", False):
        raise TypeError(f"{what} needs a gradient, so the values must be a tensor too")
    if hasattr(value, "resolve_conj"):
        value = value.resolve_conj().resolve_neg()
    # An empty list would become floats.
    is_empty_index = what != "src" and isinstance(value, (list, tuple)) and not value
    array = np.asarray(value, np.int64 if is_empty_index else None)
    return _with_plans(array, getattr(value, PLANS)) if hasattr(value, PLANS) else array


def _with_plans(array: NDArray[Any], plans: Plans) -> Frozen:
    frozen = array.view(Frozen)
    setattr(frozen, PLANS, plans)
    return frozen


def check_out(out: Any) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out is a {type(out).__name__}: expected a NumPy array, like the values")


def is_integer(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "iu"


def freeze(index: NDArray[Any]) -> Frozen:
    return _with_plans(index.astype(np.int64), Plans())


def to_numpy(array: NDArray[Any]) -> NDArray[Any]:
    return array


def promote(a: NDArray[Any], b: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return a, b


def reduce(call: Call) -> list[Any]:
    return _engine.reduce(_MEMORY, call)


def reduce_into(call: Call, out: NDArray[Any], include_self: bool) -> None:
    _engine.reduce_into(_MEMORY, call, out, include_self)


def edge_dot(a: Any, b: Any, index: Any, source: Any, heads: int, ignore: int | None) -> Any:
    return _engine.edge_dot(_MEMORY, a, b, index, source, heads, ignore)
