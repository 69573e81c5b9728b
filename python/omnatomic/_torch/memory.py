"""Tensors as `Memory`, and PyTorch's threads as the engine's."""

import contextlib
import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _native
from .._engine import PLANS, Plans
from . import cuda

#: NumPy's letter for the kind, or `B` for bfloat, and the size.
_DTYPES = {
    getattr(torch, f"{name}{8 * size}"): (kind, size)
    for name, kind, sizes in [
        ("int", "i", [1, 2, 4, 8]),
        ("uint", "u", [1, 2, 4, 8]),
        ("float", "f", [2, 4, 8]),
        ("bfloat", "B", [2]),
        ("complex", "c", [8, 16]),
    ]
    for size in sizes
} | {torch.bool: ("b", 1)}

# A PyTorch without OpenMP has no such symbol, and then the engine starts threads of its own.
with contextlib.suppress(OSError, AttributeError):
    _parallel = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    _native.use_openmp(ctypes.cast(_parallel, ctypes.c_void_p).value or 0)


def wrong_device(tensor: Tensor) -> TypeError:
    return TypeError(f"a tensor is on {tensor.device}: expected the CPU or CUDA")


def resolved(tensor: Tensor) -> Tensor:
    """A copy, if its memory holds the conjugates or the negatives of its values."""
    return tensor.resolve_conj().resolve_neg()


def lend(tensor: Tensor) -> object:
    if tensor.layout != torch.strided:
        raise TypeError(f"a tensor's layout is {tensor.layout}: expected a dense one")
    if (dtype := _DTYPES.get(tensor.dtype)) is None:
        raise TypeError(f"the dtype {tensor.dtype} is not supported")
    tensor = resolved(tensor)
    if cuda.holds(tensor):
        tensor = tensor.contiguous()
        address, card = cuda.address(tensor), cuda.Card(tensor.device)
    elif tensor.is_cpu:
        address, card = tensor.data_ptr(), None
    else:
        raise wrong_device(tensor)
    settings = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    return tensor, address, ord(dtype[0]), dtype[1], tensor.shape, tensor.stride(), *settings, card


def lend_index(index: Tensor, values: Tensor) -> object:
    if index.ndim > 1 and cuda.holds(index) and index.layout == torch.strided:
        # The engine broadcasts it again, so what was expanded is not copied out.
        axes = zip(index.stride(), index.shape, values.shape, strict=False)
        index = index[tuple(slice(None if step or own != full else 1) for step, own, full in axes)]
    return lend(index)


def needed_bins(index: Tensor, ignore: int | None) -> int | None:
    if not cuda.holds(index):
        return _native.needed_bins(lend(index), ignore)
    # The scatter will refuse what is not integers.
    if index.numel() == 0 or not is_integer(index):
        return 0
    index = index if index.dtype == torch.int32 and ignore is None else index.long()
    counted = index if ignore is None else index.masked_fill(index == ignore, -1)
    return max(int(counted.max()) + 1, 0)


def is_integer(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


def check_integers(tensor: Tensor, what: str) -> None:
    if not is_integer(tensor):
        raise TypeError(f"the dtype of {what} is {tensor.dtype}: expected an integer type")


def is_on_gpu(tensor: Tensor) -> bool:
    return cuda.holds(tensor)


def is_captured(tensor: Tensor) -> bool:
    return cuda.holds(tensor) and cuda.Card(tensor.device).is_capturing


def letter(tensor: Tensor) -> str:
    # `lend` will refuse any other dtype.
    return _DTYPES.get(tensor.dtype, ("V", 0))[0]


def empty(like: Tensor, shape: Sequence[int], dtype: str | None) -> Tensor:
    return torch.empty(shape, dtype=dtype_of(like, dtype), device=like.device)


def dtype_of(like: Tensor, name: str | None) -> torch.dtype:
    return getattr(torch, name) if name else like.dtype


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def wide(tensor: Tensor) -> Tensor:
    """Halves as `float32`: they cannot hold a count or a long sum."""
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def may_overlap(a: Tensor, b: Tensor) -> bool:
    def end(tensor: Tensor) -> int:
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        elements = 1 + sum((length - 1) * stride for length, stride in steps)
        return tensor.data_ptr() + elements * tensor.element_size()

    dense = a.layout == b.layout == torch.strided
    return dense and a.data_ptr() < end(b) and b.data_ptr() < end(a)


def frozen(tensor: Tensor, plans: Plans | None = None) -> Tensor:
    """Marks a tensor that nothing else holds, and that will not change."""
    setattr(tensor, PLANS, Plans() if plans is None else plans)
    return tensor
