"""A reduction as one of flox's custom aggregations.

A chunk becomes a *state*: for each cell of the result, a row of 64-bit words. States are merged,
and the last one is finished. All zeros is the state of no items.

flox takes one scalar for each cell, so a row travels as a string of bytes. NumPy pads a shorter
string with zeros, which lets the rows of an exact sum be only as long as their chunk needs.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from flox import Aggregation
from numpy.typing import NDArray

from .. import _engine, _numpy
from .._call import Call
from .._reductions import KINDS, REDUCTIONS
from . import _exact

Array = NDArray[Any]

#: The words of a state: its items, those of them that take part, and their result so far.
_ITEMS, _COUNT, _VALUE = range(3)
#: A mean has the sum there, and then the sum times `_SCALE`, which cannot overflow.
_SCALED, _SCALE = 3, 2.0**-64
#: A variance has an origin there, and then the deviation and half the way from the origin to the
#: mean. The square of the one or the whole of the other might overflow.
_DEVIATION, _OFFSET = 3, 4
#: A mean within so many deviations of zero is rounded by too little to matter.
_NEAR = 2.0**10

#: For each reduction, that of a chunk, and how the results of two chunks combine.
_PARTS: dict[str, tuple[str, Any]] = {
    "sum": ("sum", np.add),
    "mean": ("sum", np.add),
    "prod": ("prod", np.multiply),
    "min": ("min", np.minimum),
    "max": ("max", np.maximum),
    "all": ("all", np.minimum),
    "any": ("any", np.maximum),
    "first": ("first", lambda earlier, later: earlier),
    "last": ("last", lambda earlier, later: later),
    "var": ("mean", None),
    "std": ("mean", None),
    "count": ("count", np.add),
}
_TRUTHS = ("any", "all")
_SPREADS = ("var", "std")


def takes(dtype: Any) -> bool:
    """Whether variables of this dtype are reduced here."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.name in KINDS


@dataclass(frozen=True)
class Request:
    name: str
    skipna: bool
    ddof: float
    exact: bool

    @staticmethod
    def of(func: str, skipna: bool | None, ddof: float, exact: bool) -> "Request":
        name = func.removeprefix("nan") if isinstance(func, str) else None
        if name not in _PARTS or func not in REDUCTIONS:
            raise ValueError(f"func is {func!r}: expected one of {', '.join(_PARTS)}")
        if skipna is not None and (name in (*_TRUTHS, "count") or name != func and not skipna):
            raise ValueError(f"{func} does not take skipna={skipna}")
        if exact and name not in ("sum", "mean"):
            raise ValueError("only a sum or a mean can be exact")
        if ddof and name not in _SPREADS:
            raise ValueError("only var and std take ddof")
        skips = name not in _TRUTHS and (skipna is None or bool(skipna))
        return Request(name, skips, float(ddof), bool(exact))

    @property
    def goes_by_position(self) -> bool:
        return self.name in ("first", "last")

    def options_for_xarray(self) -> dict[str, Any]:
        options: dict[str, Any] = {"ddof": self.ddof} if self.name in _SPREADS else {}
        return options if self.skipna or self.name in _TRUTHS else options | {"skipna": False}


@dataclass(frozen=True)
class Job:
    """A request, for one variable. Its methods run on dask's workers."""

    request: Request
    dtype: np.dtype[Any]
    #: The most that one cell can receive.
    items: int
    #: Whether a group may have no items, and so be NaN.
    has_gaps: bool

    def aggregation(self) -> Aggregation:
        return Aggregation(
            f"omnatomic_{self.request.name}",
            numpy=functools.partial(self.whole),
            chunk=(self.chunk,),
            combine=(self.merge,),
            finalize=self.finish,
            fill_value=(b"",),
            dtypes=("S1",),
            final_fill_value=np.nan if self.has_gaps else 0,
            final_dtype=self._result_dtype,
        )

    def whole(self, index: Array, array: Array, *, size: int, **_: Any) -> Array:
        """The result of an array that has all the items of its groups, along its last axis."""
        request, values = self.request, self._values(array)
        if self._is_exact and values.dtype.kind != "f":
            return self.finish(self.chunk(index, array, size=size))
        options = {"exact": self._is_exact, "correction": request.ddof}
        result = self._scatter(values, index, size, request.name, **options)
        return self._with_gaps(result, np.bincount(index, minlength=size))

    def chunk(self, index: Array, array: Array, *, size: int, **_: Any) -> Array:
        """The state of some of the items."""
        name, values = self.request.name, self._values(array)
        items = np.bincount(index, minlength=size)
        count = self._scatter(values, index, size, "count") if self._skips else items
        wide = self._wide.name
        if self._is_exact:
            addends = np.where(np.isnan(values), 0, values) if self._skips else values
            words = [*np.moveaxis(_exact.sums(addends, index, size, self.items), -1, 0)]
        elif name == "count":
            words = [count]
        else:
            words = [self._scatter(values, index, size, _PARTS[name][0], dtype=wide)]
        with np.errstate(all="ignore"):
            if name in _SPREADS:
                words += self._spread(values, index, words[0], count)
            elif name == "mean" and not self._is_exact:
                words.append(self._scaled(values, index, words[0], count))
        state = np.empty((*values.shape[:-1], size, 2 + len(words)), np.int64)
        for nth, word in enumerate([items, count, *words]):
            state[..., nth] = word.view(np.int64)
        return _packed(state)

    def merge(self, packed: Array, *, axis: tuple[int, ...], keepdims: bool) -> Array:
        """The state of all the states along `axis`, which are in order."""
        parts = np.moveaxis(packed, axis, range(len(axis)))
        parts = self._unpacked(
            parts.reshape(np.prod(parts.shape[: len(axis)]), *parts.shape[len(axis) :])
        )
        if self._is_exact:
            sums = _exact.merge(parts[..., _VALUE:], self.dtype, self.items)
            state = np.concatenate([parts[..., :_VALUE].sum(axis=0), sums], axis=-1)
        else:
            with np.errstate(all="ignore"):
                state = functools.reduce(self._join, parts)
        return np.expand_dims(_packed(state), axis) if keepdims else _packed(state)

    def finish(self, packed: Array) -> Array:
        name, state = self.request.name, self._unpacked(packed)
        count, result = state[..., _COUNT], state[..., _VALUE].view(self._wide)
        with np.errstate(all="ignore"):
            if self._is_exact:
                divisors = count if name == "mean" else np.ones_like(count)
                result = _exact.finish(state[..., _VALUE:], divisors, self.dtype, self.items)
            elif name == "mean":
                scaled = state[..., _SCALED].view(np.float64)
                result = np.where(np.isfinite(result), result / count, scaled / count / _SCALE)
            elif name in _SPREADS:
                divisors = count - self.request.ddof
                result = state[..., _DEVIATION].view(np.float64) * np.sqrt(count / divisors)
                result = np.where(divisors > 0, result if name == "std" else result**2, np.nan)
            if self._skips and name not in ("sum", "count"):
                result = np.where(count > 0, result, 1 if name == "prod" else np.nan)
            return self._with_gaps(result, state[..., _ITEMS])

    def _scaled(self, values: Array, index: Array, sums: Array, count: Array) -> Array:
        if np.isfinite(sums).all():
            return sums * _SCALE
        means = self._scatter(values, index, sums.shape[-1], "mean", dtype="float64")
        scaled: Array = means * (count * _SCALE)
        return scaled

    def _spread(self, values: Array, index: Array, means: Array, count: Array) -> list[Array]:
        """The deviations, and half of what rounding took from the means."""
        size = means.shape[-1]
        deviations = self._scatter(values, index, size, "std", dtype="float64")
        # Narrower values leave their mean enough spare bits.
        if values.itemsize < 8 or not ((abs(means) / _NEAR > deviations) & (count > 1)).any():
            return [deviations, np.zeros_like(means)]
        halves = values / 2 - np.take(means / 2, index, axis=-1)
        return [deviations, self._scatter(halves, index, size, "mean")]

    def _join(self, earlier: Array, later: Array) -> Array:
        state = earlier + later
        if self.request.name in _SPREADS:
            # Chan, Golub and LeVeque's update, in a form that makes no square.
            p, q = (each[..., _COUNT] / state[..., _COUNT] for each in (earlier, later))
            (a, s, u), (b, t, v) = (
                np.moveaxis(each[..., _VALUE:].view(np.float64), -1, 0) for each in (earlier, later)
            )
            half = b / 2 - a / 2 + v - u
            within, between = np.hypot(s * np.sqrt(p), t * np.sqrt(q)), half * np.sqrt(4 * p * q)
            # An infinity would win over NaN.
            deviation = np.where(np.isnan(within), np.nan, np.hypot(within, between))
            state[..., _VALUE:].view(np.float64)[...] = np.stack([a, deviation, u + half * q], -1)
        else:
            # A mean has two sums.
            a, b = (each[..., _VALUE:].view(self._wide) for each in (earlier, later))
            state[..., _VALUE:].view(self._wide)[...] = _PARTS[self.request.name][1](a, b)
        for own, other in [(earlier, later), (later, earlier)]:
            is_alone = other[..., _COUNT, None] == 0
            np.copyto(state[..., _VALUE:], own[..., _VALUE:], where=is_alone)
        return state

    def _scatter(self, values: Array, index: Array, size: int, name: str, **options: Any) -> Array:
        reduce = f"nan{name}" if self._skips else name
        call = Call(values, index, size=size, dim=values.ndim - 1, reduce=reduce, **options)
        result: Array = _engine.reduce(call)[0]
        return result

    def _values(self, array: Array) -> Array:
        values = _numpy.convert(array, "src")
        needs_floats = self.request.name in _SPREADS and values.dtype.kind != "f"
        return values.astype(np.float64) if needs_floats else values

    def _with_gaps(self, result: Array, items: Array) -> Array:
        result = result.astype(self._result_dtype, copy=False)
        return np.where(items > 0, result, np.nan) if self.has_gaps else result

    def _unpacked(self, packed: Array) -> Array:
        words = max(packed.itemsize // 8, _VALUE + _exact.HEADER if self._is_exact else 0)
        last = {"mean": _SCALED, "var": _OFFSET, "std": _OFFSET}.get(self.request.name, _VALUE)
        words = max(words, 1 + last)
        return np.ascontiguousarray(packed, f"S{8 * words}")[..., None].view(np.int64)

    @property
    def _skips(self) -> bool:
        return self.request.skipna and self.dtype.kind == "f"

    @property
    def _is_exact(self) -> bool:
        """A sum of integers is exact anyway."""
        return self.request.exact and (self.dtype.kind == "f" or self.request.name == "mean")

    @property
    def _wide(self) -> np.dtype[Any]:
        """The dtype of a state's value."""
        name = self.request.name
        if name in (*_TRUTHS, "count"):
            return np.dtype(np.int64)
        is_float = self.dtype.kind == "f" or name in (*_SPREADS, "mean")
        return np.dtype("f8" if is_float else "u8" if self.dtype.kind == "u" else "i8")

    @property
    def _result_dtype(self) -> np.dtype[Any]:
        name = "mean" if self.request.name in _SPREADS else self.request.name
        dtype = np.dtype(REDUCTIONS[name].dtypes[self.dtype.name])
        return np.dtype(np.float64) if self.has_gaps and dtype.kind != "f" else dtype


def _packed(state: Array) -> Array:
    return np.ascontiguousarray(state).view(f"S{8 * state.shape[-1]}")[..., 0]
