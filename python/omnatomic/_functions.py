"""Scatters that use their index once. Each describes its `Call`, and hands it on."""

from typing import TYPE_CHECKING, Any

from ._call import Call, check_dim, check_fill, check_ignore, check_reduce, check_size
from ._kinds import Array, Kind, kind_of
from ._reductions import REDUCTIONS

if TYPE_CHECKING:
    from ._kinds import Indices


def scatter(
    src: Array,
    index: "Indices",
    dim: int = 0,
    *,
    dim_size: int | None = None,
    reduce: str = "sum",
    out: Array | None = None,
    include_self: bool = True,
    exact: bool = False,
    ignore_index: int | None = None,
    fill: float | None = None,
    correction: float = 0,
) -> Array:
    """Reduces the items of `src` along `dim` into the bins that `index` names.

    Sums and products of `bool` and integers are `int64`, or `uint64` if those are unsigned, and
    their means are `float64`.

    Args:
        src: A NumPy array or a PyTorch tensor, of any strides. The result is of the same kind.
        index: Integers, one for each item. An index of several dimensions is broadcast against
            `src`, and each element then goes to its own bin along `dim`.
        dim: The axis along which the items lie.
        dim_size: The number of bins: by default that of `out`, or the greatest index plus one.
        reduce: `sum`, `mean`, `prod`, `count`, `var`, `std`, `logsumexp`, `any`, `all`; `min`,
            `max`, `argmin` and `argmax`, where NaN wins; those four after `nan`, where it loses;
            or `first`, `last`, `argfirst` and `arglast`, which go by position. `minimum`,
            `maximum`, `argminimum` and `argmaximum` are other names for those in which NaN wins.
            `nansum`, `nanmean`, `nanprod`, `nancount`, `nanvar`, `nanstd`, `nanfirst` and `nanlast`
            skip NaN. If a bin has only NaN, they give 0 for a sum or a count, 1 for a product,
            and otherwise NaN.
        out: Receives the result, and is returned. Its dtype is the result's, and may be wider than
            that of `src`. An error leaves it as it was.
        include_self: Whether the contents of `out` take part, as one more item in each bin, before
            the others. An empty bin keeps them either way.
        exact: Gives the true sum or mean, rounded once: the same bits for any order of the items
            and any number of threads.
        ignore_index: Items with this index take no part.
        fill: What an empty bin holds. By default 0; but 1 for `prod` and `all`, -1 for a
            position, and -inf for `logsumexp`.
        correction: Is subtracted from the count by which `var` and `std` divide.

    Raises:
        IndexError: An index, or `dim`, is out of range.
        ValueError: A shape or an option is wrong.
        TypeError: A dtype or a device is wrong.
        OverflowError: An integer result does not fit `out`.
    """
    kind = kind_of(src)
    src = kind.convert(src, "src")
    call = Call(
        src=src,
        bins=kind.convert(index, "index", src),
        dim=check_dim(dim, src.shape),
        size=check_size(dim_size),
        reduce=check_reduce(reduce),
        exact=bool(exact),
        ignore=check_ignore(ignore_index),
        fill=check_fill(fill),
        correction=float(correction),
    )
    result: Array = run(kind, call, out, include_self)
    return result


def segment(
    src: Array,
    offsets: "Indices",
    dim: int = 0,
    *,
    reduce: str = "sum",
    out: Array | None = None,
    include_self: bool = True,
    exact: bool = False,
    fill: float | None = None,
    correction: float = 0,
) -> Array:
    """Like `scatter`, where bin `b` has the items from `offsets[b]` up to `offsets[b + 1]`.

    The offsets never decrease. Items before the first, or from the last on, take no part.
    """
    kind = kind_of(src)
    src = kind.convert(src, "src")
    call = Call(
        src=src,
        bins=kind.convert(offsets, "offsets", src),
        by_offsets=True,
        dim=check_dim(dim, src.shape),
        reduce=check_reduce(reduce),
        exact=bool(exact),
        fill=check_fill(fill),
        correction=float(correction),
    )
    result: Array = run(kind, call, out, include_self)
    return result


def softmax(
    src: Array,
    index: "Indices",
    dim: int = 0,
    *,
    dim_size: int | None = None,
    ignore_index: int | None = None,
) -> Array:
    """Each item's exponential over the sum of those in its bin, in the shape of `src`.

    An ignored item gets 0, and so does each item of a bin that holds only -inf.
    """
    return scatter(src, index, dim, dim_size=dim_size, reduce="softmax", ignore_index=ignore_index)


def run(kind: Kind, call: Call, out: Any, include_self: bool) -> Any:
    """Makes a call's one result, in `out` if there is one.

    The runner is the module `_engine` for NumPy's arrays, and `_torch.runner` for tensors.
    """
    if out is None:
        return kind.runner.reduce(call)[0]
    kind.check_out(out)
    if out.ndim != call.src.ndim:
        raise ValueError(f"the shape of out is {list(out.shape)}: expected {call.src.ndim} axes")
    if call.size is None and not call.by_offsets and not REDUCTIONS[call.reduce].is_per_item:
        call = call.but(size=out.shape[call.dim])
    kind.runner.reduce_into(call, out, bool(include_self))
    return out
