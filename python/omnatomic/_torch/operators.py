"""The `torch.library` operators: their schemas, their kernels, and their shapes for tracing."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _cache, _engine
from .._call import SCHEMA_TYPES, Call, check_integers
from .._reductions import KINDS, REDUCTIONS, reductions_of
from . import memory

ops: Any = torch.ops.omnatomic
#: For the kernels that `torch.library` has no function to register.
library = torch.library.Library("omnatomic", "IMPL")

#: The arguments that make a `Call`.
_CALL = ", ".join(f"{kind} {name}" for name, kind in SCHEMA_TYPES.items())
# A call may wait for its stream, so the compiler must leave it out of its own CUDA graphs.
_TAGS = [t for n in ["pt2_compliant_tag", "cudagraph_unsafe"] if (t := getattr(torch.Tag, n, None))]
#: A table of so many bins costs less than finding those that are used.
_FEW_BINS = 1 << 16


def define(schema: str, kernel: Callable[..., object], fake: Callable[..., object]) -> None:
    name, bracket, rest = f"omnatomic::{schema}".partition("(")
    torch.library.define(name, bracket + rest, tags=_TAGS)
    # For every device, so that `lend` can say which it takes.
    torch.library.impl(name, "CompositeExplicitAutograd", kernel)
    torch.library.register_fake(name, fake)


def _fake_results(call: Call) -> list[Tensor]:
    size: Any = call.bins.shape[0] - 1 if call.by_offsets else call.size
    if size is None:
        is_unused = all(reduction.is_per_item for reduction in reductions_of(call.reduce))
        size = 0 if is_unused else torch.library.get_ctx().new_dynamic_size()
    return _engine.empty_results(call, size, memory)


def _without_empty_bins(call: Call) -> Call:
    """For a result by items: renumbers the bins if they far outnumber the items, to save memory."""
    size = _engine.size_of(call, memory)
    call = call.but(size=size)
    is_signed = KINDS.get(memory.dtype_name(call.bins)) == "signed"
    is_sparse = is_signed and size > max(4 * call.bins.numel(), _FEW_BINS)
    # A plan has memory for each bin already, and a capture cannot wait for the numbers.
    if not is_sparse or _cache.entry_of(call.bins) or memory.is_captured(call.bins):
        return call
    index = call.bins.long()
    is_bad = (index < 0) | (index >= size)
    ignored = torch.zeros_like(is_bad) if call.ignore is None else index == call.ignore
    if (is_bad & ~ignored).any():
        return call  # for the engine to name it
    used, numbers = index.unique(return_inverse=True)
    return call.but(bins=numbers.masked_fill(ignored, -1), size=len(used), ignore=-1)


def _reduce(*arguments: Any) -> Tensor:
    call = Call(*arguments)
    # On the CPU the engine does this itself.
    if REDUCTIONS[call.reduce].is_per_item and memory.is_on_gpu(call.bins) and not call.by_offsets:
        call = _without_empty_bins(call)
    result: Tensor = _engine.reduce(call, memory)[0]
    return result


define(f"reduce({_CALL}) -> Tensor", _reduce, lambda *call: _fake_results(Call(*call))[0])
define(
    f"reduce_many({_CALL}) -> Tensor[]",
    lambda *call: _engine.reduce(Call(*call), memory),
    lambda *call: _fake_results(Call(*call)),
)


def _reduce_into(out: Tensor, include_self: bool, *call: Any) -> None:
    dense = memory.resolved(out.contiguous() if memory.is_on_gpu(out) else out)
    _engine.reduce_into(Call(*call), dense, include_self, memory)
    if dense is not out:
        out.copy_(dense)
    if not out.is_inference():
        torch.autograd.graph.increment_version(out)


define(
    f"reduce_into(Tensor(a!) out, bool include_self, {_CALL}) -> ()", _reduce_into, lambda *_: None
)
# PyTorch's own handling of these lazy views fails for an operator that returns nothing.
library.impl("reduce_into", torch.library.fallthrough_kernel, "Conjugate")
library.impl("reduce_into", torch.library.fallthrough_kernel, "Negative")
define(
    "edge_dot(Tensor a, Tensor b, Tensor index, Tensor? source, SymInt heads, int? ignore)"
    " -> Tensor",
    lambda a, b, index, source, heads, ignore: _engine.edge_dot(
        a, b, index, source, heads, ignore, memory
    ),
    lambda a, b, index, source, heads, ignore: a.new_empty([index.shape[0], heads]),
)


def _fake_gather(src: Tensor, index: Tensor, dim: int, ignore: int | None) -> Tensor:
    if index.ndim > 1:
        return src.new_empty(index.shape)
    return src.new_empty([*src.shape[:dim], index.shape[0], *src.shape[dim + 1 :]])


def _gather(src: Tensor, index: Tensor, dim: int, ignore: int | None) -> Tensor:
    """A sum's adjoint: each item's bin, or 0. The index is a vector, or shaped as the result."""
    select = torch.index_select if index.ndim == 1 else torch.gather
    index = index.long()
    if ignore is None:
        return select(src, dim, index).contiguous()
    if src.shape[dim] == 0:
        return _fake_gather(src, index, dim, ignore).zero_()
    ignored = index == ignore
    items = select(src, dim, index.masked_fill(ignored, 0)).contiguous()
    last_axes = [1] * (src.ndim - 1 - dim if index.ndim == 1 else 0)
    return items.masked_fill_(ignored.reshape([*index.shape, *last_axes]), 0)


define("gather(Tensor src, Tensor index, int dim, int? ignore) -> Tensor", _gather, _fake_gather)


def _bin_totals(
    src: Tensor, index: Tensor, size: int | None, dim: int, ignore: int | None
) -> Tensor:
    """Each item gets the sum of its bin, and an ignored one 0. It is its own adjoint."""
    call = _without_empty_bins(Call(src, index, size=size, dim=dim, ignore=ignore))
    return _gather(_engine.reduce(call, memory)[0], call.bins, dim, call.ignore)


define(
    "bin_totals(Tensor src, Tensor index, SymInt? size, int dim, int? ignore) -> Tensor",
    _bin_totals,
    lambda src, *_: src.new_empty(src.shape),
)


def _expand_offsets(offsets: Tensor, items: int) -> Tensor:
    """The index that offsets along the last axis stand for, with -1 for an item in no bin."""
    check_integers("the offsets", memory.dtype_name(offsets))
    outer = offsets.shape[:-1]
    bins = offsets.shape[-1] - 1
    ends = [torch.full([*outer, 1], end, device=offsets.device) for end in (0, items)]
    lengths = offsets.long().diff(prepend=ends[0], append=ends[1])
    if len(bad := (lengths < 0).nonzero()):
        position = [*bad[0, :-1].tolist(), min(int(bad[0, -1]), bins)]
        raise ValueError(f"the offset at position {position} decreases, or is past {items} items")
    numbers = torch.arange(-1, bins + 1, device=offsets.device)
    numbers[-1] = -1
    index = numbers.repeat(outer.numel()).repeat_interleave(lengths.flatten())
    return index.view([*outer, items])


define(
    "expand_offsets(Tensor offsets, SymInt items) -> Tensor",
    _expand_offsets,
    lambda offsets, items: offsets.new_empty([*offsets.shape[:-1], items], dtype=torch.int64),
)
