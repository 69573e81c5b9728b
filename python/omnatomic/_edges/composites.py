"""Functions that stand for several nodes, with PyTorch's values and slopes at NaN and at kinks.

Each is one node until a program is compiled or differentiated, so a GPU runs it as one kernel.
"""

import math
from collections.abc import Callable

from .expression import Expr, binary, select, unary


def _function(op: str, a: Expr, *options: object) -> Expr:
    return Expr(op, (a,), a.shape, options)


def relu(a: Expr) -> Expr:
    return _function("relu", a)


def leaky_relu(a: Expr, slope: float = 0.01) -> Expr:
    return _function("leaky_relu", a, float(slope))


def elu(a: Expr, alpha: float = 1.0) -> Expr:
    return _function("elu", a, float(alpha))


def expm1(a: Expr) -> Expr:
    return _function("expm1", a)


def silu(a: Expr) -> Expr:
    return _function("silu", a)


def gelu(a: Expr, approximate: str = "none") -> Expr:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate is {approximate!r}: expected 'none' or 'tanh'")
    return _function("gelu", a, approximate)


def softplus(a: Expr, beta: float = 1.0, threshold: float = 20.0) -> Expr:
    return _function("softplus", a, float(beta), float(threshold))


def clamp(a: Expr, least: Expr | float | None = None, most: Expr | float | None = None) -> Expr:
    if isinstance(least, Expr) or isinstance(most, Expr) or least is most is None:
        return _clamp(a, least, most)
    return _function("clamp", a, *[None if end is None else float(end) for end in (least, most)])


def _expm1(a: Expr) -> Expr:
    """In a form that does not cancel near 0."""
    return unary("tanh", a * 0.5) * (unary("exp", a) + 1)


def _elu(a: Expr, alpha: float) -> Expr:
    """The exponential is not given what it would overflow on, since 0 times ∞ is no gradient."""
    is_positive = binary("gt", a, 0)
    return select(is_positive, a, _expm1(select(is_positive, 0, a)) * alpha)


def _gelu(a: Expr, approximate: str) -> Expr:
    if approximate == "tanh":
        step = unary("tanh", (a + a * a * a * 0.044715) * math.sqrt(2 / math.pi))
    else:
        step = unary("erf", a * math.sqrt(0.5))
    return a * 0.5 * (step + 1)


def _softplus(a: Expr, beta: float, threshold: float) -> Expr:
    scaled = a * beta
    is_linear = binary("gt", scaled, threshold)
    return select(is_linear, a, unary("log1p", unary("exp", select(is_linear, 0, scaled))) / beta)


def _clamp(a: Expr, least: Expr | float | None, most: Expr | float | None) -> Expr:
    if least is not None:
        a = select(binary("gt", least, a), least, a)
    return a if most is None else select(binary("gt", a, most), most, a)


#: Each from its argument and its options.
DEFINITIONS: dict[str, Callable[..., Expr]] = {
    "relu": lambda a: select(binary("ge", 0, a), 0, a),
    "leaky_relu": lambda a, slope: select(binary("gt", a, 0), a, a * slope),
    "elu": _elu,
    "expm1": _expm1,
    "silu": lambda a: a * unary("sigmoid", a),
    "gelu": _gelu,
    "softplus": _softplus,
    "clamp": _clamp,
}


def expanded(node: Expr) -> Expr:
    return DEFINITIONS[node.op](*node.args, *node.options) if node.op in DEFINITIONS else node
