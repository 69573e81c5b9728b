"""PyG's normalisations by graph, in two passes over the nodes each way where PyG takes up to nine.

They are all one formula, whose means are over a graph's nodes, and perhaps its channels too:

    shift = mean(x) * share
    out = (x - shift) / sqrt(mean((x - shift)²) + eps) * weight + bias

A node is to its graph as an edge is to its target, so each pass is a program over edges. The
programs and the derivative are written out, since deriving them at each call would cost more than
the passes do on a usual batch.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from .. import _cache
from .._edges import Edges, Expr
from .._edges.kernel import Launch
from .._edges.program import Output, Program, program_of
from .._torch.dtypes import name_of, widened
from .._torch.edges import run_launch
from . import _sizes
from ._kept import kept
from ._pooling import Original, takes

#: The multiple of `FEWEST_VALUES` from which two passes repay the calls that they take.
_GAINS_FROM = 1 / 4


def _moments(x: Expr) -> list[Output]:
    return [(x, "mean"), (x, "var")]


def _output(x: Expr, shift: Expr, scale: Expr, bias: Expr) -> list[Output]:
    return [((x - shift) * scale + bias, "map")]


def _sums(x: Expr, grad: Expr, shift: Expr) -> list[Output]:
    return [(grad, "sum"), (grad * (x - shift), "sum")]


def _gradient(x: Expr, grad: Expr, shift: Expr, scale: Expr, tilt: Expr, own: Expr) -> list[Output]:
    return [(grad * scale - (x - shift) * tilt + own, "map")]


Pass = Callable[..., list[Output]]
_SIDES: dict[Pass, list[str]] = {
    _moments: ["edge"],
    _output: ["edge", "target", "target", "shared"],
    _sums: ["edge", "edge", "target"],
    _gradient: ["edge", "edge", "target", "target", "target", "target"],
}


@functools.lru_cache
def _program(outputs: Pass, width: int) -> Program:
    leaves = [Expr("operand", (), (1, width), (side,), object()) for side in _SIDES[outputs]]
    return program_of(outputs(*leaves), leaves)[0]


class _Graphs(NamedTuple):
    """The nodes of a batch, by graph. What belongs to a graph is `[graphs, 1, channels]`."""

    edges: Edges
    #: At least 1 each.
    counts: Tensor
    #: That of the work, which is never a half.
    dtype: str

    def run(self, outputs: Pass, *operands: Tensor) -> list[Tensor]:
        program = _program(outputs, operands[0].shape[1])
        return run_launch(Launch(program, self.edges, self.dtype), operands)


class _Formula(NamedTuple):
    eps: float
    #: Whether each of its two means is over the channels too.
    pools_shift: bool = False
    pools_spread: bool = False


class _Statistics(NamedTuple):
    mean: Tensor
    shift: Tensor
    #: What the shift leaves of the mean.
    rest: Tensor
    #: One over the root.
    inverse: Tensor
    scale: Tensor


def _pooled(by_channel: Tensor, pools: bool) -> Tensor:
    return by_channel.mean(2, keepdim=True).expand_as(by_channel) if pools else by_channel


def _statistics(
    graphs: _Graphs, formula: _Formula, x: Tensor, share: Tensor | None, weight: Tensor
) -> _Statistics:
    mean, variance = graphs.run(_moments, x)
    shift = _pooled(mean, formula.pools_shift) if share is None else mean * share
    rest = mean - shift
    spread = _pooled(torch.addcmul(variance, rest, rest), formula.pools_spread)
    inverse = (spread + formula.eps).rsqrt()
    return _Statistics(mean, shift, rest, inverse, inverse * weight)


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        graphs: _Graphs,
        formula: _Formula,
        x: Tensor,
        share: Tensor | None,
        weight: Tensor,
        bias: Tensor,
    ) -> Tensor:
        found = _statistics(graphs, formula, x, share, weight)
        ctx.known = graphs, formula
        ctx.save_for_backward(x, share, weight, *found)
        [out] = graphs.run(_output, x, found.shift, found.scale, bias.unsqueeze(0))
        # In place, since the caller could not change a view.
        return out.squeeze_(1).to(torch.promote_types(x.dtype, weight.dtype))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        graphs, formula = ctx.known
        x, share, weight, *found = ctx.saved_tensors
        # A second derivative must know what the statistics depend on.
        if torch.is_grad_enabled():
            found = list(_statistics(graphs, formula, x, share, weight))
        mean, shift, rest, inverse, scale = found
        sums, products = graphs.run(_sums, x, grad, shift)
        of_weight = products * inverse
        tilt = _pooled(of_weight * scale, formula.pools_spread) * inverse
        of_shift = torch.addcmul(tilt * rest, sums, scale, value=-1)
        of_mean = _pooled(of_shift, formula.pools_shift) if share is None else of_shift * share
        of_x = None
        if ctx.needs_input_grad[2]:
            terms = tilt / graphs.counts, of_mean / graphs.counts
            of_x = graphs.run(_gradient, x, grad, shift, scale, *terms)[0].squeeze(1)
        of_share = None if share is None else (of_shift * mean).sum((0, 1))
        return None, None, of_x, of_share, of_weight.sum((0, 1)), sums.sum((0, 1))


def _grouped(size: int | None, batch: Tensor) -> tuple[Edges, Tensor] | tuple[()]:
    """Nothing if a number is out of range."""
    least, greatest = map(int, batch.aminmax())
    if least < 0 or greatest >= (size or _sizes.MOST_ELEMENTS):
        return ()
    _cache.freeze(batch)
    counts = torch.bincount(batch, minlength=size or 0).clamp_(min=1)
    return Edges(batch, None, len(counts)), counts.view(-1, 1, 1)


def _is_large(x: Any) -> bool:
    return type(x) is Tensor and x.numel() >= _GAINS_FROM * _sizes.FEWEST_VALUES and x.ndim == 2


def _graphs(module: Module, x: Any, batch: Any, size: Any) -> _Graphs | None:
    """`None` where PyG's code is as fast, or has an error to raise."""
    if not (_is_large(x) and takes(x, batch, 0, size)):
        return None
    dtype = x.dtype
    for each in module._parameters.values():
        if each is not None:
            if each.shape != x.shape[1:] or not each.is_cpu:
                return None
            dtype = torch.promote_types(dtype, each.dtype)
    grouped = kept(module, batch, ("graphs", size), functools.partial(_grouped, size))
    return _Graphs(*grouped, name_of(widened(dtype))) if grouped else None


def _affine(module: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    weight = module.weight
    bias = module.bias
    if weight is None or bias is None:
        return x.new_ones(x.shape[1]), x.new_zeros(x.shape[1])
    return weight, bias


def graph_norm(
    module: Any, original: Original, x: Any, batch: Any = None, batch_size: Any = None
) -> Any:
    if batch is None and _is_large(x) and x.is_cpu:
        graphs = _graphs(module, x, x.new_zeros(x.shape[0], dtype=torch.int64), 1)
    else:
        graphs = _graphs(module, x, batch, batch_size)
    if graphs is None:
        return original(module, x, batch, batch_size)
    return _Normalize.apply(graphs, _Formula(module.eps), x, module.mean_scale, *_affine(module, x))


def instance_norm(
    module: Any, original: Original, x: Any, batch: Any = None, batch_size: Any = None
) -> Any:
    measures = module.training or not module.track_running_stats
    graphs = _graphs(module, x, batch, batch_size) if measures else None
    if graphs is None:
        return original(module, x, batch, batch_size)
    if module.running_mean is not None or module.running_var is not None:
        mean, variance = graphs.run(_moments, x.detach())
        unbiased = variance * graphs.counts / (graphs.counts - 1).clamp(min=1)
        for name, by_graph in [("running_mean", mean), ("running_var", unbiased)]:
            if (running := getattr(module, name)) is not None:
                latest = by_graph.mean((0, 1)).to(x.dtype)
                setattr(module, name, (1 - module.momentum) * running + module.momentum * latest)
    return _Normalize.apply(graphs, _Formula(module.eps), x, None, *_affine(module, x))


def layer_norm(
    module: Any, original: Original, x: Any, batch: Any = None, batch_size: Any = None
) -> Any:
    graphs = _graphs(module, x, batch, batch_size) if module.mode == "graph" else None
    if graphs is None:
        return original(module, x, batch, batch_size)
    formula = _Formula(module.eps, pools_shift=True, pools_spread=True)
    return _Normalize.apply(graphs, formula, x, None, *_affine(module, x))


def pair_norm(
    module: Any, original: Original, x: Any, batch: Any = None, batch_size: Any = None
) -> Any:
    is_known = not module.scale_individually and isinstance(module.scale, (int, float))
    graphs = _graphs(module, x, batch, batch_size) if is_known else None
    if graphs is None:
        return original(module, x, batch, batch_size)
    # PyG's spread is a sum over the channels, where the formula has a mean.
    width = x.shape[1]
    formula = _Formula(module.eps / width, pools_spread=True)
    weight = x.new_full([width], module.scale / width**0.5, dtype=widened(x.dtype))
    return _Normalize.apply(graphs, formula, x, None, weight, x.new_zeros(width)).to(x.dtype)
