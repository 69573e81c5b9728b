"""What a user or PyTorch has changed about how a module runs, which fused code would miss."""

import operator
from collections.abc import Iterable

import torch
from torch.nn import Module
from torch.nn.modules import module as torch_module
from torch_geometric.nn import MessagePassing

_KINDS = ["forward_pre_hooks", "forward_hooks", "backward_pre_hooks", "backward_hooks"]
_STEPS = ["propagate", "message", "aggregate", "edge_update"]
_module_hooks = operator.attrgetter(*[f"_{kind}" for kind in _KINDS])
_global_hooks = operator.attrgetter(*[f"_global_{kind}" for kind in _KINDS])
_step_hooks = operator.attrgetter(*[f"_{step}_{kind}" for step in _STEPS for kind in _KINDS[:2]])

_MODULE_METHODS = ["forward", "reduce"]
_LAYER_METHODS = [*_STEPS, "forward", "update", "edge_updater", "collect", "edge_collect"]
_LIBRARIES = ("torch_geometric.", "torch.", "omnatomic.")


def _is_stock(function: object) -> bool:
    # `functools.wraps` copies `__module__`, but not the globals.
    home: str = getattr(function, "__globals__", {}).get("__name__", "")
    return home.startswith(_LIBRARIES)


def _has_replaced(module: Module, classes: Iterable[type], names: list[str]) -> bool:
    own = vars(module)
    # PyG itself binds one of its forms of `propagate` to a layer that was explained.
    if any(name in own and not _is_own_propagate(module, own[name]) for name in names):
        return True
    methods = (getattr(each, name, None) for each in classes for name in names)
    return not all(method is None or _is_stock(method) for method in methods)


def _is_own_propagate(module: Module, method: object) -> bool:
    is_bound = getattr(method, "__self__", None) is module
    return is_bound and _is_stock(method) and getattr(method, "__name__", "") == "propagate"


def of_layer(layer: MessagePassing, stock: type, skipped: Iterable[Module]) -> str | None:
    """`stock` is PyG's class of the layer, and `skipped` the parts that fused code never calls."""
    if any(_step_hooks(layer)):
        return "it has a hook on its message passing"
    if any(_global_hooks(torch_module)):
        return "there is a hook on all modules"
    if _has_replaced(layer, [type(layer), stock], _LAYER_METHODS):
        return "one of its methods has been replaced"
    for part in skipped:
        if any(_module_hooks(part)):
            return f"it has a hook on its {type(part).__name__}"
        if _has_replaced(part, [type(part)], _MODULE_METHODS):
            return f"a method of its {type(part).__name__} has been replaced"
    return None


def is_transformed() -> bool:
    """Whether PyTorch is doing anything but run the model: a kept plan would hide from it."""
    return bool(
        torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def may_be_recomputed() -> bool:
    """True in both passes of a checkpoint, whose second must save what its first did."""
    return torch._C._autograd._top_saved_tensors_default_hooks(False) is not None
