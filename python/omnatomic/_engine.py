"""Runs a `Call` on the Rust engine: allocates its results, finds its plan and lends its memory."""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from . import _cache, _native
from ._call import ARRAYS, Call
from ._reductions import REDUCTIONS, Reduction, reductions_of

#: Stored models name this class, and make an empty one that nothing reads.
Plans = dict

#: More than any address space holds. Past it, NumPy's and PyTorch's own errors name no cause.
MOST_BINS = 2**48
#: A call into `out` with less work than this, in additions, ends soon enough to be waited for.
LEAST_INTERRUPTED = 2**24
#: These cost about an addition a value, and leave alone the bins that receive nothing.
PLAIN = ("sum", "prod", "min", "max", "minimum", "maximum")
#: The most additions that any other reduction spends on a value, or on an element of `out`.
COSTLIEST = 64

#: NumPy takes longer to spell a dtype's name than the engine does to run a small call.
_name_of = functools.lru_cache(lambda dtype: str(dtype.name))


class Memory(Protocol):
    """What the engine needs of a kind of array. The bodies here are those for NumPy's arrays, and
    the module `_torch.memory` has those for tensors."""

    def lend(self, array: Any, /) -> object:
        """The array as `_native` takes it."""
        return array

    def lend_index(self, index: Any, values: Any, /) -> object:
        return index

    def needed_bins(self, index: Any, ignore: int | None, /) -> int | None:
        """One more than the greatest index, or `None` if it must be made contiguous first."""
        return _native.needed_bins(index, ignore)

    def is_on_gpu(self, array: Any, /) -> bool:
        return False

    def is_captured(self, array: Any, /) -> bool:
        """Whether work on it would now go into a CUDA graph."""
        return False

    def dtype_name(self, array: Any, /) -> str:
        return _name_of(array.dtype)

    def empty(self, like: Any, shape: Sequence[int], dtype: str | None, /) -> Any:
        """A contiguous array, by default of the same dtype."""
        return np.empty(shape, dtype or like.dtype)

    def copy(self, array: Any, /) -> Any:
        """A contiguous copy."""
        return np.array(array, order="C")

    def may_overlap(self, a: Any, b: Any, /) -> bool:
        return np.may_share_memory(a, b)


class _NumPy(Memory):
    pass


NUMPY = _NumPy()


def reduce(call: Call, memory: Memory = NUMPY) -> list[Any]:
    """A new array for each of the call's results."""
    size = size_of(call, memory)
    if size > MOST_BINS:
        raise ValueError(f"the result would have {size} bins: expected at most 2^48")
    outputs = empty_results(call, size, memory)
    _write(call, size, outputs, memory, None, True)
    return outputs


def reduce_into(call: Call, out: Any, include_self: bool, memory: Memory = NUMPY) -> None:
    """An error leaves `out` as it was, and so does Ctrl-C."""
    for name in ARRAYS:
        array = getattr(call, name)
        if array is not None and memory.may_overlap(array, out):
            call = call.but(**{name: memory.copy(array)})
    size = size_of(call, memory)
    reduction = REDUCTIONS[call.reduce]
    overwrites = not include_self and (call.fill is not None or reduction.is_per_item)
    is_long = _cost(call, reduction, out) >= LEAST_INTERRUPTED and not memory.is_on_gpu(out)
    # The engine leaves `out` alone after its own errors, but not when it is interrupted.
    backup = memory.copy(out) if is_long else None
    try:
        initial = None if overwrites else include_self
        _write(call, size, [out], memory, initial, is_long)
    except BaseException:
        if is_long:
            # An `out` that cannot be written has not been.
            with contextlib.suppress(ValueError, RuntimeError):
                out[...] = backup
        raise


def edge_dot(
    a: Any, b: Any, index: Any, source: Any, heads: int, ignore: int | None, memory: Memory = NUMPY
) -> Any:
    """`[items, heads]` products of the rows `a[index]` and `b[source]`."""
    out = memory.empty(a, [index.shape[0], heads], None)
    plan = plan_of(Call(b, index, source=source, ignore=ignore), a.shape[0], memory)
    plan.dot(memory.lend(a), memory.lend(b), memory.lend(out))
    return out


def size_of(call: Call, memory: Memory) -> int:
    """The number of bins."""
    if call.by_offsets:
        return max(call.bins.shape[0] - 1, 0) if call.bins.ndim else 0
    size = memory.needed_bins(call.bins, call.ignore) if call.size is None else call.size
    return size_of(call.but(bins=memory.copy(call.bins)), memory) if size is None else size


def empty_results(call: Call, size: int, memory: Memory) -> list[Any]:
    own = memory.dtype_name(call.src)
    results = []
    for reduction in reductions_of(call.reduce):
        # The engine will refuse a dtype that is not in its table.
        dtype = call.dtype or reduction.dtypes.get(own, own)
        shape = call.shape(reduction, size)
        results.append(memory.empty(call.src, shape, None if dtype == own else dtype))
    return results


def plan_of(call: Call, size: int, memory: Memory) -> _native.Plan:
    """The plan of the call's index, with its source. It is kept if the index is frozen."""
    entry = _cache.entry_of(call.bins) or _cache.Entry()
    captured = memory.is_captured(call.bins)
    lend = memory.lend
    plan = entry.get(size, lambda: _native.Plan(lend(call.bins), size, call.ignore), captured)
    if call.source is None:
        return plan
    rows = call.src.shape[0]
    return entry.get((size, rows), lambda: plan.with_sources(lend(call.source), rows), captured)


def _write(
    call: Call,
    size: int,
    outputs: list[Any],
    memory: Memory,
    include_self: bool | None,
    interruptible: bool,
) -> None:
    """`include_self` is `None` where the outputs' contents mean nothing."""
    grouping = _lend_grouping(call, size, memory)
    # One pass makes all results, but for those that read other values or have another fill.
    shared = []
    for nth, reduction in enumerate(reductions_of(call.reduce)):
        result = reduction.operation, memory.lend(outputs[nth])
        if reduction.of_truths:
            if call.weight is not None:
                raise ValueError("any and all take no weight")
            truths = memory.lend(call.src != 0)
            _native.run(call, truths, grouping, [result], include_self, interruptible)
        elif reduction.operation in ("min", "minimum") and _lacks_false(call, include_self, memory):
            values = memory.lend(call.src)
            _native.run(call.but(fill=0), values, grouping, [result], include_self, interruptible)
        else:
            shared.append(result)
    if shared:
        _native.run(call, memory.lend(call.src), grouping, shared, include_self, interruptible)


def _lacks_false(call: Call, include_self: bool | None, memory: Memory) -> bool:
    """The engine's minimum of `bool` is `all`, which is true of an empty bin. Ours is 0."""
    return call.fill is None and include_self is None and memory.dtype_name(call.src) == "bool"


def _lend_grouping(call: Call, size: int, memory: Memory) -> dict[str, object]:
    """The bins are a plan if they can be, and frozen weights are then part of it."""
    weight = call.weight
    if call.source is None and _cache.entry_of(call.bins) is None:
        bins = memory.lend_index(call.bins, call.src)
    else:
        bins = plan = plan_of(call, size, memory)
        if entry := _cache.entry_of(weight):
            captured = memory.is_captured(weight)
            bins = entry.get(plan, lambda: plan.with_weights(memory.lend(call.weight)), captured)
            weight = None
    if weight is not None:
        # The engine takes no weights without heads, which have nothing to scale.
        is_void = weight.shape == (len(call.bins), 0) and 0 in call.src.shape[1:]
        weight = None if is_void else memory.lend(weight)
    return {"bins": bins, "size": size, "weight": weight}


def _cost(call: Call, reduction: Reduction, out: Any) -> int:
    """An upper bound, in additions."""
    src = call.src
    shape: Sequence[int] = src.shape if call.source is None else [len(call.source), *src.shape[1:]]
    values = math.prod(shape)
    is_plain = reduction.operation in PLAIN and not (reduction.of_truths or call.exact)
    if is_plain and out.dtype == src.dtype:
        return values
    return COSTLIEST * (values + int(math.prod(out.shape)))
