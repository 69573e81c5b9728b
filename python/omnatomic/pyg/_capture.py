"""Lets a CUDA graph capture the layers that replace the self-loops of their graph.

PyG drops the loops that it finds before adding its own, and waits for their number, which a
capture cannot do.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.nn import functional
from torch_geometric import nn

from .._torch import memory
from . import _changes
from ._choice import CAPTURED, is_dense
from ._scope import scope_of

LAYERS = (nn.GCNConv, nn.GATConv, nn.GATv2Conv)
_PLAIN = (Tensor, torch.nn.Parameter)


def forward_of(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock.forward)
    def forward(self: Any, x: Any, edge_index: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_dynamo_compiling() and type(x) in _PLAIN and memory.is_captured(x):
            is_bare = all(each is None for each in (*args, *kwargs.values()))
            if is_bare and _replaces_loops(self) and _is_homogeneous(x, edge_index):
                return _with_fixed_loops(stock, self, x, edge_index)
        return stock.forward(self, x, edge_index, *args, **kwargs)

    return forward


def _replaces_loops(layer: Any) -> bool:
    if isinstance(layer, nn.GCNConv) and (
        layer.cached or layer._cached_edge_index is not None or not layer.normalize
    ):
        return False
    # What has been changed could notice the spare node.
    methods = ["propagate", "message", "aggregate", "update", "edge_updater", "edge_update"]
    is_stock = all(_changes.is_stock(getattr(layer, name)) for name in methods)
    is_stock = is_stock and _changes.is_untouched(layer.aggr_module)
    return bool(layer.add_self_loops) and is_stock and not _changes.of_layer(layer)


def _is_homogeneous(x: Tensor, edge_index: Any) -> bool:
    return x.ndim == 2 and is_dense(edge_index) and edge_index.shape[:-1] == (2,)


def _with_fixed_loops(stock: Any, layer: Any, x: Tensor, edge_index: Tensor) -> Any:
    """PyG's `forward`, with the loops that it would drop moved to a spare node."""
    spare = x.shape[0]
    edges = edge_index.masked_fill(edge_index == spare, spare + 1)  # which stays out of range
    edges = edges.masked_fill(edge_index[0] == edge_index[1], spare)
    loops = torch.arange(spare, device=x.device).expand(2, -1)
    twin = copy.copy(layer)
    twin.add_self_loops = False
    if scope := scope_of(layer):
        scope.reason = CAPTURED
    padded = functional.pad(x, [0, 0, 0, 1])
    return stock.forward(twin, padded, torch.cat([edges, loops], 1))[:spare]
