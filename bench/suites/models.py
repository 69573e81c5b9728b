"""The models that the training suites time, each with its data and its loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn import Linear, ModuleList, ReLU, Sequential, functional
from torch_geometric import nn

from .shared import CLASSES, KINDS, WIDTH, Network, task


class Batch(NamedTuple):
    arguments: tuple[Any, ...]
    labels: Any


class Model(NamedTuple):
    # Both take the edges. The second also takes the number of nodes in each of their graphs.
    make: Callable[[Any], Any]
    batch: Callable[[Any, int], Batch]
    loss: Callable[[Any, Any], Any] = functional.cross_entropy


class Molecular(torch.nn.Module):  # type: ignore[misc]
    """Four GIN layers of width 128, each with a GraphNorm, and then pooling by mean and maximum."""

    def __init__(self, width: int = 128, depth: int = 4) -> None:
        super().__init__()
        self.convs = ModuleList(
            nn.GINConv(Sequential(Linear(given, width), ReLU(), Linear(width, width)))
            for given in [WIDTH, *[width] * (depth - 1)]
        )
        self.norms = ModuleList(nn.GraphNorm(width) for _ in range(depth))
        self.out = Linear(2 * width, CLASSES)

    def forward(self, x: Any, edges: Any, batch: Any) -> Any:
        for conv, norm in zip(self.convs, self.norms):
            x = norm(conv(x, edges), batch).relu()
        pooled = [nn.global_mean_pool(x, batch), nn.global_max_pool(x, batch)]
        return self.out(torch.cat(pooled, 1))


def nodes_of(edges: Any) -> int:
    return int(edges.max()) + 1


def of_nodes(edges: Any, _nodes: int) -> Batch:
    features, edges, labels = task(edges)
    return Batch((features, edges), labels)


def with_weights(edges: Any, nodes: int) -> Batch:
    arguments, labels = of_nodes(edges, nodes)
    return Batch((*arguments, torch.rand(edges.shape[1]) + 0.5), labels)


def of_graphs(edges: Any, nodes: int) -> Batch:
    features, edges, labels = task(edges)
    batch = torch.arange(len(features)) // nodes
    return Batch((features, edges, batch), labels[::nodes])


def of_links(edges: Any, _nodes: int, pairs: int = 4096) -> Batch:
    """So many edges of the graph, and then as many pairs whose second node is random."""
    linked = edges[:, torch.randint(edges.shape[1], (pairs,))]
    others = torch.stack([linked[0], torch.randint(nodes_of(edges), (pairs,))])
    return Batch((edges, torch.cat([linked, others], 1)), None)


def ranking_loss(scores: Any, _labels: None) -> Any:
    linked, others = scores.chunk(2)
    return -functional.logsigmoid(linked - others).mean()


def two_layers(kind: str) -> Model:
    return Model(lambda edges: Network(kind, edges), of_nodes)


TWO_LAYERS = {kind: two_layers(kind) for kind in KINDS}
ON_ONE_GRAPH = TWO_LAYERS | {
    "GCN with edge weights": Model(
        lambda _: nn.GCN(WIDTH, WIDTH, 2, CLASSES), with_weights
    ),
    "LightGCN": Model(
        lambda edges: nn.LightGCN(nodes_of(edges), WIDTH, 3), of_links, ranking_loss
    ),
}
ON_MOLECULES = {
    "GIN with GraphNorm and pooling": Model(lambda _: Molecular(), of_graphs)
}
