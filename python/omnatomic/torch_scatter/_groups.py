"""torch_scatter's reductions, the same for an index and for offsets."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import _functions
from .._call import check_dim, check_shape
from .._torch.dtypes import wide
from .._torch.operators import ops


def check_out(out: Tensor, result: Tensor) -> None:
    check_shape("out", out.shape, result.shape)


def bounded(offsets: Tensor) -> Tensor:
    """No offsets at all stand for no bins, as a single one does."""
    is_empty = offsets.ndim > 0 and offsets.shape[-1] == 0
    return offsets.new_zeros([*offsets.shape[:-1], 1]) if is_empty else offsets


class Groups(NamedTuple):
    """How the items along `dim` fall into bins."""

    #: The index, or the offsets.
    bins: Tensor
    dim: int
    size: int | None
    by_offsets: bool = False
    ignore: int | None = None

    @staticmethod
    def of_index(
        src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None
    ) -> "Groups":
        dim = check_dim(dim, src.shape)
        if index.shape == (1,):
            index = index.expand(src.shape[dim])
        return Groups(index, dim, size if out is None else out.shape[dim])

    @staticmethod
    def of_offsets(src: Tensor, offsets: Tensor) -> "Groups":
        """The offsets lie along their last axis, and their other axes are broadcast."""
        dim = check_dim(offsets.ndim - 1, src.shape)
        offsets = bounded(offsets)
        if offsets.numel() == offsets.shape[-1]:
            return Groups(offsets.flatten(), dim, None, by_offsets=True)
        index = ops.expand_offsets(offsets, src.shape[dim])
        return Groups(index, dim, offsets.shape[-1] - 1, ignore=-1)

    def reduce(self, src: Tensor, name: str, out: Tensor | None = None) -> Tensor:
        if self.by_offsets:
            return _functions.segment(src, self.bins, self.dim, reduce=name, out=out)
        return _functions.scatter(
            src,
            self.bins,
            self.dim,
            dim_size=self.size,
            reduce=name,
            out=out,
            ignore_index=self.ignore,
        )

    def total(self, src: Tensor, name: str, out: Tensor | None = None) -> Tensor:
        """A `sum` or a `prod` in the dtype of `src`, so that one of integers wraps."""
        if src.dtype == torch.bool:
            return self.reduce(src, "any" if name == "sum" else "all", out)
        is_narrow = not src.is_floating_point() and src.element_size() < 8
        if not is_narrow or (out is not None and out.dtype != src.dtype):
            return self.reduce(src, name, out)
        if out is None:
            return self.reduce(src, name).to(src.dtype)
        result = self.reduce(src, name).long()
        check_out(out, result)
        return out.copy_(result + out.long() if name == "sum" else result * out.long())

    def counts(self, src: Tensor) -> Tensor:
        """Shaped to broadcast against a result."""
        own_axes = [self.dim] if self.bins.ndim == 1 else [self.dim, *range(self.bins.ndim)]
        shape = [length if axis in own_axes else 1 for axis, length in enumerate(src.shape)]
        return self.reduce(src.new_empty(shape), "count")

    def mean(self, src: Tensor, out: Tensor | None, rounding: str) -> Tensor:
        """The contents of `out` join the sum, but not the count."""
        if not (src.is_floating_point() or src.is_complex()):
            total = self.total(src, "sum", out)
            return total.copy_(total.div(self.counts(src).clamp(min=1), rounding_mode=rounding))
        mean = self.reduce(src, "mean")
        if out is None:
            return mean
        check_out(out, mean)
        if not torch.can_cast(mean.dtype, out.dtype):
            raise TypeError(f"the dtype of out is {out.dtype}: expected {mean.dtype}")
        # The sum may overflow where the mean does not.
        return out.copy_(mean + wide(out) / self.counts(src).clamp(min=1))

    def extreme(self, src: Tensor, name: str, out: Tensor | None) -> tuple[Tensor, Tensor]:
        """An item wins only if it beats `out`, or else the end of its dtype's finite range."""
        items = src.shape[self.dim]
        positions = self.reduce(src.detach(), f"nanarg{name}")
        if items == 0:
            zeros = self.total(src, "sum")
            return zeros if out is None else out, positions.zero_()
        # The gradient of this gather is what gives all to one winner.
        best = src.gather(self.dim, positions.clamp(min=0))
        limits = torch.finfo(src.dtype) if src.is_floating_point() else torch.iinfo(src.dtype)
        if name == "min":
            wins = best < (limits.max if out is None else out)
        else:
            wins = best > (limits.min if out is None else out)
        loses = ~wins | (positions < 0)
        best = best.masked_fill(loses, 0) if out is None else out.copy_(out.where(loses, best))
        return best, positions.masked_fill(loses, items)
