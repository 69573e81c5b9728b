"""What is worked out from a graph alone, and kept for as long as its plans are."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from .. import _cache

T = TypeVar("T")

#: Nothing here may hold a frozen vector, which would then never be freed.
_KEPT: "weakref.WeakKeyDictionary[_cache.Entry, dict[object, Any]]" = weakref.WeakKeyDictionary()


def _kept(index: Tensor, what: str, rows: int, make: Callable[[], T]) -> T:
    entry = _cache.entry_of(index)
    if entry is None or type(rows) is not int:
        return make()
    facts = _KEPT.setdefault(entry, {})
    found = facts.get(what)
    if found is None or found[0] != rows:
        # It may serve in training later. And a checkpoint must see the same calls each time.
        with torch.inference_mode(False), _disable_current_modes():
            found = facts[what] = rows, make()
    fact: T = found[1]
    return fact


def degrees(index: Tensor, rows: int) -> Tensor:
    """How many edges name each row."""

    def count() -> Tensor:
        ones = index.new_ones(1, dtype=torch.int64).expand(index.shape)
        return ones.new_zeros(rows).scatter_add(0, index.long(), ones)

    return _kept(index, "degrees", rows, count)


def used_rows(index: Tensor, rows: int) -> Tensor | None:
    """Whether an edge names each row; or `None` if all are known to be named."""

    def find() -> Tensor | None:
        used = degrees(index, rows) > 0
        # To look would wait for a GPU, and a tracer has no values.
        return None if type(used) is Tensor and used.is_cpu and used.all() else used

    return _kept(index, "used", rows, find)


class ByTarget(NamedTuple):
    """The edges in the order of their targets."""

    order: Tensor
    target: Tensor
    source: Tensor | None
    offsets: NDArray[np.int64]


def by_target(index: Tensor, source: Tensor | None, size: int) -> ByTarget:
    def sort() -> ByTarget:
        targets, order = index.sort(stable=True)
        offsets = np.concatenate([[0], degrees(index, size).numpy().cumsum()])
        return ByTarget(order, targets, None if source is None else source[order], offsets)

    return _kept(index, "order" if source is None else "order with sources", size, sort)
