"""Runs a call on the Rust engine, for arrays and tensors alike."""

import contextlib
import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from . import _native
from ._call import REDUCTIONS, Call

#: The attribute under which a frozen array has its `Plans`.
PLANS = "_omnatomic_plans"
#: More than any address space holds. Past it, NumPy's and PyTorch's own errors name no cause.
MOST_BINS = 2**48
#: The plans that one array keeps: enough for both directions of three numbers of rows.
MOST_PLANS = 6
#: A call into `out` with less work than this, in additions, ends soon enough to be waited for.
LEAST_INTERRUPTED = 2**24
#: These cost about an addition a value, and leave alone the bins that receive nothing.
PLAIN = ("sum", "prod", "min", "max", "nanmin", "nanmax")
#: The most additions that any other reduction spends on a value, or on an element of `out`.
COSTLIEST = 64


class Plans:
    """The engine's plans of a *frozen* array: a private copy, which never changes.

    They hang on the array because an operator can take only tensors. Where PyTorch hands over a
    copy, the plan is made again, so no result depends on them. A frozen index only ever meets
    its own source.
    """

    def __init__(self) -> None:
        self._recent: OrderedDict[object, _native.Plan] = OrderedDict()
        #: A CUDA graph reads the memory of these whenever it is replayed.
        self._captured: dict[object, _native.Plan] = {}

    def get(self, key: object, make: Callable[[], _native.Plan], captured: bool) -> _native.Plan:
        """The plan of `key`, made if it is not kept. The one unused for longest makes room."""
        plan = self._captured.get(key) or self._recent.get(key) or make()
        if captured:
            self._captured[key] = plan
        self._recent[key] = plan
        # Another thread may be making room too.
        with contextlib.suppress(KeyError):
            self._recent.move_to_end(key)
            if len(self._recent) > MOST_PLANS:
                self._recent.popitem(last=False)
        return plan

    def __reduce__(self) -> tuple[type["Plans"], tuple[()]]:
        return Plans, ()


class Memory(Protocol):
    """What the engine needs of a kind of array."""

    def lend(self, array: Any, /) -> object:
        """The array as `_native` takes it."""

    def lend_index(self, index: Any, values: Any, /) -> object: ...

    def needed_bins(self, index: Any, ignore: int | None, /) -> int | None:
        """One more than the greatest index, or `None` if it must be made contiguous first."""

    def is_on_gpu(self, array: Any, /) -> bool: ...

    def is_captured(self, array: Any, /) -> bool:
        """Whether work on it would now go into a CUDA graph."""

    def letter(self, array: Any, /) -> str:
        """NumPy's letter for the kind of its dtype."""

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None, /) -> Any:
        """A contiguous array, by default of the same dtype."""

    def copy(self, array: Any, /) -> Any:
        """A contiguous copy."""

    def may_overlap(self, a: Any, b: Any, /) -> bool: ...


def needed_bins(memory: Memory, index: Any, ignore: int | None) -> int:
    size = memory.needed_bins(index, ignore)
    return needed_bins(memory, memory.copy(index), ignore) if size is None else size


def planned(
    memory: Memory, index: Any, size: int, ignore: int | None, source: Any = None, rows: int = 0
) -> _native.Plan:
    plans: Plans = getattr(index, PLANS, None) or Plans()
    captured = memory.is_captured(index)
    plan = plans.get(size, lambda: _native.Plan(memory.lend(index), size, ignore), captured)
    if source is None:
        return plan
    return plans.get((size, rows), lambda: plan.with_sources(memory.lend(source), rows), captured)


def size_of(memory: Memory, call: Call) -> int:
    if call.by_offsets:
        return max(call.bins.shape[0] - 1, 0) if call.bins.ndim else 0
    return needed_bins(memory, call.bins, call.ignore) if call.size is None else call.size


def reduce(memory: Memory, call: Call) -> list[Any]:
    size, outputs = size_of(memory, call), []
    if size > MOST_BINS:
        raise ValueError(f"the result would have {size} bins: expected at most 2^48")
    for name in call.reduce.split(","):
        dtype = call.result_dtype(name, memory.letter(call.src))
        outputs.append(memory.empty(call.src, call.shape(name, size), dtype))
    _run(memory, call, size, outputs, None, True)
    return outputs


def reduce_into(memory: Memory, call: Call, out: Any, include_self: bool) -> None:
    """An error leaves `out` as it was, and so does Ctrl-C."""
    src, bins, source, weight = (
        memory.copy(array) if array is not None and memory.may_overlap(array, out) else array
        for array in call[:4]
    )
    call = Call(src, bins, source, weight, *call[4:])
    size = size_of(memory, call)
    overwrites = not include_self and (call.fill is not None or call.reduce == "softmax")
    values = math.prod(src.shape if source is None else [*source.shape, *src.shape[1:]])
    is_plain = call.reduce in PLAIN and not call.exact and out.dtype == src.dtype
    work = values if is_plain else COSTLIEST * (values + math.prod(out.shape))
    is_long = work >= LEAST_INTERRUPTED and not memory.is_on_gpu(out)
    # The engine leaves `out` alone after its own errors, but not when it is interrupted.
    backup = memory.copy(out) if is_long else None
    try:
        _run(memory, call, size, [out], None if overwrites else include_self, is_long)
    except BaseException:
        if is_long:
            # An `out` that cannot be written has not been.
            with contextlib.suppress(ValueError, RuntimeError):
                out[...] = backup
        raise


def _run(
    memory: Memory,
    call: Call,
    size: int,
    outputs: list[Any],
    include_self: bool | None,
    interruptible: bool,
) -> None:
    if call.source is not None or hasattr(call.bins, PLANS):
        bins, weight = _plan_of(memory, call, size)
        ignore = None  # the plan has left those items out
    else:
        bins, weight = memory.lend_index(call.bins, call.src), call.weight
        ignore = call.ignore
    # The engine takes no weights without heads, which have nothing to scale.
    is_void = weight is not None and weight.shape == (len(call.bins), 0) and 0 in call.src.shape[1:]
    weight = None if weight is None or is_void else memory.lend(weight)

    # Results share a pass if they read the same values and have the same fill.
    passes: dict[tuple[bool, float | None], list[tuple[str, object]]] = {}
    for name, out in zip(call.reduce.split(","), outputs, strict=True):
        of_truths, fill = REDUCTIONS[name].dtype == "bool", call.fill
        if of_truths and call.weight is not None:
            raise ValueError(f"{name} takes no weight")
        # The engine takes a minimum of `bool` for `all`, which is true of an empty bin.
        if name in ("min", "nanmin") and fill is None and include_self is None:
            fill = 0 if memory.letter(call.src) == "b" else None
        passes.setdefault((of_truths, fill), []).append((REDUCTIONS[name].native, memory.lend(out)))
    count = None if call.by_offsets else size
    for (of_truths, fill), results in passes.items():
        values = memory.lend(call.src != 0 if of_truths else call.src)
        options = include_self, call.exact, ignore, fill, call.correction, interruptible
        _native.run(bins, count, values, weight, call.dim, results, *options)


def _plan_of(memory: Memory, call: Call, size: int) -> tuple[object, Any]:
    """A call's plan, and its weights unless they are frozen, and so part of the plan."""
    plan = planned(memory, call.bins, size, call.ignore, call.source, call.src.shape[call.dim])
    weight = call.weight
    plans: Plans | None = getattr(weight, PLANS, None)
    if plans is None:
        return plan, weight
    captured = memory.is_captured(weight)
    return plans.get(plan, lambda: plan.with_weights(memory.lend(weight)), captured), None


def edge_dot(
    memory: Memory, a: Any, b: Any, index: Any, source: Any, heads: int, ignore: int | None
) -> Any:
    """`[items, heads]` products of the rows `a[index]` and `b[source]`."""
    out = memory.empty(a, [index.shape[0], heads], None)
    plan = planned(memory, index, a.shape[0], ignore, source, b.shape[0])
    plan.dot(memory.lend(a), memory.lend(b), memory.lend(out))
    return out
