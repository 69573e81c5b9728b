"""The operators' backward passes. Each is made of differentiable steps, so it has one too."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._library.autograd import Info, make_autograd_impl
from torch.autograd import forward_ad

from .._call import ARRAYS, Call
from .._reductions import reductions_of
from . import edges, gathered
from .bins import Bins
from .derivatives import RULES, Step
from .dtypes import wide
from .operators import library, ops

Tensors = Tensor | Sequence[Tensor]
_NO_ARRAYS: dict[str, Any] = dict.fromkeys(ARRAYS)


def _listed(tensors: Any) -> Sequence[Tensor]:
    return tensors if isinstance(tensors, (list, tuple)) else [tensors]


def _plus(total: Tensor | None, term: Tensor) -> Tensor:
    return term if total is None else total + term


def _save_reduce(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
    call = Call(*inputs)
    ctx.call = call._replace(**_NO_ARRAYS)
    ctx.shape = call.src.shape
    ctx.dtype = call.src.dtype
    ctx.learns_src = call.src.requires_grad
    ctx.learns_weight = call.weight is not None and call.weight.requires_grad
    # What is not saved may be freed, or changed in place.
    needs_src = ctx.learns_weight
    results = []
    for reduction, result in zip(reductions_of(call.reduce), _listed(output), strict=True):
        rule = RULES.get(reduction.derivative)
        needs_src |= rule is not None and rule.reads_items
        results.append(result if rule is not None and rule.reads_result else None)
    ctx.save_for_backward(
        call.src if needs_src else None, call.bins, call.source, call.weight, *results
    )


def _reduce_backward(ctx: Any, grads: Tensors) -> tuple[Tensor | None, ...]:
    """Autograd rounds each gradient to its input's dtype, once all terms are in."""
    src, index, source, weight, *results = ctx.saved_tensors
    call = ctx.call._replace(src=src, bins=index, source=source, weight=weight)
    parts = list(zip(reductions_of(call.reduce), results, _listed(grads), strict=True))
    sizes = [grad.shape[call.dim] for reduction, _, grad in parts if not reduction.is_per_item]
    bins = Bins(call, sizes[0] if sizes else call.size, ctx.shape)
    parts = [part for part in parts if part[0].derivative != "none"]
    learns = ctx.learns_src, ctx.learns_weight
    found: list[Tensor | None] = [None, None]
    if source is None and weight is None:
        by_bin, found[0] = _apply_rules(call, bins, parts)
        if by_bin is not None:
            by_bin = by_bin.to(ctx.dtype) if found[0] is None else by_bin
            found[0] = _plus(found[0], bins.spread(by_bin.contiguous()))
    elif not all(RULES[part[0].derivative].is_by_bin for part in parts):
        found = gathered.of_any(call, bins, parts, learns)
    elif (by_bin := _apply_rules(call, bins, parts)[0]) is not None:
        found = gathered.of_sum(call, bins, by_bin, learns)
    return tuple(map({"src": found[0], "weight": found[1]}.get, Call._fields))


def _apply_rules(
    call: Call, bins: Bins, parts: Sequence[gathered.Part]
) -> tuple[Tensor | None, Tensor | None]:
    """The items' gradient in two terms: one with a row for each bin, and one for each item."""
    by_bin = by_item = None
    items: dict[torch.dtype, Tensor] = {}
    for reduction, result, grad in parts:
        rule = RULES[reduction.derivative]
        if rule.reads_items and grad.dtype not in items:
            items[grad.dtype] = wide(bins.rows(call.src.to(grad.dtype)))
        step = Step(
            bins=bins,
            grad=grad if rule.is_by_bin else wide(grad),
            items=items.get(grad.dtype),
            result=None if result is None else wide(result),
            correction=call.correction,
        )
        if rule.is_by_bin:
            by_bin = _plus(by_bin, rule.apply(step))
        else:
            by_item = _plus(by_item, rule.apply(step))
    return by_bin, by_item


def _save_dot(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.ignore = inputs[5]


def _dot_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, index, source = ctx.saved_tensors
    grad = wide(grad)
    call = Call(wide(b), index, source=source, weight=grad, size=a.shape[0], ignore=ctx.ignore)
    of_a = ops.reduce(*call) if ctx.needs_input_grad[0] else None
    of_b = Bins(call, call.size).pull_back(wide(a), grad) if ctx.needs_input_grad[1] else None
    return of_a, of_b, None, None, None, None


def _save_gather(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    src, index, ctx.dim, ctx.ignore = inputs
    ctx.size = src.shape[ctx.dim]
    ctx.save_for_backward(index)


def _gather_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    call = Call(grad, ctx.saved_tensors[0], size=ctx.size, dim=ctx.dim, ignore=ctx.ignore)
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
                tensors = [each for each in _listed(value) if isinstance(each, Tensor)]
                if any(forward_ad.unpack_dual(each).tangent is not None for each in tensors):
                    raise TypeError(
                        f"{what} has a tangent: forward-mode derivatives are not supported"
                    )
        return kernel(keyset, *values)

    library.impl(name, checked, "Autograd", with_keyset=True)


def register_backward(name: str, backward: Callable[..., Any], save: Callable[..., None]) -> None:
    _register(name, make_autograd_impl(getattr(ops, name).default, Info(backward, save)))


def register() -> None:
    table: list[tuple[str, Callable[..., object], Callable[..., None]]] = [
        ("reduce", _reduce_backward, _save_reduce),
        ("reduce_many", _reduce_backward, _save_reduce),
        ("edge_dot", _dot_backward, _save_dot),
        ("gather", _gather_backward, _save_gather),
        ("bin_totals", _totals_backward, _save_totals),
    ]
    for name, backward, save in table:
        register_backward(name, backward, save)
    _register("reduce_into", _into)
    _register("edges", edges.autograd_kernel)
