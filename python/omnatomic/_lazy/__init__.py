"""Records a message function on tensors that have no rows, and then runs it fused.

docs/internals/edge-operators.md follows a message through these modules.
"""

from .api import gather, is_lazy, per_edge, recording, reduce, softmax
from .dispatch import real

__all__ = [
    "gather",
    "is_lazy",
    "per_edge",
    "real",
    "recording",
    "reduce",
    "softmax",
]
