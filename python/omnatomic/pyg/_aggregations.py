"""PyG's aggregation modules as reductions."""

import math
from collections.abc import Callable, Sequence

from torch import Tensor
from torch_geometric.nn import aggr

_NAMES = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MinAggregation: "min",
    aggr.MaxAggregation: "max",
    aggr.VarAggregation: "var",
    aggr.StdAggregation: "var",
}
#: PyG gives a deviation of 0 to a variance up to this.
_FLAT = 1e-5

#: The factor of each of PNA's scalers, from the aggregation module and the degrees.
SCALERS: dict[str, Callable[[aggr.Aggregation, Tensor], Tensor | None]] = {
    "identity": lambda module, degrees: None,
    "amplification": lambda module, degrees: (degrees + 1).log() / module.avg_deg_log,
    "attenuation": lambda module, degrees: module.avg_deg_log / (degrees.clamp(min=1) + 1).log(),
    "linear": lambda module, degrees: degrees / module.avg_deg_lin,
    "inverse_linear": lambda module, degrees: module.avg_deg_lin / degrees.clamp(min=1),
}


def _parts(module: aggr.Aggregation) -> list[aggr.Aggregation]:
    return list(module.aggrs) if type(module) is aggr.MultiAggregation else [module]


def obstacle(module: aggr.Aggregation) -> str | None:
    for part in _parts(module):
        if type(part) not in _NAMES:
            return f"{type(part).__name__} has no fused form"
        if _NAMES[type(part)] == "var" and getattr(part, "var_aggr", part).semi_grad:
            return "semi_grad has no fused form"
    return None


def is_linear(module: aggr.Aggregation) -> bool:
    """Whether it is one sum or mean, whose gradient needs no row for each edge."""
    return type(module) in (aggr.SumAggregation, aggr.MeanAggregation)


def names(module: aggr.Aggregation) -> list[str]:
    """The reductions that `finish` needs."""
    return [_NAMES[type(part)] for part in _parts(module)]


def finish(module: aggr.Aggregation, results: Sequence[Tensor]) -> Tensor:
    results = [
        _deviation(result) if type(part) is aggr.StdAggregation else result
        for part, result in zip(_parts(module), results, strict=True)
    ]
    combined: Tensor = module.combine(results) if len(results) > 1 else results[0]
    return combined


def _deviation(variance: Tensor) -> Tensor:
    deviation = variance.clamp(min=_FLAT).sqrt()
    return deviation.masked_fill(deviation <= math.sqrt(_FLAT), 0)
