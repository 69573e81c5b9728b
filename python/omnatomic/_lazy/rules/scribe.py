"""The tables of rules, and what all rules use."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..._rows.value import FLOATS, Shape, Unknown, Value, without
from ..recording import Tape
from ..steps import dtype_of, probe, same, step, table_of

Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)

RULES: dict[Any, Rule] = {}
#: The functions in `RULES` that write the result to their first argument.
IN_PLACE: set[Any] = set()
#: And those whose result may share its memory.
VIEWING: set[Any] = set()


def rule(names: str, *spaces: Any, views: bool = False) -> Callable[[R], R]:
    """For the functions of those names, and their forms in place, in `torch` and on a tensor."""

    def register(function: R) -> R:
        for space in spaces or (torch, Tensor):
            for name in names.split():
                if callable(func := getattr(space, name, None)) and not isinstance(func, type):
                    RULES[func] = function
                    if views:
                        VIEWING.add(func)
                is_operator = name.startswith("__")
                twin = getattr(space, f"__i{name[2:]}" if is_operator else f"{name}_", None)
                if twin is not None and not views:
                    RULES[twin] = function
                    IN_PLACE.add(twin)
        return function

    return register


def require(condition: object) -> None:
    if not condition:
        raise Unknown


def constant(item: Any) -> Any:
    item = item.item() if isinstance(item, np.generic) else item
    require(item is None or type(item) in (bool, int, float, str))
    return item


def lazy(item: Any) -> Value:
    if not isinstance(item, Value):
        raise Unknown
    return item


class Scribe:
    """Writes the steps of one call."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        kind = tape.device.type
        is_on = kind != "meta" and torch.is_autocast_enabled(kind)
        self.autocast = (kind, torch.get_autocast_dtype(kind)) if is_on else None

    def step(self, op: str, *args: Any) -> Value:
        """Under autocast its casts are steps too, since it may be off when they are computed."""
        if self.autocast:
            found = probe(op, args, self.autocast)
            require(found)
            if found != probe(op, args):
                args = tuple(self._autocast(each, found[1]) for each in args)
        return step(op, *args)

    def _autocast(self, item: Any, dtype: str) -> Any:
        is_eligible = isinstance(item, Value) and item.dtype in FLOATS[:3]
        return self.cast(item, dtype) if is_eligible else item

    def cast(self, value: Value, dtype: str) -> Value:
        if value.dtype == dtype:
            return value
        if value.side == "shared":
            return self.tape.own_leaf(table_of(value).to(dtype_of(dtype)), "shared")
        return step("cast", value, dtype)

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        return step("reshape", value, tuple(shape))

    def dropped(self, value: Value, axes: Shape, keepdim: bool) -> Value:
        return value if keepdim else self.reshape(value, without(value.shape, axes))

    def shared(self, item: Any) -> Any:
        """An argument that is the same for all edges, such as a weight, whatever its length."""
        require(item is None or isinstance(item, Tensor))
        return None if item is None else self.tape.leaf(item, "shared")

    def rows(self, item: Any) -> Value:
        """An argument whose first axis must be that of the edges."""
        if isinstance(item, Value):
            return item
        require(isinstance(item, Tensor) and item.ndim and same(item.shape[0], self.tape.count))
        return self.tape.leaf(item, "edge")

    def broadcast(self, *items: Any) -> list[Any]:
        """Arguments that are aligned at their last axes, which alone says who has the edges'."""
        ranks = {len(item.shape) for item in items if isinstance(item, Value)}
        require(len(ranks) == 1)
        rank = ranks.pop()
        return [self._aligned(item, rank) for item in items]

    def _aligned(self, item: Any, rank: int) -> Any:
        if isinstance(item, Value):
            return item
        if not isinstance(item, Tensor):
            return constant(item)
        require(item.ndim <= rank + 1)
        return self.shared(item) if item.ndim <= rank or same(item.shape[0], 1) else self.rows(item)

    def pointwise(self, op: str, *items: Any) -> Value:
        return self.step(op, *self.broadcast(*items))
