"""Forms of expression that are run in a way of their own."""

from .expression import Expr, factors

#: A value of at most this size may be kept for each edge: it is `[edges, heads]`.
MOST_HEADS = 16


def is_worth_keeping(expr: Expr) -> bool:
    """Whether it is a few numbers, which cost less to keep than the work behind them to repeat."""
    return expr.size <= MOST_HEADS and expr.widest >= 4 * expr.size


def unshaped(expr: Expr) -> Expr:
    """Its values in the same order. A reduction works on each alone, so it may come first."""
    return expr.args[0] if expr.op == "reshape" else expr


def scaled_rows(expr: Expr) -> tuple[Expr, list[Expr]] | None:
    """The source operand and the factors of its weight, if `expr` is such a product: an SpMM."""
    parts = factors(unshaped(expr))
    for nth, rows in enumerate(parts):
        if rows.side == "source" and rows.shape == unshaped(expr).shape:
            weights = parts[:nth] + parts[nth + 1 :]
            if all(weight.width == 1 for weight in weights):
                return rows, weights
    return None


def dotted_rows(expr: Expr) -> tuple[Expr, Expr] | None:
    """The target and the source operand, if `expr` is their dot product: an SDDMM."""
    if expr.op != "sum" or expr.options != (1,) or expr.args[0].op != "mul":
        return None
    a, b = expr.args[0].args
    if {a.side, b.side} != {"source", "target"} or a.shape != b.shape:
        return None
    return (a, b) if a.side == "target" else (b, a)
