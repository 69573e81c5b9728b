"""The derivative of each operator, as an expression, and the chain rule over them.

A gradient here may be narrower than its node, and then stands for its own broadcast.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from .expression import (
    Expr,
    Shape,
    binary,
    broadcast,
    concat,
    constant,
    narrow,
    power,
    reshape,
    select,
    sum_over,
    unary,
    walk,
    with_length,
)


def _unless_beaten(g: Expr, winner: Expr, loser: Expr) -> Expr:
    """A tie halves it."""
    return select(binary("gt", winner, loser), 0, select(binary("eq", winner, loser), g * 0.5, g))


def _times(g: Expr, factor: Expr) -> Expr:
    """A number goes into the branch that is not 0, so that `_plus` can merge the two branches."""
    if g.op == "select" and factor.op == "constant" and math.isfinite(factor.options[0]):
        condition, a, b = g.args
        if a.equals(0) or b.equals(0):
            return select(condition, *[arm if arm.equals(0) else arm * factor for arm in (a, b)])
    return g * factor


def _padded(g: Expr, y: Expr, a: Expr, axis: int, start: int, length: int) -> list[Expr]:
    before, after = (
        broadcast(constant(0), *with_length(a.shape, axis, count))
        for count in (start, a.shape[axis] - start - length)
    )
    return [concat(axis, [before, broadcast(g, *y.shape), after])]


def _split(g: Expr, y: Expr) -> list[Expr]:
    [axis] = y.options
    whole = broadcast(g, *y.shape)
    lengths = [part.shape[axis] for part in y.args]
    return [narrow(whole, axis, sum(lengths[:nth]), length) for nth, length in enumerate(lengths)]


#: From the gradient `g` of a node `y`, its arguments and its options: each argument's gradient.
#: An operator that is not here is flat wherever it has a derivative.
RULES: dict[str, Callable[..., Sequence[Expr | None]]] = {
    "neg": lambda g, y, a: [-g],
    "abs": lambda g, y, a: [g * unary("sign", a)],
    "exp": lambda g, y, a: [g * y],
    "log": lambda g, y, a: [g / a],
    "log1p": lambda g, y, a: [g / (a + 1)],
    "sqrt": lambda g, y, a: [g / (y + y)],
    "sin": lambda g, y, a: [g * unary("cos", a)],
    "cos": lambda g, y, a: [-g * unary("sin", a)],
    "tanh": lambda g, y, a: [g * (1 - y * y)],
    "sigmoid": lambda g, y, a: [g * (y * (1 - y))],
    "erf": lambda g, y, a: [g * (2 / math.sqrt(math.pi)) * unary("exp", -(a * a))],
    "pow": lambda g, y, a, exponent: [g * exponent * power(a, exponent - 1)],
    "add": lambda g, y, a, b: [g, g],
    "sub": lambda g, y, a, b: [g, -g],
    "mul": lambda g, y, a, b: [_times(g, b), _times(g, a)],
    "div": lambda g, y, a, b: [g / b, -(g / b * y)],
    "max": lambda g, y, a, b: [_unless_beaten(g, b, a), _unless_beaten(g, a, b)],
    "min": lambda g, y, a, b: [_unless_beaten(g, a, b), _unless_beaten(g, b, a)],
    "select": lambda g, y, condition, a, b: [
        None,
        select(condition, g, 0),
        select(condition, 0, g),
    ],
    "broadcast": lambda g, y, a, *shape: [g],
    "sum": lambda g, y, a, axis: [g],
    "reshape": lambda g, y, a, *shape: [reshape(broadcast(g, *y.shape), *a.shape)],
    "slice": _padded,
    "concat": lambda g, y, *parts: _split(g, y),
}
FLAT = frozenset(["constant", "operand", "sign", "gt", "ge", "eq"])
#: Their rules give gradients for the arguments' own shapes. The others broadcast their arguments.
SHAPING = frozenset(["sum", "reshape", "slice", "concat"])


def gradients(seeds: Iterable[tuple[Expr, Expr]]) -> dict[Expr, Expr]:
    """From the gradients of some nodes, one edge's part of that of each operand that has any."""
    found: dict[Expr, Expr] = {}

    def add(node: Expr, g: Expr) -> None:
        found[node] = _plus(found[node], g) if node in found else g

    for node, seed in seeds:
        add(node, seed)
    for y in reversed(walk(found)):
        if y in found and y.op not in FLAT:
            for arg, g in zip(y.args, RULES[y.op](found[y], y, *y.args, *y.options), strict=True):
                if g is not None:
                    add(arg, g if y.op in SHAPING else _gathered(g, y.shape, arg.shape))
    return {node: g for node, g in found.items() if node.op == "operand"}


def _gathered(g: Expr, wide: Shape, own: Shape) -> Expr:
    """The adjoint of a broadcast from `own` to `wide`."""
    if g.op == "neg":
        return -_gathered(g.args[0], wide, own)
    for axis in (1, 0):
        if own[axis] != wide[axis]:
            g = g * wide[axis] if g.shape[axis] == 1 else sum_over(g, axis)
    return g


def _plus(a: Expr, b: Expr) -> Expr:
    """Gradients that fill each other's zeros are merged: two branches, or two slices."""
    if a.op == b.op == "select" and a.args[0] is b.args[0]:
        if all(x.equals(0) or y.equals(0) for x, y in zip(a.args[1:], b.args[1:], strict=True)):
            return select(a.args[0], a.args[1] + b.args[1], a.args[2] + b.args[2])
    if a.op == b.op == "concat" and a.options == b.options:
        if [part.shape for part in a.args] == [part.shape for part in b.args]:
            return concat(a.options[0], [x + y for x, y in zip(a.args, b.args, strict=True)])
    return a + b
