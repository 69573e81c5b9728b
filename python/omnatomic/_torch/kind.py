"""PyTorch tensors as a `Kind`."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _numpy
from . import memory as memory
from . import runner as runner


def convert(value: Any, what: str, beside: Tensor | None = None) -> Tensor:
    if isinstance(value, Tensor):
        if not (value.is_cpu or value.is_cuda or value.is_meta):
            raise memory.wrong_device(value)
        return value
    tensor = torch.from_numpy(np.require(_numpy.convert(value, what), requirements=["C", "W"]))
    return tensor if beside is None or beside.is_cpu else tensor.to(beside.device)


def check_out(out: Any) -> None:
    if not isinstance(out, Tensor):
        raise TypeError(f"out is a {type(out).__name__}: expected a tensor, like the values")
    convert(out, "out")


def own_copy(index: Tensor) -> Tensor:
    if torch.compiler.is_compiling():
        return index.to(torch.int64, copy=True)
    # The plan may be used in training later, which cannot save a tensor made for inference.
    with torch.inference_mode(False):
        return torch.empty(index.shape, dtype=torch.int64, device=index.device).copy_(index)


def has_values(tensor: Tensor) -> bool:
    return not torch.compiler.is_compiling() and not tensor.is_meta and type(tensor) is Tensor


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    return (torch.zeros_like(tensor, device="cpu") if tensor.is_meta else tensor.cpu()).numpy()


def promote(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    both_real = a.is_floating_point() and b.is_floating_point()
    device = "cuda" if a.is_cuda else "cpu"
    if a.dtype != b.dtype and both_real and torch.is_autocast_enabled(device):
        wider = torch.promote_types(a.dtype, b.dtype)
        return a.to(wider), b.to(wider)
    return a, b
