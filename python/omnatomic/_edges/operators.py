"""`edge_reduce`, `edge_map` and `edge_softmax`, for arrays and tensors alike.

They check their arguments, and move to the nodes whatever need not be done for each edge.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, Protocol, overload

from .. import _numpy
from .._engine import Memory
from .._kinds import kind_of
from .._reductions import KINDS
from . import arrays
from .expression import Expr, factors, holding, operand, reshape, rewritten, share, unary, walk
from .graph import Edges
from .patterns import is_worth_keeping, unshaped
from .program import Output

REDUCTIONS = ("sum", "mean", "max", "min", "prod", "var", "std")
_GREATEST = {"float32": 3.4028234663852886e38, "float64": 1.7976931348623157e308}


class Runner(Protocol):
    """What is needed of a kind of array: the modules `arrays` and `_torch.edges`."""

    @property
    def memory(self) -> Memory: ...

    def run(
        self, edges: Edges, outputs: Sequence[Output], dtype: str, correction: float = 0.0, /
    ) -> list[Any]:
        """One pass, whose work and results have `dtype`."""

    def counts(self, edges: Edges, /) -> Any:
        """`[targets, 1, 1]` integers."""

    def cast(self, array: Any, dtype: str, /) -> Any: ...

    def detach(self, array: Any, /) -> Any: ...

    def where(self, condition: Any, chosen: Any, other: float, /) -> Any: ...


@functools.cache
def _tensors() -> Runner:
    # Not at the top, since it imports PyTorch.
    from .._torch import edges

    return edges


def _runner_of(array: Any) -> Runner:
    return arrays if kind_of(array) is _numpy else _tensors()


class _Call:
    """The checks and the dtypes of one call, for all the passes that it takes."""

    def __init__(self, edges: Edges, expr: Expr, dtype: str | None) -> None:
        if edges.source is None and "source" in expr.sides:
            [expr] = rewritten([expr], _read_by_edge)
        self.edges = edges
        self.expr = expr
        self.runner = _runner_of(edges.index)
        nodes = walk([expr])
        shares = [node for node in nodes if node.op == "share"]
        self.has_shares = bool(shares)
        nodes = walk([expr], shares) if shares else nodes
        floats = self._checked([node for node in nodes if node.op == "operand"])
        floats.update(node.options[0] for node in shares)
        self.working = "float64" if "float64" in floats or dtype == "float64" else "float32"
        self.dtype = dtype or (floats.pop() if len(floats) == 1 else self.working)
        if "float" not in self.dtype:
            raise TypeError(f"the result's dtype is {self.dtype}: expected floats")

    def _checked(self, leaves: Sequence[Expr]) -> set[str]:
        """The dtypes of the operands that are floats."""
        rows = {"target": self.edges.size, "edge": self.edges.rows("map"), "shared": 1}
        floats = set()
        for leaf in leaves:
            if _runner_of(leaf.array) is not self.runner:
                raise TypeError("the operands and the edges must be all arrays or all tensors")
            name = self.runner.memory.dtype_name(leaf.array)
            if KINDS.get(name, "complex") == "complex":
                raise TypeError(f"the dtype of an operand is {name}: expected real numbers")
            if "float" in name:
                floats.add(name)
            own = leaf.array.shape[0]
            expected = rows.setdefault(leaf.options[0], own)
            # A symbolic number may have no value yet. The engine checks it when it has.
            if type(own) is type(expected) is int and own != expected:
                raise ValueError(f"a {leaf.side} operand has {own} rows: expected {expected}")
        return floats

    def run(self, outputs: Sequence[Output], correction: float = 0.0) -> list[Any]:
        """One pass, after one for each share that is left."""
        if self.has_shares:
            exprs = rewritten([expr for expr, _ in outputs], self._divided)
            outputs = [(expr, how) for expr, (_, how) in zip(exprs, outputs, strict=True)]
        return self.runner.run(self.edges, outputs, self.working, correction)

    def _divided(self, node: Expr) -> Expr:
        if node.op != "share":
            return node
        [sums] = self.runner.run(self.edges, [(node.args[0], "sum")], self.working)
        return node.args[0] * operand(_inverse(sums), "target")

    def rounded(self, result: Any, like: Expr) -> Any:
        if tuple(result.shape[1:]) != like.shape:
            result = result.reshape((result.shape[0], *like.shape))
        return self.runner.cast(result, self.dtype)


def _read_by_edge(node: Expr) -> Expr:
    return operand(node.array, "edge", *node.shape) if node.side == "source" else node


def _inverse(sums: Any) -> Any:
    """Of the sums of a share. Where one is 0, so is all that it would divide."""
    return 1 / sums.clip(min=0.5)


@overload
def edge_reduce(
    edges: Edges, expr: Expr, reduce: str = ..., correction: float = ..., dtype: str | None = ...
) -> Any: ...


@overload
def edge_reduce(
    edges: Edges,
    expr: Expr,
    reduce: list[str] | tuple[str, ...],
    correction: float = ...,
    dtype: str | None = ...,
) -> tuple[Any, ...]: ...


def edge_reduce(
    edges: Edges,
    expr: Expr,
    reduce: str | Sequence[str] = "sum",
    correction: float = 0.0,
    dtype: str | None = None,
) -> Any:
    """`[targets, heads, width]`: the reduction over each target's edges, or several in one pass."""
    names = [reduce] if isinstance(reduce, str) else list(reduce)
    if not names or any(name not in REDUCTIONS for name in names):
        raise ValueError(f"reduce is {reduce!r}: expected one or more of {', '.join(REDUCTIONS)}")
    call = _Call(edges, expr, dtype)
    results = _reduced(call, unshaped(call.expr), names, float(correction))
    results = [call.rounded(result, expr) for result in results]
    return results[0] if isinstance(reduce, str) else tuple(results)


def _reduced(call: _Call, expr: Expr, names: list[str], correction: float) -> list[Any]:
    if call.has_shares and names in (["sum"], ["mean"]) and (parts := _without_share(expr)):
        # Attention: the sums that normalise it come from the same pass, and divide on the nodes.
        totals, sums = call.run([(parts[0], names[0]), (parts[1], "sum")])
        return [totals * _inverse(sums)]
    rest, shifts = _without_shifts(expr, names)
    results = call.run([(rest, name) for name in names], correction)
    if not shifts:
        return results
    counts = call.runner.counts(call.edges)
    shift = functools.reduce(
        operator.add,
        [call.runner.cast(leaf.array, call.working).reshape((-1, *leaf.shape)) for leaf in shifts],
    )
    # A target with no edges may hold anything.
    shift = call.runner.where(counts > 0, shift, 0)
    counts = call.runner.cast(counts, call.working)
    return [
        result if name in ("var", "std") else result + (shift * counts if name == "sum" else shift)
        for name, result in zip(names, results, strict=True)
    ]


def _without_share(expr: Expr, depth: int = 8) -> tuple[Expr, Expr] | None:
    """If a share is a factor of `expr`: the product before it is divided, and what is shared."""
    if expr.op == "share":
        return expr.args[0], expr.args[0]
    linear = {"mul": 2, "div": 1, "reshape": 1, "broadcast": 1}.get(expr.op, 0) if depth else 0
    for nth, arg in enumerate(expr.args[:linear]):
        if parts := _without_share(arg, depth - 1):
            inner, shared = parts
            if expr.op != "reshape":
                args = (*expr.args[:nth], inner, *expr.args[nth + 1 :])
                return Expr(expr.op, args, expr.shape, expr.options), shared
            if shared.shape == arg.shape:
                return reshape(inner, *expr.shape), reshape(shared, *expr.shape)
    return None


def _without_shifts(expr: Expr, names: Sequence[str]) -> tuple[Expr, list[Expr]]:
    """Splits off the terms that are the target's own, if what is left is one source operand.

    They move each reduction but a product by a known amount, and the rest then has its own kernel.
    """
    if expr.op != "add" or "prod" in names or not expr.size or set(names) <= {"var", "std"}:
        return expr, []
    terms = factors(expr, "add")
    rest = [term for term in terms if term.side not in ("target", "shared")]
    if len(rest) != 1 or rest[0].side != "source" or rest[0].shape != expr.shape:
        return expr, []
    return rest[0], [term for term in terms if term is not rest[0]]


def edge_map(edges: Edges, expr: Expr, dtype: str | None = None) -> Any:
    """`[edges, heads, width]`: the value for each edge, or 0 for an ignored one."""
    call = _Call(edges, expr, dtype)
    return call.rounded(call.run([(call.expr, "map")])[0], expr)


def edge_softmax(edges: Edges, expr: Expr) -> Expr:
    """Over the edges of each target, as an expression for the same `edges`.

    It is 0 for a target whose edges all have -∞.
    """
    call = _Call(edges, expr, None)
    expr = call.expr
    if call.runner.memory.is_on_gpu(edges.index):
        [weights] = call.run([(expr, "softmax")])
        return operand(call.rounded(weights, expr), "edge")
    if is_worth_keeping(expr):
        logits, greatest = call.run([(expr, "map"), (expr, "max")])
        expr = operand(logits, "edge")
    else:
        [greatest] = call.run([(detached(expr), "max")])
    greatest = call.runner.detach(greatest).clip(min=-_GREATEST[call.working])
    return share(unary("exp", expr - operand(greatest, "target")), call.dtype)


def detached(expr: Expr) -> Expr:
    """The same values, with no gradient."""
    # One array for each, so that equal operands are still merged.
    made: dict[int, Any] = {}

    def constant(node: Expr) -> Expr:
        if node.op != "operand":
            return node
        return holding(
            node, made.setdefault(id(node.array), _runner_of(node.array).detach(node.array))
        )

    return rewritten([expr], constant)[0]
