"""Dropout, normalisation and embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..._rows.value import Value, own_axis
from ..steps import dtype_of, step
from .scribe import Scribe, constant, lazy, require, rule

#: A wide mask is drawn so many numbers at a time. One that has fewer is the one PyTorch would draw.
_DRAWN = 1 << 22


@rule("dropout", F)
def _dropout(
    s: Scribe, input: Any, p: Any = 0.5, training: bool = True, inplace: bool = False
) -> Value:
    """The mask is drawn now and kept, so that every recomputation has the same one."""
    value = lazy(input)
    require(0 <= constant(p) < 1 and value.is_float)
    if not training or p == 0:
        return value
    tape = s.tape
    if value.is_narrow:
        ones = torch.ones(tape.count, *value.shape, dtype=dtype_of(value.dtype), device=tape.device)
        return step("mul", value, tape.own_leaf(F.dropout(ones, p), "edge"))
    require(tape.is_on_cpu and type(torch.empty(0)) is Tensor)
    kept = step("unpack", tape.own_leaf(_bits(tape.count, value.size, 1 - p), "edge"), value.size)
    mask = step("div", s.cast(s.reshape(kept, value.shape), value.dtype), 1 - p)
    return step("mul", value, mask)


def _bits(rows: int, size: int, chance: float) -> Tensor:
    bits = np.empty((rows, -(-size // 8)), np.uint8)
    length = max(_DRAWN // size, 1)
    for start in range(0, rows, length):
        part = torch.empty(min(length, rows - start), size, dtype=torch.bool, device="cpu")
        drawn = part.bernoulli_(chance).numpy()
        bits[start : start + length] = np.packbits(drawn, axis=1, bitorder="little")
    return torch.from_numpy(bits)


def _own_shape(input: Any, shape: Sequence[int]) -> tuple[int, ...]:
    require(len(shape) <= len(lazy(input).shape))
    return tuple(map(int, shape))


@rule("layer_norm", F)
def _layer_norm(
    s: Scribe, input: Any, shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Value:
    options = s.shared(weight), s.shared(bias), constant(eps)
    return s.step("layer_norm", input, _own_shape(input, shape), *options)


@rule("rms_norm", F)
def _rms_norm(s: Scribe, input: Any, shape: Any, weight: Any = None, eps: Any = None) -> Value:
    return s.step("rms_norm", input, _own_shape(input, shape), s.shared(weight), constant(eps))


@rule("batch_norm", F)
def _batch_norm(
    s: Scribe,
    input: Any,
    mean: Any,
    variance: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Value:
    """In training its statistics mix the edges."""
    require(not training and lazy(input).shape and input.is_float)
    given = [mean, variance, *(each for each in (weight, bias) if each is not None)]
    require(all(isinstance(each, Tensor) and each.shape == input.shape[:1] for each in given))
    shape = (-1, *[1] * (len(input.shape) - 1))
    scale = (variance + eps).rsqrt()
    scale = scale if weight is None else scale * weight
    # A call in training would update the mean, and not count that as a change.
    centred = s.pointwise("sub", input, mean.reshape(shape).clone())
    result = s.pointwise("mul", centred, scale.view(shape))
    result = result if bias is None else s.pointwise("add", result, bias.reshape(shape))
    return s.cast(result, input.dtype)


@rule("glu", F)
def _glu(s: Scribe, input: Any, dim: int = -1) -> Value:
    axis = own_axis(dim, len(lazy(input).shape))
    half, odd = divmod(input.shape[axis], 2)
    require(not odd)
    gate = step("sigmoid", step("narrow", input, axis, half, half))
    return step("mul", step("narrow", input, axis, 0, half), gate)


@rule("embedding", F)
def _embedding(s: Scribe, input: Any, weight: Any, norm_type: Any = 2.0, **options: Any) -> Value:
    require(all(option is None or option is False for option in options.values()))
    return step("embedding", s.shared(weight), lazy(input))
