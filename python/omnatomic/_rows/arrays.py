"""Records a message function of NumPy's arrays, for the engine to run.

At the first call that the engine has no step for, every stand-in gets its real array, and the
function goes on in NumPy.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from .. import _engine
from .._call import Call
from .._edges import REDUCTIONS, Edges, edge_reduce
from .array_rules import RULES, VIEWING, Notes, record_ufunc
from .lowering import fits, lower
from .value import Held, Unknown, Value, leaf, walk


class _Rows:
    """A value, and the call of NumPy that would have made it."""

    def __init__(self, value: Value, make: Callable[[], Any]) -> None:
        self.value = value
        self._make: Callable[[], Any] | None = make
        self._array: Any = None

    def array(self) -> Any:
        if self._make is not None:
            self._array = self._make()
            self._make = None
        return self._array


class _Session:
    def __init__(self, count: int) -> None:
        self.count = count
        self.is_recording = True
        self.living: list[weakref.ref[EdgeArray]] = []

    def stop(self) -> None:
        """All at once, so that a change in place comes after everything that was recorded."""
        self.is_recording = False
        for reference in self.living:
            if (array := reference()) is not None:
                array._rows.array()
        self.living.clear()


def _mapped(item: Any, replace: Callable[[Any], Any]) -> Any:
    if type(item) in (list, tuple):
        return type(item)(_mapped(each, replace) for each in item)
    if type(item) is dict:
        return {key: _mapped(each, replace) for key, each in item.items()}
    return replace(item)


def _real(item: Any) -> Any:
    rows = item._rows if isinstance(item, EdgeArray) else item
    return rows.array() if isinstance(rows, _Rows) else item


class EdgeArray(NDArrayOperatorsMixin):
    """Stands for an array with a row for each edge."""

    def __init__(self, session: _Session, rows: _Rows, is_shared: bool = False) -> None:
        self._session = session
        self._rows = rows
        #: Another array may have the same memory.
        self._is_shared = is_shared
        session.living.append(weakref.ref(self))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._session.count, *self._rows.value.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._rows.value.dtype)

    def __len__(self) -> int:
        return self._session.count

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        self._session.stop()
        array: NDArray[Any] = self._rows.array()
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        (out, *more) = kwargs.get("out", [None])
        rule = functools.partial(record_ufunc, ufunc) if method == "__call__" else None
        if out is args[0] is self and not (more or self._is_shared) and len(kwargs) == 1:
            try:
                result = self._record(ufunc, rule, args, {})
                if (result.shape, result.dtype) == (self.shape, self.dtype):
                    self._rows = result._rows
                    return self
            except Unknown:
                pass
        return self._call(getattr(ufunc, method), rule, args, kwargs)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self._call(func, RULES.get(func), args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self._method("__getitem__", key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._method("__setitem__", key, value)

    def __iter__(self) -> Any:
        return iter(self.__array__())

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __repr__(self) -> str:
        return repr(self.__array__())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if callable(getattr(np.ndarray, name)):
            return functools.partial(self._method, name)
        return getattr(self.__array__(), name)

    def _method(self, name: str, *args: Any, **kwargs: Any) -> Any:
        method = getattr(np.ndarray, name)
        return self._call(method, RULES.get(method), (self, *args), kwargs)

    def _call(self, func: Any, rule: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return self._record(func, rule, args, kwargs)
        except Unknown:
            self._session.stop()
        return func(*_mapped(args, _real), **_mapped(kwargs, _real))

    def _record(self, func: Any, rule: Any, args: Any, kwargs: dict[str, Any]) -> "EdgeArray":
        session = self._session
        if rule is None or not session.is_recording:
            raise Unknown

        def kept(item: Any) -> Any:
            if isinstance(item, EdgeArray):
                if item._session is not session:
                    raise Unknown
                return item._rows
            # It may be changed before its turn comes.
            return item.copy() if isinstance(item, np.ndarray) else item

        held = _mapped([args, kwargs], kept)
        own, named = _mapped(held, lambda item: item.value if isinstance(item, _Rows) else item)
        try:
            value = rule(Notes(session.count), *own, **named)
        except (TypeError, ValueError, IndexError):
            raise Unknown from None
        rows = _Rows(value, lambda: func(*_mapped(held[0], _real), **_mapped(held[1], _real)))
        self._is_shared |= func in VIEWING
        return EdgeArray(session, rows, is_shared=func in VIEWING)


def apply(
    edges: Edges,
    message: Callable[..., Any],
    operands: Sequence[tuple[Any, str]],
    names: Sequence[str],
    check: Callable[[Any], Any],
) -> list[Any]:
    """Each operand is an array and its side. `check` converts and checks a real result."""
    session = _Session(len(edges.index))

    def stand_in(array: NDArray[Any], side: str) -> EdgeArray:
        index = {"source": edges.source, "target": edges.index}.get(side)
        value = leaf(Held(array), side, array.shape[1:], array.dtype.name)
        rows = _Rows(value, lambda: array if index is None else _taken(array, index))
        return EdgeArray(session, rows, is_shared=index is None)

    is_plain = session.count > 1 and all(a.size and a.dtype.isnative for a, _ in operands)
    arguments = [stand_in(*each) for each in operands]
    result = message(*(arguments if is_plain else map(np.asarray, arguments)))
    del arguments
    if isinstance(result, EdgeArray) and result._session is session and session.is_recording:
        value = result._rows.value
        is_real = all(each.dtype in _REAL for each in walk([value]))
        if is_real and set(names) <= set(REDUCTIONS) and fits(value):
            tables = edge_reduce(edges, lower(edges, value), list(names), dtype=value.dtype)
            del result
            session.stop()
            return [table.reshape(edges.size, *value.shape) for table in tables]
    session.stop()
    rows = check(_real(result))
    return _engine.reduce(Call(rows, edges.index, size=edges.size, reduce=",".join(names)))


_REAL = {np.dtype(code).name for code in "?bhilqBHILQefd"}


def _taken(array: NDArray[Any], index: NDArray[Any]) -> NDArray[Any]:
    # NumPy would count a negative source from the end.
    if len(bad := np.flatnonzero(index < 0)):
        raise IndexError(f"the source at position {bad[0]} is {index[bad[0]]}: expected a row")
    rows: NDArray[Any] = array[index]
    return rows
