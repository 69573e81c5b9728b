"""Tensors as `Memory`, and PyTorch's threads as the engine's."""

import contextlib
import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _native
from .._call import is_integer
from . import cuda
from .dtypes import NAMES, name_of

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
    if (dtype := NAMES.get(tensor.dtype)) is None:
        raise TypeError(f"the dtype {tensor.dtype} is not supported")
    tensor = resolved(tensor)
    if cuda.holds(tensor):
        tensor = tensor.contiguous()
        address = cuda.address(tensor)
        card = cuda.Card(tensor.device)
    elif tensor.is_cpu:
        address = tensor.data_ptr()
        card = None
    else:
        raise wrong_device(tensor)
    # `Described` in python/native/src/array.rs. A plain tuple is the quickest to make and to read.
    settings = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    return tensor, address, dtype, tensor.shape, tensor.stride(), *settings, card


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
    if index.numel() == 0 or not is_integer(dtype_name(index)):
        return 0
    index = index if index.dtype == torch.int32 and ignore is None else index.long()
    counted = index if ignore is None else index.masked_fill(index == ignore, -1)
    return max(int(counted.max()) + 1, 0)


def is_on_gpu(tensor: Tensor) -> bool:
    return cuda.holds(tensor)


def is_captured(tensor: Tensor) -> bool:
    return cuda.holds(tensor) and cuda.Card(tensor.device).is_capturing


def dtype_name(tensor: Tensor) -> str:
    return name_of(tensor.dtype)


def empty(like: Tensor, shape: Sequence[int], dtype: str | None) -> Tensor:
    own = getattr(torch, dtype) if dtype else like.dtype
    return torch.empty(shape, dtype=own, device=like.device)


def copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def may_overlap(a: Tensor, b: Tensor) -> bool:
    def end(tensor: Tensor) -> int:
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        elements = 1 + sum((length - 1) * stride for length, stride in steps)
        return tensor.data_ptr() + elements * tensor.element_size()

    dense = a.layout == b.layout == torch.strided
    return dense and a.data_ptr() < end(b) and b.data_ptr() < end(a)
