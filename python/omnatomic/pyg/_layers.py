"""A subclass of each layer, with no state of its own, whose `forward` runs on a plan.

Each has its base's name, so that a model prints as it did.
"""

import operator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, remove_self_loops

from .._torch.memory import frozen
from . import _aggregations
from ._graph import Graph, is_kept, kept

#: With fewer values than this on all its edges, a graph takes longer to plan than a plan saves.
#: A graph that another layer has planned needs an eighth of them.
FEWEST_VALUES = 1 << 17
#: The scores of fewer edges than this fit the cache, in any order.
FEWEST_SORTED = 1 << 17

_STEPS = ["propagate", "message", "aggregate", "edge_update"]
_hooks_of = operator.attrgetter(
    *[f"_{s}_forward_{h}" for s in _STEPS for h in ["pre_hooks", "hooks"]]
)
_METHODS = frozenset(["forward", "message", "aggregate", "update", "edge_update"])

#: The features of the nodes, or those of the sources and of the targets.
Features = Tensor | tuple[Tensor, Tensor | None]
Size = tuple[int | None, int | None] | None


class Fused(nn.MessagePassing):
    """The choice between the fused code and PyG's own, which is made anew at each call."""

    last_obstacle: str | None = None

    def obstacle(self) -> str | None:
        """What in the layer itself keeps it from running fused."""
        if self.explain:
            return "it is being explained"
        if any(_hooks_of(self)):
            return "it has a hook on its message passing"
        if not _METHODS.isdisjoint(vars(self)):
            return "one of its methods has been replaced"
        if self.node_dim not in (0, -2):
            return f"node_dim={self.node_dim} has no fused form"
        return self._option_obstacle()

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG calls this on a copy. It would take the base's generated code for the original, which
        alone applies an explainer's masks."""

    def _option_obstacle(self) -> str | None:
        return _aggregations.obstacle(self.aggr_module)

    def _fuses(self, x: Features, edge_index: Any, size: Size = None, width: int = 0) -> bool:
        """`width` is that of a message, unless it is that of `x`."""
        if torch.compiler.is_compiling():
            return False
        reason = _call_obstacle(_pair(x), edge_index, size, width) or self.obstacle()
        if reason != self.last_obstacle:
            self.last_obstacle = reason
        return reason is None

    def _graph(self, edge_index: Tensor, targets: int) -> Graph:
        return kept(
            edge_index, (self.flow, targets), lambda edges: Graph(edges, self.flow, targets)
        )

    def _aggregate(self, graph: Graph, x: Tensor, weight: Tensor | None = None) -> Tensor:
        module = self.aggr_module
        return _aggregations.finish(module, graph.aggregate(x, weight, _aggregations.names(module)))


def _pair(x: Features) -> tuple[Tensor, Tensor | None]:
    return (x, x) if isinstance(x, Tensor) else x


def _targets(x: tuple[Tensor, Tensor | None], size: Size) -> int:
    if x[1] is not None:
        return x[1].shape[0]
    return x[0].shape[0] if size is None or size[1] is None else size[1]


def _call_obstacle(
    x: tuple[Tensor, Tensor | None], edges: Any, size: Size, width: int
) -> str | None:
    if type(edges) is not Tensor or edges.layout != torch.strided:
        return "the edges are not a plain dense tensor"
    if edges.ndim != 2 or edges.shape[0] != 2 or edges.dtype not in (torch.int64, torch.int32):
        return "the edges are not [2, n] integers"
    if (
        type(x[0]) not in (Tensor, torch.nn.Parameter)
        or x[0].ndim != 2
        or not x[0].is_floating_point()
    ):
        return "the features are not a matrix of floats"
    if edges.shape[1] * (width or x[0].shape[1]) * (8 if is_kept(edges) else 1) < FEWEST_VALUES:
        return "the graph is too small to gain from a plan"
    if edges.device != x[0].device or not (edges.is_cpu or edges.is_cuda):
        return "the tensors are not on the CPU, or on one CUDA device"
    if size and any(
        n not in (None, len(side)) for n, side in zip(size, x, strict=True) if side is not None
    ):
        return "size disagrees with the features"
    if _is_transformed():
        return "it is being traced or transformed"
    return None


def _is_transformed() -> bool:
    """Whether PyTorch is doing anything but run the model: a kept plan would hide from it."""
    return bool(
        torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


class GCNConv(Fused, nn.GCNConv):
    _cached_edge_index: tuple[Tensor, Tensor] | None

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Any:
        if not isinstance(x, Tensor) or not self._fuses(x, edge_index, None, self.out_channels):
            return super().forward(x, edge_index, edge_weight)
        nodes = x.shape[0]
        options = nodes, self.improved, self.add_self_loops, self.flow, x.dtype

        def normalized(edges: Tensor) -> tuple[Graph, Tensor]:
            edges, weight = gcn_norm(edges, None, *options)
            return Graph(edges, self.flow, nodes), frozen(weight)

        if not self.normalize:
            graph, weight = self._graph(edge_index, nodes), edge_weight
        elif self.cached or self._cached_edge_index is not None:
            if self._cached_edge_index is None:
                edges, weight = gcn_norm(edge_index, edge_weight, *options)
                self._cached_edge_index = edges, weight if weight.requires_grad else frozen(weight)
            graph, weight = (
                self._graph(self._cached_edge_index[0], nodes),
                self._cached_edge_index[1],
            )
        elif edge_weight is None:
            graph, weight = kept(edge_index, ("normalized", *options), normalized)
        else:
            edges, weight = gcn_norm(edge_index, edge_weight, *options)
            graph = kept(
                edge_index, ("weighted", *options), lambda _: Graph(edges, self.flow, nodes)
            )
        if weight is not None and weight.ndim != 1:
            weight = weight.view(-1)
        out = self._aggregate(graph, self.lin(x), weight)
        return out if self.bias is None else out + self.bias


class SAGEConv(Fused, nn.SAGEConv):
    def forward(self, x: Features, edge_index: Any, size: Size = None) -> Any:
        if not self._fuses(x, edge_index, size):
            return super().forward(x, edge_index, size)
        sources, targets = x = _pair(x)
        if self.project:
            sources = self.lin(sources).relu()
        out = self.lin_l(self._aggregate(self._graph(edge_index, _targets(x, size)), sources))
        if self.root_weight and targets is not None:
            out = out + self.lin_r(targets)
        return functional.normalize(out, dim=-1) if self.normalize else out


class GINConv(Fused, nn.GINConv):
    def forward(self, x: Features, edge_index: Any, size: Size = None) -> Any:
        if not self._fuses(x, edge_index, size):
            return super().forward(x, edge_index, size)
        sources, targets = x = _pair(x)
        out = self._aggregate(self._graph(edge_index, _targets(x, size)), sources)
        return self.nn(out if targets is None else torch.addcmul(out, 1 + self.eps, targets))


class GATConv(Fused, nn.GATConv):
    def forward(
        self,
        x: Features,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        heads, width = self.heads, self.out_channels
        # Attention takes more calls than a sum, so it needs a larger graph to gain.
        if not self._fuses(x, edge_index, size, max(heads * width // 4, 1)):
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)
        sources, targets = x = _pair(x)
        bins = _targets(x, size)
        loops = min(sources.shape[0], bins) if self.add_self_loops else None

        def looped(edges: Tensor, attributes: Tensor | None) -> tuple[Tensor, Tensor | None]:
            if loops is not None:
                edges, attributes = remove_self_loops(edges, attributes)
                edges, attributes = add_self_loops(edges, attributes, self.fill_value, loops)
            return edges, attributes

        # Where nothing can see the order of the edges, that of their targets reads fastest.
        is_seen = edge_attr is not None or return_attention_weights or self.dropout > 0
        sorts = not is_seen and edge_index.shape[1] >= FEWEST_SORTED

        def planned(edges: Tensor) -> Graph:
            edges = looped(edges, None)[0]
            return Graph(
                edges[:, edges[1].sort(stable=True)[1]] if sorts else edges, self.flow, bins
            )

        graph = kept(edge_index, ("attention", loops, bins, sorts), planned)
        values = (self.lin or self.lin_src)(sources).view(-1, heads, width)
        scores = graph.at_sources(_by_head(values, self.att_src))
        if targets is not None:
            is_shared = targets is sources and self.lin is not None
            queries = values if is_shared else (self.lin or self.lin_dst)(targets)
            scores = scores + graph.at_targets(_by_head(queries, self.att_dst))
        if edge_attr is not None and self.lin_edge is not None:
            attributes: Any = looped(edge_index, edge_attr)[1]
            attributes = self.lin_edge(
                attributes.view(-1, 1) if edge_attr.ndim == 1 else attributes
            )
            scores = scores + _by_head(attributes, self.att_edge)
        attention = graph.softmax(functional.leaky_relu(scores, self.negative_slope))
        attention = functional.dropout(attention, self.dropout, self.training)

        out = self._aggregate(graph, values, attention)
        out = out.view(-1, heads * width) if self.concat else out.mean(1)
        if self.res is not None and targets is not None:
            out = out + self.res(targets)
        if self.bias is not None:
            out = out + self.bias
        return (out, (looped(edge_index, None)[0], attention)) if return_attention_weights else out

    def _option_obstacle(self) -> str | None:
        if self.flow != "source_to_target":
            return f"flow={self.flow!r} has no fused form"
        return super()._option_obstacle()


def _by_head(rows: Tensor, vectors: Tensor) -> Tensor:
    """The dot product of each head's columns with that head's vector."""
    return (rows.view(-1, *vectors.shape[1:]) * vectors).sum(-1)


class PNAConv(Fused, nn.PNAConv):
    def forward(self, x: Tensor, edge_index: Any, edge_attr: Tensor | None = None) -> Any:
        towers, width, scaling = self.towers, self.F_in, self.aggr_module
        # PyG reports attributes that the layer was not made for.
        expected = (edge_attr is None) == (not self.edge_dim)
        if not (expected and self._fuses(x, edge_index, None, towers * width)):
            return super().forward(x, edge_index, edge_attr)
        x = x.view(-1, towers if self.divide_input else 1, width).expand(-1, towers, -1)
        graph = self._graph(edge_index, x.shape[0])
        degrees = graph.degrees.view(-1, 1, 1).to(x.dtype)
        out = _aggregations.finish(
            scaling.aggr, self._reduce_messages(graph, x, edge_attr, degrees)
        )
        factors = [_aggregations.SCALERS[name](scaling, degrees) for name in scaling.scaler]
        out = torch.cat([x, *[out if factor is None else out * factor for factor in factors]], -1)
        return self.lin(
            torch.cat([f(y) for f, y in zip(self.post_nns, out.unbind(1), strict=True)], 1)
        )

    def _reduce_messages(
        self, graph: Graph, x: Tensor, edge_attr: Tensor | None, degrees: Tensor
    ) -> list[Tensor]:
        """A message starts as a linear map of `[target, source, edge]`, with a term for each."""
        weights = torch.stack([tower[0].weight for tower in self.pre_nns]).split(self.F_in, -1)
        own, others = (torch.einsum("nti,toi->nto", x, weight) for weight in weights[:2])
        own = own + torch.stack([tower[0].bias for tower in self.pre_nns])
        names, is_linear = _aggregations.names(self.aggr_module.aggr), len(self.pre_nns[0]) == 1
        if edge_attr is None and is_linear:
            results = graph.gather_reduce(others, None, names)
        else:
            items = graph.at_sources(others)
            if edge_attr is not None:
                encoded = self.edge_encoder(edge_attr).view(-1, self.F_in)
                items = items + (encoded @ weights[2].flatten(0, 1).T).view(items.shape)
            if not is_linear:
                towers = zip(self.pre_nns, (items + graph.at_targets(own)).unbind(1), strict=True)
                items = torch.stack([tower[1:](each.clone()) for tower, each in towers], 1)
                return list(graph.reduce(items, names))
            results = graph.reduce(items, names)
        # The target's term is the same on all its edges, so it can be added afterwards.
        shift = own * degrees.clamp(max=1)
        return [
            result if name == "var" else result + (shift * degrees if name == "sum" else shift)
            for name, result in zip(names, results, strict=True)
        ]

    def _option_obstacle(self) -> str | None:
        if not all(name in _aggregations.SCALERS for name in self.aggr_module.scaler):
            return "a scaler has no fused form"
        for first in (tower[0] for tower in self.pre_nns):
            if type(first) is not nn.Linear or first._forward_hooks or first._forward_pre_hooks:
                return "the first layer of a tower is not a plain Linear"
        return _aggregations.obstacle(self.aggr_module.aggr)


FUSED: dict[type, type[Fused]] = {
    nn.GCNConv: GCNConv,
    nn.SAGEConv: SAGEConv,
    nn.GINConv: GINConv,
    nn.GATConv: GATConv,
    nn.PNAConv: PNAConv,
}
