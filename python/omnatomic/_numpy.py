"""NumPy arrays as a `Kind`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _engine

#: Arrays go straight to the engine.
runner = _engine
memory = _engine.NUMPY


def convert(value: Any, what: str, beside: Any = None) -> NDArray[Any]:
    array: NDArray[Any] = value if type(value) is np.ndarray else _as_array(value, what)
    dtype = array.dtype
    # A complex field of a record can be aligned, and yet not a whole number of elements apart.
    uneven = dtype.kind == "c" and any(stride % dtype.itemsize for stride in array.strides)
    if dtype.isnative and array.flags.aligned and not uneven:
        return array
    return array.astype(dtype.newbyteorder("="))


def _as_array(value: Any, what: str) -> NDArray[Any]:
    if hasattr(value, "mask") and isinstance(value, np.ndarray):
        raise TypeError(f"{what} is a masked array: leave items out with ignore_index")
    if getattr(value, "requires_grad", False):
        raise TypeError(f"{what} needs a gradient, so the values must be a tensor too")
    if hasattr(value, "resolve_conj"):
        value = value.resolve_conj().resolve_neg()
    # An empty list would become floats.
    is_empty_index = what != "src" and isinstance(value, (list, tuple)) and not value
    return np.asarray(value, np.int64 if is_empty_index else None)


def check_out(out: Any) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out is a {type(out).__name__}: expected a NumPy array, like the values")


def own_copy(index: NDArray[Any]) -> NDArray[np.int64]:
    return index.astype(np.int64)


def has_values(array: NDArray[Any]) -> bool:
    return True


def to_numpy(array: NDArray[Any]) -> NDArray[Any]:
    return array


def promote(a: NDArray[Any], b: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return a, b
