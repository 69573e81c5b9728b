"""Bins that are found from coordinates. NumPy makes the edges, so they are its own to the bit."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _numpy
from ._call import Call, check_fill, check_reduce
from ._kinds import Kind, kind_of
from ._reductions import KINDS, REDUCTIONS

#: The engine's limit, which is checked here before any edges are made.
MOST_BINS = 2**31 - 1


def histogram(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    *,
    weights: Any = None,
    values: Any = None,
    reduce: str = "sum",
    exact: bool = False,
    fill: float | None = None,
    correction: float = 0,
) -> Any:
    """Counts the items in each bin of a grid, or reduces their values, with no index made.

    An item goes to the bin that `numpy.histogramdd` gives it. One that is outside the edges, or has
    a NaN coordinate, takes no part.

    Args:
        sample: A vector of coordinates for each axis; or one array, `[items]` or `[items, axes]`.
            The result is a tensor if they are tensors, which must be on the CPU.
        bins: A number of bins for every axis; or for each axis, a number or the edges.
        range: `(low, high)` for each axis that has a number of bins. `None`, for all or for one,
            means from the least coordinate to the greatest.
        weights: With no values, these are summed. With values, they scale those of a sum.
        values: What is reduced, with the items along the first axis. With neither values nor
            weights, the result is the count, as `int64`.
        reduce, exact, fill, correction: As for `scatter`.

    Returns:
        The table alone. Its shape is the bins along each axis, and then the values' further axes.
    """
    kind, columns = _columns(sample)
    edges = _edges(kind, columns, bins, range)
    reduction = REDUCTIONS[check_reduce(reduce)]
    memory = kind.memory
    values = None if values is None else _convert(kind, values, "values")
    weights = None if weights is None else _convert(kind, weights, "weights")
    if values is not None and reduction.of_truths:
        values = values != 0
    elif values is not None and weights is not None:
        values, weights = _alike(kind, values, weights)

    reduced = weights if values is None else values
    own = "int64" if reduced is None else memory.dtype_name(reduced)
    if fill is None and own == "bool" and reduce in ("min", "minimum", "nanmin"):
        # The engine's minimum of `bool` is `all`, which is true of an empty bin.
        fill = 0
    shape = [*(len(each) - 1 for each in edges), *(() if values is None else values.shape[1:])]
    out = memory.empty(columns[0], shape, reduction.dtypes.get(own, own))
    _native.histogram(
        Call(reduced, None, exact=bool(exact), fill=check_fill(fill), correction=float(correction)),
        [(memory.lend(column), each) for column, each in zip(columns, edges, strict=True)],
        None if values is None else memory.lend(values),
        None if weights is None else memory.lend(weights),
        reduction.operation,
        memory.lend(out),
    )
    return out


def histogram_edges(sample: Any, bins: Any = 10, range: Any = None) -> list[NDArray[Any]]:
    """The edges that `histogram` uses along each axis, as NumPy arrays."""
    return _edges(*_columns(sample), bins, range)


def _convert(kind: Kind, value: Any, what: str) -> Any:
    if getattr(value, "requires_grad", False):
        raise TypeError(f"{what} needs a gradient, and a histogram has none: detach it")
    if hasattr(value, "mask") and isinstance(value, np.ndarray):
        raise TypeError(f"{what} is a masked array: fill its gaps with NaN")
    array = kind.convert(value, what)
    if kind.memory.is_on_gpu(array):
        raise TypeError(f"{what} is on {array.device}: a histogram runs on the CPU")
    return array


def _columns(sample: Any) -> tuple[Kind, list[Any]]:
    """The coordinates along each axis, where they lie."""
    if isinstance(sample, (list, tuple)) and sample and _is_sequence(sample[0]):
        kind = kind_of(sample[0])
        columns = [_convert(kind, column, "sample") for column in sample]
    else:
        kind = kind_of(sample)
        whole = _convert(kind, sample, "sample")
        columns = list(whole.T) if whole.ndim == 2 else [whole]
    if not columns or any(column.ndim != 1 for column in columns):
        raise ValueError("sample must be a vector for each axis, or an array of [items, axes]")
    for column in columns:
        dtype = kind.memory.dtype_name(column)
        if KINDS.get(dtype, "complex") == "complex":
            raise TypeError(f"the dtype of sample is {dtype}: expected a real type")
    return kind, columns


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0


def _common_dtype(kind: Kind, arrays: list[Any]) -> np.dtype[Any]:
    names = (kind.memory.dtype_name(array) for array in arrays)
    return np.result_type(*("float32" if name == "bfloat16" else name for name in names))


def _alike(kind: Kind, values: Any, weights: Any) -> tuple[Any, Any]:
    """Both with the dtype that the engine multiplies them in. Complex values take real weights."""
    own, other = (kind.memory.dtype_name(array) for array in (values, weights))
    if own == other != "bool" or KINDS.get(other) == "complex":
        return values, weights
    common = _common_dtype(kind, [values, weights])
    common = np.dtype("uint8") if common.kind == "b" else common

    def cast(array: Any, dtype: str) -> Any:
        if kind.memory.dtype_name(array) == dtype:
            return array
        copy = kind.memory.empty(array, array.shape, dtype)
        copy[...] = array
        return copy

    return cast(values, common.name), cast(weights, np.zeros(0, common).real.dtype.name)


def _edges(kind: Kind, columns: list[Any], bins: Any, ranges: Any) -> list[NDArray[Any]]:
    if isinstance(bins, str):
        raise TypeError(f"bins is {bins!r}: expected a number of bins, or their edges")
    if ranges is not None and not _is_sequence(ranges):
        raise ValueError(f"range is {ranges!r}: expected (low, high) for each axis")
    count = len(columns)
    # A single axis needs no list around its edges or its range.
    if not _is_sequence(bins) or count == 1 and len(bins) > 1 and not _is_sequence(bins[0]):
        bins = [bins] * count
    if ranges is None or count == 1 and len(ranges) == 2 and not _is_sequence(ranges[0]):
        ranges = [ranges] * count
    for what, given in [("bins", bins), ("range", ranges)]:
        if len(given) != count:
            raise ValueError(
                f"{what} has {len(given)} entries: expected one for each of {count} axes"
            )
    counts = [len(each) - 1 if _is_sequence(each) else operator.index(each) for each in bins]
    if math.prod(max(each, 1) for each in counts) > MOST_BINS:
        raise ValueError(f"bins of {counts} are too many: expected fewer than 2^31 in all")
    dtype = _common_dtype(kind, columns)
    return [
        _given(cuts)
        if _is_sequence(cuts)
        else _even(operator.index(cuts), _ends(ends, column, dtype))
        for column, cuts, ends in zip(columns, bins, ranges, strict=True)
    ]


def _given(edges: Any) -> NDArray[Any]:
    array = _numpy.convert(edges, "src")
    if array.ndim != 1 or not len(array):
        raise ValueError(f"the shape of some edges is {list(array.shape)}: expected a vector")
    return array


def _ends(given: Any, column: Any, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """As numbers of the type that NumPy has them in, since that decides the type of the edges."""
    if given is None:
        if not len(column):
            return 0, 1
        low, high = (dtype.type(end.item()) for end in (column.min(), column.max()))
        if not (np.isfinite(low) and np.isfinite(high)):
            raise ValueError("the sample holds NaN or an infinity, so its range must be given")
        return low, high
    if not _is_sequence(given) or len(given) != 2:
        raise ValueError(f"a range is {given!r}: expected (low, high)")
    low, high = map(_scalar, given)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"a range is ({low}, {high}): expected finite ends, the lower one first")
    return low, high


def _scalar(number: Any) -> Any:
    return number if np.isscalar(number) else np.asarray(number)[()]


def _even(count: int, ends: tuple[Any, Any]) -> NDArray[Any]:
    if count < 1:
        raise ValueError(f"an axis has {count} bins: expected at least 1")
    low, high = ends
    if low == high:
        low, high = low - 0.5, high + 0.5
    with np.errstate(over="ignore", invalid="ignore"):
        edges: NDArray[Any] = np.linspace(low, high, count + 1)
    if not np.isfinite(edges[0]):
        raise ValueError(f"a range is ({low}, {high}), whose length is not finite in {edges.dtype}")
    return edges
