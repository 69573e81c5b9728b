"""The operators' gradients. Each is made of differentiable steps, so it has one of its own."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._library.autograd import Info, make_autograd_impl
from torch.autograd import forward_ad

from .._call import REDUCTIONS, Call
from .bins import Bins, widened
from .operators import library, ops

#: From the bins, the items, a result, its gradient and the correction, to the items' gradient.
Rule = Callable[[Bins, Tensor, Tensor, Tensor, float], Tensor]


def _extreme(bins: Bins, items: Tensor, result: Tensor, grad: Tensor, _: float) -> Tensor:
    """Ties share evenly."""
    wins = (items == bins.spread(result.detach())).to(items.dtype)
    return wins * bins.spread(grad / bins.reduce(wins).clamp(min=1))


def _extreme_or_nan(bins: Bins, items: Tensor, result: Tensor, grad: Tensor, _: float) -> Tensor:
    """A result of NaN gives a gradient of NaN, as in `torch.amax`."""
    return _extreme(bins, items, result, grad.masked_fill(result.isnan(), math.nan), _)


def _product(bins: Bins, items: Tensor, result: Tensor, grad: Tensor, _: float) -> Tensor:
    """The product of the others. Zeros and infinities are set aside, and never divided by."""

    def others(terms: Tensor) -> Tensor:
        return bins.totals(terms) - terms

    # In f64, so that the whole product does not overflow where the others' would not.
    wide = items.double()
    is_zero, is_infinite = wide == 0, wide.isinf()
    factors = torch.where(is_infinite, wide.sign(), wide.masked_fill(is_zero, 1))
    product = bins.spread(bins.reduce(factors, "prod")) / factors
    product = torch.where(others(is_infinite.long()) > 0, product.detach() * math.inf, product)
    # A single other zero stays a factor, for the second derivative.
    zeros = others(is_zero.long())
    zero = others(wide.masked_fill(~is_zero, 0)).masked_fill(zeros > 1, 0)
    return (product * zero.masked_fill(zeros <= 0, 1) * bins.spread(grad)).to(items.dtype)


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


def _divisors(bins: Bins, correction: float, dtype: torch.dtype) -> Tensor:
    counts = bins.counts()
    return (counts.double() - correction).clamp(min=0).masked_fill(counts == 0, 1).to(dtype)


def _variance(bins: Bins, items: Tensor, _: Tensor, grad: Tensor, correction: float) -> Tensor:
    units, scale = _standardized(bins, items)
    slope = grad * (2 / _divisors(bins, correction, items.dtype)) * scale
    return (units - bins.spread(bins.reduce(units, "mean"))) * bins.spread(slope)


def _deviation(bins: Bins, items: Tensor, _: Tensor, grad: Tensor, correction: float) -> Tensor:
    """A deviation of 0 has a gradient of 0, as in `torch.std`."""
    units = _standardized(bins, items)[0]
    mean, deviation = bins.reduce_many(units, "mean,std", correction)
    flat = deviation == 0
    slope = grad / (_divisors(bins, correction, items.dtype) * deviation.masked_fill(flat, 1))
    return (units - bins.spread(mean)) * bins.spread(slope.masked_fill(flat, 0))


def _logsumexp(bins: Bins, items: Tensor, result: Tensor, grad: Tensor, _: float) -> Tensor:
    return bins.reduce(items, "softmax") * bins.spread(grad)


def _softmax(bins: Bins, _items: Tensor, result: Tensor, grad: Tensor, _: float) -> Tensor:
    scaled = grad * result
    return torch.addcmul(scaled, result, bins.totals(scaled), value=-1)


#: Sums and means are not here: their gradients need no items.
_RULES: dict[str, Rule] = {
    "min": _extreme_or_nan,
    "max": _extreme_or_nan,
    "nanmin": _extreme,
    "nanmax": _extreme,
    "prod": _product,
    "var": _variance,
    "std": _deviation,
    "logsumexp": _logsumexp,
    "softmax": _softmax,
}


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(widened(tensor.dtype))


def _plus(total: Tensor | None, term: Tensor) -> Tensor:
    return term if total is None else total + term


def _save_reduce(ctx: Any, inputs: tuple[Any, ...], output: Tensor | Sequence[Tensor]) -> None:
    call = Call(*inputs)
    results, names = [output] if isinstance(output, Tensor) else output, call.reduce.split(",")
    ctx.options, ctx.shape = inputs[4:], call.src.shape
    ctx.dtype = call.src.dtype
    ctx.learns_src = call.src.requires_grad
    ctx.learns_weight = call.weight is not None and call.weight.requires_grad
    # What is not saved may be freed, or changed in place.
    needs_src = ctx.learns_weight or any(name in _RULES and name != "softmax" for name in names)
    needed = [r if name in _RULES else None for name, r in zip(names, results, strict=True)]
    ctx.save_for_backward(call.src if needs_src else None, *inputs[1:4], *needed)


def _reduce_backward(ctx: Any, grads: Tensor | Sequence[Tensor]) -> tuple[Tensor | None, ...]:
    src, index, source, weight, *results = ctx.saved_tensors
    call = Call(src, index, source, weight, *ctx.options)
    names, grads = call.reduce.split(","), [grads] if isinstance(grads, Tensor) else grads
    parts = [p for p in zip(names, results, grads, strict=True) if not REDUCTIONS[p[0]].dtype]
    dtype = parts[0][2].dtype
    sizes = [grad.shape[call.dim] for name, _, grad in parts if name != "softmax"]
    bins = Bins(call, sizes[0] if sizes else call.size, ctx.shape)

    by_bin = by_item = rows = items = None
    if src is not None and any(name in _RULES for name in names):
        # As in the forward pass, each product is rounded to the result's dtype.
        rows = bins.rows(src).to(dtype)
        items = _wide(bins.scale(rows, None if weight is None else weight.to(dtype)))
    for name, result, grad in parts:
        if name == "sum":
            by_bin = _plus(by_bin, grad if weight is None else _wide(grad))
        elif name == "mean":
            by_bin = _plus(by_bin, _wide(grad) / bins.counts().clamp(min=1))
        else:
            values = result if items is None else items  # a softmax reads none
            term = _RULES[name](bins, values, _wide(result), _wide(grad), call.correction)
            by_item = _plus(by_item, term)

    # Autograd rounds each gradient to its input's dtype, once all terms are in.
    of_src = of_weight = None
    scales = None if weight is None else weight.to(widened(dtype).to_real())
    if by_bin is not None:
        by_bin = by_bin.contiguous()
        if ctx.learns_src:
            is_only_spread = source is None and weight is None and by_item is None
            of_src = bins.pull_back(by_bin.to(ctx.dtype) if is_only_spread else by_bin, scales)
        if ctx.learns_weight:
            a, b = (
                torch.view_as_real(t.resolve_conj()) if t.is_complex() else t
                for t in (by_bin, src.to(by_bin.dtype))
            )
            of_weight = ops.edge_dot(a, b, index, source, math.prod(weight.shape[1:]), call.ignore)
    if by_item is not None:
        if ctx.learns_src:
            of_src = _plus(of_src, bins.to_rows(by_item, scales))
        if ctx.learns_weight and rows is not None:
            of_weight = _plus(of_weight, bins.by_head(by_item * rows, weight).sum(-1))
    of_weight = None if of_weight is None else of_weight.reshape(weight.shape)
    return of_src, None, None, of_weight, *[None] * len(ctx.options)


def _save_dot(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.ignore = inputs[5]


def _dot_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, index, source = ctx.saved_tensors
    grad = _wide(grad)
    call = Call(_wide(b), index, source, grad, a.shape[0], 0, ignore=ctx.ignore)
    of_a = ops.reduce(*call) if ctx.needs_input_grad[0] else None
    of_b = Bins(call, call.size).pull_back(_wide(a), grad) if ctx.needs_input_grad[1] else None
    return of_a, of_b, None, None, None, None


def _save_gather(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    src, index, ctx.dim, ctx.ignore = inputs
    ctx.size = src.shape[ctx.dim]
    ctx.save_for_backward(index)


def _gather_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    call = Call(grad, ctx.saved_tensors[0], None, None, ctx.size, ctx.dim, ignore=ctx.ignore)
    return ops.reduce(*call), None, None, None


def _save_totals(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.options = inputs[2:]
    ctx.save_for_backward(inputs[1])


def _totals_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return ops.bin_totals(grad, ctx.saved_tensors[0], *ctx.options), None, None, None, None


def _into(keyset: Any, *arguments: Any) -> None:
    """An outer transform, or an exported program, may want a gradient where the call saw none."""
    if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in arguments):
        raise TypeError("this scatter into out has no gradient: its inputs needed none at the call")
    with torch._C._AutoDispatchBelowAutograd():
        ops.reduce_into.default.redispatch(keyset & torch._C._after_autograd_keyset, *arguments)


def _register(name: str, kernel: Callable[..., object]) -> None:
    """Makes `kernel` an operator's autograd kernel, behind a check for forward-mode derivatives.

    PyTorch would give the result a tangent of 0, and say nothing. Only this kernel is called at
    each level of nested transforms, so only it sees the tangents of the outer ones.
    """
    arguments = [each.name for each in getattr(ops, name).default._schema.arguments]

    def checked(keyset: Any, *values: Any) -> object:
        if forward_ad._current_level >= 0:
            for what, value in zip(arguments, values, strict=True):
                if isinstance(value, Tensor) and forward_ad.unpack_dual(value).tangent is not None:
                    raise TypeError(
                        f"{what} has a tangent: forward-mode derivatives are not supported"
                    )
        return kernel(keyset, *values)

    library.impl(name, checked, "Autograd", with_keyset=True)


def register() -> None:
    table: list[tuple[str, Callable[..., object], Callable[..., None]]] = [
        ("reduce", _reduce_backward, _save_reduce),
        ("reduce_many", _reduce_backward, _save_reduce),
        ("edge_dot", _dot_backward, _save_dot),
        ("gather", _gather_backward, _save_gather),
        ("bin_totals", _totals_backward, _save_totals),
    ]
    for name, backward, save in table:
        _register(name, make_autograd_impl(getattr(ops, name).default, Info(backward, save)))
    _register("reduce_into", _into)
