"""The recorder's entrances: a recording, the two ways in, and the ways out."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, overload

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._call import Call
from .._edges import REDUCTIONS, Edges
from .._rows.value import SOFTMAX, Unknown, Value, walk
from .._torch import runner
from .dispatch import can_record, of_tensor, real, result_of, value_of
from .execution import reduced, store_scores
from .hoisting import plan
from .recording import Modes, Recording, Tape, Watchman, is_plain, key_of
from .steps import exceeds, gathered, index_of, run, same, step
from .sums import summed
from .tensor import Lazy, replay_of


class _Current(threading.local):
    recording: Recording | None = None


_current = _Current()


@contextmanager
def recording(given: Iterable[object] = ()) -> Iterator[list[str]]:
    """Lets `gather` and `per_edge` be lazy. The list says why each wide tensor was made.

    If a lazy tensor is `given`, as attention is to the step that uses it, its recording goes on.
    """
    outer = _current.recording
    own = _current.recording = _reopened(given) or Recording()
    try:
        with Watchman(own):
            yield own.reasons
        for tape in own.tapes.values():
            _copy_for_escaped(tape)
    finally:
        _current.recording = outer
        own.close()


def _reopened(given: Iterable[object]) -> Recording | None:
    for each in given:
        if isinstance(each, Lazy) and not each.state.is_real:
            tape = each.state.tape
            if not tape.recording.is_open and tape.recording.modes == Modes.now():
                tape.recording.reopen(tape)
                return tape.recording
    return None


def _copy_for_escaped(tape: Tape) -> None:
    """A lazy tensor may be used when its leaves have changed, as parameters do at each step."""
    states = [state for state in list(tape.living.values()) if not state.is_real]
    if not states:
        return
    roots = [value for state in states for value in (state.value, state.family.root)]
    with tape.recording.resumed(tape.device):
        for state in states:
            if state.value.is_narrow and state.value not in tape.planned and tape.is_on_cpu:
                store_scores(tape, plan(tape, state.value))
    # Where a value has been planned, only what it became will be read.
    ends = [v for v in walk(roots, tape.planned) if v.op == "leaf" or v in tape.planned]
    for value in walk([tape.planned.get(each, each) for each in ends]):
        if value.op == "leaf" and not value.held.is_private:
            tape.recording.copy(value.held)


def _tape_for(edges: Edges) -> Tape:
    own = _current.recording
    is_transformed = torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    # One edge would broadcast, and be squeezed away.
    if own is None or is_transformed or exceeds(2, edges.index.shape[0]):
        raise Unknown
    if edges.ignore is not None:
        raise ValueError("the recorder takes no ignored edges")
    key = key_of(edges)
    if key not in own.tapes:
        own.tapes[key] = Tape(own, edges)
    tape = own.tapes[key]
    if not can_record(tape) or not same(tape.edges.size, edges.size):
        raise Unknown
    return tape


def gather(x: Tensor, edges: Edges, side: str, dim: int = 0, is_private: bool = False) -> Tensor:
    """`x.index_select(dim, ...)` by each edge's `source` or `target`.

    With `is_private`, nothing will change `x` after the recording, so it needs no copy.
    """
    x = real(x, "gather")
    with suppress(Unknown):
        tape = _tape_for(edges)
        if x.ndim and dim % x.ndim == 0 and (side == "source" or same(x.shape[0], edges.size)):
            return of_tensor(tape, x, side, is_private)
        tape.recording.reasons.append(f"index_select along axis {dim} made a tensor of edges")
    index = index_of(edges, side)
    return (
        gathered(x, index, dim % x.ndim) if is_plain(x) and x.ndim else x.index_select(dim, index)
    )


def per_edge(tensor: Tensor, edges: Edges) -> Tensor:
    """The same tensor, on which work is recorded if it has a row for each edge."""
    with suppress(Unknown):
        if is_plain(tensor) and tensor.ndim and same(tensor.shape[0], edges.index.shape[0]):
            return of_tensor(_tape_for(edges), tensor, "edge")
    return tensor


def is_lazy(item: object) -> bool:
    return isinstance(item, Lazy)


def _recorded(tensor: Tensor, edges: Edges) -> Tape | None:
    """The tape of a lazy tensor of floats, if more can be recorded on it for these targets."""
    if not isinstance(tensor, Lazy) or not tensor.state.value.is_float:
        return None
    tape = tensor.state.tape
    has_targets = tape.edges.index is edges.index and same(tape.edges.size, edges.size)
    if can_record(tape) and has_targets:
        return tape
    tape.recording.shadows.keep()
    return None


def softmax(tensor: Tensor, edges: Edges) -> Tensor:
    """Over the edges of each target."""
    tape = _recorded(tensor, edges)
    if tape is None:
        return run(edges, SOFTMAX, [real(tensor, "softmax")])
    assert isinstance(tensor, Lazy)
    inputs: dict[Value, Lazy] = {}
    return result_of(tape, step(SOFTMAX, value_of(tensor, inputs)), inputs)


@overload
def reduce(tensor: Tensor, edges: Edges, reduce: str) -> Tensor: ...


@overload
def reduce(tensor: Tensor, edges: Edges, reduce: list[str] | tuple[str, ...]) -> list[Tensor]: ...


def reduce(tensor: Tensor, edges: Edges, reduce: str | Sequence[str]) -> Any:
    """A row for each target. A list of reductions gives a list, from one pass."""
    names = [reduce] if isinstance(reduce, str) else list(reduce)
    tape = _recorded(tensor, edges)
    if tape is None or not set(names) <= set(REDUCTIONS):
        results = _reduce_rows(real(tensor, ",".join(names)), edges, names)
    else:
        assert isinstance(tensor, Lazy)
        results = _reduce_lazy(tensor, tape, names)
    return results[0] if isinstance(reduce, str) else results


def _reduce_rows(rows: Tensor, edges: Edges, names: list[str]) -> list[Tensor]:
    return runner.reduce(Call(rows, edges.index, size=edges.size, reduce=",".join(names)))


def _reduce_lazy(lazy: Lazy, tape: Tape, names: list[str]) -> list[Tensor]:
    edges = tape.edges
    inputs: dict[Value, Lazy] = {}
    recorded = value_of(lazy, inputs)
    is_learning = torch.is_grad_enabled()
    with tape.recording.resumed(tape.device):
        value = plan(tape, recorded)
        if names in (["sum"], ["mean"]):
            results = [summed(tape, value, names[0])]
        else:
            results = reduced(tape, [value], names)[0]
        if not is_learning:
            return [result.detach() if result.requires_grad else result for result in results]
        if not inputs or lazy.state.node is None or not results[0].requires_grad:
            return results
        parents = [(recorded, True)]
        replay = replay_of(edges, recorded, parents, lambda rows: _reduce_rows(rows, edges, names))
        return tape.recording.shadows.switch(lazy, results, replay)
