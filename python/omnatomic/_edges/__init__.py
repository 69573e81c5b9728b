"""Expressions over a graph's edges, and the operators that reduce or map them with no row for each.

Nothing here imports PyTorch. `_torch/edges.py` makes a `Program` differentiable.
"""

from .composites import clamp, elu, expm1, gelu, leaky_relu, relu, silu, softplus
from .expression import (
    Expr,
    binary,
    broadcast,
    concat,
    constant,
    narrow,
    operand,
    power,
    reshape,
    select,
    sum_over,
    unary,
    walk,
)
from .graph import Edges
from .operators import REDUCTIONS, detached, edge_map, edge_reduce, edge_softmax

__all__ = [
    "REDUCTIONS",
    "Edges",
    "Expr",
    "binary",
    "broadcast",
    "clamp",
    "concat",
    "constant",
    "detached",
    "edge_map",
    "edge_reduce",
    "edge_softmax",
    "elu",
    "expm1",
    "gelu",
    "leaky_relu",
    "narrow",
    "operand",
    "power",
    "relu",
    "reshape",
    "select",
    "silu",
    "softplus",
    "sum_over",
    "unary",
    "walk",
]
