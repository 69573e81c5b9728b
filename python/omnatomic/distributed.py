"""A scatter whose items are spread over the ranks of `torch.distributed`."""

import math
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from . import _functions, _native
from ._call import Call, check_dim, check_ignore, check_shape, check_size
from ._reductions import REDUCTIONS
from ._torch import kind, runner
from ._torch.dtypes import name_of, widened
from ._torch.memory import lend, resolved

__all__ = ["scatter"]

#: These are added by an all-reduce.
_TOTALS = ("sum", "mean", "count", "nansum", "nanmean", "nancount")
#: The engine's names of those that are the same reduction of each rank's own result.
_COMPOSED = "prod min max minimum maximum first last nanprod nanfirst nanlast".split()
_OF_PARTS = tuple(name for name, row in REDUCTIONS.items() if row.operation in _COMPOSED)
#: The limbs that an exact sum encodes at a time.
_BLOCK = 1 << 20


class _Share(NamedTuple):
    """What a rank tells the others before any values move."""

    #: What all ranks must agree on.
    terms: dict[str, object]
    bins: int
    items: int
    magnitudes: list[int]


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = 0,
    *,
    dim_size: int | None = None,
    reduce: str = "sum",
    exact: bool = False,
    ignore_index: int | None = None,
    group: "dist.ProcessGroup | None" = None,
) -> Tensor:
    """`omnatomic.scatter` of all ranks' items. Each rank calls it, and gets the whole result.

    An exact sum or mean has the same bits for any number of ranks, and any way of dealing out the
    items. Bad input on one rank raises on all of them. A sum or mean has a gradient: that of the
    sum of all ranks' losses, so each rank must run the backward pass.

    Args:
        src: This rank's items, which may be none. The dtype and the other axes agree between ranks.
        index: A vector, with the bin of each.
        reduce: `sum`, `mean`, `count`, `prod`, `min`, `max`, `nanmin`, `nanmax`, `any`, `all`,
            `first` or `last`; or one that skips NaN: `nansum`, `nanmean`, `nancount`, `nanprod`,
            `nanfirst` or `nanlast`. The items of a lower rank come first.
        group: The process group; by default the whole world.
    """
    share: _Share | Exception
    try:
        index = kind.convert(index, "index", src)
        dim = check_dim(dim, src.shape)
        ignore = check_ignore(ignore_index)
        share = _check(src, index, dim, check_size(dim_size), reduce, exact, ignore)
    except (IndexError, TypeError, ValueError) as error:
        share = error
    shares = _exchange(share, group)
    size = max(each.bins for each in shares)
    call = Call(src.movedim(dim, 0), index, size=size, reduce=reduce, ignore=ignore)
    counts = _own(call.but(src=index, reduce="count"))
    if reduce in _OF_PARTS:
        return _of_parts(call, counts, group).movedim(0, dim)

    counts = _all_reduce(counts, group).view([size, *[1] * (src.ndim - 1)])
    is_empty = counts == 0
    if reduce in ("nanmean", "nancount"):
        counts = _all_reduce(_own(call.but(src=call.src.detach(), reduce="nancount")), group)
    if reduce.startswith("nan"):
        call = call.but(src=_without_nan(call.src))
        reduce = reduce.removeprefix("nan")
    if reduce == "count":
        return counts.expand([size, *call.src.shape[1:]]).movedim(0, dim).contiguous()
    if reduce == "sum" and _is_integer(src):
        part = _own(call.but(reduce="sum"))
        # A back end has no `uint64`, whose sums have the bits of `int64`'s.
        return _all_reduce(part.view(torch.int64), group).view(part.dtype).movedim(0, dim)

    # Parts and gradients travel in double precision, so no number of ranks costs accuracy.
    wide = torch.complex128 if src.is_complex() else torch.float64
    divisors = counts.clamp(min=1) if reduce == "mean" else torch.ones_like(counts)
    is_undefined = (counts == 0) & ~is_empty & (reduce == "mean")
    known = None
    if exact:
        known = _exact(*_addends(call.src.detach(), index), divisors, shares, ignore, group)
        if not (src.requires_grad and torch.is_grad_enabled()):
            return known.masked_fill(is_undefined, math.nan).movedim(0, dim)
    part = _own(call.but(reduce="sum", dtype=name_of(wide)))
    total: Tensor
    if known is None:
        total = _Total.apply(part, None, group) / divisors
    else:
        total = _Total.apply(part / divisors, known.to(wide), group)
    total = total.masked_fill(is_undefined, math.nan)
    return total.to(wide if _is_integer(src) else src.dtype).movedim(0, dim)


def _own(call: Call) -> Tensor:
    """This rank's part."""
    part: Tensor = runner.reduce(call)[0]
    return part


def _of_parts(call: Call, counts: Tensor, group: "dist.ProcessGroup | None") -> Tensor:
    """Reduces the ranks' own results, but for those of bins in which a rank has no item."""
    # One rank's product of halves may overflow where that of all does not.
    widens = call.reduce.endswith("prod") and call.src.is_floating_point()
    part = _own(call.but(dtype=name_of(widened(call.src.dtype))) if widens else call)
    parts = _all_gather(part, group)
    bins = torch.arange(len(part), device=part.device).repeat(dist.get_world_size(group))
    bins = bins.masked_fill(_all_gather(counts, group) == 0, -1)
    # A part's NaN is then the product of an infinity and a zero, and not one to skip.
    reduce = "prod" if call.reduce == "nanprod" else call.reduce
    result = _own(call.but(src=parts, bins=bins, reduce=reduce, ignore=-1))
    return result.to(call.src.dtype) if widens else result


def _without_nan(values: Tensor) -> Tensor:
    return values if _is_integer(values) else values.masked_fill(values.isnan(), 0)


def _is_integer(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


def _real(tensor: Tensor) -> Tensor:
    tensor = resolved(tensor)
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _check(
    src: Tensor,
    index: Tensor,
    dim: int,
    size: int | None,
    reduce: str,
    exact: bool,
    ignore: int | None,
) -> _Share:
    if not isinstance(src, Tensor):
        raise TypeError(f"src is a {type(src).__name__}: expected a tensor")
    if reduce not in _TOTALS + _OF_PARTS:
        raise ValueError(f"reduce is {reduce!r}: expected one of {', '.join(_TOTALS + _OF_PARTS)}")
    learns = src.requires_grad and torch.is_grad_enabled()
    if learns and reduce in _OF_PARTS:
        raise ValueError(f"{reduce} over ranks has no gradient: detach the values")
    check_shape("index", index.shape, (src.shape[dim],))
    # With no columns, this checks each index and option, and computes nothing.
    hollow = src.movedim(dim, 0).unsqueeze(-1)[..., :0]
    options: dict[str, Any] = {"reduce": reduce, "exact": exact, "ignore_index": ignore}
    bins = len(_functions.scatter(hollow, index, dim_size=size, **options))
    row = [*src.shape[:dim], *src.shape[dim + 1 :]]
    terms = {"dtype": src.dtype, "other axes": row, "dim": dim, "dim_size": size}
    terms |= {"reduce": reduce, "exact": bool(exact), "need of a gradient": learns}
    if not exact or _is_integer(src) and not reduce.endswith("mean"):
        return _Share(terms, bins, len(index), [])
    addends = _addends(src.detach().movedim(dim, 0), index)[0]
    return _Share(terms, bins, len(addends), _native.FixedPoint.range(lend(_real(addends.cpu()))))


def _addends(values: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    """Floats with the same exact sums, and their bins. An integer of 64 bits takes two."""
    if not _is_integer(values):
        return values, index
    if values.element_size() < 8:
        return values.double(), index
    bits = values.view(torch.int64)
    high = bits >> 32 if values.dtype.is_signed else bits >> 32 & 0xFFFFFFFF
    parts = high.double() * 2**32, (bits & 0xFFFFFFFF).double()
    return torch.cat(parts), torch.cat([index, index])


def _exchange(own: _Share | Exception, group: "dist.ProcessGroup | None") -> list[_Share]:
    """A rank that raised by itself would leave the others waiting."""
    shares: list[Any] = [None] * dist.get_world_size(group)
    dist.all_gather_object(shares, own, group)
    for rank, share in enumerate(shares):
        if isinstance(share, Exception):
            raise type(share)(f"on rank {rank}, {share}")
        for term, first in shares[0].terms.items():
            if (other := share.terms[term]) != first:
                raise ValueError(f"ranks 0 and {rank} differ in {term}: {first} and {other}")
    return shares


def _all_reduce(tensor: Tensor, group: "dist.ProcessGroup | None") -> Tensor:
    total = tensor.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total, group=group)
    return total


def _all_gather(tensor: Tensor, group: "dist.ProcessGroup | None") -> Tensor:
    """All ranks' rows. They travel as bytes, since a back end takes only some dtypes."""
    own = tensor.flatten().view(torch.uint8)
    parts = [torch.empty_like(own) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, own, group)
    return torch.cat(parts).view(tensor.dtype).view([len(parts) * len(tensor), *tensor.shape[1:]])


class _Total(torch.autograd.Function):
    """The sum of each rank's part, which is `known` if that is given."""

    @staticmethod
    def forward(ctx: Any, part: Tensor, known: Tensor | None, group: Any) -> Tensor:
        ctx.group = group
        return _all_reduce(part, group) if known is None else known.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Total.apply(grad, None, ctx.group), None, None


def _exact(
    values: Tensor,
    index: Tensor,
    divisors: Tensor,
    shares: list[_Share],
    ignore: int | None,
    group: "dist.ProcessGroup | None",
) -> Tensor:
    """Values become integer limbs in a format that all ranks share, so no addition rounds."""
    device = values.device
    values = values.cpu()
    index = index.cpu()
    divisors = divisors.cpu()
    result = values.new_empty([len(divisors), *values.shape[1:]])
    values = _real(values)
    out = _real(result)
    magnitudes = [max(part) for part in zip(*[each.magnitudes for each in shares], strict=True)]
    encoding = _native.FixedPoint(lend(values), magnitudes, sum(each.items for each in shares))
    totals = torch.zeros([*out.shape, encoding.limbs], dtype=torch.int64, device="cpu")
    rows = max(_BLOCK // max(math.prod(totals.shape[1:]), 1), 1)
    for block, bins in zip(values.split(rows), index.split(rows), strict=True):
        limbs = totals.new_empty([len(block), *totals.shape[1:]])
        encoding.encode(lend(block), lend(limbs))
        _functions.scatter(limbs, bins, out=totals, ignore_index=ignore)
    totals = totals.to(device)
    dist.all_reduce(totals, group=group)
    divisors = divisors.view([*divisors.shape, *[1] * (out.ndim - divisors.ndim)])
    divisors = divisors.expand(out.shape).contiguous()
    encoding.decode(lend(totals.cpu()), lend(divisors), lend(out))
    return result.to(device)
