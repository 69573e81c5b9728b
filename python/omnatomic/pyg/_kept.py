"""What is made from an edge index, kept while that lives, is unchanged and is in a layer's use."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import Module

from .. import _native
from .._torch import memory

T = TypeVar("T")

#: How many edge indices a layer remembers, and how many things are kept for one of them.
RECENT = 8


class _Entry:
    """What is known of one edge index."""

    def __init__(self, edge_index: Tensor) -> None:
        name = id(edge_index)
        take = _KEPT.pop

        def forget(_: object) -> None:
            if entry := take(name, None):
                entry.start_over(None, None)

        self.reference = weakref.ref(edge_index, forget)
        #: It was changed behind PyTorch's back, so its version says nothing.
        self.is_restless = False
        self.start_over(None, None)

    def start_over(self, copy: Tensor | None, version: int | None) -> None:
        self.copy = copy
        self.version = version
        self.made: dict[Hashable, Any] = {}


#: By the `id` of an edge index. It is how layers share an entry, and keeps none alive.
_KEPT: weakref.WeakValueDictionary[int, _Entry] = weakref.WeakValueDictionary()
#: Each layer's latest entries, with the version of the edge index that it saw.
_USED: weakref.WeakKeyDictionary[Module, dict[_Entry, int]] = weakref.WeakKeyDictionary()


def _version(edge_index: Tensor) -> int:
    return 0 if edge_index.is_inference() else edge_index._version


def _put_last(latest: dict[Any, T], key: Hashable, value: T) -> None:
    latest.pop(key, None)
    latest[key] = value
    for old in list(latest)[:-RECENT]:
        latest.pop(old, None)


def _visit(layer: Module, edge_index: Tensor) -> tuple[_Entry, bool]:
    """The entry, and whether the layer has seen this version of the edge index before."""
    entry = _KEPT.get(id(edge_index))
    if entry is None:
        entry = _KEPT[id(edge_index)] = _Entry(edge_index)
    used = _USED.setdefault(layer, {})
    version = _version(edge_index)
    is_known = used.get(entry) == version
    _put_last(used, entry, version)
    return entry, is_known


def has_come_back(layer: Module, edge_index: Tensor) -> bool:
    """Whether the layer had it in an earlier call. It asks nothing of the device."""
    entry, is_known = _visit(layer, edge_index)
    # A call within a backward pass is a checkpoint's, which repeats the same step.
    is_repeat = torch._C._current_graph_task_id() != -1 and not entry.made
    return is_known and not is_repeat and not entry.is_restless


def _same(a: Tensor, b: Tensor) -> bool:
    if a.shape != b.shape or a.device != b.device:
        return False
    if memory.is_on_gpu(a):
        return torch.equal(a, b)
    return _native.same_integers(memory.lend(a), memory.lend(b))


def kept(layer: Module, edge_index: Tensor, key: Hashable, make: Callable[[Tensor], T]) -> T:
    """`make` of a copy of `edge_index`, which is called only if none is kept under `key`."""
    entry, _ = _visit(layer, edge_index)
    current = edge_index.long().contiguous()
    version = _version(edge_index)
    copy = entry.copy
    # What is kept may be used in training later, which cannot save a tensor made for inference.
    with torch.inference_mode(False):
        # A tensor's version misses writes through NumPy or `.data`, so compare the contents.
        if copy is None or not _same(current, copy):
            entry.is_restless |= entry.version == version
            copy = current.clone()
            entry.start_over(copy, version)
        made: T | None = entry.made.get(key)
        if made is None:
            made = make(copy)
    _put_last(entry.made, key, made)
    return made
