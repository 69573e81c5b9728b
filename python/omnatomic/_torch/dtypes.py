"""PyTorch's dtypes, and the engine's names for them."""

import torch
from torch import Tensor

from .._reductions import KINDS

#: Those that the engine takes.
NAMES = {getattr(torch, name): name for name in KINDS}


def name_of(dtype: torch.dtype) -> str:
    return NAMES.get(dtype) or str(dtype).removeprefix("torch.")


def widened(dtype: torch.dtype) -> torch.dtype:
    """`float32` for a half, which cannot hold a count or a long sum. Any other stays as it is."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def wide(tensor: Tensor) -> Tensor:
    return tensor.to(widened(tensor.dtype))


def parts(tensor: Tensor) -> Tensor:
    """With a last axis for the real and the imaginary part, if it is complex."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
