"""Each reduction in plain NumPy, one bin and column at a time."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


def _position(pick: Callable[[Array], Any]) -> Callable[[Array], Any]:
    return lambda values: 0 if np.isnan(values).all() else pick(values)


#: For each name, the result of a bin that has items, and that of an empty one.
RULES: dict[str, tuple[Callable[[Array], Any], float]] = {
    "sum": (np.sum, 0),
    "mean": (np.mean, 0),
    "prod": (np.prod, 1),
    "min": (np.min, 0),
    "max": (np.max, 0),
    "nanmin": (np.nanmin, 0),
    "nanmax": (np.nanmax, 0),
    "argmin": (np.argmin, -1),
    "argmax": (np.argmax, -1),
    "nanargmin": (_position(np.nanargmin), -1),
    "nanargmax": (_position(np.nanargmax), -1),
    "first": (lambda values: values[0], 0),
    "last": (lambda values: values[-1], 0),
    "argfirst": (lambda values: 0, -1),
    "arglast": (lambda values: len(values) - 1, -1),
    "any": (np.any, 0),
    "all": (np.all, 1),
    "count": (len, 0),
    "var": (np.var, 0),
    "std": (np.std, 0),
    "logsumexp": (np.logaddexp.reduce, -math.inf),
    "nansum": (np.nansum, 0),
    "nanprod": (np.nanprod, 1),
    "nanmean": (np.nanmean, 0),
    "nanvar": (np.nanvar, 0),
    "nanstd": (np.nanstd, 0),
    "nancount": (lambda values: np.sum(~np.isnan(values)), 0),
    "nanfirst": (lambda values: values[np.argmin(np.isnan(values))], 0),
    "nanlast": (lambda values: values[-1 - np.argmin(np.isnan(values)[::-1])], 0),
}
FLOATS_ONLY = ["var", "std", "logsumexp", "nanvar", "nanstd"]


def scatter(src: Array, index: Array, dim: int, size: int, name: str) -> Array:
    """An index that names no bin takes no part."""
    rule, empty = RULES[name]
    if index.ndim == 1:
        index = index.reshape([-1 if axis == dim else 1 for axis in range(src.ndim)])
    index = np.broadcast_to(index.reshape(index.shape + (1,) * (src.ndim - index.ndim)), src.shape)
    src, index = np.moveaxis(src, dim, -1), np.moveaxis(index, dim, -1)
    counts = "arg" in name or "count" in name
    dtype = np.int64 if counts else np.asarray(rule(np.ones(1, src.dtype))).dtype
    out = np.full((*src.shape[:-1], size), empty, dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        for place in np.ndindex(out.shape):
            items = np.flatnonzero(index[place[:-1]] == place[-1])
            if len(items):
                result = rule(src[place[:-1]][items])
                out[place] = items[result] if "arg" in name else result
    return np.moveaxis(out, -1, dim)


def assert_same(got: Any, expected: Array) -> None:
    got = np.asarray(got)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind in "fc":
        tolerance = 16 * float(np.finfo(got.dtype).eps)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, expected)
