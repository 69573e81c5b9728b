"""How each function of PyTorch that treats every edge alone is recorded.

A rule takes a `Scribe` and the call's own arguments, with a `Value` for each lazy tensor. It gives
values, or raises `Unknown`, and PyTorch then makes the call on real tensors. So a rule need only
accept what it is sure of: a parameter that it lacks, or a shape that PyTorch refuses, is unknown.
"""

from . import folds, layers, pointwise, products, shapes  # noqa: F401 (they fill the tables)
from .scribe import IN_PLACE, RULES, VIEWING, Scribe

__all__ = ["IN_PLACE", "RULES", "VIEWING", "Scribe"]
