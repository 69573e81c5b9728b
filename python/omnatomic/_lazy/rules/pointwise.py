"""Functions that work number by number, and casts."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._rows.value import Value
from ..._torch.dtypes import name_of
from ..steps import ACTIVATIONS, BINARY, UNARY, step
from .scribe import Rule, Scribe, constant, lazy, require, rule

_OTHER_NAMES = {
    "neg": "negative __neg__",
    "abs": "absolute __abs__",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "bitwise_not": "__invert__",
    "add": "__add__ __radd__",
    "sub": "subtract __sub__",
    "mul": "multiply __mul__ __rmul__",
    "div": "divide true_divide __truediv__",
    "pow": "__pow__",
    "atan2": "arctan2",
    "remainder": "__mod__",
    "floor_divide": "__floordiv__",
    "gt": "greater __gt__",
    "ge": "greater_equal __ge__",
    "lt": "less __lt__",
    "le": "less_equal __le__",
    "eq": "__eq__",
    "ne": "not_equal __ne__",
    "bitwise_and": "__and__",
    "bitwise_or": "__or__",
    "bitwise_xor": "__xor__",
}
_DTYPE_METHODS = {
    "half": "float16",
    "bfloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
    "int": "int32",
    "long": "int64",
    "bool": "bool",
}


def _unary(op: str) -> Rule:
    return lambda s, input: s.step(op, lazy(input))


def _binary(op: str) -> Rule:
    def record(s: Scribe, input: Any, other: Any, *, alpha: Any = 1) -> Value:
        if constant(alpha) != 1:
            require(op in ("add", "sub"))
            other = s.pointwise("mul", other, alpha) if isinstance(other, Value) else other * alpha
        return s.pointwise(op, input, other)

    return record


def _activation(op: str, defaults: dict[str, Any]) -> Rule:
    def record(s: Scribe, input: Any, *given: Any, inplace: bool = False, **named: Any) -> Value:
        options = {**defaults, **dict(zip(defaults, given, strict=False)), **named}
        require(len(given) <= len(defaults) == len(options))
        return s.step(op, lazy(input), *map(constant, options.values()))

    return record


for _ops, _record in [(UNARY, _unary), (BINARY, _binary)]:
    for _op in _ops:
        rule(f"{_op} {_OTHER_NAMES.get(_op, '')}", views=_op == "detach")(_record(_op))
for _op, _defaults in {**ACTIVATIONS, "relu": {}}.items():
    rule(_op, F)(_activation(_op, _defaults))
for _method, _dtype in _DTYPE_METHODS.items():
    rule(_method, Tensor)(lambda s, input, *, _to=_dtype: s.cast(lazy(input), _to))

rule("expit", torch.special)(_unary("sigmoid"))
rule("__rsub__ rsub")(lambda s, input, other: s.pointwise("sub", other, input))
rule("__rpow__", Tensor)(lambda s, input, other: s.pointwise("pow", other, input))
rule("__rtruediv__", Tensor)(lambda s, input, other: s.pointwise("div", other, input))
rule("relu6", F)(lambda s, input, inplace=False: s.step("hardtanh", lazy(input), 0.0, 6.0))
rule("clamp clip")(lambda s, input, min=None, max=None: s.pointwise("clamp", input, min, max))
rule("clamp_min")(lambda s, input, min: s.pointwise("clamp", input, min, None))
rule("clamp_max")(lambda s, input, max: s.pointwise("clamp", input, None, max))
rule("where", torch)(lambda s, condition, a, b: s.pointwise("where", condition, a, b))
rule("where", Tensor)(lambda s, a, condition, other: s.pointwise("where", condition, a, other))
rule("lerp")(lambda s, input, end, weight: s.pointwise("lerp", input, end, weight))
rule("clone")(lambda s, input: Value("clone", [lazy(input)], input.shape, input.dtype))


@rule("nan_to_num")
def _nan_to_num(
    s: Scribe, input: Any, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Value:
    return s.step("nan_to_num", lazy(input), *map(constant, (nan, posinf, neginf)))


@rule("addcmul")
def _addcmul(s: Scribe, input: Any, tensor1: Any, tensor2: Any, *, value: Any = 1) -> Value:
    return _binary("add")(s, input, s.pointwise("mul", tensor1, tensor2), alpha=value)  # type: ignore[no-any-return]


@rule("masked_fill")
def _masked_fill(s: Scribe, input: Any, mask: Any, value: Any) -> Value:
    filled = s.pointwise("where", mask, constant(value), lazy(input))
    require(filled.dtype == input.dtype)
    return filled


@rule("prelu", F, Tensor)
def _prelu(s: Scribe, input: Any, weight: Tensor) -> Value:
    rank = len(lazy(input).shape)
    require(
        isinstance(weight, Tensor) and weight.ndim <= 1 and name_of(weight.dtype) == input.dtype
    )
    require(weight.numel() == 1 or (rank and weight.numel() == input.shape[0]))
    return s.pointwise("prelu", input, weight.reshape(-1, *[1] * (rank - 1)))


@rule("to type_as", Tensor)
def _to(s: Scribe, input: Any, *given: Any, dtype: Any = None, device: Any = None) -> Value:
    for each in given:
        if isinstance(each, torch.dtype):
            dtype = each
        elif isinstance(each, Tensor):
            dtype = each.dtype
            device = each.device
        else:
            require(isinstance(each, (str, torch.device)))
            device = each
    require(device is None or torch.device(device) == s.tape.device)
    return lazy(input) if dtype is None else s.cast(lazy(input), name_of(dtype))


@rule("type", Tensor)
def _type(s: Scribe, input: Any, dtype: Any) -> Value:
    require(isinstance(dtype, torch.dtype))
    return s.cast(lazy(input), name_of(dtype))


@rule("full_like", torch)
def _full_like(s: Scribe, input: Any, fill_value: Any, *, dtype: Any = None) -> Value:
    name = lazy(input).dtype if dtype is None else name_of(dtype)
    return step("full", step("detach", input), constant(fill_value), name)


rule("zeros_like", torch)(lambda s, input, *, dtype=None: _full_like(s, input, 0, dtype=dtype))
rule("ones_like", torch)(lambda s, input, *, dtype=None: _full_like(s, input, 1, dtype=dtype))
