"""The one description of a scatter, and the checks of its options."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from ._reductions import KINDS, REDUCTIONS, Reduction

#: The index, and the source, of an item that a plan leaves out.
PADDING = -(2**63)


class Call(NamedTuple):
    """One scatter of arrays or of tensors.

    The fields are also the arguments of the PyTorch operators, with the types that they are
    annotated with, and the native module reads them by name. An exported program holds their order.
    """

    src: Annotated[Any, "Tensor"]
    #: The index, or the offsets.
    bins: Annotated[Any, "Tensor"]
    #: The row of `src` that each item takes. That of an ignored item is the ignored index.
    source: Annotated[Any, "Tensor?"] = None
    weight: Annotated[Any, "Tensor?"] = None
    #: The number of bins, unless `bins` decides it.
    size: Annotated[int | None, "SymInt?"] = None
    #: Never negative, and 0 if there is a source or a weight.
    dim: Annotated[int, "int"] = 0
    by_offsets: Annotated[bool, "bool"] = False
    #: Names in `REDUCTIONS`, joined by commas: an operator takes no list of strings.
    reduce: Annotated[str, "str"] = "sum"
    exact: Annotated[bool, "bool"] = False
    ignore: Annotated[int | None, "int?"] = None
    fill: Annotated[float | None, "Scalar?"] = None
    correction: Annotated[float, "float"] = 0.0
    #: The dtype of the results, unless each has its default.
    dtype: Annotated[str | None, "str?"] = None

    def but(self, **changes: Any) -> "Call":
        """`_replace`, in a form that each supported PyTorch can trace."""
        return Call(*[changes.get(name, value) for name, value in zip(_FIELDS, self, strict=True)])

    def multiplies_in_double(self, reduction: Reduction) -> bool:
        """Whether a value times its weight is kept in `float64`, which holds any narrower product.

        A spread subtracts items that may be nearly equal, and so would magnify their rounding.
        """
        return self.weight is not None and reduction.derivative.endswith(("variance", "deviation"))

    def shape(self, reduction: Reduction, size: int) -> list[int]:
        """The shape of one result."""
        shape = list(self.src.shape)
        if not reduction.is_per_item:
            shape[self.dim] = size
        elif self.source is not None:
            shape[self.dim] = self.source.shape[0]
        return shape


_FIELDS = Call._fields
#: Each field's type in an operator's schema.
SCHEMA_TYPES: dict[str, str] = {
    name: hint.__metadata__[0] for name, hint in Call.__annotations__.items()
}
#: The fields that hold arrays.
ARRAYS = [name for name, kind in SCHEMA_TYPES.items() if kind.startswith("Tensor")]


def check_reduce(reduce: object) -> str:
    if not isinstance(reduce, str):
        raise TypeError(f"reduce is {reduce!r}: expected the name of a reduction")
    if reduce not in REDUCTIONS:
        raise ValueError(f"reduce is {reduce!r}: expected one of {', '.join(REDUCTIONS)}")
    return reduce


def check_dim(dim: int, shape: Sequence[int]) -> int:
    dim = operator.index(dim)
    if not -len(shape) <= dim < len(shape):
        raise IndexError(f"dim {dim} is out of range for the shape {list(shape)}")
    return dim % len(shape)


def check_shape(what: str, shape: Sequence[int], expected: Sequence[int]) -> None:
    if shape != expected:
        raise ValueError(f"the shape of {what} is {list(shape)}: expected {list(expected)}")


def check_integers(what: str, dtype: str) -> None:
    if not is_integer(dtype):
        raise TypeError(f"the dtype of {what} is {dtype}: expected an integer type")


def is_integer(dtype: str) -> bool:
    return KINDS.get(dtype) in ("signed", "unsigned")


def check_size(size: int | None) -> int | None:
    if size is None:
        return None
    # Asking a symbolic size for its value would compile a graph for each value.
    if not isinstance(size, int) and type(size).__name__ != "SymInt":
        size = operator.index(size)
    if not 0 <= size < 2**63:
        raise ValueError(f"dim_size is {size}: expected 0 to 2^63 - 1")
    return size


def check_ignore(ignore: int | None) -> int | None:
    if ignore is None:
        return None
    if not PADDING <= operator.index(ignore) < 2**64:
        raise ValueError(f"ignore_index is {ignore}: expected an integer of 64 bits")
    return operator.index(ignore)


def check_fill(fill: Any) -> float | None:
    if fill is None:
        return None
    number = fill.item() if hasattr(fill, "item") else fill
    if not isinstance(number, (int, float)):
        raise TypeError(f"fill is {fill!r}: expected a real number")
    return number
