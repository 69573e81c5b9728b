"""`Plan.apply`: checks its arguments, and hands them to the recorder for their kind."""

from collections.abc import Callable, Sequence
from typing import Any

from . import _numpy
from ._edges import Edges
from ._kinds import Kind, kind_of
from ._rows import arrays

Operands = list[tuple[Any, str]]


def operands_of(source: Any, target: Any, edge: Any) -> tuple[Kind, Operands]:
    """Each array with its side, in the order of the message's arguments. One tensor among them
    makes all of them tensors."""
    given = [
        (each, side)
        for side, items in (("source", source), ("target", target), ("edge", edge))
        for each in (items if isinstance(items, (tuple, list)) else [items])
    ]
    if not given:
        raise ValueError("the message has no arguments: expected a source, a target or an edge")
    first = given[0][0]
    for each, _ in given:
        if kind_of(first) is _numpy:
            first = each
    kind = kind_of(first)
    return kind, [(kind.convert(each, side, first), side) for each, side in given]


def check_rows(what: str, array: Any, rows: int | None) -> None:
    if array.ndim == 0 or (rows is not None and array.shape[0] != rows):
        expected = "rows" if rows is None else f"{rows} rows"
        raise ValueError(f"the shape of {what} is {list(array.shape)}: expected {expected}")


def apply(
    kind: Kind, edges: Edges, message: Callable[..., Any], operands: Operands, names: Sequence[str]
) -> list[Any]:
    def check(result: Any) -> Any:
        if kind_of(result) is not kind or not hasattr(result, "shape"):
            expected = "an array" if kind is _numpy else "a tensor"
            raise TypeError(f"the message is a {type(result).__name__}: expected {expected}")
        check_rows("the message", result, edges.index.shape[0])
        return kind.convert(result, "the message")

    if kind is _numpy:
        return arrays.apply(edges, message, operands, names, check)
    # Not at the top, since it imports PyTorch.
    from ._lazy.apply import apply as apply_to_tensors

    return apply_to_tensors(edges, message, operands, names, check)
