"""Moves work from the edges to the nodes, of which there are fewer.

A step that reads one end of the edges runs on that end's table, and becomes a leaf. A linear map is
spread over the joins and sums before it, so that most of it reads one end too.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._rows.value import ENDS, NARROW, SOFTMAX, Shape, Value, leaf, walk
from . import facts
from .recording import Tape
from .steps import RUN, VIEWS, dtype_of, exceeds, index_of, is_learning, same, step, table_of

#: Steps whose slopes are finite whatever the values, so a gradient of 0 stays 0.
_TAME = {*VIEWS, "add", "sub", "neg", "cat", "sum", "mean", "cast", "repeat", "relu", "detach"}
_LOOKUPS = ("lookup", "embedding")
_SUMS = ("add", "sub")
#: A map moves unless that would make the edges' rows more than so many times as wide.
MOST_GROWTH = 4


def plan(tape: Tape, root: Value) -> Value:
    """An equal value, with all that can be done on the nodes done."""
    for value in walk([root], tape.planned):
        if value.op == "leaf":
            tape.planned[value] = value
        elif value not in tape.planned:
            args = [tape.planned[a] if isinstance(a, Value) else a for a in value.args]
            tape.planned[value] = make(tape, value.op, *args)
    return tape.planned[root]


def make(tape: Tape, op: str, *args: Any) -> Value:
    """A step on planned values, planned."""
    key = (op, *args, *map(type, args))
    if key not in tape.made:
        tape.made[key] = _simplest(tape, op, args)
    return tape.made[key]


def _simplest(tape: Tape, op: str, args: tuple[Any, ...]) -> Value:
    first = args[0]
    if op == "clone" or (op in ("reshape", "expand") and args[1] == first.shape):
        planned: Value = first
        return planned
    if op == "reshape" and first.op == "leaf":
        return leaf(first.held, first.side, args[1], first.dtype)
    value = step(op, *args)
    side = _side_to_run_on(tape, value)
    if side is not None:
        return _run_on(tape, value, side)
    rewrite = _REWRITES.get(op)
    return (rewrite and rewrite(tape, value, *args)) or value


def _is_node_leaf(tape: Tape, value: Value) -> bool:
    """False too if the table has more rows than there are edges, as in a sample of a graph."""
    return value.side in ENDS and not exceeds(value.held.array.shape[0], tape.count)


def _side_to_run_on(tape: Tape, value: Value) -> str | None:
    own = [each for each in value.inputs if each.side != "shared"]
    side = own[0].side
    if side is None or value.op == SOFTMAX or any(each.side != side for each in own):
        return None
    if side == "edge":
        return side if value.op in VIEWS or value.size <= NARROW else None
    rows = [each.held.array.shape[0] for each in own]
    is_one_table = all(each is rows[0] or same(each, rows[0]) for each in rows)
    return side if is_one_table and (value.op in VIEWS or _is_node_leaf(tape, own[0])) else None


def _run_on(tape: Tape, value: Value, side: str) -> Value:
    """The step, run on whole tables."""
    learns = is_learning(value)
    is_scaling = value.op in ("mul", "div") and not isinstance(value.args[1], Value)
    is_tame = value.op in _TAME or is_scaling or not learns
    inputs = {each: each for each in value.inputs}
    if side in ENDS and (value.op in _LOOKUPS or not is_tame):
        inputs = {each: _sealed(tape, each) if each.side == side else each for each in inputs}
        tape.secure(inputs.values() if learns else [])
    result = RUN[value.op](*[table_of(inputs[a]) if a in inputs else a for a in value.args])
    is_alias = value.op in VIEWS or value.op == "detach"
    made = tape.own_leaf(result, side, not is_alias or value.inputs[0].held.is_private)
    made.held.is_sealed = all(a.held.is_sealed for a in inputs.values() if a.side == side)
    return made


def _sealed(tape: Tape, value: Value) -> Value:
    """Gives each node without edges the row of one that has some.

    Its gradient is 0, but 0 times an infinite slope, as that of `log` at 0, would be NaN.
    """
    if value.held.is_sealed:
        return value
    key = ("sealed", value)
    if key not in tape.made:
        table = table_of(value)
        index = index_of(tape.edges, value.side)
        used = facts.used_rows(index, table.shape[0])
        if used is None:
            return value
        # A traced graph may turn out to have no edges.
        first = index[:1].sum(0, keepdim=True)
        stand_in = table.detach().index_select(0, first)
        sealed = torch.where(used.view(-1, *[1] * len(value.shape)), table, stand_in)
        tape.made[key] = tape.own_leaf(sealed, value.args[1])
        tape.made[key].held.is_sealed = True
    return tape.made[key]


def is_plain_sum(value: Value) -> bool:
    """A sum or difference of two values of each edge, with no broadcasting and no promotion."""
    return (
        value.op in _SUMS
        and value.is_float
        and len(value.inputs) == 2
        and all(a.side != "shared" for a in value.inputs)
        and all((a.shape, a.dtype) == (value.shape, value.dtype) for a in value.inputs)
    )


def _is_separable(tape: Tape, value: Value) -> bool:
    """A node's row, or a sum of such rows and at most one other value."""
    if not is_plain_sum(value):
        return _is_node_leaf(tape, value)
    left, right = value.inputs
    if _is_node_leaf(tape, left) or _is_node_leaf(tape, right):
        return True
    return _is_separable(tape, left) and _is_separable(tape, right)


def _inside(tape: Tape, total: Value, op: str, *args: Any) -> Value | None:
    """A view of a sum, as a sum of views."""
    if not _is_separable(tape, total) or total.op == "leaf":
        return None
    return make(tape, total.op, *[make(tape, op, part, *args) for part in total.inputs])


def _reshape(tape: Tape, value: Value, a: Value, shape: Shape) -> Value | None:
    if a.op == "reshape":
        return make(tape, "reshape", a.args[0], shape)
    if a.op == "cat" and a.args[0] == len(a.shape) - 1 and shape[-1:] == a.shape[-1:]:
        parts = [make(tape, "reshape", part, (*shape[:-1], part.shape[-1])) for part in a.inputs]
        return make(tape, "cat", len(shape) - 1, *parts)
    return _inside(tape, a, "reshape", shape)


def _narrow(tape: Tape, value: Value, a: Value, axis: int, start: int, length: int) -> Value | None:
    if a.op == "expand" and a.args[0].shape[axis] == 1:
        return make(tape, "expand", a.args[0], value.shape)
    if a.op != "cat" or any(part.dtype != a.dtype for part in a.inputs):
        return _inside(tape, a, "narrow", axis, start, length)
    if a.args[0] != axis:
        parts = [make(tape, "narrow", part, axis, start, length) for part in a.inputs]
        return make(tape, "cat", a.args[0], *parts)
    parts = []
    for part in a.inputs:
        kept = range(max(start, 0), min(start + length, part.shape[axis]))
        if len(kept) == part.shape[axis]:
            parts.append(part)
        elif kept:
            parts.append(make(tape, "narrow", part, axis, kept.start, len(kept)))
        start -= part.shape[axis]
    return make(tape, "cat", axis, *parts)


def _cat(tape: Tape, value: Value, axis: int, *parts: Value) -> Value | None:
    """Towers: a join of like sums is one sum of joins."""
    if len(parts) == 1:
        return parts[0]
    forms = {(part.op, part.dtype, *(a.side for a in part.inputs)) for part in parts}
    if len(forms) > 1 or not all(is_plain_sum(p) and _is_separable(tape, p) for p in parts):
        return None
    halves = [make(tape, "cat", axis, *[part.inputs[at] for part in parts]) for at in (0, 1)]
    return make(tape, parts[0].op, *halves)


def _centred(tape: Tape, total: Value) -> list[Value]:
    """Its terms. Those of a difference of nodes lose their common offset, which would cancel."""
    terms = list(total.args)
    if total.op != "sub" or not all(_is_node_leaf(tape, term) for term in terms):
        return terms
    left, right = (table_of(term).detach() for term in terms)
    least = torch.minimum(left.amin(0), right.amin(0))
    greatest = torch.maximum(left.amax(0), right.amax(0))
    # The point of their range that is nearest to 0, so that no value grows.
    offset = (least.clamp(min=0) + greatest.clamp(max=0)).nan_to_num(0, 0, 0)
    origin = tape.own_leaf(offset, "shared")
    return [make(tape, "sub", term, origin) for term in terms]


class _Spread:
    """A linear map, as a matrix for each value that it reads, and a bias."""

    def __init__(self, tape: Tape, bias: Tensor | None) -> None:
        self.tape = tape
        self.bias = bias
        self.matrices: dict[Value, Tensor] = {}

    def add(self, x: Value, matrix: Tensor) -> None:
        if x.op == "cat" and x.args[0] == len(x.shape) - 1:
            columns = matrix.split([part.shape[-1] for part in x.inputs], 1)
            for part, own in zip(x.inputs, columns, strict=True):
                self.add(part, own)
        elif x.op == "cast" and x.args[0].is_float and self.splits(x.args[0]):
            self.add(x.args[0], matrix)
        elif x.op in _SUMS and self.splits(x):
            left, right = _centred(self.tape, x)
            self.add(left, matrix)
            self.add(right, matrix if x.op == "add" else -matrix)
        elif x.op == "linear" and _is_cheaper_as_one(x, matrix):
            inner, weight, bias = x.args
            if bias is not None:
                shift = matrix @ table_of(bias)
                self.bias = shift if self.bias is None else self.bias + shift
            self.add(inner, matrix @ table_of(weight))
        else:
            self.matrices[x] = self.matrices[x] + matrix if x in self.matrices else matrix

    def splits(self, x: Value) -> bool:
        # Narrow differences are those of coordinates, which may be far smaller than their terms.
        return x.op == "cat" or (x.shape[-1] > NARROW and _is_separable(self.tape, x))

    def total(self, dtype: str) -> Value:
        """`target + (source + rest)`, of which a reduction can take the first term apart."""
        tape = self.tape
        rest = [x for x in self.matrices if not _is_node_leaf(tape, x)]
        terms = []
        for side in ("target", "source"):
            own = [x for x in self.matrices if x.side == side and x not in rest]
            products = [self.product([x], dtype) for x in own]
            while len(products) > 1:
                products.append(make(tape, "add", products.pop(), products.pop()))
            terms += products
        if rest:
            terms.append(self.product(rest, dtype))
        while len(terms) > 1:
            last = terms.pop()
            terms.append(make(tape, "add", terms.pop(), last))
        return terms[0]

    def product(self, parts: list[Value], dtype: str) -> Value:
        """The first one takes the bias."""
        tape = self.tape
        matrices = [self.matrices[x] for x in parts]
        parts = [x if x.dtype == dtype else make(tape, "cast", x, dtype) for x in parts]
        x = parts[0] if len(parts) == 1 else make(tape, "cat", len(parts[0].shape) - 1, *parts)
        matrix = matrices[0] if len(parts) == 1 else torch.cat(matrices, 1)
        weight = tape.own_leaf(matrix, "shared", is_private=False)
        bias = None if self.bias is None else tape.own_leaf(self.bias, "shared", is_private=False)
        self.bias = None
        value = step("linear", x, weight, bias)
        side = _side_to_run_on(tape, value)
        return value if side is None else _run_on(tape, value, side)


def _is_cheaper_as_one(first: Value, second: Tensor) -> bool:
    middle, inner = first.args[1].shape
    outer = int(second.shape[0])
    return dtype_of(first.dtype) == second.dtype and inner * outer <= middle * (inner + outer)


def _linear(tape: Tape, value: Value, x: Value, weight: Value, bias: Value | None) -> Value | None:
    if x.op not in ("cat", "cast", "linear", *_SUMS):
        return None
    spread = _Spread(tape, None if bias is None else table_of(bias))
    spread.add(x, table_of(weight))
    return None if list(spread.matrices) == [x] else spread.total(value.dtype)


def linear_map(value: Value) -> Value | None:
    """The linear map of one row that it is, in whichever shape."""
    core = value.args[0] if value.op == "reshape" else value
    return core if core.op == "linear" and len(core.shape) == 1 and core.is_float else None


def _has_map_to_move(rows: Value) -> bool:
    if is_plain_sum(rows):
        return any(map(_has_map_to_move, rows.inputs))
    core = linear_map(rows)
    return core is not None and core.args[0].size <= MOST_GROWTH * rows.shape[-1]


def _sum(tape: Tape, value: Value, product: Value, axes: Shape) -> Value | None:
    """A query's dot product with `W e` is that of `query W` with `e`, head by head."""
    if product.op != "mul" or axes != (len(product.shape) - 1,) or len(product.inputs) != 2:
        return None
    for query, rows in (product.inputs, product.inputs[::-1]):
        is_alike = (query.shape, query.dtype) == (rows.shape, rows.dtype)
        if not (is_alike and _is_node_leaf(tape, query) and _has_map_to_move(rows)):
            continue
        core = linear_map(rows)
        if core is None:
            dots = [make(tape, "sum", make(tape, "mul", query, x), axes) for x in rows.inputs]
            return make(tape, rows.op, *dots)
        x, weight, bias = core.args
        by_head = make(tape, "reshape", query, (value.size, rows.shape[-1]))
        matrices = leaf(weight.held, "shared", (*by_head.shape, x.size), weight.dtype)
        moved = make(tape, "einsum", "nhc,hcd->nhd", by_head, matrices)
        dot = make(
            tape, "sum", make(tape, "mul", moved, make(tape, "reshape", x, (1, x.size))), (1,)
        )
        if bias is not None:
            shifts = make(
                tape, "mul", by_head, leaf(bias.held, "shared", by_head.shape, bias.dtype)
            )
            dot = make(tape, "add", dot, make(tape, "sum", shifts, (1,)))
        return make(tape, "reshape", dot, value.shape)
    return None


def _matmul(tape: Tape, value: Value, row: Value, matrix: Value) -> Value | None:
    """With a matrix for each type of edge, a node gets all its products, and an edge picks one."""
    picked = matrix.args[0] if matrix.op == "reshape" else matrix
    if picked.op not in _LOOKUPS or not _is_node_leaf(tape, row) or value.shape[:-1] != (1,):
        return None
    table, kinds = picked.args
    count = table.shape[0]
    inner, outer = matrix.shape
    if kinds.shape or count > inner or exceeds(count * row.held.array.shape[0], tape.count):
        return None
    weight = table_of(table).reshape(count, inner, outer).transpose(1, 2).flatten(0, 1)
    products = make(tape, "linear", row, tape.own_leaf(weight, "shared", is_private=False), None)
    dtype = torch.promote_types(weight.dtype, torch.float32)
    numbers = tape.own_leaf(torch.arange(count, dtype=dtype, device=tape.device)[:, None], "shared")
    # The same lookup, so that a type is refused or wrapped round as it would have been.
    own = make(tape, "reshape", make(tape, picked.op, numbers, kinds), (1, 1))
    products = make(tape, "reshape", products, (count, outer))
    return make(tape, "sum", make(tape, "where", make(tape, "eq", own, numbers), products, 0), (0,))


_REWRITES: dict[str, Callable[..., Value | None]] = {
    "reshape": _reshape,
    "narrow": _narrow,
    "cat": _cat,
    "linear": _linear,
    "matmul": _matmul,
    "sum": _sum,
}
