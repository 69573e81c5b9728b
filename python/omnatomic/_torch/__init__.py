"""PyTorch tensors as a `Kind`. All work is done by the operators of `operators.py`."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _numpy
from .._call import PADDING, REDUCTIONS, Call
from .._engine import PLANS
from . import gradients
from .bins import Bins, widened
from .memory import (
    copy,
    empty,
    frozen,
    is_captured,
    is_integer,
    is_on_gpu,
    lend,
    lend_index,
    letter,
    may_overlap,
    name_of,
    needed_bins,
    wrong_device,
)
from .operators import ops

__all__ = [
    "copy",
    "empty",
    "is_captured",
    "is_integer",
    "is_on_gpu",
    "lend",
    "lend_index",
    "letter",
    "may_overlap",
    "needed_bins",
]

gradients.register()


def convert(value: Any, what: str, beside: Tensor | None = None) -> Tensor:
    if isinstance(value, Tensor):
        if not (value.is_cpu or value.is_cuda or value.is_meta):
            raise wrong_device(value)
        return value
    array = _numpy.convert(value, what)
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if beside is not None and not beside.is_cpu:
        return tensor.to(beside.device)
    return frozen(tensor, getattr(array, PLANS)) if hasattr(array, PLANS) else tensor


def check_out(out: Any) -> None:
    if not isinstance(out, Tensor):
        raise TypeError(f"out is a {type(out).__name__}: expected a tensor, like the values")
    convert(out, "out")


def freeze(index: Tensor) -> Tensor:
    if torch.compiler.is_compiling():
        return index.to(torch.int64, copy=True)
    # The plan may be used in training later, which cannot save a tensor made for inference.
    with torch.inference_mode(False):
        own = torch.empty(index.shape, dtype=torch.int64, device=index.device).copy_(index)
    return own if own.is_meta or type(own) is not Tensor else frozen(own)


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    return (torch.zeros_like(tensor, device="cpu") if tensor.is_meta else tensor.cpu()).numpy()


def promote(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    both_real = a.is_floating_point() and b.is_floating_point()
    device = "cuda" if a.is_cuda else "cpu"
    if a.dtype != b.dtype and both_real and torch.is_autocast_enabled(device):
        wider = torch.promote_types(a.dtype, b.dtype)
        return a.to(wider), b.to(wider)
    return a, b


def _check_ignore(call: Call) -> None:
    if call.ignore is not None and call.ignore >= 2**63:
        raise ValueError(f"ignore_index is {call.ignore}: with tensors, expected less than 2^63")


def reduce(call: Call) -> list[Any]:
    _check_ignore(call)
    return list(ops.reduce_many(*call)) if "," in call.reduce else [ops.reduce(*call)]


def reduce_into(call: Call, out: Tensor, include_self: bool) -> None:
    _check_ignore(call)
    if REDUCTIONS[call.reduce].dtype:
        # Counts, positions and truths have no gradient.
        weight = None if call.weight is None else call.weight.detach()
        call = call.but(src=call.src.detach(), weight=weight)
    src, weight = call.src, call.weight
    learns = src.requires_grad or out.requires_grad or weight is not None and weight.requires_grad
    if learns and torch.is_grad_enabled():
        out.copy_(_differentiable_into(call, out, include_self))
    else:
        ops.reduce_into(out, include_self, *call)


def _differentiable_into(call: Call, out: Tensor, include_self: bool) -> Tensor:
    adds = include_self and call.reduce == "sum" and not call.exact
    # A sum of halves is rounded only once `out` has joined it.
    dtype = widened(out.dtype) if adds and out.dtype == call.src.dtype else out.dtype
    call = call.but(dtype=name_of(dtype))
    # It also checks the arguments, in the caller's own terms.
    result: Tensor = ops.reduce(*call)
    if out.shape != result.shape:
        raise ValueError(f"the shape of out is {list(out.shape)}: expected {list(result.shape)}")
    if call.fill is not None or call.reduce == "softmax":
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
    """The contents of `out` become one more item for each bin."""
    dim = call.dim
    index, own = bins.index.long(), torch.arange(out.shape[dim], device=out.device)
    if bins.ignore is not None:
        index = index.masked_fill(index == bins.ignore, PADDING)
    if index.ndim == 1:
        index = torch.cat([index, own])
    else:
        index = torch.cat([index, bins.along_dim(own).expand(out.shape)], dim)
    weight = None if call.weight is None else call.weight.to(out.real.dtype)
    items = torch.cat([bins.scale(bins.rows(call.src.to(out.dtype)), weight), out], dim)
    whole = call.but(
        src=items,
        bins=index,
        source=None,
        weight=None,
        size=out.shape[dim],
        by_offsets=False,
        ignore=PADDING,
    )
    result: Tensor = ops.reduce(*whole)
    return result


def edge_dot(a: Any, b: Any, index: Any, source: Any, heads: int, ignore: int | None) -> Any:
    return ops.edge_dot(a, b, index, source, heads, ignore)
