"""The state of one call of a layer: what it has recorded, and under which of PyTorch's modes."""

import functools
import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode, _pop_mode_temporarily

from .. import _cache
from .._edges import Edges
from .._rows.value import ENDS, MOST_HEADS, Held, Unknown, Value, leaf
from .._torch.dtypes import name_of
from .._torch.memory import is_on_gpu
from .shadows import Shadows
from .steps import (
    checked,
    exceeds,
    same,
    saving_hooks,
    saving_plainly,
    version_of,
    without_autocast,
)

_IN_PLACE_OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift".split()
_WRITERS = {"__setitem__", "__set__", *(f"__i{name}__" for name in _IN_PLACE_OPERATORS)}
#: A subclass may give its operators another meaning. Those of a tracer do not.
_PLAIN = {"Tensor", "Parameter", "FakeTensor", "FunctionalTensor"}


def name_of_function(func: Any) -> str:
    name: str = getattr(func, "__name__", str(func))
    return getattr(getattr(func, "__self__", None), "__name__", name) if name == "__get__" else name


def tensors_in(item: Any) -> Iterator[Tensor]:
    if isinstance(item, Tensor):
        yield item
    elif isinstance(item, (list, tuple, dict)):
        for each in item.values() if isinstance(item, dict) else item:
            yield from tensors_in(each)


@functools.cache
def _is_writer(name: str) -> bool:
    name = name.partition(".")[0]
    return name in _WRITERS or (name[-1:] == "_" and name[-2:] != "__")


def written_by(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
    """The tensors that a call changes in place, by PyTorch's conventions for names."""
    if kwargs.get("out") is not None:
        return list(tensors_in(kwargs["out"]))
    if _is_writer(getattr(func, "__name__", "")) or kwargs.get("inplace"):
        return list(tensors_in(args[0] if args else kwargs))
    return []


def is_plain(tensor: Tensor) -> bool:
    """Whether it can be a leaf."""
    if type(tensor).__name__ not in _PLAIN or tensor.layout != torch.strided:
        return False
    return not (tensor.is_complex() or tensor.is_quantized or tensor.is_nested)


def key_of(edges: Edges) -> tuple[int, int]:
    return id(edges.index), id(edges.source)


class Modes(NamedTuple):
    """What decides how autograd sees a call."""

    grad: bool
    #: It is off inside the `forward` of an `autograd.Function`, and not under `no_grad`.
    forward_grad: bool
    inference: bool
    saving: Any

    @staticmethod
    def now() -> "Modes":
        forward_grad = torch._C._is_fwd_grad_enabled()
        inference = torch.is_inference_mode_enabled()
        return Modes(torch.is_grad_enabled(), forward_grad, inference, saving_hooks())


class Recording:
    def __init__(self) -> None:
        self.reasons: list[str] = []
        self.modes = Modes.now()
        self.is_open = True
        self.shadows = Shadows()
        self.tapes: dict[tuple[int, int], Tape] = {}
        self._helds: weakref.WeakSet[Held] = weakref.WeakSet()

    def close(self) -> None:
        self.is_open = False
        for tape in self.tapes.values():
            tape.known_leaves.clear()
        self.tapes.clear()

    def reopen(self, tape: "Tape") -> None:
        self.is_open = True
        self.reasons = []
        self.tapes[key_of(tape.edges)] = tape

    def hold(self, tensor: Tensor, is_private: bool = False) -> Held:
        held = Held(tensor, version_of(tensor))
        held.is_private = is_private
        self._helds.add(held)
        return held

    def protect(self, written: Sequence[Tensor]) -> None:
        """Copies whatever has been recorded of tensors that are about to change."""
        for tensor in written:
            if is_plain(tensor):
                for held in list(self._helds):
                    if torch._C._is_alias_of(held.array, tensor):  # type: ignore[attr-defined]
                        self.copy(held)

    def copy(self, held: Held) -> None:
        old = checked(held)
        with self.resumed(old.device):
            new = old.clone()
        # One table often serves both ends.
        for each in [each for each in self._helds if each.array is old]:
            if each.version == version_of(old):
                each.array = new
                each.version = version_of(new)
                each.is_private = True

    @contextmanager
    def resumed(self, device: torch.device) -> Iterator[None]:
        """For deferred work: the modes of the recording, with autocast's casts already made."""
        now = Modes.now()
        with ExitStack() as stack:
            if isinstance(_get_current_function_mode(), Watchman):
                stack.enter_context(_pop_mode_temporarily())
            if now != self.modes:
                stack.enter_context(torch.inference_mode(self.modes.inference))
                stack.enter_context(torch.set_grad_enabled(self.modes.grad))
            if now.saving is not self.modes.saving:
                stack.enter_context(saving_plainly())
            stack.enter_context(without_autocast(device))
            yield


class Watchman(TorchFunctionMode):
    """Sees every call of PyTorch during a recording, and acts before those that write."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording = recording

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if written := written_by(func, args, kwargs):
            self.recording.protect(written)
        result = func(*args, **kwargs)
        # A call on a lazy tensor gives its own reason, unless that tensor is narrow or has rows.
        is_silent = set(types) <= {Tensor} or not self.recording.reasons
        if type(result) is Tensor and result.ndim > 1 and not written and is_silent:
            for tape in self.recording.tapes.values():
                tape.note_unrecorded(func, result, args)
        return result


class Tape:
    """The part of a recording that is about one graph."""

    def __init__(self, recording: Recording, edges: Edges) -> None:
        self.recording = recording
        self.edges = edges
        self.count = edges.index.shape[0]
        self.device: torch.device = edges.index.device
        self.is_on_cpu = edges.index.is_cpu and not is_on_gpu(edges.index)
        #: What each recorded value became, when work was moved to the nodes.
        self.planned: dict[Value, Value] = {}
        #: Planned values by their step, so that none is computed twice.
        self.made: dict[tuple[Any, ...], Value] = {}
        #: The state of each lazy tensor that is still in use and not real, oldest first.
        self.living: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        #: By a tensor's `id` and side, for as long as every change to it would be seen.
        self.known_leaves: dict[tuple[int, str], tuple[Tensor, Value]] = {}

    def leaf(self, tensor: Tensor, side: str) -> Value:
        """Someone else's tensor."""
        found = self.known_leaves.get((id(tensor), side))
        if found and not found[1].held.is_private and found[1].held.version == version_of(tensor):
            return found[1]
        if not is_plain(tensor) or (tensor.device != self.device and side != "shared"):
            raise Unknown
        if tensor.device != self.device and not (tensor.ndim == 0 and tensor.is_cpu):
            raise Unknown
        value = self._new_leaf(tensor, side, self.recording.hold(_frozen_or_itself(tensor, side)))
        self.known_leaves[id(tensor), side] = tensor, value
        return value

    def secure(self, values: Iterable[Value]) -> None:
        """Copies the nodes' tables that a backward pass will read. The real rows would have been
        copies too, so their owner is free to change them, as in `x += layer(x)`."""
        for value in values:
            if value.side in ENDS and not value.held.is_private:
                self.recording.copy(value.held)

    def own_leaf(self, tensor: Tensor, side: str, is_private: bool = True) -> Value:
        return self._new_leaf(tensor, side, self.recording.hold(tensor, is_private))

    def _new_leaf(self, tensor: Tensor, side: str, held: Held) -> Value:
        shape = tensor.shape if side == "shared" else tensor.shape[1:]
        lengths = [_fixed(length) for length in shape]
        if 0 in lengths:
            raise Unknown
        return leaf(held, side, lengths, name_of(tensor.dtype))

    def note_unrecorded(self, func: Any, result: Tensor, args: Sequence[Any]) -> None:
        """For a call that makes wide rows for the edges from tensors that are not lazy."""
        if result.is_nested or result._is_view() or any(result is each for each in args):
            return
        count, *shape = result.shape
        is_by_edge = same(count, self.count) and not same(count, self.edges.size)
        if is_by_edge and exceeds(math.prod(shape), MOST_HEADS):
            self._note(name_of_function(func), shape)

    def note(self, why: str, value: Value) -> None:
        if not value.is_narrow:
            self._note(why, value.shape)

    def _note(self, why: str, shape: Sequence[int]) -> None:
        lengths = ", ".join(map(str, ["edges", *shape]))
        self.recording.reasons.append(f"{why} made a tensor of shape [{lengths}]")


def _fixed(length: Any) -> int:
    """A tracer then compiles again for another width."""
    try:
        return int(length)
    except RuntimeError:
        raise Unknown from None


def _frozen_or_itself(tensor: Tensor, side: str) -> Tensor:
    """Frozen weights keep a sorted copy, which `weights.view(-1, 1)` should find too."""
    base = tensor._base
    if side == "edge" and base is not None and _cache.entry_of(base) and not tensor.requires_grad:
        is_whole = base.shape == tensor.shape[:1] and base.numel() == tensor.numel()
        if is_whole and tensor.is_contiguous() and tensor.dtype == base.dtype:
            return base
    return tensor
