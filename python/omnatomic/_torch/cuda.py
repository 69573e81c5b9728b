"""What is asked of PyTorch for a tensor on a GPU. ROCm's tensors say that they are CUDA's too."""

import torch
from torch import Tensor


def holds(tensor: Tensor) -> bool:
    return tensor.is_cuda


def address(tensor: Tensor) -> int:
    return tensor.data_ptr()


class Card:
    """A device and its current stream, as `_native` takes them."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.current = torch.cuda.current_stream(device)
        self.name = f"{'hip' if torch.version.hip else 'cuda'}:{device.index}"
        self.stream: int = self.current.cuda_stream
        # PyTorch answers for the current device, which need not be the tensor's.
        with torch.cuda.device(device):
            self.is_capturing = torch.cuda.is_current_stream_capturing()

    def allocate(self, size: int) -> tuple[Tensor, int]:
        memory = torch.empty(size, dtype=torch.uint8, device=self.device)
        return memory, address(memory)

    def share(self, memory: Tensor) -> None:
        """Keeps what was allocated on another stream from being reused while this one needs it."""
        memory.record_stream(self.current)
