"""Hands a call on tensors to an operator, so that autograd and the compiler see it."""

from typing import Any

import torch
from torch import Tensor

from .._call import PADDING, Call, check_shape
from .._reductions import REDUCTIONS
from .bins import Bins
from .dtypes import name_of, widened
from .operators import ops


def reduce(call: Call) -> list[Any]:
    _check_ignore(call)
    return list(ops.reduce_many(*call)) if "," in call.reduce else [ops.reduce(*call)]


def reduce_into(call: Call, out: Tensor, include_self: bool) -> None:
    _check_ignore(call)
    if REDUCTIONS[call.reduce].derivative == "none":
        weight = None if call.weight is None else call.weight.detach()
        call = call.but(src=call.src.detach(), weight=weight)
    weight_learns = call.weight is not None and call.weight.requires_grad
    if (call.src.requires_grad or out.requires_grad or weight_learns) and torch.is_grad_enabled():
        out.copy_(_differentiable_into(call, out, include_self))
    else:
        ops.reduce_into(out, include_self, *call)


def edge_dot(a: Any, b: Any, index: Any, source: Any, heads: int, ignore: int | None) -> Any:
    return ops.edge_dot(a, b, index, source, heads, ignore)


def _check_ignore(call: Call) -> None:
    if call.ignore is not None and call.ignore >= 2**63:
        raise ValueError(f"ignore_index is {call.ignore}: with tensors, expected less than 2^63")


def _differentiable_into(call: Call, out: Tensor, include_self: bool) -> Tensor:
    """What `out` is to hold. An operator that writes to its argument can have no gradient."""
    adds = include_self and call.reduce == "sum" and not call.exact
    # A sum of halves is rounded only once `out` has joined it.
    dtype = widened(out.dtype) if adds and out.dtype == call.src.dtype else out.dtype
    call = call.but(dtype=name_of(dtype))
    # It also checks the arguments, in the caller's own terms.
    result: Tensor = ops.reduce(*call)
    check_shape("out", out.shape, result.shape)
    if call.fill is not None or REDUCTIONS[call.reduce].is_per_item:
        if include_self:
            raise ValueError("with a fill, and for a softmax, out needs include_self=False")
        return result
    if adds:
        return out + result
    bins = Bins(call, out.shape[call.dim])
    if include_self:
        result = _with_self(call, bins, out)
    return torch.where(bins.counts() > 0, result, out)


def _with_self(call: Call, bins: Bins, out: Tensor) -> Tensor:
    """The contents of `out` become one more item for each bin, before all others."""
    size = out.shape[call.dim]
    index = bins.index.long()
    if bins.ignore is not None:
        index = index.masked_fill(index == bins.ignore, PADDING)
    own = torch.arange(size, device=out.device)
    if index.ndim == 1:
        index = torch.cat([own, index])
    else:
        index = torch.cat([bins.along_dim(own).expand(out.shape), index], call.dim)
    dtype = torch.float64 if call.multiplies_in_double(REDUCTIONS[call.reduce]) else out.dtype
    items = bins.items(call.src, call.weight, dtype)
    if call.weight is not None and call.reduce.startswith("nan"):
        # The masks keep a NaN from the other factor's gradient.
        is_nan = items.isnan()
        rows = bins.rows(call.src.to(dtype)).masked_fill(is_nan, 0)
        items = bins.scale(rows, call.weight.to(dtype)).masked_fill(is_nan, torch.nan)
    whole = call.but(
        src=torch.cat([out.to(dtype), items], call.dim),
        bins=index,
        source=None,
        weight=None,
        size=size,
        by_offsets=False,
        ignore=PADDING,
        dtype=name_of(dtype),
    )
    result: Tensor = ops.reduce(*whole)
    return result.to(out.dtype)
