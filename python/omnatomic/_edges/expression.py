"""An expression: what is computed for one edge, as a graph whose leaves hold arrays.

Each value is a small matrix `[heads, width]`, and an axis of length 1 broadcasts. The builders here
simplify only where no value changes. Equal subexpressions are merged by `program.py`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

#: Which row of an operand an edge reads: its source's, its target's, its own, or the only one.
SIDES = ("source", "target", "edge", "shared")
UNARY = frozenset("neg abs sign exp log log1p sqrt sin cos tanh sigmoid erf".split())
BINARY = frozenset("add sub mul div max min gt ge eq".split())

_ONLY = {side: frozenset([side]) for side in SIDES}
_NONE: frozenset[str] = frozenset()
Shape = tuple[int, int]


class Expr:
    """A node, which never changes. Two are equal only if they are the same object."""

    __slots__ = ("args", "array", "op", "options", "shape", "sides", "widest")

    def __init__(
        self,
        op: str,
        args: tuple["Expr", ...],
        shape: Shape,
        options: tuple[Any, ...] = (),
        array: Any = None,
    ) -> None:
        self.op = op
        self.args = args
        self.shape = shape
        #: The arguments that are not nodes. An operand's is its side.
        self.options = options
        self.array = array
        sides = _ONLY[options[0]] if op == "operand" else _NONE
        widest = shape[0] * shape[1]
        for arg in args:
            sides = sides | arg.sides if sides else arg.sides
            widest = arg.widest if arg.widest > widest else widest
        #: The greatest size of any value in it.
        self.widest: int = widest
        #: Those that it reads. A share depends on the other edges of its target too.
        self.sides: frozenset[str] = sides | {"target", "edge"} if op == "share" else sides

    @property
    def heads(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return self.shape[1]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def side(self) -> str | None:
        """`None` unless it is an operand."""
        return self.options[0] if self.op == "operand" else None

    def equals(self, number: float) -> bool:
        return self.op == "constant" and self.options[0] == number

    def __repr__(self) -> str:
        return f"{self.op}{list(self.shape)}({', '.join(map(repr, self.args + self.options))})"

    def __neg__(self) -> "Expr":
        return unary("neg", self)

    def __add__(self, other: "Value") -> "Expr":
        return binary("add", self, other)

    def __radd__(self, other: float) -> "Expr":
        return binary("add", other, self)

    def __sub__(self, other: "Value") -> "Expr":
        return binary("sub", self, other)

    def __rsub__(self, other: float) -> "Expr":
        return binary("sub", other, self)

    def __mul__(self, other: "Value") -> "Expr":
        return binary("mul", self, other)

    def __rmul__(self, other: float) -> "Expr":
        return binary("mul", self, other)

    def __truediv__(self, other: "Value") -> "Expr":
        return binary("div", self, other)

    def __rtruediv__(self, other: float) -> "Expr":
        return binary("div", other, self)


Value = Expr | float


def operand(array: Any, side: str, heads: int | None = None, width: int | None = None) -> Expr:
    """A leaf. The array's first axis is its rows, and by default its last is the width."""
    if side not in _ONLY:
        raise ValueError(f"side is {side!r}: expected one of {', '.join(SIDES)}")
    # A program is compiled for its shapes, so a symbolic one is fixed here.
    row = [int(length) for length in array.shape[1:]]
    values = math.prod(row)
    if heads is None:
        heads = math.prod(row[:-1]) if width is None else values // max(width, 1)
    if width is None:
        width = values // heads if heads else row[-1]
    if not array.ndim or heads * width != values:
        raise ValueError(f"the shape {list(array.shape)} has no rows of [{heads}, {width}]")
    return Expr("operand", (), (int(heads), int(width)), (side,), array)


def constant(number: float) -> Expr:
    # Programs are compared as tuples, in which a NaN equals only the same object.
    return Expr("constant", (), (1, 1), (math.nan if math.isnan(number) else float(number),))


def _node(value: Value) -> Expr:
    return value if isinstance(value, Expr) else constant(value)


def common_shape(a: Shape, b: Shape) -> Shape:
    if a == b:
        return a
    if any(m != n and 1 not in (m, n) for m, n in zip(a, b, strict=True)):
        raise ValueError(f"the shapes {list(a)} and {list(b)} do not broadcast")
    return (b[0] if a[0] == 1 else a[0]), (b[1] if a[1] == 1 else a[1])


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (shape[0], length) if axis else (length, shape[1])


def unary(op: str, value: Value) -> Expr:
    if op not in UNARY:
        raise ValueError(f"{op!r} is not a unary operator")
    a = _node(value)
    if op == "neg" and a.op == "neg":
        return a.args[0]
    if op == "neg" and a.op == "constant":
        return constant(-a.options[0])
    return Expr(op, (a,), a.shape)


def binary(op: str, left: Value, right: Value) -> Expr:
    if op not in BINARY:
        raise ValueError(f"{op!r} is not a binary operator")
    a = _node(left)
    b = _node(right)
    if b.equals(1) and op in ("mul", "div") or b.equals(0) and op in ("add", "sub"):
        return a
    if a.equals(1) and op == "mul" or a.equals(0) and op == "add":
        return b
    if b.op == "neg" and op in ("add", "sub"):
        return binary("sub" if op == "add" else "add", a, b.args[0])
    shape = common_shape(a.shape, b.shape)
    if a.op == "broadcast" or b.op == "broadcast":
        return broadcast(binary(op, _unspread(a), _unspread(b)), *shape)
    return Expr(op, (a, b), shape)


def _unspread(a: Expr) -> Expr:
    return a.args[0] if a.op == "broadcast" else a


def power(a: Expr, exponent: float) -> Expr:
    if exponent == 0:
        return broadcast(constant(1), *a.shape)
    if exponent in (1, 2):
        return a if exponent == 1 else a * a
    if exponent in (0.5, -1):
        return 1 / a if exponent == -1 else unary("sqrt", a)
    return Expr("pow", (a,), a.shape, (float(exponent),))


def select(condition: Expr, chosen: Value, other: Value) -> Expr:
    """`chosen` where the condition is not 0. A NaN on the side that is not taken has no effect."""
    a = _node(chosen)
    b = _node(other)
    shape = common_shape(condition.shape, common_shape(a.shape, b.shape))
    return Expr("select", (condition, a, b), shape)


def sum_over(a: Expr, axis: int) -> Expr:
    """Over the heads (0) or the width (1), which keeps a length of 1."""
    return a if a.shape[axis] == 1 else Expr("sum", (a,), with_length(a.shape, axis, 1), (axis,))


def broadcast(a: Expr, heads: int, width: int) -> Expr:
    shape = int(heads), int(width)
    if a.shape == shape:
        return a
    if common_shape(a.shape, shape) != shape:
        raise ValueError(f"the shape {list(a.shape)} does not broadcast to {list(shape)}")
    return Expr("broadcast", (_unspread(a),), shape, shape)


def reshape(a: Expr, heads: int, width: int) -> Expr:
    shape = int(heads), int(width)
    if a.shape == shape:
        return a
    if a.size != shape[0] * shape[1]:
        raise ValueError(f"the shape {list(a.shape)} cannot become {list(shape)}")
    if a.op == "operand":
        return Expr("operand", (), shape, a.options, a.array)
    return reshape(a.args[0], *shape) if a.op == "reshape" else Expr("reshape", (a,), shape, shape)


def narrow(a: Expr, axis: int, start: int, length: int) -> Expr:
    if not 0 <= start <= start + length <= a.shape[axis]:
        raise ValueError(f"{length} values from {start} are not in an axis of {a.shape[axis]}")
    if length == a.shape[axis]:
        return a
    options = axis, int(start), int(length)
    return Expr("slice", (a,), with_length(a.shape, axis, int(length)), options)


def concat(axis: int, parts: Sequence[Expr]) -> Expr:
    if len({part.shape[1 - axis] for part in parts}) != 1:
        raise ValueError(f"the shapes {[list(part.shape) for part in parts]} cannot be joined")
    parts = [part for part in parts if part.shape[axis]] or parts[:1]
    shape = with_length(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return parts[0] if len(parts) == 1 else Expr("concat", tuple(parts), shape, (axis,))


def share(a: Expr, dtype: str) -> Expr:
    """`a` over its sum on all edges of the same target, which is either 0 or at least 1.

    No program holds this node: `operators.py` computes the sum, and puts a division in its place.
    It counts as having `dtype`, whatever its operands have.
    """
    return Expr("share", (a,), a.shape, (dtype,))


def walk(roots: Iterable[Expr], leaves: Iterable[Expr] = ()) -> list[Expr]:
    """Each node once, after its arguments. `leaves` come first, and are not looked into."""
    order = dict.fromkeys(leaves)
    # No recursion: a loop in a message function makes a chain of any depth.
    pending = list(roots)[::-1]
    while pending:
        node = pending[-1]
        if node not in order:
            missing = [arg for arg in node.args if arg not in order]
            if missing:
                pending += missing[::-1]
                continue
            order[node] = None
        pending.pop()
    return list(order)


def rewritten(
    roots: Sequence[Expr],
    change: Callable[[Expr], Expr] = lambda node: node,
    known: dict[Expr, Expr] | None = None,
) -> list[Expr]:
    """With `known` nodes replaced, and `change` applied to the rest. Both must keep the shapes."""
    new = dict(known or {})
    for node in walk(roots, new)[len(new) :]:
        args = tuple([new[arg] for arg in node.args])
        same = node if args == node.args else Expr(node.op, args, node.shape, node.options)
        new[node] = change(same)
    return [new[root] for root in roots]


def holding(leaf: Expr, array: Any) -> Expr:
    """An operand like `leaf`, with another array."""
    return Expr("operand", (), leaf.shape, leaf.options, array)


def factors(a: Expr, op: str = "mul") -> list[Expr]:
    """What `a` is the product of, or with "add" the sum of, looking a few levels down."""
    found = [a]
    for _ in range(4):
        found = [part for each in found for part in (each.args if each.op == op else [each])]
    return found
