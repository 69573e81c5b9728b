"""The `torch.library` operators: their schemas, their kernels, and their shapes for tracing."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _engine
from .._call import Call
from . import memory

ops: Any = torch.ops.omnatomic
#: For the kernels that `torch.library` has no function to register.
library = torch.library.Library("omnatomic", "IMPL")

#: The fields of a `Call`.
_CALL = (
    "Tensor src, Tensor bins, Tensor? source, Tensor? weight, SymInt? size, int dim, "
    "bool by_offsets, str reduce, bool exact, int? ignore, Scalar? fill, float correction, "
    "str? dtype"
)
# A call may wait for its stream, so the compiler must leave it out of its own CUDA graphs.
_TAGS = [t for n in ["pt2_compliant_tag", "cudagraph_unsafe"] if (t := getattr(torch.Tag, n, None))]
#: A table of so many bins costs less than finding those that are used.
_FEW_BINS = 1 << 16


def _define(schema: str, kernel: Callable[..., object], fake: Callable[..., object]) -> None:
    name, bracket, rest = f"omnatomic::{schema}".partition("(")
    torch.library.define(name, bracket + rest, tags=_TAGS)
    # For every device, so that `lend` can say which it takes.
    torch.library.impl(name, "CompositeExplicitAutograd", kernel)
    torch.library.register_fake(name, fake)


def _fake_results(call: Call) -> list[Tensor]:
    size: Any = call.bins.shape[0] - 1 if call.by_offsets else call.size
    if size is None:
        size = 0 if call.reduce == "softmax" else torch.library.get_ctx().new_dynamic_size()
    src, names = call.src, call.reduce.split(",")
    dtypes = [memory.dtype_of(src, call.result_dtype(name, memory.letter(src))) for name in names]
    return [src.new_empty(call.shape(n, size), dtype=d) for n, d in zip(names, dtypes, strict=True)]


def _without_empty_bins(call: Call) -> Call:
    """For a result by items: renumbers the bins if they far outnumber the items, to save memory."""
    size = _engine.size_of(memory, call)
    call = call.but(size=size)
    is_sparse = size > max(4 * call.bins.numel(), _FEW_BINS) and memory.letter(call.bins) == "i"
    # A plan has memory for each bin already, and a capture cannot wait for the numbers.
    if not is_sparse or hasattr(call.bins, _engine.PLANS) or memory.is_captured(call.bins):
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
    if call.reduce == "softmax" and memory.is_on_gpu(call.bins) and not call.by_offsets:
        call = _without_empty_bins(call)
    result: Tensor = _engine.reduce(memory, call)[0]
    return result


_define(f"reduce({_CALL}) -> Tensor", _reduce, lambda *call: _fake_results(Call(*call))[0])
_define(
    f"reduce_many({_CALL}) -> Tensor[]",
    lambda *call: _engine.reduce(memory, Call(*call)),
    lambda *call: _fake_results(Call(*call)),
)


def _reduce_into(out: Tensor, include_self: bool, *call: Any) -> None:
    dense = memory.resolved(out.contiguous() if memory.is_on_gpu(out) else out)
    _engine.reduce_into(memory, Call(*call), dense, include_self)
    if dense is not out:
        out.copy_(dense)
    if not out.is_inference():
        torch.autograd.graph.increment_version(out)


_define(
    f"reduce_into(Tensor(a!) out, bool include_self, {_CALL}) -> ()", _reduce_into, lambda *_: None
)
# PyTorch's own handling of these lazy views fails for an operator that returns nothing.
library.impl("reduce_into", torch.library.fallthrough_kernel, "Conjugate")
library.impl("reduce_into", torch.library.fallthrough_kernel, "Negative")
_define(
    "edge_dot(Tensor a, Tensor b, Tensor index, Tensor? source, SymInt heads, int? ignore)"
    " -> Tensor",
    lambda *arguments: _engine.edge_dot(memory, *arguments),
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


_define("gather(Tensor src, Tensor index, int dim, int? ignore) -> Tensor", _gather, _fake_gather)


def _bin_totals(
    src: Tensor, index: Tensor, size: int | None, dim: int, ignore: int | None
) -> Tensor:
    """Each item gets the sum of its bin, and an ignored one 0. It is its own adjoint."""
    call = _without_empty_bins(Call(src, index, None, None, size, dim, ignore=ignore))
    return _gather(_engine.reduce(memory, call)[0], call.bins, dim, call.ignore)


_define(
    "bin_totals(Tensor src, Tensor index, SymInt? size, int dim, int? ignore) -> Tensor",
    _bin_totals,
    lambda src, *_: src.new_empty(src.shape),
)


def _expand_offsets(offsets: Tensor, items: int) -> Tensor:
    """The index that offsets along the last axis stand for, with -1 for an item in no bin."""
    memory.check_integers(offsets, "the offsets")
    outer, bins = offsets.shape[:-1], offsets.shape[-1] - 1
    ends = [torch.full([*outer, 1], end, device=offsets.device) for end in (0, items)]
    lengths = offsets.long().diff(prepend=ends[0], append=ends[1])
    if len(bad := (lengths < 0).nonzero()):
        position = [*bad[0, :-1].tolist(), min(int(bad[0, -1]), bins)]
        raise ValueError(f"the offset at position {position} decreases, or is past {items} items")
    numbers = torch.arange(-1, bins + 1, device=offsets.device)
    numbers[-1] = -1
    index = numbers.repeat(outer.numel()).repeat_interleave(lengths.flatten())
    return index.view([*outer, items])


_define(
    "expand_offsets(Tensor offsets, SymInt items) -> Tensor",
    _expand_offsets,
    lambda offsets, items: offsets.new_empty([*offsets.shape[:-1], items], dtype=torch.int64),
)
