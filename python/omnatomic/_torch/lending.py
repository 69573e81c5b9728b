"""Tensors that are handed to code that may change them, and are recognised when they come back.

What is handed out is a copy on write. PyTorch moves it to memory of its own before anything can
write to it, even NumPy or `.data`. So one that still has the master's address has its values.
"""

import weakref

import torch
from torch import Tensor


class Master:
    """Takes over a contiguous tensor that nothing else refers to."""

    def __init__(self, tensor: Tensor) -> None:
        #: The same memory, for reading. Asking the tensor itself for its address would move it.
        self.values: Tensor = torch.utils.dlpack.from_dlpack(torch._C._to_dlpack(tensor))
        self._tensor = tensor
        # The first copy changes the storage. Later ones only count, which threads may do at once.
        self.copy()
        _MASTERS[_address(tensor)] = self

    def copy(self) -> Tensor:
        return torch._lazy_clone(self._tensor)

    def is_shared_by(self, tensor: Tensor) -> bool:
        """Whether `tensor` is an unchanged copy, in any shape."""
        own = self._tensor
        return bool(
            _address(tensor) == _address(own)
            and tensor.device == own.device
            and tensor.dtype == own.dtype
            and tensor.numel() == own.numel()
            and tensor.storage_offset() == own.storage_offset()
            and tensor.is_contiguous()
            and not tensor.is_neg()
        )


_MASTERS: weakref.WeakValueDictionary[int, Master] = weakref.WeakValueDictionary()


def _address(tensor: Tensor) -> int:
    address: int = torch._C._data_address(tensor)  # type: ignore[attr-defined]
    return address


def frozen_twin(tensor: Tensor) -> Tensor | None:
    """The values of the master of which a plain dense `tensor` is an unchanged copy."""
    master = _MASTERS.get(_address(tensor))
    return master.values if master is not None and master.is_shared_by(tensor) else None
