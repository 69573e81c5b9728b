"""Fused layers for PyTorch Geometric.

>>> model = omnatomic.pyg.accelerate(model)
"""

from typing import TypeVar

from torch.nn import Module
from torch_geometric.nn import Aggregation, MessagePassing

from ._layers import FUSED, Fused

__all__ = ["accelerate", "unfused"]

Model = TypeVar("Model", bound=Module)

_SCATTERS = frozenset(
    ["scatter", "scatter_add", "scatter_add_", "scatter_mean", "index_add", "index_add_", "spmm"]
)


def accelerate(model: Model) -> Model:
    """Has each `GCNConv`, `SAGEConv`, `GINConv`, `GATConv` and `PNAConv` run fused.

    The model is changed in place, and returned. It keeps its parameters, and its outputs and
    gradients up to rounding. A layer, an option or a call that is not known here runs PyG's own
    code: see `unfused`.
    """
    for layer in model.modules():
        if type(layer) in FUSED:
            layer.__class__ = FUSED[type(layer)]
    return model


def unfused(model: Module) -> dict[str, str]:
    """The names of the modules that pass messages with no fused code, each with the reason.

    A reason that lies in the arguments is that of the layer's last call. A model that has no
    `MessagePassing` layer is itself named, as "".
    """
    compiled = {part for each in model.modules() if _is_compiled(each) for part in each.modules()}
    reasons: dict[str, str | None] = {}
    for name, module in model.named_modules():
        if isinstance(module, Fused) and module in compiled:
            reasons[name] = "it is under torch.compile"
        elif isinstance(module, Fused):
            reasons[name] = module.obstacle() or module.last_obstacle
        elif type(module) in FUSED:
            reasons[name] = "it has not been accelerated"
        elif isinstance(module, MessagePassing):
            reasons[name] = f"{type(module).__module__}.{type(module).__name__} has no fused form"
        elif _scatters(module) and not _has_layers(module):
            reasons[name] = "it scatters by itself, with no MessagePassing layer"
    if not _has_layers(model):
        reasons[""] = "it has no MessagePassing layer, so nothing in it is fused"
    return {name: reason for name, reason in reasons.items() if reason}


def _is_compiled(module: Module) -> bool:
    """By `torch.compile(module)`, or by `module.compile()`."""
    return "_orig_mod" in module._modules or module._compiled_call_impl is not None


def _has_layers(module: Module) -> bool:
    return any(isinstance(part, MessagePassing) for part in module.modules())


def _scatters(module: Module) -> bool:
    """Whether its `forward` names a scatter, as the blocks of DimeNet do."""
    code = getattr(type(module).forward, "__code__", None)
    is_named = code is not None and not _SCATTERS.isdisjoint(code.co_names)
    return is_named and not isinstance(module, Aggregation)
