"""Runs a call on the Rust engine, for arrays and tensors alike."""

from collections.abc import Sequence
from typing import Any, Protocol

from . import _native
from ._call import REDUCTIONS, Call

#: The attribute under which a frozen array has its `Plans`.
PLANS = "_omnatomic_plans"
#: More than any address space holds. Past it, NumPy's and PyTorch's own errors name no cause.
MOST_BINS = 2**48


class Plans(dict[object, _native.Plan]):
    """The engine's plans of a *frozen* array: a private copy, which never changes.

    They hang on the array because an operator can take only tensors. Where PyTorch hands over a
    copy, the plan is made again, so no result depends on them. A frozen index only ever meets
    its own source.
    """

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
    plans = getattr(index, PLANS, {})
    if size not in plans:
        plans[size] = _native.Plan(memory.lend(index), size, ignore)
    if source is not None and (size, rows) not in plans:
        plans[size, rows] = plans[size].with_sources(memory.lend(source), rows)
    plan: _native.Plan = plans[size if source is None else (size, rows)]
    return plan


def size_of(memory: Memory, call: Call) -> int:
    if call.by_offsets:
        return max(call.bins.shape[0] - 1, 0) if call.bins.ndim else 0
    return needed_bins(memory, call.bins, call.ignore) if call.size is None else call.size


def reduce(memory: Memory, call: Call) -> list[Any]:
    size, outputs = size_of(memory, call), []
    if size > MOST_BINS:
        raise ValueError(f"the result would have {size} bins: expected at most 2^48")
    for name in call.reduce.split(","):
        outputs.append(memory.empty(call.src, call.shape(name, size), REDUCTIONS[name].dtype))
    _run(memory, call, size, outputs, None)
    return outputs


def reduce_into(memory: Memory, call: Call, out: Any, include_self: bool) -> None:
    """An error leaves `out` as it was."""
    src, bins, source, weight = (
        memory.copy(array) if array is not None and memory.may_overlap(array, out) else array
        for array in call[:4]
    )
    call = Call(src, bins, source, weight, *call[4:])
    size, backup = size_of(memory, call), None
    # With no plan the engine checks each index as it writes. Take the cheaper guard against that.
    if not call.by_offsets and not hasattr(bins, PLANS):
        if out.nbytes < bins.nbytes or memory.is_on_gpu(out):
            backup = memory.copy(out)
        else:
            index, values = memory.lend(bins), memory.lend(src)
            _native.run(index, size, values, None, call.dim, [], None, False, call.ignore, None, 0)
    overwrites = not include_self and (call.fill is not None or call.reduce == "softmax")
    try:
        _run(memory, call, size, [out], None if overwrites else include_self)
    except (IndexError, MemoryError):
        if backup is not None:
            out[...] = backup
        raise


def _run(
    memory: Memory, call: Call, size: int, outputs: list[Any], include_self: bool | None
) -> None:
    src, bins, source, weight, _, dim, by_offsets, names, exact, ignore, fill, correction = call
    if source is not None or hasattr(bins, PLANS):
        bins = planned(memory, bins, size, ignore, source, src.shape[dim])
        if (plans := getattr(weight, PLANS, None)) is not None:
            if bins not in plans:
                plans[bins] = bins.with_weights(memory.lend(weight))
            bins, weight = plans[bins], None
    else:
        bins = memory.lend_index(bins, src)
    if weight is not None:
        weight = memory.lend(weight)

    # Results share a pass if they read the same values and have the same fill.
    passes: dict[tuple[bool, float | None], list[tuple[str, object]]] = {}
    for name, out in zip(names.split(","), outputs, strict=True):
        native, dtype, empty = REDUCTIONS[name]
        if dtype == "bool" and call.weight is not None:
            raise ValueError(f"{name} takes no weight")
        key = dtype == "bool", (empty if fill is None and include_self is None else fill)
        passes.setdefault(key, []).append((native, memory.lend(out)))
    count = None if by_offsets else size
    for (of_truths, fill), results in passes.items():
        values = memory.lend(src != 0 if of_truths else src)
        _native.run(
            bins, count, values, weight, dim, results, include_self, exact, ignore, fill, correction
        )


def edge_dot(
    memory: Memory, a: Any, b: Any, index: Any, source: Any, heads: int, ignore: int | None
) -> Any:
    """`[items, heads]` products of the rows `a[index]` and `b[source]`."""
    out = memory.empty(a, [index.shape[0], heads], None)
    plan = planned(memory, index, a.shape[0], ignore, source, b.shape[0])
    plan.dot(memory.lend(a), memory.lend(b), memory.lend(out))
    return out
