"""The derivative of each reduction: `RULES`, by the name that the engine's table gives it.

A rule is made of differentiable steps, so it has a derivative of its own. It works on the items'
rows. A call with a source or a weight has none, and takes the rules of `seeds.py`.
"""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .bins import Bins
from .dtypes import wide


class Step(NamedTuple):
    """What a rule is given. Halves have been widened, unless the rule is by bin."""

    bins: Bins
    #: The gradient of the result.
    grad: Tensor
    #: These two are `None` unless the rule says that it reads them.
    items: Any
    result: Any
    correction: float


class Rule(NamedTuple):
    #: The gradient of each item.
    apply: Callable[[Step], Tensor]
    #: All items of a bin have the same, so `apply` gives one row for the bin.
    is_by_bin: bool = False
    reads_items: bool = False
    reads_result: bool = False


def _extreme(step: Step) -> Tensor:
    """Ties share evenly."""
    bins = step.bins
    wins: Tensor = (step.items == bins.spread(step.result.detach())).to(step.items.dtype)
    return wins * bins.spread(step.grad / bins.reduce(wins).clamp(min=1))


def _extreme_or_nan(step: Step) -> Tensor:
    """A result of NaN gives a gradient of NaN, as in `torch.amax`."""
    return _extreme(step._replace(grad=step.grad.masked_fill(step.result.isnan(), math.nan)))


def _picked(position: str, step: Step) -> Tensor:
    """All goes to one item."""
    return step.bins.spread(step.grad).where(step.bins.is_picked(position), 0)


def _product(step: Step) -> Tensor:
    """The product of the others. Zeros and infinities are set aside, and never divided by."""
    bins = step.bins

    def others(terms: Tensor) -> Tensor:
        return bins.totals(terms) - terms

    # In f64, so that the whole product does not overflow where the others' would not.
    items = step.items.double()
    is_zero = items == 0
    is_infinite = items.isinf()
    factors = torch.where(is_infinite, items.sign(), items.masked_fill(is_zero, 1))
    product = bins.spread(bins.reduce(factors, "prod")) / factors
    product = torch.where(others(is_infinite.long()) > 0, product.detach() * math.inf, product)
    # A single other zero stays a factor, for the second derivative.
    zeros = others(is_zero.long())
    zero = others(items.masked_fill(~is_zero, 0)).masked_fill(zeros > 1, 0)
    return (product * zero.masked_fill(zeros <= 0, 1) * bins.spread(step.grad)).to(step.items.dtype)


def _standardized(bins: Bins, items: Tensor) -> tuple[Tensor, Tensor]:
    """The items, moved and scaled to span about -1 to 1 in each bin, and each bin's scale.

    Their mean and their squares then neither cancel nor overflow, wherever the data lies.
    """
    least, greatest = bins.reduce_many(items.detach(), "min,max")
    middle = least / 2 + greatest / 2
    reach = torch.maximum(greatest - middle, middle - least)
    tiny = torch.finfo(items.dtype).tiny
    scale = reach.masked_fill(least == greatest, 1).clamp(tiny, 1 / tiny)
    return (items - bins.spread(middle)) * bins.spread(1 / scale), scale


def divisors(counts: Tensor, correction: float, dtype: torch.dtype) -> Tensor:
    """Those of a variance."""
    return (counts.double() - correction).clamp(min=0).masked_fill(counts == 0, 1).to(dtype)


def _divisors(step: Step) -> Tensor:
    return divisors(step.bins.counts(), step.correction, step.items.dtype)


def _variance(step: Step) -> Tensor:
    bins = step.bins
    units, scale = _standardized(bins, step.items)
    slope = step.grad * (2 / _divisors(step)) * scale
    return (units - bins.spread(bins.reduce(units, "mean"))) * bins.spread(slope)


def _deviation(step: Step) -> Tensor:
    """A deviation of 0 has a gradient of 0, as in `torch.std`."""
    bins = step.bins
    units = _standardized(bins, step.items)[0]
    mean, deviation = bins.reduce_many(units, "mean,std", step.correction)
    flat = deviation == 0
    slope = step.grad / (_divisors(step) * deviation.masked_fill(flat, 1))
    return (units - bins.spread(mean)) * bins.spread(slope.masked_fill(flat, 0))


def _logsumexp(step: Step) -> Tensor:
    return step.bins.reduce(step.items, "softmax") * step.bins.spread(step.grad)


def _softmax(step: Step) -> Tensor:
    scaled = step.grad * step.result
    return torch.addcmul(scaled, step.result, step.bins.totals(scaled), value=-1)


def _sum_of_numbers(step: Step) -> Tensor:
    return step.bins.spread(step.grad).masked_fill(step.items.isnan(), 0)


def _mean_of_numbers(step: Step) -> Tensor:
    counts = step.bins.reduce(step.items.isnan().logical_not())
    return _sum_of_numbers(step._replace(grad=step.grad / counts.clamp(min=1)))


def _of_numbers(rule: Rule, step: Step) -> Tensor:
    """`rule`, with each NaN left out as an ignored item is. Its gradient is then 0."""
    is_nan = step.items.isnan()
    bins = copy.copy(step.bins)
    index = bins.along_dim(bins.index).long()
    is_left_out = is_nan if bins.ignore is None else is_nan | (index == bins.ignore)
    bins.index = index.expand(is_nan.shape).masked_fill(is_left_out, -1)
    bins.ignore = -1
    numbers = step.items.masked_fill(is_left_out, 0)
    return rule.apply(step._replace(bins=bins, items=numbers)).masked_fill(is_left_out, 0)


RULES = {
    "sum": Rule(lambda step: step.grad, is_by_bin=True),
    "mean": Rule(lambda step: wide(step.grad) / step.bins.counts().clamp(min=1), is_by_bin=True),
    "product": Rule(_product, reads_items=True),
    "extreme": Rule(_extreme, reads_items=True, reads_result=True),
    "extreme_or_nan": Rule(_extreme_or_nan, reads_items=True, reads_result=True),
    "first": Rule(functools.partial(_picked, "argfirst")),
    "last": Rule(functools.partial(_picked, "arglast")),
    "variance": Rule(_variance, reads_items=True),
    "deviation": Rule(_deviation, reads_items=True),
    "logsumexp": Rule(_logsumexp, reads_items=True),
    "softmax": Rule(_softmax, reads_result=True),
    "nan_sum": Rule(_sum_of_numbers, reads_items=True),
    "nan_mean": Rule(_mean_of_numbers, reads_items=True),
}
RULES |= {
    f"nan_{name}": Rule(functools.partial(_of_numbers, RULES[name]), reads_items=True)
    for name in ("product", "first", "last", "variance", "deviation")
}
