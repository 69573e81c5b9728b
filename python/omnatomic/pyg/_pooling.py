"""PyG's `scatter`, `softmax` and `degree`, of which its pooling and its aggregations are made.

They run on the engine only on the CPU. On a GPU the engine would wait to check each index, which
PyTorch's own kernels do not.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from .. import _cache, _engine
from .._call import Call
from .._torch import memory
from .._torch.dtypes import wide
from .._torch.operators import ops
from . import _changes, _sizes
from ._kept import kept

Original = Callable[..., Any]

#: From this width on, rows are quicker to reduce by a plan, and PyTorch sorts the index too.
_WIDE = 16
#: Our name for each of PyG's reductions.
_NAMES = {
    "sum": "sum",
    "add": "sum",
    "mean": "mean",
    "max": "max",
    "amax": "max",
    "min": "min",
    "amin": "min",
}
#: The multiple of `FEWEST_VALUES` from which each job gains, with narrow rows and with wide ones.
#: Most of the gain of an extreme is in its backward pass.
_GAINS_FROM = {
    "scatter": (1 / 4, 2),
    "extreme with a gradient": (1 / 8, 1 / 8),
    "softmax": (1 / 8, 1),
    "degree": (1 / 2, 1 / 2),
}
_HALVES = (torch.float16, torch.bfloat16)
_PLAIN = (Tensor, torch.nn.Parameter)
_FLOATS = (torch.float32, torch.float64, *_HALVES)


def _is_on_cpu(tensor: Any) -> bool:
    is_plain = type(tensor) in _PLAIN
    return is_plain and tensor.is_cpu and tensor.layout == torch.strided and not tensor.is_nested


def _is_index(index: Any) -> bool:
    is_vector = _is_on_cpu(index) and index.ndim == 1 and index.dtype == torch.int64
    return is_vector and 0 < len(index) <= _sizes.MOST_ELEMENTS


def takes(src: Any, index: Any, dim: int, size: Any) -> bool:
    """Whether these are rows of floats with a bin for each. It depends on no state of ours, so
    that both passes of a checkpoint agree."""
    return (
        _is_on_cpu(src)
        and src.dtype in _FLOATS
        and _is_index(index)
        and src.shape[:1] == index.shape
        and src.numel() > 0
        and dim in (0, -src.ndim)
        and (size is None or isinstance(size, int) and size > 0)
        and not _changes.is_transformed()
    )


def _is_wide(src: Tensor) -> bool:
    return src.ndim > 1 and src.numel() >= _WIDE * src.shape[0]


def _is_small(src: Any) -> bool:
    """Too small for any job, or no plain tensor. A small batch pays for no other question."""
    return type(src) not in _PLAIN or src.numel() * 8 < _sizes.FEWEST_VALUES


def _gains(job: str, src: Any) -> bool:
    if _is_small(src):
        return False
    return bool(src.numel() >= _GAINS_FROM[job][_is_wide(src)] * _sizes.FEWEST_VALUES)


def _bins_of(index: Tensor, size: int | None) -> int:
    return int(index.max()) + 1 if size is None else size


def _planned(owner: Module, index: Tensor) -> Tensor:
    """A copy of the index that keeps its plan."""

    def frozen(copy: Tensor) -> Tensor:
        _cache.freeze(copy)
        return copy

    return kept(owner, index, "frozen", frozen)


def _reduce(src: Tensor, index: Tensor, size: int, name: str) -> Tensor:
    result: Tensor = _engine.reduce(Call(src, index, size=size, reduce=name), memory)[0]
    return result


class _Scatter(torch.autograd.Function):
    """An operator's dispatch would cost as much as pooling a batch does. The backward pass is
    PyTorch's own steps on the gradient, so it has derivatives too."""

    @staticmethod
    def forward(ctx: Any, src: Tensor, index: Tensor, size: int, name: str) -> Tensor:
        result = _reduce(src, index, size, name)
        ctx.reduction = name
        ctx.save_for_backward(index, *([src, result] if name in ("max", "min") else []))
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        index, *extremes = ctx.saved_tensors
        size = grad.shape[0]
        if ctx.reduction == "mean":
            counts = torch.bincount(index, minlength=size).clamp_(min=1)
            grad = (wide(grad) / counts.view(-1, *[1] * (grad.ndim - 1))).to(grad.dtype)
        if not extremes:
            return grad.contiguous().index_select(0, index), None, None, None
        src, result = (each.detach() for each in extremes)
        wins = result.index_select(0, index).eq_(src)
        # As in PyG, the zero that a bin starts from ties with an extreme of zero.
        ties = _reduce(wide(wins), index, size, "sum") + (result == 0)
        return (grad / ties).to(grad.dtype).index_select(0, index).mul_(wins), None, None, None


def scatter(
    owner: Module,
    original: Original,
    src: Any,
    index: Any,
    dim: int = 0,
    dim_size: Any = None,
    reduce: str = "sum",
) -> Any:
    if not _is_small(src) and (name := _NAMES.get(reduce)):
        learns = name in ("max", "min") and src.requires_grad and torch.is_grad_enabled()
        job = "extreme with a gradient" if learns else "scatter"
        if _gains(job, src) and takes(src, index, dim, dim_size):
            own = _planned(owner, index) if _is_wide(src) else index
            # PyG raises its own error for a bad index.
            with suppress(IndexError):
                return _Scatter.apply(src, own, _bins_of(index, dim_size), name)
    if src.dtype in _HALVES and reduce in ("sum", "add", "mean"):
        # Halves add and count in `float32` at any size, as they do on the engine.
        return original(src.float(), index, dim, dim_size, reduce).to(src.dtype)
    return original(src, index, dim, dim_size, reduce)


def softmax(
    owner: Module,
    original: Original,
    src: Any,
    index: Any = None,
    ptr: Any = None,
    num_nodes: Any = None,
    dim: int = 0,
) -> Any:
    if _gains("softmax", src) and ptr is None and takes(src, index, dim, num_nodes):
        own = _planned(owner, index) if _is_wide(src) else index
        with suppress(IndexError):
            return ops.reduce(*Call(src, own, size=_bins_of(index, num_nodes), reduce="softmax"))
    return original(src, index, ptr, num_nodes, dim)


def degree(
    owner: Module, original: Original, index: Any, num_nodes: Any = None, dtype: Any = None
) -> Any:
    is_sized = num_nodes is None or isinstance(num_nodes, int)
    if _gains("degree", index) and is_sized and _is_index(index) and not _changes.is_transformed():
        with suppress(IndexError):
            counts = _reduce(index, index, _bins_of(index, num_nodes), "count")
            return counts.to(dtype or torch.get_default_dtype())
    if dtype in _HALVES:
        return original(index, num_nodes, torch.float32).to(dtype)
    return original(index, num_nodes, dtype)
