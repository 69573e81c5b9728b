"""Batches for an operator that takes and gives lists of tensors: a call for each member.

PyTorch does that itself only where there are no lists.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .operators import library, ops

#: How deeply the batches of vectorised Jacobians can nest.
_LEVELS = 64


def register(name: str) -> None:
    """The operator's first argument is the list."""
    op = getattr(ops, name)
    torch.library.register_vmap(f"omnatomic::{name}", functools.partial(_vmap, op))
    library.impl(name, functools.partial(_batched, op), "Batched")


def _one_by_one(op: Any, count: int, dims: Sequence[Any], arguments: Sequence[Any]) -> list[Tensor]:
    def member(value: Any, dim: Any, nth: int) -> Any:
        if isinstance(dim, list):
            return [member(*pair, nth) for pair in zip(value, dim, strict=True)]
        return value if dim is None else value.select(dim, nth)

    calls = [op(*member(arguments, list(dims), nth)) for nth in range(count)]
    return [torch.stack(results) for results in zip(*calls, strict=True)]


def _vmap(op: Any, info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[Any, list[int]]:
    results = _one_by_one(op, info.batch_size, dims, arguments)
    return results, [0] * len(results)


def _batched(op: Any, operands: Sequence[Tensor], *rest: Any) -> list[Tensor]:
    """For `jacobian(vectorize=True)`. At a level that it lacks, a tensor makes up a batch."""
    level, count = next(
        (level, count)
        for level in range(_LEVELS)
        for each in operands
        if (count := torch._remove_batch_dim(each, level, 0, 0).shape[0])
    )
    plain = [torch._remove_batch_dim(each, level, count, 0) for each in operands]
    results = _one_by_one(op, count, [[0] * len(plain), *[None] * len(rest)], [plain, *rest])
    return [torch._add_batch_dim(result, 0, level) for result in results]
