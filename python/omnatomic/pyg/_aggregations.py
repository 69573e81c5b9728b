"""What takes the place of PyG's scatters and aggregations while a layer is being recorded.

Each gets the recording, and the function to which it passes a call that is not over the targets of
the recorded edges. Aggregations that are written with `scatter` and `softmax` need no entry.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric import utils
from torch_geometric.nn import aggr

from .. import _lazy
from .._torch.dtypes import wide
from . import _changes
from ._choice import NARROW
from ._passing import Passing

Onward = Callable[..., Any]

_REDUCTIONS = {
    "sum": "sum",
    "add": "sum",
    "mean": "mean",
    "min": "min",
    "amin": "min",
    "max": "max",
    "amax": "max",
    "mul": "prod",
}
_MODULES = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MinAggregation: "min",
    aggr.MaxAggregation: "max",
    aggr.MulAggregation: "prod",
    aggr.VarAggregation: "var",
    aggr.StdAggregation: "var",
}
#: PyG gives a deviation of 0 to a variance up to this.
_FLAT = 1e-5


def _is_by_target(passing: Passing, items: Any, index: Any, dim: int, size: int | None) -> bool:
    """Whether the call groups a row for each edge by the edges' targets."""
    edges = passing.edges
    return (
        isinstance(items, Tensor)
        and items.is_floating_point()
        and items.ndim > 0
        and dim in (0, -items.ndim)
        and passing.side_of(index) == "target"
        and items.shape[0] == index.shape[0]
        and items.device == index.device
        and (size is None or size == edges.size)
    )


def _reduce(passing: Passing, items: Tensor, names: Any) -> Any:
    if not _lazy.is_lazy(items) and not passing.reasons and items.shape[1:].numel() > NARROW:
        passing.reasons.append("scatter was given rows that were not made from x_i or x_j")
    return _lazy.reduce(items, passing.edges, names)


def _real(items: Any, operator: str) -> Any:
    """For a call that cannot be recorded, which is then the one to blame."""
    return _lazy.real(items, f"{operator}, other than a reduction of floats by target,")


def _scatter(
    passing: Passing,
    onward: Onward,
    src: Tensor,
    index: Tensor,
    dim: int = 0,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Any:
    if reduce not in _REDUCTIONS or not _is_by_target(passing, src, index, dim, dim_size):
        return onward(_real(src, "scatter"), index, dim, dim_size, reduce)
    result = _reduce(passing, src, _REDUCTIONS[reduce])
    return result if dim_size is not None else result[: int(index.max()) + 1]


def _softmax(
    passing: Passing,
    onward: Onward,
    src: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    num_nodes: int | None = None,
    dim: int = 0,
) -> Any:
    if not _is_by_target(passing, src, index, dim, num_nodes):
        return onward(_real(src, "softmax"), index, ptr, num_nodes, dim)
    return _lazy.softmax(src, passing.edges)


def _is_replaceable(
    passing: Passing, module: aggr.Aggregation, x: Tensor, index: Any, dim: int, size: int | None
) -> bool:
    """Whether it is by target, and it and all within it have the whole gradient and no observer."""
    if size is None or not _is_by_target(passing, x, index, dim, size):
        return False
    is_whole = not any(getattr(part, "semi_grad", False) for part in module.modules())
    return is_whole and _changes.is_untouched(module)


def _variance(
    passing: Passing,
    onward: Onward,
    self: aggr.Aggregation,
    x: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    dim_size: int | None = None,
    dim: int = -2,
) -> Any:
    """PyG subtracts the squared mean from the mean square, which takes two passes and cancels."""
    if _is_replaceable(passing, self, x, index, dim, dim_size):
        return _reduce(passing, x, "var")
    return onward(self, x, index, ptr, dim_size, dim)


def _several(
    passing: Passing,
    onward: Onward,
    self: aggr.MultiAggregation,
    x: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    dim_size: int | None = None,
    dim: int = -2,
) -> Any:
    """All that are reductions come from one pass."""
    names = list(dict.fromkeys(_MODULES[type(p)] for p in self.aggrs if type(p) in _MODULES))
    if not (names and _is_replaceable(passing, self, x, index, dim, dim_size)):
        return onward(self, x, index, ptr, dim_size, dim)
    reduced = dict(zip(names, _reduce(passing, x, names), strict=True))

    def result_of(part: aggr.Aggregation) -> Any:
        if type(part) not in _MODULES:
            return part(x, index, ptr, dim_size, dim)
        result = reduced[_MODULES[type(part)]]
        return _deviation(result) if type(part) is aggr.StdAggregation else result

    return self.combine([result_of(part) for part in self.aggrs])


def _deviation(variance: Tensor) -> Tensor:
    deviation = variance.clamp(min=_FLAT).sqrt()
    return deviation.masked_fill(deviation <= math.sqrt(_FLAT), 0)


def _scaled(
    passing: Passing, onward: Onward, self: aggr.Aggregation, x: Tensor, *args: Any, **kwargs: Any
) -> Any:
    """PyG counts the degrees in the dtype of the messages, and halves cannot count far."""
    if not (x.is_floating_point() and x.element_size() == 2 and _changes.is_untouched(self)):
        return onward(self, x, *args, **kwargs)
    dtype = torch.promote_types(x.dtype, self.avg_deg_log.dtype)
    is_scaled = any(name != "identity" for name in self.scaler)
    return onward(self, wide(x), *args, **kwargs).to(dtype if is_scaled else x.dtype)


FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    utils.scatter: _scatter,
    utils.softmax: _softmax,
    aggr.VarAggregation.forward: _variance,
    aggr.MultiAggregation.forward: _several,
    aggr.DegreeScalerAggregation.forward: _scaled,
}
