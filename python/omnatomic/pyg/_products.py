"""A message that only copies or scales the source's row, run as one sparse product.

Recording costs about a millisecond, which is all that such a layer takes on a graph of middling
size. So a `message` whose instructions are those of a form below goes straight to the engine.
"""

import dis
import functools
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing, aggr

from .. import _engine
from .._call import Call
from .._edges import Edges
from .._lazy.facts import degrees
from .._torch import memory, runner
from .._torch.dtypes import wide
from .._torch.lending import frozen_twin
from . import _changes
from ._choice import is_dense

#: Each message, with the axes that its weights have.
_FORMS: dict[Callable[..., Tensor], int] = {
    lambda self, x_j: x_j: 0,
    lambda self, x_j, weight: weight.view(-1, 1) * x_j: 1,
    lambda self, x_j, weight: weight.unsqueeze(-1) * x_j: 2,
    lambda self, x_j, weight: x_j * weight.unsqueeze(-1): 2,
}
_REDUCTIONS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MinAggregation: "min",
    aggr.MaxAggregation: "max",
}
#: What a product leaves out, and so must be as PyG wrote it.
_SKIPPED = ["aggregate", "update", "_collect", "_lift"]


def _scaled_if_weighted(self: Any, x_j: Tensor, weight: Tensor | None) -> Tensor:
    return x_j if weight is None else weight.view(-1, 1) * x_j


_FORMS[_scaled_if_weighted] = 1


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    """Without the names of its arguments."""
    steps = dis.get_instructions(code)
    return [(s.opname, s.arg if s.opcode in dis.haslocal else s.argval) for s in steps]


@functools.lru_cache(256)
def _form_of(code: CodeType) -> Callable[..., Tensor] | None:
    names = code.co_varnames
    if len(names) != code.co_argcount or [n[-2:] for n in names if n[-2:] in ("_i", "_j")] != [
        "_j"
    ]:
        return None
    for form in _FORMS:
        if len(names) == form.__code__.co_argcount and names[1].endswith("_j"):
            if _instructions(code) == _instructions(form.__code__):
                return form
    return None


def _is_pygs(layer: MessagePassing) -> bool:
    """Whether all but its message is as PyG wrote it."""
    for name in _SKIPPED:
        method = _changes.method_of(layer, name)
        if method is not vars(MessagePassing)[name] or not _changes.is_stock(method):
            return False
    is_stock = _changes.is_stock(layer._unaccelerated.propagate)
    return is_stock and _changes.is_untouched(layer.aggr_module)


class Product(NamedTuple):
    sources: Tensor
    #: That of the nodes. Those before it are a batch of features for one graph.
    axis: int
    weight: Tensor | None
    reduction: str

    def run(self, edges: Edges) -> Tensor:
        x, axis, weight, name = self
        if axis:
            moved = x.movedim(axis, 0)
            rows = Product(moved.flatten(1), 0, weight, name).run(edges)
            return rows.view(-1, *moved.shape[1:]).movedim(0, axis).contiguous()
        if weight is not None and weight.dtype != x.dtype:
            dtype = torch.promote_types(x.dtype, weight.dtype)
            x = x.to(dtype)
            weight = weight.to(dtype)
        is_fixed = weight is None or not weight.requires_grad
        if is_fixed and name in ("sum", "mean"):
            return _Sum.apply(x, weight, edges, name)  # type: ignore[no-any-return]
        # The backward pass reads it, and its owner may change it, as in `x += layer(x)`.
        x = x.clone() if torch.is_grad_enabled() else x
        return runner.reduce(_call(x, weight, edges, name))[0]  # type: ignore[no-any-return]


def weight_axes(layer: MessagePassing) -> int | None:
    """`None` unless its message and its aggregation are those of a product."""
    code = getattr(getattr(layer.message, "__func__", None), "__code__", None)
    form = code and _form_of(code)
    return _FORMS[form] if form and type(layer.aggr_module) in _REDUCTIONS else None


def of(layer: MessagePassing, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Product | None:
    """The product that this call of `propagate` is, if it is one. PyG names what is amiss."""
    if len(args) != 1 or weight_axes(layer) is None:
        return None
    code = layer.message.__code__
    form: Any = _form_of(code)
    name, *weights = code.co_varnames[1:]
    x: Any = kwargs.get(name[:-2])
    ends = x if isinstance(x, (tuple, list)) else [x]
    # PyG's two forms of `propagate` disagree on a pair that flows backwards.
    if ends is x and (len(ends) != 2 or layer.flow != "source_to_target"):
        return None
    x = ends[0]
    if not (is_dense(x) and x.is_floating_point() and x.numel()):
        return None
    axis = layer.node_dim % x.ndim if -x.ndim <= layer.node_dim < x.ndim else None
    weight: Any = kwargs.get(weights[0], ...) if weights else None
    if weight is None:
        fits = not weights or form is _scaled_if_weighted
    else:
        heads = x.shape[1:-1] if _FORMS[form] == 2 else ()
        fits = is_dense(weight) and weight.is_floating_point() and weight.device == x.device
        fits = fits and weight.shape == (args[0].shape[1], *heads)
        # The weights must broadcast as they seem to.
        fits = fits and axis == x.ndim - 1 - _FORMS[form] and (not heads or axis == 0)
    if axis is None or not (fits and _is_pygs(layer)):
        return None
    if kwargs.get("size") is not None or type(args[0]) is not Tensor:
        size = layer._check_input(args[0], kwargs.get("size"))
        for end, nodes in enumerate(ends, layer.flow != "source_to_target"):
            if isinstance(nodes, Tensor):
                layer._set_size(size, end, nodes)
    return Product(x, axis, weight, _REDUCTIONS[type(layer.aggr_module)])


def _call(x: Tensor, weight: Tensor | None, edges: Edges, name: str) -> Call:
    return Call(x, edges.index, edges.source, weight, edges.size, reduce=name)


def _computed(x: Tensor, weight: Tensor | None, edges: Edges, name: str) -> Tensor:
    # The plan of kept weights has them in its own order.
    if weight is not None and (twin := frozen_twin(weight)) is not None:
        weight = twin if twin.shape == weight.shape else weight
    result: Tensor = _engine.reduce(_call(x, weight, edges, name), memory)[0]
    return result


class _Sum(torch.autograd.Function):
    """Or a mean, with weights that do not learn. An operator's dispatch would cost more than it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor | None, edges: Edges, name: str) -> Tensor:
        ctx.save_for_backward(weight)
        ctx.known = edges, x.shape[0], name
        return _computed(x, weight, edges, name)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        (weight,) = ctx.saved_tensors
        edges, sources, name = ctx.known
        share = grad
        if name == "mean":
            counts = degrees(edges.index, edges.size).clamp(min=1)
            share = wide(grad) / counts.view(-1, *[1] * (grad.ndim - 1))
            weight = None if weight is None else wide(weight)
        arguments = share, weight, edges.transposed(sources), "sum"
        # Only an operator takes the batch of gradients of a vectorised Jacobian.
        if torch._C._functorch.is_legacy_batchedtensor(grad) or _changes.is_transformed():
            total = runner.reduce(_call(*arguments))[0]
        else:
            total = (_Sum.apply if torch.is_grad_enabled() else _computed)(*arguments)
        return total.to(grad.dtype), None, None, None
