"""Products with matrices: one for all edges, or one for each."""

import string
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ..._rows.value import Value
from .folds import folded
from .scribe import Scribe, lazy, require, rule
from .shapes import permuted


@rule("linear", F)
def _linear(s: Scribe, input: Any, weight: Any, bias: Any = None) -> Value:
    require(lazy(input).shape and isinstance(weight, Tensor) and weight.ndim == 2)
    require(bias is None or (isinstance(bias, Tensor) and bias.shape == weight.shape[:1]))
    return s.step("linear", input, s.shared(weight), s.shared(bias))


@rule("matmul __matmul__")
def _matmul(s: Scribe, input: Any, other: Any) -> Value:
    if isinstance(other, Tensor) and other.ndim == 2:
        return _linear(s, input, other.t())
    if isinstance(other, Tensor) and other.ndim == 1:
        product = _linear(s, input, other.unsqueeze(0))
        return s.reshape(product, product.shape[:-1])
    if isinstance(input, Tensor) and input.ndim == 2:
        # Each edge's matrix from the left, which is from the right of its transpose.
        rank = len(lazy(other).shape)
        require(rank >= 2)
        swap = [*range(rank - 2), rank - 1, rank - 2]
        return permuted(s, _linear(s, permuted(s, other, swap), input), swap)
    left, right = s.broadcast(input, other)
    require(all(isinstance(each, Value) and len(each.shape) >= 2 for each in (left, right)))
    return s.step("matmul", left, right)


@rule("mm")
def _mm(s: Scribe, input: Any, mat2: Any) -> Value:
    require(len(lazy(input).shape) == 1 and isinstance(mat2, Tensor) and mat2.ndim == 2)
    return _matmul(s, input, mat2)


@rule("bmm")
def _bmm(s: Scribe, input: Any, mat2: Any) -> Value:
    left = s.rows(input)
    right = s.rows(mat2)
    require(len(left.shape) == len(right.shape) == 2)
    return s.step("matmul", left, right)


def _spelled_out(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with no `...`."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    require(arrow and len(terms) == len(ranks))
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    counts = [r - len(t) + 3 if "..." in t else 0 for t, r in zip(terms, ranks, strict=True)]
    most = max(counts)
    terms = [t.replace("...", spare[most - n : most]) for t, n in zip(terms, counts, strict=True)]
    require(list(map(len, terms)) == ranks)
    return terms, result.replace("...", spare[:most])


@rule("einsum")
def _einsum(s: Scribe, equation: Any, *operands: Any) -> Value:
    if len(operands) == 1 and isinstance(operands[0], (list, tuple)):
        operands = tuple(operands[0])
    require(isinstance(equation, str) and all(isinstance(a, (Value, Tensor)) for a in operands))
    ranks = [len(each.shape) + isinstance(each, Value) for each in operands]
    terms, result = _spelled_out(equation, ranks)
    # With one operand and no sum, the result is a view.
    require(len(terms) > 1 or set(result) != set(terms[0]))
    edge = result[:1]
    require(edge and all(edge not in term[1:] for term in [*terms, result]))
    pairs = list(zip(terms, operands, strict=True))
    values = [s.rows(each) if term[:1] == edge else s.shared(each) for term, each in pairs]
    whole = s.step("einsum", f"{','.join(terms)}->{result}", *values)
    if len(terms) != 2 or any(len(set(term)) < len(term) for term in terms) or not whole.is_float:
        return whole
    if terms[0][:1] != edge or (terms[1][:1] == edge and len(terms[1]) > len(terms[0])):
        terms.reverse()
        values.reverse()
    first, second = (s.cast(value, whole.dtype) for value in values)
    return (
        _simpler(s, first, second, terms[0][1:], terms[1].removeprefix(edge), result[1:]) or whole
    )


def _simpler(s: Scribe, a: Value, b: Value, own: str, other: str, result: str) -> Value | None:
    """The same as a linear map, or as a product and a sum, both of which can be fused."""
    if b.side == "shared" and len(other) == 2 and own and result[:-1] == own[:-1]:
        if result[-1:] not in own and a.shape[-1] == b.shape[other.find(own[-1])]:
            if other == result[-1] + own[-1]:
                return s.step("linear", a, b, None)
            if other == own[-1] + result[-1]:
                return _linear(s, a, b.held.array.t())
    kept = [letter for letter in own if letter in result]
    if [letter for letter in own if letter in other] != list(other) or kept != list(result):
        return None
    shape = [b.shape[other.index(letter)] if letter in other else 1 for letter in own]
    aligned = b.held.array.reshape(shape) if b.side == "shared" else s.reshape(b, shape)
    product = s.pointwise("mul", a, aligned)
    dims = [at + 1 for at, letter in enumerate(own) if letter not in result]
    return s.cast(folded(s, "sum", product, dims, False), a.dtype) if dims else product
