"""torch_scatter's functions of a sorted index (COO) and of offsets (CSR).

The items lie along the last axis of the index or the offsets. A COO form combines its result with
`out`, and a CSR form overwrites it.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .._call import check_integers
from .._torch.dtypes import name_of
from .._torch.kind import convert
from .._torch.operators import ops
from ._groups import Groups, bounded, check_out
from ._scatter import scatter_max, scatter_min, scatter_sum, values_of
from .utils import broadcast


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    if out is None:
        return result
    check_out(out, result)
    return out.copy_(result)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each bin's sum."""
    return scatter_sum(src, index, index.ndim - 1, out, dim_size)


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each bin's mean. Integers round towards zero."""
    return Groups.of_index(src, index, index.ndim - 1, out, dim_size).mean(src, out, "trunc")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each bin's least value, and its position."""
    return scatter_min(src, index, index.ndim - 1, out, dim_size)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each bin's greatest value, and its position."""
    return scatter_max(src, index, index.ndim - 1, out, dim_size)


_COO: dict[str, Callable[..., Tensor | tuple[Tensor, Tensor]]] = {
    "sum": segment_sum_coo,
    "add": segment_sum_coo,
    "mean": segment_mean_coo,
    "min": segment_min_coo,
    "max": segment_max_coo,
}
segment_add_coo = segment_sum_coo


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces by `sum` or `add`, `mean`, `min` or `max`."""
    return values_of(_COO, reduce, src, index, out, dim_size)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each bin's sum."""
    return _into(out, Groups.of_offsets(src, indptr).total(src, "sum"))


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each bin's mean. Integers round towards zero."""
    return _into(out, Groups.of_offsets(src, indptr).mean(src, None, "trunc"))


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each bin's least value, and its position."""
    values, positions = Groups.of_offsets(src, indptr).extreme(src, "min", None)
    return _into(out, values), positions


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each bin's greatest value, and its position."""
    values, positions = Groups.of_offsets(src, indptr).extreme(src, "max", None)
    return _into(out, values), positions


_CSR: dict[str, Callable[..., Tensor | tuple[Tensor, Tensor]]] = {
    "sum": segment_sum_csr,
    "add": segment_sum_csr,
    "mean": segment_mean_csr,
    "min": segment_min_csr,
    "max": segment_max_csr,
}
segment_add_csr = segment_sum_csr


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces by `sum` or `add`, `mean`, `min` or `max`."""
    return values_of(_CSR, reduce, src, indptr, out)


def _gather(src: Tensor, index: Tensor, ignore: int | None) -> Tensor:
    dim = index.ndim - 1
    if dim > 0:
        shape = [*src.shape[:dim], index.shape[dim], *src.shape[dim + 1 :]]
        index = broadcast(index, src.new_empty([]).expand(shape), dim)
    items: Tensor = ops.gather(convert(src, "src"), index, dim, ignore)
    return items


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Gives each item its bin's value."""
    check_integers("the index", name_of(index.dtype))
    bins = src.shape[index.ndim - 1]
    # On a GPU, PyTorch's own check would end the process's use of the card.
    if not torch.compiler.is_compiling() and len(bad := ((index < 0) | (index >= bins)).nonzero()):
        value = int(index[tuple(bad[0])])
        position = bad[0].tolist()
        raise IndexError(f"index {value} at position {position} is out of range for {bins} bins")
    return _into(out, _gather(src, index, None))


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Gives each item its bin's value. An item in no bin keeps its value in `out`, or is 0."""
    dim = indptr.ndim - 1
    indptr = bounded(indptr)
    if src.shape[dim] != indptr.shape[dim] - 1:
        bins = indptr.shape[dim] - 1
        raise ValueError(f"the shape of src is {list(src.shape)}: expected {bins} along axis {dim}")
    if out is not None:
        length = out.shape[dim]
    else:
        length = int(indptr.flatten()[-1]) if indptr.numel() else 0
    index = ops.expand_offsets(indptr, length)
    items = _gather(src, index, -1)
    return items if out is None else _into(out, out.where(broadcast(index < 0, out, dim), items))
