"""`torch_scatter.composite`."""

import math

import torch
from torch import Tensor

from .._torch.dtypes import wide
from .._torch.operators import ops
from ._groups import Groups, check_out
from .utils import broadcast


def _check_float(src: Tensor) -> None:
    # A ValueError is what callers of torch_scatter catch.
    if not src.is_floating_point():
        raise ValueError(f"the dtype of src is {src.dtype}: expected a float type")


def _spread(groups: Groups, by_bin: Tensor, src: Tensor) -> Tensor:
    index = groups.bins if groups.bins.ndim == 1 else broadcast(groups.bins, src, groups.dim)
    items: Tensor = ops.gather(by_bin, index, groups.dim, None)
    return items


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """Each item's exponential over the sum of those in its bin."""
    _check_float(src)
    return Groups.of_index(src, index, dim, None, dim_size).reduce(src, "softmax")


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`, with `eps` added to each bin's shifted sum."""
    _check_float(src)
    groups = Groups.of_index(src, index, dim, None, dim_size)
    shift = groups.reduce(src.detach(), "nanmax").nan_to_num(posinf=math.inf, neginf=0)
    shifted = wide(src) - _spread(groups, shift, src)
    # The clamp changes only a sum of 0, whose logarithm would give a gradient of NaN.
    sums = groups.reduce(shifted.exp(), "sum").clamp(min=0.5)
    return (shifted - _spread(groups, (sums + eps).log(), src)).to(src.dtype)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """The logarithm of each bin's sum of exponentials, with that of `out`.

    An empty bin keeps its value in `out`, or is 0.
    """
    _check_float(src)
    groups = Groups.of_index(src, index, dim, out, dim_size)
    shift = groups.reduce(src.detach(), "nanmax")
    shifted = wide(src) - _spread(groups, shift, src)
    sums = groups.reduce(shifted.masked_fill(shifted.isnan(), -math.inf).exp(), "sum")
    is_empty = (sums == 0) & (shift != math.inf)
    result = ((sums + eps).masked_fill(sums == 0, 1).log() + shift).masked_fill(is_empty, 0)
    if out is None:
        return result.to(src.dtype).nan_to_num()
    check_out(out, result)
    # The gradient needs the contents that are about to be overwritten.
    before = wide(out).clone()
    after = result.to(before.dtype).logaddexp(before).to(out.dtype)
    return out.copy_(out.where(is_empty, after.clamp(max=torch.finfo(out.dtype).max)))


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Each bin's standard deviation. The squared deviations are added to `out` first."""
    src = src if src.is_floating_point() else src.to(torch.get_default_dtype())
    groups = Groups.of_index(src, index, dim, out, dim_size)
    counts = groups.counts(src).to(torch.promote_types(src.dtype, torch.float32))
    divisor = (counts - int(unbiased)).clamp(min=1) + 1e-6
    if out is None:
        return (groups.reduce(src, "std") * (counts / divisor).sqrt()).to(src.dtype)
    values = wide(src)
    deviation = groups.reduce(values.detach(), "std")
    check_out(out, deviation)
    # Squares may overflow or vanish where their root does not, so each bin gets its own unit.
    reach = torch.maximum(deviation, out.detach().abs().to(deviation.dtype).sqrt())
    unit = _power_of_two(reach.where((deviation > 0) & reach.isfinite(), 1))
    variance = groups.reduce(values / _spread(groups, unit, src), "var")
    square = wide(out) / unit / unit / divisor + variance * (counts / divisor)
    out.add_(variance * counts * unit * unit)
    is_flat = square == 0
    return (square.masked_fill(is_flat, 1).sqrt().masked_fill(is_flat, 0) * unit).to(src.dtype)


def _power_of_two(positive: Tensor) -> Tensor:
    """The greatest that is not above it. Dividing by one rounds nothing."""
    normal = positive.clamp(min=torch.finfo(positive.dtype).tiny)
    return normal / (2 * normal.frexp().mantissa)
