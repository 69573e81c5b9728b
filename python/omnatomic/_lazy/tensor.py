"""The lazy tensor's state, and how it becomes real.

Lazy tensors that would share memory are a *family*. They become real together, as views of one
tensor, so a change to one is then a change to all.
"""

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._edges import Edges
from .._rows.value import Value, walk
from .execution import fresh_rows
from .hoisting import plan
from .recording import Tape
from .shadows import Grads, Replay
from .steps import checked, dtype_of, evaluate, pull_back, rows_of, without_autocast

View = Callable[[Tensor], Tensor]
_NUMBERS = itertools.count()


class Family:
    def __init__(self, root: Value) -> None:
        self.root = root
        self.members: weakref.WeakSet[State] = weakref.WeakSet()
        #: Has the root's place in autograd's graph, since its lazy tensor may be gone.
        self.anchor: Tensor | None = None
        self.tensor: Tensor | None = None


class State:
    """Of one lazy tensor, which alone holds it."""

    def __init__(self, tape: Tape, value: Value) -> None:
        self.tape = tape
        self.number = next(_NUMBERS)
        self.real: Tensor | None = None
        #: Gradients go to `real` and not through the lazy tensor.
        self.is_direct = False
        #: Someone has asked for its gradient.
        self.is_watched = False
        #: Its `grad_fn`, as we last set it.
        self.node: Any = None
        tape.living[self.number] = self
        self.become(value)

    def become(self, value: Value, family: Family | None = None, view: View | None = None) -> None:
        self.value = value
        self.family = family or Family(value)
        self.family.members.add(self)
        #: Makes it from the family's root.
        self.view = view

    def settle(self, tensor: Tensor, is_direct: bool) -> None:
        self.real = tensor
        self.is_direct = is_direct
        self.tape.living.pop(self.number, None)

    @property
    def is_real(self) -> bool:
        return self.real is not None or self.family.tensor is not None

    @property
    def is_alone(self) -> bool:
        return len(self.family.members) == 1


class Lazy(Tensor):
    """A tensor with a shape and no memory. `dispatch.EdgeTensor` adds its behaviour."""

    state: State

    @classmethod
    def of(cls, tape: Tape, value: Value) -> "Lazy":
        lazy = cls.blank(tape, value)
        lazy.state = State(tape, value)
        return lazy

    @classmethod
    def blank(cls, tape: Tape, value: Value) -> "Lazy":
        strides = [1]
        for length in reversed(value.shape):
            strides.insert(0, strides[0] * length)
        lazy: Lazy = Tensor._make_wrapper_subclass(
            cls,
            (tape.count, *value.shape),
            strides,
            dtype=dtype_of(value.dtype),
            device=tape.device,
        )
        return lazy


def own_node(lazy: Tensor) -> Any:
    with torch._C.DisableTorchFunction():
        return lazy.grad_fn


def replay_of(
    edges: Edges,
    root: Value,
    parents: Sequence[tuple[Value, bool]],
    finish: Callable[[Tensor], Sequence[Tensor]] = lambda rows: [rows],
) -> Replay:
    """Pulls gradients back from `root` to its parents: each is the rows of a value, if it says so,
    and otherwise the tensor of a leaf."""

    def replay(grads: Grads) -> Grads:
        create_graph = torch.is_grad_enabled()
        with torch.enable_grad(), without_autocast(edges.index.device):
            inputs = []
            given = {}
            for value, is_rows in parents:
                tensor = evaluate(edges, [value])[0] if is_rows else checked(value.held)
                # An alias, so that one parent does not get what flows through another.
                tensor = tensor.view_as(tensor) if tensor.requires_grad else tensor.detach()
                inputs.append(tensor.requires_grad_() if tensor.is_floating_point() else tensor)
                given[value] = tensor if is_rows else rows_of(edges, value, tensor)
            results = finish(evaluate(edges, [root], given)[0])
            return pull_back(results, inputs, grads, create_graph)

    return replay


def shadow(lazy: Lazy, inputs: dict[Value, Lazy], is_again: bool = False) -> None:
    """Puts it in autograd's graph, after the lazy `inputs` and the leaves that its step added."""
    state = lazy.state
    if not (state.value.is_float and torch.is_grad_enabled()):
        return
    parents: list[tuple[Value, bool]] = []
    tensors: list[Tensor] = []
    for value in walk([state.value], inputs) if state.value.op != "detach" else []:
        if value in inputs and inputs[value].state.node is not None:
            parents.append((value, True))
            tensors.append(inputs[value])
        elif value not in inputs and value.op == "leaf" and value.held.array.requires_grad:
            parents.append((value, False))
            tensors.append(value.held.array)
    if parents and state.value.op != "full":
        replay = replay_of(state.tape.edges, state.value, parents)
        state.tape.recording.shadows.attach(lazy, tensors, replay, is_again)
        state.node = own_node(lazy)


def anchor(lazy: Lazy) -> None:
    """Before the first view of it is taken."""
    state = lazy.state
    if state.view is None and state.family.anchor is None and state.node is not None:
        state.family.anchor = type(lazy).blank(state.tape, state.value)
        state.tape.recording.shadows.attach(state.family.anchor, [lazy], lambda grads: grads)


def _switched(tape: Tape, lazy: Tensor | None, rows: Tensor) -> Tensor:
    if lazy is None or not rows.requires_grad:
        return rows
    return tape.recording.shadows.switch(lazy, [rows], lambda grads: grads)[0]


def make_real(lazy: Lazy, why: str) -> Tensor:
    """Its rows, which are made only once."""
    state = lazy.state
    tape = state.tape
    if state.real is not None and own_node(lazy) is state.node:
        return state.real
    with tape.recording.resumed(tape.device):
        if state.real is not None:
            # Code that we cannot see has changed it in place, and only autograd knows how.
            state.settle(tape.recording.shadows.follow(lazy, state.real), is_direct=False)
            state.node = own_node(lazy)
            return make_real(lazy, why)
        family = state.family
        if family.tensor is None:
            if state.is_alone:
                state.become(state.value)
                family = state.family
            value = plan(tape, family.root)
            if value.side != "edge" or family.root.op != "leaf":
                tape.note(why, value)
            root = lazy if state.view is None else family.anchor
            family.tensor = _switched(tape, root, fresh_rows(tape, value))
        rows = family.tensor if state.view is None else state.view(family.tensor)
        if state.view is not None and state.is_watched:
            state.settle(_switched(tape, lazy, rows), is_direct=False)
        else:
            state.settle(rows, is_direct=state.view is not None or state.node is None)
    assert state.real is not None
    return state.real
