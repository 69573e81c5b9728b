"""`torch_scatter.utils`."""

from torch import Tensor

from .._call import check_dim


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` in the shape of `other`. A vector lies along `dim`, and all else gains last axes."""
    shape = [*[1] * check_dim(dim, other.shape), *src.shape] if src.ndim == 1 else list(src.shape)
    return src.reshape(shape + [1] * (other.ndim - len(shape))).expand(other.shape)
