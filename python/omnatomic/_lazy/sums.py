"""Moves a linear map after the sum or mean that follows it, from the edges to the targets."""

from collections.abc import Callable

import torch
from torch import Tensor

from .._rows.lowering import fits
from .._rows.value import Value
from .._torch.dtypes import wide
from . import facts
from .execution import reduced, store
from .hoisting import MOST_GROWTH, is_plain_sum, linear_map, make
from .recording import Tape
from .steps import RUN, exceeds, table_of

#: Gives a value's sum, once those of all terms are known.
Finish = Callable[[], Tensor]


def summed(tape: Tape, value: Value, name: str) -> Tensor:
    """`name` is `sum` or `mean`."""
    # The sum of a map's inputs may overflow where that of its results does not.
    may_overflow = name == "sum" and value.dtype == "float16"
    if may_overflow or exceeds(tape.edges.size, tape.count):
        return reduced(tape, [value], [name])[0][0]
    sums = _Sums(tape, name)
    finish = sums.split(value)
    results = reduced(tape, sums.terms, [name])
    sums.totals.update((term, each[0]) for term, each in zip(sums.terms, results, strict=True))
    return finish()


def _scale_and_rows(value: Value) -> tuple[Value, Value] | None:
    """For a product of rows and one number for each head."""
    if value.op == "mul" and len(value.inputs) == 2 and value.shape:
        for scale, rows in (value.inputs, value.inputs[::-1]):
            is_by_head = scale.shape == (*value.shape[:-1], 1) and scale.side != "shared"
            has_rows = rows.shape[-1:] == value.shape[-1:] and rows.side != "shared"
            if is_by_head and has_rows and scale.dtype == rows.dtype:
                return scale, rows
    return None


class _Sums:
    def __init__(self, tape: Tape, name: str) -> None:
        self.tape = tape
        self.name = name
        #: What is left to sum over the edges.
        self.terms: list[Value] = []
        self.totals: dict[Value, Tensor] = {}

    def is_linear_in_inputs(self, value: Value) -> bool:
        if value.op in ("reshape", "permute", "neg", "cat"):
            return value.is_float and all(each.dtype == value.dtype for each in value.inputs)
        return is_plain_sum(value)

    def gains(self, value: Value, scale: Value | None = None) -> bool:
        """Whether a map would move, were it summed with that scale."""
        if scale is not None:
            if is_plain_sum(value):
                return any(self.gains(each, scale) for each in value.inputs)
            core = linear_map(value)
            width = value.shape[-1]
            if core is None or core.size not in (width, scale.size * width):
                return False
            return bool(core.args[0].size <= MOST_GROWTH * width)
        if value.op == "linear":
            return value.is_float and value.args[0].size <= MOST_GROWTH * value.size
        if value.op == "matmul":
            return self.is_filter(value)
        if factors := _scale_and_rows(value):
            return self.gains(factors[1], factors[0])
        return self.is_linear_in_inputs(value) and any(map(self.gains, value.inputs))

    def split(self, value: Value) -> Finish:
        if not self.gains(value):
            self.terms.append(value)
            return lambda: self.totals[value]
        if value.op == "linear":
            return self.linear(*value.args)
        if value.op == "matmul":
            return self.filter(value)
        if factors := _scale_and_rows(value):
            return self.scaled(*factors)
        parts = {each: self.split(each) for each in value.inputs}
        return lambda: RUN[value.op](*[parts[a]() if a in parts else a for a in value.args])

    def linear(self, x: Value, weight: Value, bias: Value | None) -> Finish:
        inner = self.split(x)

        def finish() -> Tensor:
            product = RUN["linear"](inner(), table_of(weight))
            if bias is None:
                return product
            counts = facts.degrees(self.tape.edges.index, self.tape.edges.size)
            counts = counts if self.name == "sum" else counts.clamp(max=1)
            shift = wide(table_of(bias))
            counts = counts.view(-1, *[1] * len(x.shape)).to(shift.dtype)
            return torch.addcmul(product, counts, shift).to(product.dtype)

        return finish

    def scaled(self, scale: Value, rows: Value) -> Finish:
        """Attention to `W e`: each head sums `e` with its weights, then applies its part of W."""
        tape = self.tape
        store(tape, scale)
        if is_plain_sum(rows):
            left, right = (self.split(make(tape, "mul", scale, each)) for each in rows.inputs)
            return lambda: RUN[rows.op](left(), right())
        core = linear_map(rows)
        assert core is not None
        x, weight, bias = core.args
        heads = scale.size
        width = rows.shape[-1]
        inner = self.outer(scale, x)
        weights = None if bias is None else self.split(make(tape, "reshape", scale, (heads, 1)))

        def finish() -> Tensor:
            matrices = table_of(weight).reshape(-1, width, x.size).expand(heads, -1, -1)
            total = torch.einsum("nhd,hcd->nhc", inner(), matrices)
            if weights is not None:
                total = total + weights() * table_of(bias).reshape(-1, width)
            return total.reshape(total.shape[0], *scale.shape[:-1], width)

        return finish

    def outer(self, left: Value, right: Value) -> Finish:
        column = make(self.tape, "reshape", left, (left.size, 1))
        row = make(self.tape, "reshape", right, (1, right.size))
        product = make(self.tape, "mul", column, row)
        self.terms.append(product)
        return lambda: self.totals[product]

    def is_filter(self, value: Value) -> bool:
        """A row times a matrix that a network makes for each edge, as in NNConv."""
        row, matrix = value.args
        core = linear_map(matrix)
        if core is None or row.side == "shared" or len(value.shape) != 2 or value.shape[0] != 1:
            return False
        hidden = core.args[0].size
        return not exceeds(2 * self.tape.edges.size * hidden, self.tape.count * value.size)

    def filter(self, value: Value) -> Finish:
        """It is linear in the products of the row and the network's last hidden layer."""
        tape = self.tape
        row, matrix = value.args
        hidden, weight, bias = matrix.args[0].args
        inner, outer = matrix.shape
        if not fits(hidden):
            tape.note("linear, in the network that makes each edge's matrix,", hidden)
        store(tape, hidden)
        products = self.outer(hidden, row)
        rows = None if bias is None else self.split(row)

        def finish() -> Tensor:
            by_product = table_of(weight).reshape(inner, outer, -1).permute(2, 0, 1).flatten(0, 1)
            total = (products().flatten(1) @ by_product).unsqueeze(1)
            return total if rows is None else total + rows() @ table_of(bias).reshape(inner, outer)

        return finish
