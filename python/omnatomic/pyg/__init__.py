"""Fused message passing for PyTorch Geometric.

>>> model = omnatomic.pyg.accelerate(model)
"""

from typing import TypeVar

import torch_geometric
from torch.nn import Module
from torch.nn.utils.parametrize import type_before_parametrizations
from torch_geometric.nn import Aggregation, MessagePassing

from . import _changes, _classes, _rest
from ._passing import REASONS

__all__ = ["accelerate", "unfused"]

Model = TypeVar("Model", bound=Module)

_SCATTERS = frozenset(
    ["scatter", "scatter_add", "scatter_add_", "scatter_mean", "index_add", "index_add_", "spmm"]
)


def accelerate(model: Model) -> Model:
    """Has each `MessagePassing` layer run with no tensor that has a wide row for each edge.

    The model is changed in place, and returned. It keeps its parameters, and its outputs and
    gradients up to rounding. What cannot be fused runs PyG's own code: see `unfused`.
    """
    _accelerate(model, is_outermost=True)
    return model


def _accelerate(module: Module, is_outermost: bool) -> None:
    """A module gets a scope if it may be called by itself, and may then call PyG's functions."""
    kind = type_before_parametrizations(module)
    is_pytorchs = kind.__module__.startswith("torch.")
    if not is_pytorchs and (is_outermost or kind in _rest.FORWARDS or _has_layers(module)):
        _classes.adopt(module)
    for child in module.children():
        _accelerate(child, is_outermost and is_pytorchs)


def unfused(model: Module) -> dict[str, str]:
    """The layers that made a tensor with a wide row for each edge in their last call, by name.

    Each has the reason, which starts with the operator's name if it was an operator that needed
    the rows. A model that has no `MessagePassing` layer is itself named, as "".
    """
    reasons = {name: _reason(module) for name, module in model.named_modules()}
    if not _has_layers(model):
        reasons[""] = "it has no MessagePassing layer, so no message in it is fused"
    return {name: reason for name, reason in reasons.items() if reason}


def _reason(module: Module) -> str | None:
    if isinstance(module, _classes.Layer):
        return _changes.of_layer(module) or REASONS.get(module)
    if isinstance(module, MessagePassing):
        if not _classes.is_known_release():
            return f"PyG {torch_geometric.__version__} is not a release that omnatomic knows"
        return "it has not been accelerated"
    if _scatters(module) and not _has_layers(module):
        return "it scatters by itself, with no MessagePassing layer"
    return None


def _has_layers(module: Module) -> bool:
    return any(isinstance(part, MessagePassing) for part in module.modules())


def _scatters(module: Module) -> bool:
    """Whether its `forward` names a scatter, as the blocks of DimeNet do."""
    code = getattr(type(module).forward, "__code__", None)
    is_named = code is not None and not _SCATTERS.isdisjoint(code.co_names)
    is_known = isinstance(module, (Aggregation, *_rest.FORWARDS))
    return is_named and not is_known
