"""Turns values into the engine's expressions, in which each is a matrix `[heads, width]`."""

import functools
import math
import operator
from collections.abc import Callable, Container
from typing import Any

from .. import _edges as E
from .._edges import Edges, Expr
from .value import SOFTMAX, Shape, Unknown, Value, walk

#: The engine multiplies by a matrix that has at most so many rows or columns. BLAS does the rest.
THIN = 8


def _unary(name: str) -> Callable[[Expr], Expr]:
    return lambda a: E.unary(name, a)


def _binary(name: str) -> Callable[[Any, Any], Expr]:
    return lambda a, b: E.binary(name, a, b)


def _power(base: Any, exponent: Any) -> Expr:
    if not isinstance(exponent, Expr):
        return E.power(base, exponent)
    if isinstance(base, Expr) or base <= 0:
        raise Unknown
    return E.unary("exp", exponent * math.log(base))


def _clamp(a: Expr, low: Any, high: Any) -> Expr:
    if isinstance(low, Expr) or isinstance(high, Expr):
        raise Unknown
    return E.clamp(a, low, high)


def _hardtanh(a: Expr, low: float, high: float) -> Expr:
    """Unlike a clamp, it has no slope at its two corners."""
    return E.select(E.binary("ge", a, high), high, E.select(E.binary("ge", low, a), low, a))


def _root(squares: Expr) -> Expr:
    """As in a norm, whose slope at 0 is 0."""
    is_zero = E.binary("eq", squares, 0.0)
    return E.select(is_zero, 0.0, E.unary("sqrt", E.select(is_zero, 1.0, squares)))


_SAME_NAME = "neg abs sign exp log log1p sqrt sin cos tanh sigmoid erf".split()

#: Steps on floats, number by number.
_ARITHMETIC: dict[str, Callable[..., Expr]] = {
    **{name: _unary(name) for name in _SAME_NAME},
    **{name: _binary(name) for name in ("add", "sub", "mul", "div")},
    "maximum": _binary("max"),
    "minimum": _binary("min"),
    "pow": _power,
    "square": lambda a: a * a,
    "reciprocal": lambda a: E.binary("div", 1.0, a),
    "rsqrt": lambda a: E.power(a, -0.5),
    "expm1": E.expm1,
    "log2": lambda a: E.unary("log", a) / math.log(2),
    "log10": lambda a: E.unary("log", a) / math.log(10),
    "relu": E.relu,
    "leaky_relu": E.leaky_relu,
    "prelu": lambda a, slope: E.select(E.binary("gt", a, 0.0), a, a * slope),
    "elu": E.elu,
    "selu": lambda a: E.elu(a, 1.6732632423543772) * 1.0507009873554805,
    "celu": lambda a, alpha: E.select(E.binary("gt", a, 0.0), a, E.elu(a / alpha, 1.0) * alpha),
    "silu": E.silu,
    "gelu": E.gelu,
    "mish": lambda a: a * E.unary("tanh", E.softplus(a, 1.0, 40.0)),
    "softplus": E.softplus,
    "logsigmoid": lambda a: -E.softplus(-a, 1.0, 40.0),
    "hardtanh": _hardtanh,
    "clamp": _clamp,
    "where": E.select,
    "detach": E.detached,
}

#: Steps whose result is a `bool`, which the engine holds as 0 or 1.
_LOGIC: dict[str, Callable[..., Expr]] = {
    **{name: _binary(name) for name in ("gt", "ge", "eq")},
    "lt": lambda a, b: E.binary("gt", b, a),
    "le": lambda a, b: E.binary("ge", b, a),
    "ne": lambda a, b: E.binary("eq", E.binary("eq", a, b), 0.0),
    "bitwise_and": _binary("mul"),
    "bitwise_or": _binary("max"),
    "bitwise_not": lambda a: E.binary("eq", a, 0.0),
}


class _Lowering:
    """The methods named after steps give a matrix of any shape that has the value's numbers."""

    def __init__(self, edges: Edges | None) -> None:
        #: Without them, it only tries the steps.
        self.edges = edges
        self.done: dict[Value, Expr] = {}

    def laid(self, value: Value, heads: int, width: int) -> Expr:
        if value not in self.done:
            array = value.held.array
            if value.side == "shared":
                self.done[value] = E.operand(array.reshape(1, -1), "shared", heads, width)
            else:
                return E.operand(array, value.args[1], heads, width)
        return E.reshape(self.done[value], heads, width)

    def aligned(self, shape: Shape, args: tuple[Any, ...]) -> tuple[list[Any], int]:
        """Arguments that broadcast to `shape`, as matrices that broadcast likewise; and where the
        axes of the heads end."""
        rank = len(shape)
        shapes = {a: ((1,) * rank + a.shape)[len(a.shape) :] for a in args if isinstance(a, Value)}
        for cut in range(max(rank - 1, 0), -1, -1):
            heads = math.prod(shape[:cut])
            width = math.prod(shape[cut:])
            layouts = {a: (math.prod(s[:cut]), math.prod(s[cut:])) for a, s in shapes.items()}
            if all(h in (1, heads) and w in (1, width) for h, w in layouts.values()):
                return [self.laid(a, *layouts[a]) if a in layouts else _plain(a) for a in args], cut
        raise Unknown

    def pointwise(self, value: Value) -> Expr:
        table = _ARITHMETIC if value.is_float else _LOGIC
        if value.op not in table or not (value.is_float or value.dtype == "bool"):
            raise Unknown
        # The engine would compare numbers that PyTorch has rounded, or has kept as integers.
        if table is _LOGIC and any(a.dtype not in _COMPARED for a in value.inputs):
            raise Unknown
        return table[value.op](*self.aligned(value.shape, value.args)[0])

    def flat(self, value: Value) -> Expr:
        width = value.shape[-1] if value.shape else 1
        return self.laid(value, value.size // width, width)

    def reshape(self, value: Value, a: Value, shape: Shape) -> Expr:
        return self.done[a] if a in self.done else self.flat(a)

    def cast(self, value: Value, a: Value, dtype: str) -> Expr:
        # Rounding may be what a cast is for.
        if not value.is_float or (a.is_float and dtype not in ("float32", "float64")):
            raise Unknown
        return self.flat(a)

    def full(self, value: Value, a: Value, number: float, dtype: str) -> Expr:
        return E.broadcast(E.constant(float(number)), 1, value.size)

    def expand(self, value: Value, a: Value, shape: Shape) -> Expr:
        (matrix,), cut = self.aligned(shape, (a,))
        return E.broadcast(matrix, math.prod(shape[:cut]), math.prod(shape[cut:]))

    def narrow(self, value: Value, a: Value, axis: int, start: int, length: int) -> Expr:
        before = math.prod(a.shape[:axis])
        after = math.prod(a.shape[axis + 1 :])
        return E.narrow(self.laid(a, before, a.size // before), 1, start * after, length * after)

    def cat(self, value: Value, axis: int, *parts: Value) -> Expr:
        before = math.prod(value.shape[:axis])
        return E.concat(1, [self.laid(part, before, part.size // before) for part in parts])

    def around(self, a: Value, axes: Shape) -> tuple[Expr, int]:
        """A matrix, and its one axis that stands for `axes`."""
        count = math.prod(a.shape[axis] for axis in axes)
        if count == math.prod(a.shape[axes[0] :]):
            return self.laid(a, a.size // count, count), 1
        if count == math.prod(a.shape[: axes[-1] + 1]):
            return self.laid(a, count, a.size // count), 0
        raise Unknown

    def sum(self, value: Value, a: Value, axes: Shape) -> Expr:
        if not value.is_float:
            raise Unknown
        return E.sum_over(*self.around(a, axes))

    def mean(self, value: Value, a: Value, axes: Shape) -> Expr:
        return self.sum(value, a, axes) / (a.size / value.size)

    def norm(self, value: Value, a: Value, order: float, axes: Shape) -> Expr:
        matrix, axis = self.around(a, axes)
        if order == 1:
            return E.sum_over(E.unary("abs", matrix), axis)
        if order == 2:
            return _root(E.sum_over(matrix * matrix, axis))
        raise Unknown

    def linear(self, value: Value, x: Value, weight: Value, bias: Value | None) -> Expr:
        outer, inner = weight.shape
        if x.size != inner or min(outer, inner) > THIN or not value.is_float:
            raise Unknown
        if outer <= inner:
            product = E.sum_over(self.laid(x, 1, inner) * self.laid(weight, outer, inner), 1)
        else:
            # A row times a number is one loop of the engine, and so is each of its gradients.
            columns = weight.held.array.reshape(outer, inner).T
            numbers = self.laid(x, 1, inner)
            terms = [
                E.narrow(numbers, 1, at, 1) * E.operand(columns[at : at + 1], "shared")
                for at in range(inner)
            ]
            product = functools.reduce(operator.add, terms)
        product = E.reshape(product, 1, outer)
        return product if bias is None else product + self.laid(bias, 1, outer)

    def matmul(self, value: Value, a: Value, b: Value) -> Expr:
        rows, inner = a.shape[-2:]
        columns = b.shape[-1]
        if value.size != rows * columns or 1 not in (rows, columns) or not value.is_float:
            raise Unknown
        if columns == 1:
            return E.sum_over(self.laid(a, rows, inner) * self.laid(b, 1, inner), 1)
        return E.sum_over(self.laid(a, inner, 1) * self.laid(b, inner, columns), 0)

    def edge_softmax(self, value: Value, a: Value) -> Expr:
        logits = self.laid(a, a.size, 1) if a.is_narrow else self.flat(a)
        return logits if self.edges is None else E.edge_softmax(self.edges, logits)


_COMPARED = ("bool", "float32", "float64")
_METHODS = "reshape cast full expand narrow cat sum mean norm linear matmul".split()


def _plain(constant: Any) -> Any:
    return float(constant) if isinstance(constant, int) else constant


def _lowered(edges: Edges | None, root: Value, assumed: Container[Value]) -> Expr:
    values = walk([root], assumed)
    # An expression has one precision, which must be that of each step.
    steps = [value for value in values if value.op != "leaf" or value.dtype == "float64"]
    compared = [each for value in steps if not value.is_float for each in value.inputs]
    doubles = {value.dtype == "float64" for value in [root, *steps, *compared] if value.is_float}
    if len(doubles) != 1 or not root.is_float:
        raise Unknown
    lowering = _Lowering(edges)
    for value in values:
        if value in assumed:
            lowering.done[value] = E.broadcast(E.constant(1.0), 1, value.size)
        elif value.op in _METHODS or value.op == SOFTMAX:
            lowering.done[value] = getattr(lowering, value.op)(value, *value.args)
        elif value.op != "leaf":
            lowering.done[value] = lowering.pointwise(value)
    return lowering.done[root] if root in lowering.done else lowering.flat(root)


def fits(root: Value, assumed: Container[Value] = ()) -> bool:
    """Whether the engine can compute it, if the `assumed` values are leaves."""
    try:
        _lowered(None, root, assumed)
    except Unknown:
        return False
    return True


def lower(edges: Edges, root: Value) -> Expr:
    """For a value that fits. Each softmax in it takes a pass over the edges."""
    return _lowered(edges, root, ())
