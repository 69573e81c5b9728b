"""What is made from an index, kept while that lives, is unchanged and is in a layer's use.

    a layer -> its latest entries, one for each tensor -> the tensor's contents -> what is made

An edit of the edges, such as adding self-loops, makes contents too. Each call hands out a new
tensor for them, whose entry starts with those contents, and so with their plans.

A model may also make the same index anew at each step, as `edge_index.flip(0)` does. Once a layer
has seen that happen, it holds the contents after their tensor has gone.
"""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric import EdgeIndex, Index

from .. import _native
from .._torch import memory
from .._torch.lending import Master

T = TypeVar("T")

#: How many indices a layer remembers, and how many things are kept for one of them.
RECENT = 8
#: About so many values of an index make its mark, which says where to look for equal contents.
_SAMPLES = 8


class Contents:
    """A private copy of an index as `int64`, and what has been made from it."""

    def __init__(self, index: Tensor, edits: int = 0) -> None:
        # What is kept may be used in training later, which cannot save a tensor made for inference.
        with torch.inference_mode(False):
            copy = torch.empty(index.shape, dtype=torch.int64, device=index.device)
            self.master = Master(copy.copy_(plain(index)))
        #: How many edits lie between the user's index and this one.
        self.edits = edits
        self.made: dict[Hashable, Any] = {}

    def are_in(self, index: Tensor) -> bool:
        index = plain(index)
        own = self.master.values
        if index.shape != own.shape or index.device != own.device:
            return False
        if self.master.is_shared_by(index):
            return True
        # A tensor's version misses writes through NumPy or `.data`, so compare the values.
        return has_values(index, own)

    def get(self, key: Hashable, make: Callable[[Tensor], T]) -> T:
        """`make` of the copy, which is called only if nothing is kept under `key`."""
        made: T | None = self.made.get(key)
        if made is None:
            with torch.inference_mode(False):
                made = make(self.master.values)
        _put_last(self.made, key, made)
        return made


class _Entry:
    """What is known of one tensor."""

    def __init__(self, index: Tensor) -> None:
        name = id(index)
        take = _KEPT.pop

        def forget(_: object) -> None:
            if entry := take(name, None):
                entry.contents = None

        self.reference = weakref.ref(index, forget)
        self.contents: Contents | None = None
        #: The tensor's, when it had those contents.
        self.version: int | None = None
        #: It was changed behind PyTorch's back, so its version says nothing.
        self.is_restless = False
        self.was_handed_out = False


#: By the `id` of a tensor. It is how layers share an entry, and keeps none alive.
_KEPT: weakref.WeakValueDictionary[int, _Entry] = weakref.WeakValueDictionary()
#: Each layer's latest entries, with the version that the tensor had on each occasion.
_USED: weakref.WeakKeyDictionary[Module, dict[_Entry, dict[Hashable, int]]]
_USED = weakref.WeakKeyDictionary()
#: The latest contents with each mark.
_MARKED: weakref.WeakValueDictionary[Hashable, Contents] = weakref.WeakValueDictionary()
#: The marks of each layer's latest new tensors, with the contents of those that it met twice.
_MET: weakref.WeakKeyDictionary[Module, dict[Hashable, Contents | None]]
_MET = weakref.WeakKeyDictionary()


def plain(index: Tensor) -> Tensor:
    return index.as_tensor() if isinstance(index, (EdgeIndex, Index)) else index


def has_values(index: Tensor, own: Tensor) -> bool:
    """Whether it equals one of our copies, whose shape and device it has."""
    index = index.long().contiguous()
    if memory.is_on_gpu(index):
        return torch.equal(index, own)
    return _native.same_integers(memory.lend(index), memory.lend(own))


def _version(index: Tensor) -> int:
    index = plain(index)
    return 0 if index.is_inference() else index._version


def _put_last(latest: dict[Any, T], key: Hashable, value: T) -> None:
    latest.pop(key, None)
    latest[key] = value
    for old in list(latest)[:-RECENT]:
        latest.pop(old, None)


def _visit(layer: Module, index: Tensor) -> tuple[_Entry, dict[Hashable, int]]:
    entry = _KEPT.get(id(index))
    if entry is None:
        entry = _KEPT[id(index)] = _Entry(index)
    used = _USED.setdefault(layer, {})
    # The tensors that a layer makes at each call must not push out those that it is given.
    for dead in [each for each in list(used) if each.reference() is None]:
        used.pop(dead, None)
    versions = used.get(entry, {})
    _put_last(used, entry, versions)
    return entry, versions


def has_come_back(layer: Module, index: Tensor, occasion: Hashable = None) -> bool:
    """Whether the layer had it in an earlier call. It asks nothing of the device.

    A layer that asks twice in one call names two occasions.
    """
    entry, versions = _visit(layer, index)
    version = _version(index)
    is_known = versions.get(occasion) == version
    _put_last(versions, occasion, version)
    # An edit is kept only for edges that came back.
    is_known |= entry.was_handed_out and entry.version == version
    # A call within a backward pass is a checkpoint's, which repeats the same step.
    is_repeat = torch._C._current_graph_task_id() != -1 and entry.contents is None
    return is_known and not is_repeat and not entry.is_restless


def _find_or_copy(layer: Module, index: Tensor) -> Contents:
    # A GPU would be waited for.
    if memory.is_on_gpu(index):
        return Contents(index)
    step = index.shape[-1] // _SAMPLES + 1
    mark = index.shape, *plain(index)[..., ::step].flatten().tolist()
    contents = _MARKED.get(mark)
    if contents is None or not contents.are_in(index):
        contents = _MARKED[mark] = Contents(index)
    met = _MET.setdefault(layer, {})
    _put_last(met, mark, contents if mark in met else None)
    return contents


def contents_of(layer: Module, index: Tensor) -> Contents:
    entry, _ = _visit(layer, index)
    contents = entry.contents
    if contents is None or not contents.are_in(index):
        version = _version(index)
        entry.is_restless |= entry.version == version
        entry.contents = contents = _find_or_copy(layer, index)
        entry.version = version
        entry.was_handed_out = False
    return contents


def kept(layer: Module, index: Tensor, key: Hashable, make: Callable[[Tensor], T]) -> T:
    """`make` of a copy of `index`, which is called only if none is kept under `key`."""
    return contents_of(layer, index).get(key, make)


def handed_out(layer: Module, index: Tensor, contents: Contents) -> Tensor:
    """Notes that a new tensor has these contents, and returns it."""
    entry, _ = _visit(layer, index)
    entry.contents = contents
    entry.version = _version(index)
    entry.was_handed_out = True
    return index


def origin_of(index: Tensor) -> Contents | None:
    """The contents with which a tensor was handed out, if it still has them."""
    entry = _KEPT.get(id(index))
    contents = entry.contents if entry is not None and entry.was_handed_out else None
    return contents if contents is not None and contents.are_in(index) else None
