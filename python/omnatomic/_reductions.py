"""The engine's tables of dtypes and of reductions, with the names that NumPy would give them."""

import functools
from typing import NamedTuple

from . import _native


class Reduction(NamedTuple):
    #: The engine's name for it.
    operation: str
    #: The key of its rule in `_torch/derivatives.py`, or "none".
    derivative: str
    #: Whether the result has a value for each item, and not for each bin.
    is_per_item: bool
    #: The name of the result's dtype, by that of the values.
    dtypes: dict[str, str]
    #: Whether it reduces `values != 0`.
    of_truths: bool = False


#: The kind of each dtype that the engine takes, by NumPy's name for it.
KINDS = _native.dtypes()
_ROWS = {row["operation"]: Reduction(**row) for row in _native.operations()}


def _of_truths(operation: str) -> Reduction:
    dtypes = dict.fromkeys(KINDS, "bool")
    return _ROWS[operation]._replace(derivative="none", dtypes=dtypes, of_truths=True)


#: A new row of the engine's comes in under its own name. But its `min` skips NaN, as Rust's does,
#: where NumPy's lets NaN win.
REDUCTIONS = _ROWS | {
    "min": _ROWS["minimum"],
    "max": _ROWS["maximum"],
    "argmin": _ROWS["argminimum"],
    "argmax": _ROWS["argmaximum"],
    "nanmin": _ROWS["min"],
    "nanmax": _ROWS["max"],
    "nanargmin": _ROWS["argmin"],
    "nanargmax": _ROWS["argmax"],
    "any": _of_truths("maximum"),
    "all": _of_truths("minimum"),
}


@functools.lru_cache
def reductions_of(names: str) -> tuple[Reduction, ...]:
    """Those of a call, whose names are joined by commas."""
    return tuple(REDUCTIONS[name] for name in names.split(","))
