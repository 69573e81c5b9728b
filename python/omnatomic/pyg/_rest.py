"""What an accelerated model replaces outside its layers' message passing.

A replacement takes the module that is running and PyG's own function, and then PyG's arguments.
It calls PyG's function wherever that is as fast.
"""

from collections.abc import Callable
from typing import Any

from torch_geometric import nn, utils
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from . import _edits, _norms, _pooling

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    utils.scatter: _pooling.scatter,
    utils.softmax: _pooling.softmax,
    utils.degree: _pooling.degree,
    gcn_norm: _edits.gcn_norm,
    utils.get_laplacian: _edits.get_laplacian,
    utils.add_self_loops: _edits.add_self_loops,
    utils.add_remaining_self_loops: _edits.add_remaining_self_loops,
    utils.remove_self_loops: _edits.remove_self_loops,
}
#: For the `forward` of exactly these classes.
FORWARDS: dict[type, Callable[..., Any]] = {
    nn.GraphNorm: _norms.graph_norm,
    nn.InstanceNorm: _norms.instance_norm,
    nn.LayerNorm: _norms.layer_norm,
    nn.PairNorm: _norms.pair_norm,
}
