"""What is asked: the table of reductions, and the arguments of one scatter."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple


class Reduction(NamedTuple):
    """How one of Python's reductions differs from the engine's."""

    native: str
    #: The result's dtype, unless it is that of the values.
    dtype: str | None = None
    #: The result's dtype for `bool` or signed integers, and for unsigned ones, if it is wider.
    widened: tuple[str, str] | None = None


REDUCTIONS = {
    "sum": Reduction("sum", widened=("int64", "uint64")),
    "mean": Reduction("mean", widened=("float64", "float64")),
    "prod": Reduction("prod", widened=("int64", "uint64")),
    "min": Reduction("minimum"),
    "max": Reduction("maximum"),
    "nanmin": Reduction("min"),
    "nanmax": Reduction("max"),
    "argmin": Reduction("argminimum", "int64"),
    "argmax": Reduction("argmaximum", "int64"),
    "nanargmin": Reduction("argmin", "int64"),
    "nanargmax": Reduction("argmax", "int64"),
    "any": Reduction("maximum", "bool"),
    "all": Reduction("minimum", "bool"),
    "count": Reduction("count", "int64"),
    "var": Reduction("var"),
    "std": Reduction("std"),
    "logsumexp": Reduction("logsumexp"),
    "softmax": Reduction("softmax"),
}

#: The index, and the source, of an item that a plan leaves out.
PADDING = -(2**63)


class Call(NamedTuple):
    """One scatter of arrays or of tensors. The fields are the arguments of `omnatomic::reduce`."""

    src: Any
    #: The index, or the offsets.
    bins: Any
    #: The row of `src` that each item takes. That of an ignored item is the ignored index.
    source: Any
    weight: Any
    #: The number of bins, unless `bins` decides it.
    size: int | None
    #: Never negative, and 0 if there is a source or a weight.
    dim: int
    by_offsets: bool = False
    #: Names in `REDUCTIONS`, joined by commas: an operator takes no list of strings.
    reduce: str = "sum"
    exact: bool = False
    ignore: int | None = None
    fill: float | None = None
    correction: float = 0.0
    #: The dtype of the results, unless each has its default.
    dtype: str | None = None

    def but(self, **changes: Any) -> "Call":
        """`_replace`, in a form that each supported PyTorch can trace."""
        return Call(*[changes.get(name, value) for name, value in zip(_FIELDS, self, strict=True)])

    def result_dtype(self, name: str, letter: str) -> str | None:
        """One result's dtype, unless it is that of the values, whose kind has NumPy's `letter`."""
        reduction = REDUCTIONS[name]
        if self.dtype is None and reduction.widened and letter in "biu":
            return reduction.widened[letter == "u"]
        return self.dtype or reduction.dtype

    def shape(self, name: str, size: int) -> list[int]:
        """The shape of one result."""
        shape = list(self.src.shape)
        if name != "softmax":
            shape[self.dim] = size
        elif self.source is not None:
            shape[self.dim] = self.source.shape[0]
        return shape


_FIELDS = Call._fields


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
