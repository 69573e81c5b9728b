"""The differentiable steps between a call's rows, items and bins, of which gradients are made."""

import math

import torch
from torch import Tensor

from .._call import Call
from .memory import is_on_gpu
from .operators import ops


def widened(dtype: torch.dtype) -> torch.dtype:
    """What values are added and divided in: halves have too little range and precision."""
    return torch.promote_types(dtype, torch.float32)


class Bins:
    """A call's grouping as an index: a vector, or one of the values' shape."""

    def __init__(self, call: Call, size: int | None, shape: torch.Size | None = None) -> None:
        """`shape` is that of the values, where the call no longer has them."""
        self.shape = call.src.shape if shape is None else shape
        self.size, self.dim, self.source, self.exact = size, call.dim, call.source, call.exact
        index, self.ignore = call.bins, call.ignore
        if call.by_offsets:
            index, self.ignore = ops.expand_offsets(index, self.shape[self.dim]), -1
        elif index.ndim != 1:
            last_axes = [1] * (len(self.shape) - index.ndim)
            index = index.reshape([*index.shape, *last_axes]).expand(self.shape)
        self.index: Tensor = index

    def along_dim(self, vector: Tensor) -> Tensor:
        """Shapes a vector to broadcast against the values."""
        last_axes = [1] * (len(self.shape) - 1 - self.dim)
        return vector.reshape([vector.shape[0], *last_axes]) if vector.ndim == 1 else vector

    def reduce(self, items: Tensor, name: str = "sum") -> Tensor:
        return self._reduce(items, self.index, None, None, self.size, name)

    def reduce_many(self, items: Tensor, names: str, correction: float = 0.0) -> list[Tensor]:
        call = Call(items, self.index, None, None, self.size, self.dim, False, names)
        return list(ops.reduce_many(*call.but(ignore=self.ignore, correction=correction)))

    def counts(self) -> Tensor:
        src, name = self.index, "count"
        if is_on_gpu(src):
            # There a count sorts the index, which a CUDA graph cannot capture.
            src, name = torch.ones_like(src, dtype=torch.int64), "sum"
        dim = self.dim if src.ndim > 1 else 0
        call = Call(src, self.index, None, None, self.size, dim, reduce=name, ignore=self.ignore)
        return self.along_dim(ops.reduce(*call))

    def totals(self, items: Tensor) -> Tensor:
        """`reduce` and then `spread`, in memory that does not grow with the number of bins."""
        totals: Tensor = ops.bin_totals(items, self.index, self.size, self.dim, self.ignore)
        return totals

    def spread(self, by_bin: Tensor) -> Tensor:
        """Each item gets its bin's value, and an ignored one 0."""
        items: Tensor = ops.gather(by_bin, self.index, self.dim, self.ignore)
        return items

    def rows(self, src: Tensor) -> Tensor:
        """Each item's values before its weight. An ignored one, which may hold NaN, gets 0."""
        if self.source is not None:
            items: Tensor = ops.gather(src, self.source, 0, self.ignore)
            return items
        if self.ignore is None:
            return src
        return src.masked_fill(self.along_dim(self.index.long() == self.ignore), 0)

    def scale(self, items: Tensor, weight: Tensor | None) -> Tensor:
        if weight is None:
            return items
        by_head = self.by_head(items, weight)
        weight = weight.reshape([*by_head.shape[:2], 1])
        if self.ignore is not None:
            weight = weight.masked_fill((self.index == self.ignore)[:, None, None], 0)
        return (by_head * weight).reshape(items.shape)

    @staticmethod
    def by_head(items: Tensor, weight: Tensor) -> Tensor:
        heads = math.prod(weight.shape[1:])
        return items.reshape([items.shape[0], heads, math.prod(items.shape[1:]) // max(heads, 1)])

    def to_rows(self, items: Tensor, weight: Tensor | None) -> Tensor:
        """The adjoint of `rows` and then `scale`."""
        if self.source is None:
            return self.scale(items, weight)
        return self._reduce(items, self.source, None, weight, self.shape[0], "sum")

    def pull_back(self, by_bin: Tensor, weight: Tensor | None) -> Tensor:
        """`spread` and then `to_rows`, with no row for each item if there is a source."""
        if self.source is None:
            return self.scale(self.spread(by_bin), weight)
        return self._reduce(by_bin, self.source, self.index, weight, self.shape[0], "sum")

    def _reduce(
        self,
        src: Tensor,
        index: Tensor,
        source: Tensor | None,
        weight: Tensor | None,
        size: int | None,
        name: str,
    ) -> Tensor:
        options = name, self.exact and name == "sum", self.ignore, None, 0.0, None
        result: Tensor = ops.reduce(src, index, source, weight, size, self.dim, False, *options)
        return result
