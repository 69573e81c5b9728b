"""PyG's stock `MessagePassing` layers, each with a way to make it and to call it.

The tests and the benchmarks share this list. `NEEDS_EXTENSION` has the layers that it leaves out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Linear, Module, ReLU, Sequential
from torch_geometric import nn

#: These run only with pyg-lib, torch-sparse or another compiled package.
NEEDS_EXTENSION = ["DynamicEdgeConv", "FusedGATConv", "GravNetConv", "PANConv", "SplineConv"]

EDGE_WIDTH = 8
RELATIONS = 3
_KIND = "node", "to", "node"
_METADATA = ["node"], [_KIND]


class Case(NamedTuple):
    #: Takes the width of the features, which is a multiple of 4.
    make: Callable[[int], Module]
    #: Takes the features and the edges, and gives all the arguments of a call.
    arguments: Callable[[Tensor, Tensor], tuple[Any, ...]] = lambda x, edges: (x, edges)
    #: What a message does: "copy" or scale a row, "elementwise" work with dots and softmax, or run
    #: a "network".
    kind: str = "copy"


def _mlp(inputs: int, outputs: int) -> Module:
    return Sequential(Linear(inputs, outputs), ReLU(), Linear(outputs, outputs))


def _rows(x: Tensor, *shape: int) -> Tensor:
    """They need a gradient if the features do."""
    return torch.rand(shape, dtype=x.dtype).requires_grad_(x.requires_grad)


def _attributes(width: int | None = EDGE_WIDTH) -> Callable[[Tensor, Tensor], tuple[Any, ...]]:
    return lambda x, edges: (x, edges, _rows(x, edges.shape[1], width or x.shape[1]))


def _kinds(count: int) -> Tensor:
    return torch.randint(RELATIONS, (count,))


def _relations(x: Tensor, edges: Tensor) -> tuple[Any, ...]:
    return x, edges, _kinds(edges.shape[1])


def _positions(x: Tensor, edges: Tensor) -> tuple[Any, ...]:
    return x, _rows(x, len(x), 3), edges


def _with_first(x: Tensor, edges: Tensor) -> tuple[Any, ...]:
    return x, _rows(x, *x.shape), edges


def _dicts(x: Tensor, edges: Tensor) -> tuple[Any, ...]:
    return {"node": x}, {_KIND: edges}


def _heat(x: Tensor, edges: Tensor) -> tuple[Any, ...]:
    count = edges.shape[1]
    return x, edges, _kinds(len(x)), _kinds(count), _rows(x, count, EDGE_WIDTH)


def _pna(width: int) -> Module:
    aggregators = ["mean", "min", "max", "std"]
    scalers = ["identity", "amplification", "attenuation"]
    return nn.PNAConv(width, width, aggregators, scalers, torch.tensor([1, 2, 5, 3]))


def _nn_conv(width: int) -> Module:
    return nn.NNConv(width, 4, Linear(EDGE_WIDTH, 4 * width))


LAYERS: dict[str, Case] = {
    "AGNNConv": Case(lambda w: nn.AGNNConv(), kind="elementwise"),
    "APPNP": Case(lambda w: nn.APPNP(2, 0.1)),
    "ARMAConv": Case(lambda w: nn.ARMAConv(w, w)),
    "CGConv": Case(lambda w: nn.CGConv(w, EDGE_WIDTH), _attributes(), "network"),
    "ChebConv": Case(lambda w: nn.ChebConv(w, w, 3)),
    "ClusterGCNConv": Case(lambda w: nn.ClusterGCNConv(w, w, 0.5)),
    "DNAConv": Case(
        lambda w: nn.DNAConv(w, heads=2),
        lambda x, edges: (_rows(x, len(x), 2, x.shape[1]), edges),
        "network",
    ),
    "EdgeConv": Case(lambda w: nn.EdgeConv(_mlp(2 * w, w)), kind="network"),
    "EGConv": Case(lambda w: nn.EGConv(w, w, ["symnorm", "max", "std"], num_heads=4)),
    "FAConv": Case(lambda w: nn.FAConv(w), _with_first, "elementwise"),
    "FastRGCNConv": Case(lambda w: nn.FastRGCNConv(w, 4, RELATIONS), _relations, "network"),
    "FeaStConv": Case(lambda w: nn.FeaStConv(w, w, heads=2), kind="network"),
    "FiLMConv": Case(lambda w: nn.FiLMConv(w, w), kind="elementwise"),
    "GATConv": Case(lambda w: nn.GATConv(w, w // 4, heads=4), kind="elementwise"),
    "GatedGraphConv": Case(lambda w: nn.GatedGraphConv(w, 2)),
    "GATv2Conv": Case(lambda w: nn.GATv2Conv(w, w // 4, heads=4), kind="elementwise"),
    "GCN2Conv": Case(lambda w: nn.GCN2Conv(w, 0.1), _with_first),
    "GCNConv": Case(lambda w: nn.GCNConv(w, w)),
    "GENConv": Case(lambda w: nn.GENConv(w, w), kind="elementwise"),
    "GeneralConv": Case(
        lambda w: nn.GeneralConv(w, w, heads=2, attention=True), kind="elementwise"
    ),
    "GINConv": Case(lambda w: nn.GINConv(_mlp(w, w), train_eps=True)),
    "GINEConv": Case(lambda w: nn.GINEConv(_mlp(w, w)), _attributes(None), "elementwise"),
    "GMMConv": Case(lambda w: nn.GMMConv(w, w, 2, 3), _attributes(2), "elementwise"),
    "GraphConv": Case(lambda w: nn.GraphConv(w, w)),
    "HANConv": Case(lambda w: nn.HANConv(w, w, _METADATA, heads=4), _dicts, "elementwise"),
    "HEATConv": Case(
        lambda w: nn.HEATConv(w, w, RELATIONS, RELATIONS, 4, EDGE_WIDTH, 4), _heat, "network"
    ),
    "HGTConv": Case(lambda w: nn.HGTConv(w, w, _METADATA, heads=4), _dicts, "elementwise"),
    "HypergraphConv": Case(lambda w: nn.HypergraphConv(w, w)),
    "LEConv": Case(lambda w: nn.LEConv(w, w), kind="elementwise"),
    "LGConv": Case(lambda w: nn.LGConv()),
    "MeshCNNConv": Case(
        lambda w: nn.MeshCNNConv(w, w),
        lambda x, edges: (x, edges[:, : edges.shape[1] // 4 * 4].contiguous()),
        "network",
    ),
    "MFConv": Case(lambda w: nn.MFConv(w, w, max_degree=3)),
    "MixHopConv": Case(lambda w: nn.MixHopConv(w, w)),
    "NNConv": Case(_nn_conv, _attributes(), "network"),
    "PDNConv": Case(lambda w: nn.PDNConv(w, w, EDGE_WIDTH, 4), _attributes()),
    "PNAConv": Case(_pna, kind="network"),
    "PointGNNConv": Case(
        lambda w: nn.PointGNNConv(Linear(w, 3), _mlp(w + 3, w), Linear(w, w)), _positions, "network"
    ),
    "PointNetConv": Case(lambda w: nn.PointNetConv(_mlp(w + 3, w)), _positions, "network"),
    "PointTransformerConv": Case(lambda w: nn.PointTransformerConv(w, w), _positions, "network"),
    "PPFConv": Case(
        lambda w: nn.PPFConv(_mlp(w + 4, w), add_self_loops=False),
        lambda x, edges: (x, *torch.rand(2, len(x), 3, dtype=x.dtype), edges),
        "network",
    ),
    "ResGatedGraphConv": Case(lambda w: nn.ResGatedGraphConv(w, w), kind="elementwise"),
    "RGATConv": Case(lambda w: nn.RGATConv(w, 4, RELATIONS), _relations, "network"),
    "RGCNConv": Case(lambda w: nn.RGCNConv(w, w, RELATIONS), _relations),
    "SAGEConv": Case(lambda w: nn.SAGEConv(w, w)),
    "SGConv": Case(lambda w: nn.SGConv(w, w, K=2)),
    "SignedConv": Case(
        lambda w: nn.SignedConv(w, w, first_aggr=True), lambda x, edges: (x, edges, edges.flip(0))
    ),
    "SimpleConv": Case(lambda w: nn.SimpleConv("max")),
    "SSGConv": Case(lambda w: nn.SSGConv(w, w, 0.1, K=2)),
    # In training, its `forward` also samples edges for a loss of its own.
    "SuperGATConv": Case(lambda w: nn.SuperGATConv(w, w // 4, heads=4).eval(), kind="elementwise"),
    "TAGConv": Case(lambda w: nn.TAGConv(w, w, K=2)),
    "TransformerConv": Case(lambda w: nn.TransformerConv(w, w // 4, heads=4), kind="elementwise"),
    "WLConvContinuous": Case(lambda w: nn.WLConvContinuous()),
}


def output_of(result: Any) -> Tensor:
    """The features that a layer gave."""
    return result["node"] if isinstance(result, dict) else result
