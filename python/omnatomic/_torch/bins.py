"""The differentiable steps between a call's rows, items and bins, of which gradients are made."""

import math

import torch
from torch import Tensor

from .._call import Call
from .operators import ops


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

    def counts(self) -> Tensor:
        if self.index.ndim > 1:
            return self.reduce(self.index, "count")
        arrays = self.index, self.index, None, None
        call = Call(*arrays, self.size, 0, reduce="count", ignore=self.ignore)
        return self.along_dim(ops.reduce(*call))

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
        return items.reshape([items.shape[0], heads, math.prod(items.shape[1:]) // heads])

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
        options = name, self.exact and name == "sum", self.ignore, None, 0.0
        result: Tensor = ops.reduce(src, index, source, weight, size, self.dim, False, *options)
        return result
