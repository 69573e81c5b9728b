"""An expression computed by PyTorch, with a row for each edge wherever no kernel of ours fits.

This is how a GPU runs it. Each step has its own gradient, so nothing is computed twice.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._call import Call
from .._edges.expression import UNARY, Expr, walk
from .._edges.graph import Edges
from .._edges.patterns import dotted_rows, scaled_rows
from .._edges.program import Output
from .operators import ops

_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in [*UNARY, "pow", "expm1", "clamp"]},
    **{name: getattr(functional, name) for name in "relu leaky_relu elu silu softplus".split()},
    "gelu": lambda a, approximate: functional.gelu(a, approximate=approximate),
    "max": torch.maximum,
    "min": torch.minimum,
    "sum": lambda a, axis: a.sum(axis + 1, keepdim=True),
    "broadcast": lambda a, heads, width: a.expand(-1, heads, width),
    "reshape": lambda a, heads, width: a.reshape(a.shape[0], heads, width),
    "slice": lambda a, axis, start, length: a.narrow(axis + 1, start, length),
}
#: These take a number on either side, which spares a launch to make it a tensor.
_ARITHMETIC: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(operator, name) for name in ["add", "sub", "mul", "gt", "ge", "eq"]},
    "div": operator.truediv,
}


def run(edges: Edges, outputs: Sequence[Output], dtype: str, correction: float) -> list[Tensor]:
    """As `edges.run`, but that halves are computed as PyTorch would. It also takes "softmax"."""
    evaluation = _Evaluation(edges, getattr(torch, dtype))
    results: dict[Output, Tensor] = {}
    for expr in dict.fromkeys(expr for expr, _ in outputs):
        hows = list(dict.fromkeys(how for each, how in outputs if each is expr))
        names = [how for how in hows if how not in ("map", "total")]
        reduced = evaluation.reduced(expr, names, correction) if names else []
        results.update(zip([(expr, name) for name in names], reduced, strict=True))
        if "map" in hows:
            results[expr, "map"] = evaluation.masked(evaluation.rows(expr))
        if "total" in hows:
            rows = evaluation.masked(evaluation.rows(expr))
            results[expr, "total"] = rows.sum(0, keepdim=True, dtype=evaluation.dtype)
    return [results[output] for output in outputs]


class _Evaluation:
    """Values are `[edges, heads, width]`, with one row if all edges have the same."""

    def __init__(self, edges: Edges, dtype: torch.dtype) -> None:
        self.edges = edges
        self.dtype = dtype
        self.values: dict[Expr, Tensor | float] = {}

    def reduced(self, expr: Expr, names: list[str], correction: float) -> list[Tensor]:
        edges = self.edges
        source = weight = None
        parts = scaled_rows(expr) if edges.source is not None and expr.size else None
        if parts is None:
            src = self.rows(expr)
        else:
            source = edges.source
            src = self._array(parts[0])
            if parts[1]:
                weight = self.rows(functools.reduce(operator.mul, parts[1])).squeeze(2)
                common = torch.promote_types(src.dtype, weight.dtype)
                src = src.to(common)
                weight = weight.to(common)
        call = Call(
            src=src,
            bins=edges.index,
            source=source,
            weight=weight,
            size=edges.size,
            reduce=",".join(names),
            ignore=edges.ignore,
            correction=correction,
        )
        results = ops.reduce_many(*call) if len(names) > 1 else [ops.reduce(*call)]
        return [result.view(result.shape[0], *expr.shape) for result in results]

    def rows(self, expr: Expr) -> Tensor:
        self._compute(expr)
        return self._for_each_edge(self._floats(self.values[expr]))

    def masked(self, rows: Tensor) -> Tensor:
        """With 0 for an ignored edge, and for its gradient: it may hold anything."""
        if self.edges.ignore is None:
            return rows
        return self._for_each_edge(rows).masked_fill(self._is_ignored, 0)

    @functools.cached_property
    def _is_ignored(self) -> Tensor:
        is_ignored: Tensor = self.edges.index == self.edges.ignore
        return is_ignored[:, None, None]

    def _for_each_edge(self, value: Tensor) -> Tensor:
        count = self.edges.index.shape[0]
        return (value if value.ndim else value.view(1, 1, 1)).expand(count, -1, -1)

    def _floats(self, value: Tensor | float) -> Tensor:
        if not isinstance(value, Tensor):
            # With no axes it leaves halves as they are.
            return torch.full([], value, dtype=self.dtype, device=self.edges.index.device)
        keeps = value.is_floating_point() and self.dtype != torch.float64
        return value if keeps else value.to(self.dtype)

    def _array(self, leaf: Expr) -> Tensor:
        return self._floats(leaf.array).reshape(leaf.array.shape[0], *leaf.shape)

    def _compute(self, root: Expr) -> None:
        if self.edges.source is not None:
            for node in walk([root], self.values):
                if node not in self.values and node.args and (pair := dotted_rows(node)):
                    self.values[node] = self._dot(*map(self._array, pair))
        for node in walk([root], self.values):
            if node not in self.values:
                self.values[node] = self._value(node, [self.values[arg] for arg in node.args])

    def _dot(self, a: Tensor, b: Tensor) -> Tensor:
        index, source, _, ignore = self.edges
        common = torch.promote_types(a.dtype, b.dtype)
        dots: Tensor = ops.edge_dot(a.to(common), b.to(common), index, source, a.shape[1], ignore)
        return dots.unsqueeze(2)

    def _value(self, node: Expr, args: list[Any]) -> Tensor | float:
        if node.op == "operand":
            return self._gathered(node)
        if node.op == "constant":
            return float(*node.options)
        if node.op in _ARITHMETIC and any(isinstance(arg, Tensor) for arg in args):
            return _ARITHMETIC[node.op](*[a if type(a) is float else self._floats(a) for a in args])
        if node.op == "select":
            is_truth = getattr(args[0], "dtype", None) == torch.bool
            condition = args[0] if is_truth else self._floats(args[0]) != 0
            return torch.where(condition, self._floats(args[1]), self._floats(args[2]))
        args = [self._floats(arg) for arg in args]
        if node.op == "concat":
            return torch.cat([self._for_each_edge(arg) for arg in args], node.options[0] + 1)
        if node.op in ("broadcast", "slice") and not args[0].ndim:
            args = [args[0].view(1, 1, 1)]
        return (_ARITHMETIC.get(node.op) or _FUNCTIONS[node.op])(*args, *node.options)

    def _gathered(self, leaf: Expr) -> Tensor:
        array = self._array(leaf)
        ends = {"target": self.edges.index, "source": self.edges.source}.get(leaf.options[0])
        if ends is None:
            return self.masked(array)
        rows: Tensor = ops.gather(array, ends, 0, self.edges.ignore)
        return rows
