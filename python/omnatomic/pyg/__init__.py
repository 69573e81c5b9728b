"""Fused layers for PyTorch Geometric.

>>> model = omnatomic.pyg.accelerate(model)
"""

from typing import TypeVar

from torch.nn import Module
from torch_geometric.nn import MessagePassing

from ._layers import FUSED, Fused

__all__ = ["accelerate", "unfused"]

Model = TypeVar("Model", bound=Module)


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
    """The names of the message-passing layers that run PyG's own code, each with the reason.

    A reason that lies in the arguments is that of the layer's last call.
    """
    reasons = {}
    for name, layer in model.named_modules():
        if isinstance(layer, Fused):
            reasons[name] = layer.obstacle() or layer.last_obstacle
        elif type(layer) in FUSED:
            reasons[name] = "it has not been accelerated"
        elif isinstance(layer, MessagePassing):
            reasons[name] = f"{type(layer).__module__}.{type(layer).__name__} has no fused form"
    return {name: reason for name, reason in reasons.items() if reason}
