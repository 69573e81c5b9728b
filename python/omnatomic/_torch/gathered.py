"""The gradients of a call with a source or a weight, whose items are never made."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._call import Call
from .._edges.expression import Expr, binary, select
from .._edges.graph import Edges
from .._reductions import Reduction
from . import derivatives, edges, seeds
from .bins import Bins
from .dtypes import name_of, parts, wide, widened
from .memory import is_on_gpu
from .operators import ops

#: One result of the call: its reduction, itself if it was saved, and its gradient.
Part = tuple[Reduction, Tensor | None, Tensor]
#: Python's names for the engine's, where they differ.
_NAMES = {"maximum": "max", "minimum": "min", "max": "nanmax", "min": "nanmin"}


def of_sum(call: Call, bins: Bins, by_bin: Tensor, learns: Sequence[bool]) -> list[Tensor | None]:
    """Those of the values and the weight, if all items of a bin have the same gradient."""
    weight = call.weight
    by_bin = (by_bin if weight is None else wide(by_bin)).contiguous()
    found: list[Tensor | None] = [None, None]
    if learns[0]:
        scale = None if weight is None else weight.to(by_bin.dtype.to_real())
        found[0] = bins.pull_back(by_bin, scale)
    if learns[1]:
        rows = parts(call.src.to(by_bin.dtype))
        heads = math.prod(weight.shape[1:])
        dots = ops.edge_dot(parts(by_bin), rows, call.bins, call.source, heads, call.ignore)
        found[1] = dots.reshape(weight.shape)
    return found


def of_any(
    call: Call, bins: Bins, results: Sequence[Part], learns: Sequence[bool]
) -> list[Tensor | None]:
    """The same for any reductions, from the expression `weight * src[source]`."""
    is_complex = results[0][2].is_complex()
    shape = torch.Size([*bins.shape, *[2] * is_complex])
    heads = 1 if call.weight is None else int(math.prod(call.weight.shape[1:]))
    row = heads, int(math.prod(shape[1:])) // max(heads, 1)
    side = "edge" if call.source is None else "source"
    # The values were not saved if no rule reads them.
    src = None if call.src is None else wide(parts(call.src))
    leaves = [Expr("operand", (), row, (side,), src)]
    shapes = {0: shape} if learns[0] else {}
    node = leaves[0]
    if call.weight is not None:
        leaves.append(Expr("operand", (), (heads, 1), ("edge",), wide(call.weight)))
        shapes |= {1: call.weight.shape} if learns[1] else {}
        skips_nan = all(_rule(result[0]).startswith("nan") for result in results)
        node = _product_of_numbers(*leaves) if skips_nan else node * leaves[1]
    # A softmax on a plan that was made while tracing may not know its number of bins.
    size = bins.counts().shape[0] if bins.size is None else bins.size
    graph = Edges(call.bins, call.source, size, call.ignore)
    steps = [_step(call, bins, node, *result) for result in results]
    if is_on_gpu(call.bins) and src is not None:
        steps = _with_rows(graph, steps)
    found = edges.pull_back(graph, leaves, shapes, steps)
    if is_complex and learns[0]:
        found[0] = torch.view_as_complex(found[0].contiguous())
    return [found.get(0), found.get(1)]


def _product_of_numbers(value: Expr, weight: Expr) -> Expr:
    """Where the product is NaN, each factor's gradient is 0, and not 0 times the other."""
    product = value * weight
    is_number = binary("eq", product, product)
    return select(is_number, select(is_number, value, 0) * select(is_number, weight, 0), math.nan)


def _rule(reduction: Reduction) -> str:
    return _NAMES.get(reduction.operation, reduction.operation)


def _step(
    call: Call, bins: Bins, node: Expr, reduction: Reduction, result: Tensor | None, grad: Tensor
) -> seeds.Step:
    def shaped(tensor: Tensor) -> Tensor:
        return parts(tensor).to(dtype).reshape(tensor.shape[0], *node.shape).contiguous()

    rule = _rule(reduction)
    is_double = call.multiplies_in_double(reduction)
    dtype = torch.float64 if is_double else widened(parts(grad).dtype)
    known = {}
    if reduction.is_per_item:
        assert result is not None
        step = derivatives.Step(bins, wide(grad), None, wide(result), call.correction)
        grad = derivatives.RULES[reduction.derivative].apply(step)
        rule = "map"
    plain = rule.removeprefix("nan")
    if names := seeds.READS.get(plain):
        # A half has rounded the product that it was picked from.
        if names == [plain] and result is not None and result.dtype == dtype:
            found = [result]
        else:
            asked = ",".join(rule.removesuffix(plain) + name for name in names)
            found = ops.reduce_many(*call.but(reduce=asked, fill=None, dtype=name_of(dtype)))
        known = dict(zip(names, map(shaped, found), strict=True))
    return seeds.Step(bins, rule, node, node, shaped(grad), known, call.correction, name_of(dtype))


def _with_rows(graph: Edges, steps: Sequence[seeds.Step]) -> list[seeds.Step]:
    """On a GPU each pass makes the items' rows, so the rules are given them ready made."""
    rows: dict[str, Expr] = {}
    for step in steps:
        if step.dtype not in rows:
            [items] = edges.run(graph, [(step.node, "map")], step.dtype)
            rows[step.dtype] = Expr("operand", (), step.node.shape, ("edge",), items)
    return [step._replace(items=rows[step.dtype]) for step in steps]
