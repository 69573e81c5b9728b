"""Sums, norms and the like, over axes of each edge's own row."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._rows.value import Value, own_axes, own_axis
from ..._torch.dtypes import name_of
from ..steps import FOLDS, same
from .scribe import Rule, Scribe, constant, lazy, require, rule


def _as(s: Scribe, input: Any, dtype: torch.dtype | None) -> Value:
    return lazy(input) if dtype is None else s.cast(lazy(input), name_of(dtype))


def folded(s: Scribe, op: str, input: Any, dim: Any, keepdim: bool, *options: Any) -> Value:
    axes = own_axes(dim, len(lazy(input).shape))
    return s.dropped(s.step(op, input, *map(constant, options), axes), axes, keepdim)


def _fold(op: str) -> Rule:
    def record(
        s: Scribe,
        input: Any,
        dim: Any = None,
        keepdim: bool = False,
        *,
        axis: Any = None,
        keepdims: bool = False,
        dtype: torch.dtype | None = None,
    ) -> Value:
        dim = axis if dim is None else dim
        result = folded(s, op, _as(s, input, dtype), dim, keepdim or keepdims)
        return _as(s, result, dtype)

    return record


def _spread(op: str) -> Rule:
    def record(
        s: Scribe,
        input: Any,
        dim: Any,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: Any = None,
    ) -> Value:
        less = int(unbiased) if correction is None else correction
        return folded(s, op, input, dim, keepdim, less)

    return record


def _along(op: str) -> Rule:
    def record(s: Scribe, input: Any, dim: int, dtype: Any = None, _stacklevel: int = 0) -> Value:
        result = s.step(op, _as(s, input, dtype), own_axis(dim, len(input.shape)))
        return _as(s, result, dtype)

    return record


def _extreme(op: str, of_two: str) -> Rule:
    def record(s: Scribe, input: Any, dim: Any, keepdim: bool = False) -> Any:
        if isinstance(dim, (Value, Tensor)):
            return s.pointwise(of_two, input, dim)
        axis = own_axis(dim, len(lazy(input).shape))
        both = [s.dropped(s.step(each, input, axis), (axis,), keepdim) for each in (op, f"arg{op}")]
        return getattr(torch.return_types, op)(both)

    return record


for _op in FOLDS:
    rule(_op)(_fold(_op))
for _op in ("var", "std"):
    rule(_op)(_spread(_op))
for _op in ("softmax", "log_softmax", "cumsum"):
    rule(_op, torch, Tensor, F)(_along(_op))
rule("max")(_extreme("max", "maximum"))
rule("min")(_extreme("min", "minimum"))


@rule("norm")
def _norm(
    s: Scribe,
    input: Any,
    p: Any = "fro",
    dim: Any = None,
    keepdim: bool = False,
    out: None = None,
    dtype: None = None,
) -> Value:
    require(out is None and dtype is None)
    return folded(s, "norm", input, dim, keepdim, 2 if p in ("fro", None) else p)


@rule("vector_norm", torch.linalg)
def _vector_norm(s: Scribe, x: Any, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Value:
    return folded(s, "norm", x, dim, keepdim, ord)


@rule("norm", torch.linalg)
def _linalg_norm(
    s: Scribe, x: Any, ord: Any = None, dim: Any = None, keepdim: Any = False
) -> Value:
    # Over two axes it is a norm of matrices.
    require(type(dim) is int)
    return folded(s, "norm", x, dim, keepdim, 2 if ord is None else ord)


@rule("normalize", F)
def _normalize(
    s: Scribe, input: Any, p: Any = 2.0, dim: Any = 1, eps: Any = 1e-12, out: None = None
) -> Value:
    require(out is None)
    length = s.pointwise("clamp", folded(s, "norm", input, dim, True, p), eps, None)
    return s.pointwise("div", input, length)


@rule("cosine_similarity", F)
def _cosine_similarity(s: Scribe, x1: Any, x2: Any, dim: int = 1, eps: Any = 1e-8) -> Value:
    first, second = (s.rows(each) for each in (x1, x2))
    require((first.shape, first.dtype) == (second.shape, second.dtype) and not s.autocast)

    def unit(x: Value) -> Value:
        length = folded(s, "norm", x, dim, True, 2)
        # PyTorch raises a short length to `eps` behind autograd's back.
        lift = s.pointwise("sub", s.pointwise("clamp", length, eps, None), length)
        return s.pointwise("div", x, s.pointwise("add", length, s.step("detach", lift)))

    return folded(s, "sum", s.pointwise("mul", unit(first), unit(second)), dim, False)


@rule("pairwise_distance", F)
def _pairwise_distance(
    s: Scribe, x1: Any, x2: Any, p: Any = 2.0, eps: Any = 1e-6, keepdim: bool = False
) -> Value:
    return folded(s, "norm", s.pointwise("add", s.pointwise("sub", x1, x2), eps), -1, keepdim, p)


@rule("vecdot", torch.linalg)
def _vecdot(s: Scribe, x: Any, y: Any, *, dim: int = -1) -> Value:
    require(not s.autocast)
    return folded(s, "sum", s.pointwise("mul", x, y), dim, False)


@rule("cross", torch.linalg)
def _linalg_cross(s: Scribe, input: Any, other: Any, *, dim: int = -1) -> Value:
    first = s.rows(input)
    return s.step("cross", first, s.rows(other), own_axis(dim, len(first.shape)))


@rule("cross")
def _cross(s: Scribe, input: Any, other: Any, dim: int | None = None) -> Value:
    # By default it takes the first axis of length 3.
    require(dim is not None or (s.rows(input).shape == (3,) and not same(s.tape.count, 3)))
    return _linalg_cross(s, input, other, dim=-1 if dim is None else dim)
