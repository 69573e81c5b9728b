"""The differentiable steps between a call's rows, items and bins, of which gradients are made."""

import math

import torch
from torch import Tensor

from .._call import Call
from .memory import is_on_gpu
from .operators import ops


class Bins:
    """A call's grouping as an index: a vector, or one of the values' shape."""

    def __init__(self, call: Call, size: int | None, shape: torch.Size | None = None) -> None:
        """`shape` is that of the values, where the call no longer has them."""
        self.shape = call.src.shape if shape is None else shape
        self.size = size
        self.dim = call.dim
        self.source = call.source
        self.exact = call.exact
        self.ignore = -1 if call.by_offsets else call.ignore
        index = call.bins
        if call.by_offsets:
            index = ops.expand_offsets(index, self.shape[self.dim])
        elif index.ndim != 1:
            last_axes = [1] * (len(self.shape) - index.ndim)
            index = index.reshape([*index.shape, *last_axes]).expand(self.shape)
        self.index: Tensor = index

    def along_dim(self, vector: Tensor) -> Tensor:
        """Shapes a vector to broadcast against the values."""
        last_axes = [1] * (len(self.shape) - 1 - self.dim)
        return vector.reshape([vector.shape[0], *last_axes]) if vector.ndim == 1 else vector

    def reduce(self, items: Tensor, name: str = "sum") -> Tensor:
        return _result(self._call(items, name))

    def reduce_many(self, items: Tensor, names: str, correction: float = 0.0) -> list[Tensor]:
        return list(ops.reduce_many(*self._call(items, names).but(correction=correction)))

    def counts(self) -> Tensor:
        if is_on_gpu(self.index):
            # There a count sorts the index, which a CUDA graph cannot capture.
            call = self._of_index(torch.ones_like(self.index, dtype=torch.int64), "sum")
        else:
            call = self._of_index(self.index, "count")
        return self.along_dim(_result(call))

    def is_picked(self, name: str) -> Tensor:
        """Whether each item is at its bin's position `name`, which reads no values."""
        call = self._of_index(self.index, name)
        # From 1, since an ignored item gathers 0.
        picked = ops.gather(_result(call) + 1, self.index, call.dim, self.ignore)
        numbers = torch.arange(1, self.index.shape[call.dim] + 1, device=self.index.device)
        return self.along_dim(picked) == self.along_dim(numbers)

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

    def items(self, src: Tensor, weight: Tensor | None, dtype: torch.dtype) -> Tensor:
        """What the call reduces, with each product rounded to `dtype`."""
        rows = self.rows(src.to(dtype))
        return rows if weight is None else self.scale(rows, weight.to(rows.real.dtype))

    def scale(self, items: Tensor, weight: Tensor | None) -> Tensor:
        if weight is None:
            return items
        heads = math.prod(weight.shape[1:])
        by_head = items.reshape(
            [items.shape[0], heads, math.prod(items.shape[1:]) // max(heads, 1)]
        )
        weight = weight.reshape([*by_head.shape[:2], 1])
        if self.ignore is not None:
            weight = weight.masked_fill((self.index == self.ignore)[:, None, None], 0)
        return (by_head * weight).reshape(items.shape)

    def pull_back(self, by_bin: Tensor, weight: Tensor | None) -> Tensor:
        """The adjoint of a sum of `items`, with no row for each item if there is a source."""
        if self.source is None:
            return self.scale(self.spread(by_bin), weight)
        transposed = {"bins": self.source, "source": self.index, "size": self.shape[0]}
        return _result(self._call(by_bin, "sum").but(weight=weight, **transposed))

    def _of_index(self, items: Tensor, name: str) -> Call:
        """For items in the shape of the index."""
        dim = self.dim if items.ndim > 1 else 0
        return Call(items, self.index, size=self.size, dim=dim, reduce=name, ignore=self.ignore)

    def _call(self, items: Tensor, names: str) -> Call:
        return Call(
            src=items,
            bins=self.index,
            size=self.size,
            dim=self.dim,
            reduce=names,
            exact=self.exact and names == "sum",
            ignore=self.ignore,
        )


def _result(call: Call) -> Tensor:
    result: Tensor = ops.reduce(*call)
    return result
