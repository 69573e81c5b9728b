"""What is asked of PyTorch for a tensor on a GPU. ROCm's tensors say that they are CUDA's too."""

import functools

import torch
from torch import Tensor


def holds(tensor: Tensor) -> bool:
    return tensor.is_cuda


def address(tensor: Tensor) -> int:
    return tensor.data_ptr()


def stream(device: torch.device) -> tuple[str, int]:
    """The engine's name for the device, and the current stream there."""
    name = f"{'hip' if torch.version.hip else 'cuda'}:{device.index}"
    return name, torch.cuda.current_stream(device).cuda_stream


def card(device: torch.device) -> object:
    """The device as `_native` takes it."""
    return *stream(device), functools.partial(_scratch, device)


def _scratch(device: torch.device, size: int) -> tuple[Tensor, int]:
    scratch = torch.empty(size, dtype=torch.uint8, device=device)
    return scratch, address(scratch)
