"""Exact sums of chunks that know nothing of each other.

Each chunk adds its values as fixed-point integers, in a format that covers only its own magnitudes.
A sum is a row of words: the range of that format, and then its limbs. A merge moves its parts to a
format that covers them all, so nothing is rounded until the end.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _functions, _native

Array = NDArray[Any]

#: The words of a range.
HEADER = 3
#: The engine's range of no values. Stored ranges have it subtracted, so that zeros are that range.
_NOTHING = np.array(_native.FixedPoint.range(np.zeros(0)))
#: The limbs that are encoded at a time.
_BLOCK = 1 << 20


def sums(values: Array, index: Array, size: int, items: int) -> Array:
    """`[..., size, words]` for items along the last axis. `items` counts those of all chunks."""
    rows = np.moveaxis(values, -1, 0)
    parts = _as_floats(rows)
    header = np.max([_native.FixedPoint.range(part) for part in parts], axis=0) - _NOTHING
    encoding = _encoding(header, parts[0].dtype, items)
    totals = np.zeros((size, *rows.shape[1:], encoding.limbs), np.int64)
    step = max(_BLOCK * size // max(totals.size, 1), 1)
    for part in parts:
        for start in range(0, len(part), step):
            block = part[start : start + step]
            limbs = np.empty((*block.shape, encoding.limbs), np.int64)
            encoding.encode(block, limbs)
            _functions.scatter(limbs, index[start : start + step], out=totals)
    return _with_header(header, np.moveaxis(totals, 0, -2))


def merge(parts: Array, dtype: np.dtype[Any], items: int) -> Array:
    """Adds sums along their first axis."""
    header = _header(parts)
    encoding = _encoding(header, dtype, items)
    totals = np.zeros((*parts.shape[1:-1], encoding.limbs), np.int64)
    for part in parts:
        encoding.add(totals, *_opened(part, dtype, items))
    return _with_header(header, totals)


def finish(words: Array, divisors: Array, dtype: np.dtype[Any], items: int) -> Array:
    """Each sum over its divisor, rounded once."""
    encoding, limbs = _opened(words, dtype, items)
    result = np.empty(divisors.shape, _float(dtype))
    encoding.decode(limbs, np.ascontiguousarray(divisors), result)
    return result


def _as_floats(values: Array) -> list[Array]:
    """Arrays of floats that add up to the values."""
    if values.dtype.kind == "f":
        return [values]
    if values.itemsize < 8:
        return [values.astype(np.float64)]
    low = values & 0xFFFFFFFF
    return [low.astype(np.float64), (values - low).astype(np.float64)]


def _float(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(dtype.name if dtype.kind == "f" else np.float64)


def _encoding(header: Array, dtype: np.dtype[Any], items: int) -> _native.FixedPoint:
    # Room for an item to be two floats, or a part by itself, which counts as four.
    return _native.FixedPoint(np.zeros(0, _float(dtype)), (header + _NOTHING).tolist(), 4 * items)


def _header(words: Array) -> Array:
    """The range that covers all of these sums."""
    header: Array = words[..., :HEADER].max(axis=tuple(range(words.ndim - 1)), initial=0)
    return header


def _opened(words: Array, dtype: np.dtype[Any], items: int) -> tuple[_native.FixedPoint, Array]:
    """The format and the limbs of one chunk's sums, or one merge's."""
    encoding = _encoding(_header(words), dtype, items)
    limbs = np.zeros((*words.shape[:-1], encoding.limbs), np.int64)
    stored = words[..., HEADER:][..., : encoding.limbs]
    limbs[..., : stored.shape[-1]] = stored
    return encoding, limbs


def _with_header(header: Array, limbs: Array) -> Array:
    return np.concatenate([np.broadcast_to(header, (*limbs.shape[:-1], HEADER)), limbs], axis=-1)
