"""What a user or PyTorch has changed about how a module runs, which a recording would miss."""

import operator
from typing import Any

import torch
from torch.nn import Module
from torch.nn.modules import module as torch_module
from torch_geometric.nn import MessagePassing

_KINDS = ["forward_pre_hooks", "forward_hooks", "backward_pre_hooks", "backward_hooks"]
_STEPS = ["propagate", "message", "aggregate", "message_and_aggregate", "edge_update"]
_module_hooks = operator.attrgetter(*[f"_{kind}" for kind in _KINDS])
_global_hooks = operator.attrgetter(*[f"_global_{kind}" for kind in _KINDS])
_step_hooks = operator.attrgetter(*[f"_{step}_{kind}" for step in _STEPS for kind in _KINDS[:2]])

TRANSFORMED = "it is being traced or transformed"

_LIBRARIES = ("torch_geometric.", "torch.", "omnatomic.")


def is_stock(function: object) -> bool:
    """Whether it is PyG's, PyTorch's or ours."""
    # `functools.wraps` copies `__module__`, but not the globals.
    names = getattr(function, "__globals__", {})
    # What PyG generates for a layer is named after the layer's module.
    return names.get("__name__", "").startswith(_LIBRARIES) or "CollectArgs" in names


def method_of(layer: MessagePassing, name: str) -> Any:
    """The one that would run if the layer were not accelerated."""
    return vars(layer).get(name) or getattr(layer._unaccelerated, name)


def _parts(module: Module) -> list[Module]:
    """`module.modules()`, which takes longer since it also makes their names."""
    found = [module]
    for part in found:
        found += [each for each in part._modules.values() if each is not None and each not in found]
    return found


def has_hooks(module: Module) -> bool:
    return any(_module_hooks(module))


def is_untouched(aggregation: Module) -> bool:
    """Whether nobody would notice if it, and those within it, were not called."""
    return not any(
        has_hooks(part) or not all(is_stock(getattr(part, name)) for name in ["forward", "reduce"])
        for part in _parts(aggregation)
        if hasattr(part, "reduce")
    )


def of_layer(layer: MessagePassing) -> str | None:
    """What keeps the layer from being recorded, whatever its arguments."""
    if layer.explain:
        return "it is being explained"
    if layer.decomposed_layers != 1:
        return "it has decomposed_layers"
    if any(_step_hooks(layer)):
        return "it has a hook on its message passing"
    if any(_global_hooks(torch_module)):
        return "there is a hook on all modules"
    if not is_stock(method_of(layer, "_index_select")):
        return "its _index_select has been replaced"
    for part in _parts(layer)[1:]:
        # Such a hook is an `autograd.Function` around the part's arguments, which need rows.
        if part._backward_hooks or part._backward_pre_hooks:
            return f"it has a backward hook on its {type(part).__name__}"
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
