"""A subclass of each layer, with no state of its own, whose `forward` runs on a plan.

Each has its base's name, so that a model prints as it did.
"""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, functional
from torch_geometric import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, remove_self_loops

from .._engine import PLANS
from .._torch.memory import frozen, is_captured, is_on_gpu, wide
from . import _aggregations, _changes
from ._graph import Graph
from ._kept import has_come_back, kept

#: With fewer values than this on all its edges, a graph takes longer to plan than a plan saves.
FEWEST_VALUES = 1 << 17
#: On a GPU a plan costs dozens of launches and several waits. One call repays them only with this
#: many times as many values, and PyG's row for each edge might then not fit the card.
GPU_FACTOR = 1 << 10
#: The scores of fewer edges than this fit the cache, in any order.
FEWEST_SORTED = 1 << 17
#: The most items of a plan, and on a GPU the most elements of an array that it runs on.
MOST_ELEMENTS = (1 << 31) - 1

#: The features of the nodes, or those of the sources and of the targets.
Features = Tensor | tuple[Tensor, Tensor | None]
Size = tuple[int | None, int | None] | None


class Fused(nn.MessagePassing):
    """The choice between the fused code and PyG's own, which is made anew at each call."""

    last_obstacle: str | None = None
    #: How many times `FEWEST_VALUES` the layer needs.
    _overhead = 1

    def obstacle(self) -> str | None:
        """What in the layer itself keeps it from running fused."""
        if self.explain:
            return "it is being explained"
        if self.node_dim not in (0, -2):
            return f"node_dim={self.node_dim} has no fused form"
        return self._option_obstacle() or _changes.of_layer(self, self._stock(), self._skipped())

    def aggregate(
        self, inputs: Tensor, index: Tensor, ptr: Tensor | None = None, dim_size: int | None = None
    ) -> Any:
        """PyG's, but that halves add and count in `float32`, as they do on a plan."""
        widens = (
            inputs.element_size() == 2
            and _aggregations.is_linear(self.aggr_module)
            and not torch.compiler.is_compiling()
            and not self.obstacle()
        )
        if widens:
            return super().aggregate(wide(inputs), index, ptr, dim_size).to(inputs.dtype)
        return super().aggregate(inputs, index, ptr, dim_size)

    def _stock(self) -> type:
        return next(stock for stock in FUSED if isinstance(self, stock))

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG calls this on a copy, to generate code for its class. On a subclass it would take the
        base's generated code for the original, which alone applies an explainer's masks."""
        fused = type(self)
        self.__class__ = self._stock()
        try:
            self._set_jittable_templates(raise_on_error)
        finally:
            self.__class__ = fused

    def _option_obstacle(self) -> str | None:
        return _aggregations.obstacle(self.aggr_module)

    def _skipped(self) -> Iterator[Module]:
        """The parts that PyG calls, and the fused code does not."""
        return (part for part in self.aggr_module.modules() if isinstance(part, nn.Aggregation))

    def _width(self, sources: Tensor) -> int:
        """The values in a message."""
        return sources.shape[1]

    def _edge_width(self, width: int) -> int:
        """The values for each edge in the largest array of the fused code and its gradient."""
        return 1 if _aggregations.is_linear(self.aggr_module) else width

    def _fuses(
        self, x: Features, edge_index: Any, size: Size = None, own: str | None = None
    ) -> bool:
        """`own` is an obstacle in the arguments that only this kind of layer has."""
        if torch.compiler.is_compiling():
            return False
        x = _pair(x)
        reason = (
            _form_obstacle(x, edge_index, size, self.flow)
            or own
            or self._cost_obstacle(x, edge_index, size)
            or self.obstacle()
        )
        if reason != self.last_obstacle:
            self.last_obstacle = reason
        return reason is None

    def _cost_obstacle(
        self, x: tuple[Tensor, Tensor | None], edges: Tensor, size: Size
    ) -> str | None:
        width = self._width(x[0])
        values = edges.shape[1] * width // self._overhead
        if values < FEWEST_VALUES:
            return "the graph is too small to gain from a plan"
        if _changes.is_transformed():
            return "it is being traced or transformed"
        nodes = max(x[0].shape[0], _targets(x, size))
        # A layer may add a loop for each node.
        items = edges.shape[1] + nodes
        on_gpu = is_on_gpu(edges)
        elements = max(nodes * width, items * self._edge_width(width)) if on_gpu else items
        if elements > MOST_ELEMENTS:
            return "the graph is too large for a plan"
        if not on_gpu:
            return None
        # A replay reads the edges that are there by then, which no plan would know.
        if is_captured(edges):
            return "it is being captured in a CUDA graph"
        if values >= GPU_FACTOR * FEWEST_VALUES:
            return None
        # Whether the edges have come back may change between the two passes.
        if _changes.may_be_recomputed():
            return "under a checkpoint on a GPU, the graph is too small to gain from a plan"
        return None if has_come_back(self, edges) else "on a GPU, a new edge index is not planned"

    def _needs_fixed_loops(self, x: Features, edge_index: Any) -> bool:
        """PyG drops the self-loops that it finds before adding its own, and waits for their number,
        which a capture cannot do."""
        return (
            self.add_self_loops
            and not torch.compiler.is_compiling()
            and isinstance(x, Tensor)
            and is_on_gpu(x)
            and is_captured(x)
            and not (_form_obstacle((x, x), edge_index, None, self.flow) or self.obstacle())
        )

    def _with_fixed_loops(self, x: Any, edge_index: Tensor) -> Any:
        """PyG's `forward`, with the loops that it would drop moved to a spare node."""
        spare = x.shape[0]
        edges = edge_index.masked_fill(edge_index == spare, spare + 1)  # which stays out of range
        edges = edges.masked_fill(edge_index[0] == edge_index[1], spare)
        loops = torch.arange(spare, device=x.device).expand(2, -1)
        twin = copy.copy(self)
        twin.__class__ = self._stock()
        twin.add_self_loops = False
        return twin.forward(functional.pad(x, [0, 0, 0, 1]), torch.cat([edges, loops], 1))[:spare]

    def _graph(self, edge_index: Tensor, targets: int) -> Graph:
        key = self.flow, targets
        return kept(self, edge_index, key, lambda edges: Graph(edges, self.flow, targets))

    def _aggregate(self, graph: Graph, x: Tensor, weight: Tensor | None = None) -> Tensor:
        module = self.aggr_module
        return _aggregations.finish(module, graph.aggregate(x, weight, _aggregations.names(module)))


def _pair(x: Features) -> tuple[Tensor, Tensor | None]:
    return (x, x) if isinstance(x, Tensor) else x


def _targets(x: tuple[Tensor, Tensor | None], size: Size) -> int:
    if x[1] is not None:
        return x[1].shape[0]
    return x[0].shape[0] if size is None or size[1] is None else size[1]


def _is_dense(tensor: Any) -> bool:
    return type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout == torch.strided


def _form_obstacle(
    x: tuple[Tensor, Tensor | None], edges: Any, size: Size, flow: str
) -> str | None:
    sources, targets = x
    if not _is_dense(edges):
        return "the edges are not a plain dense tensor"
    if edges.ndim != 2 or edges.shape[0] != 2 or edges.dtype not in (torch.int64, torch.int32):
        return "the edges are not [2, n] integers"
    is_matrix = _is_dense(sources) and sources.ndim == 2 and sources.is_floating_point()
    if not is_matrix or (targets is not None and targets.ndim != 2):
        return "the features are not a matrix of floats"
    if flow != "source_to_target" and targets is not sources:
        return f"a bipartite graph with flow={flow!r} has no fused form"
    if edges.device != sources.device or not (edges.is_cpu or edges.is_cuda):
        return "the tensors are not on the CPU, or on one CUDA device"
    if size and any(
        n not in (None, len(side)) for n, side in zip(size, x, strict=True) if side is not None
    ):
        return "size disagrees with the features"
    return None


class GCNConv(Fused, nn.GCNConv):
    _cached_edge_index: tuple[Tensor, Tensor] | None

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Any:
        own = _weight_obstacle(edge_weight, edge_index)
        if not isinstance(x, Tensor) or not self._fuses(x, edge_index, None, own):
            is_cached = self.cached or self._cached_edge_index is not None
            is_bare = edge_weight is None and self.normalize and not is_cached
            if is_bare and self._needs_fixed_loops(x, edge_index):
                return self._with_fixed_loops(x, edge_index)
            return super().forward(x, edge_index, edge_weight)
        nodes = x.shape[0]
        options = nodes, self.improved, self.add_self_loops, self.flow

        def normalized(edges: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
            """PyG adds up the degrees in the weights' dtype, which must be able to count them."""
            dtype = x.dtype if weight is None else weight.dtype
            least = torch.float32 if edges.shape[1] < 1 << 24 else torch.float64
            weight = None if weight is None else wide(weight)
            edges, factors = gcn_norm(edges, weight, *options, torch.promote_types(dtype, least))
            return edges, factors.to(dtype)

        def planned(edges: Tensor) -> tuple[Graph, Tensor]:
            edges, weight = normalized(edges, None)
            return Graph(edges, self.flow, nodes), frozen(weight)

        if not self.normalize:
            graph, weight = self._graph(edge_index, nodes), edge_weight
        elif self.cached or self._cached_edge_index is not None:
            if self._cached_edge_index is None:
                self._cached_edge_index = normalized(edge_index, edge_weight)
            edges, weight = self._cached_edge_index
            graph = self._graph(edges, nodes)
            if not (weight.requires_grad or hasattr(weight, PLANS)):
                frozen(weight)
        elif edge_weight is None:
            graph, weight = kept(self, edge_index, ("normalized", *options, x.dtype), planned)
        else:
            edges, weight = normalized(edge_index, edge_weight)
            key = "weighted", *options
            graph = kept(self, edge_index, key, lambda _: Graph(edges, self.flow, nodes))
        if weight is not None and weight.ndim != 1:
            weight = weight.view(-1)
        out = self._aggregate(graph, self.lin(x), weight)
        return out if self.bias is None else out + self.bias

    def _width(self, sources: Tensor) -> int:
        width: int = self.out_channels
        return width


def _weight_obstacle(weight: Tensor | None, edges: Any) -> str | None:
    if weight is None or not _is_dense(edges):
        return None
    is_one_each = _is_dense(weight) and edges.shape[-1:] == (weight.numel(),)
    return None if is_one_each else "the weights are not a plain tensor with one for each edge"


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
    # Attention takes more calls than a sum, so it needs a larger graph to gain.
    _overhead = 4

    def forward(
        self,
        x: Features,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        heads, width = self.heads, self.out_channels
        if not self._fuses(x, edge_index, size):
            is_bare = edge_attr is None and size is None and not return_attention_weights
            if is_bare and self._needs_fixed_loops(x, edge_index):
                return self._with_fixed_loops(x, edge_index)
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

        graph = kept(self, edge_index, ("attention", loops, bins, sorts), planned)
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

    def _width(self, sources: Tensor) -> int:
        width: int = self.heads * self.out_channels
        return width

    def _edge_width(self, width: int) -> int:
        heads: int = self.heads
        return max(heads, super()._edge_width(width))


def _by_head(rows: Tensor, vectors: Tensor) -> Tensor:
    """The dot product of each head's columns with that head's vector."""
    return (rows.view(-1, *vectors.shape[1:]) * vectors).sum(-1)


class PNAConv(Fused, nn.PNAConv):
    def forward(self, x: Tensor, edge_index: Any, edge_attr: Tensor | None = None) -> Any:
        towers, width, scaling = self.towers, self.F_in, self.aggr_module
        # PyG reports attributes that the layer was not made for.
        is_expected = (edge_attr is None) == (not self.edge_dim)
        own = None if is_expected else "edge_attr disagrees with edge_dim"
        if not self._fuses(x, edge_index, None, own):
            return super().forward(x, edge_index, edge_attr)
        x = x.view(-1, towers if self.divide_input else 1, width).expand(-1, towers, -1)
        graph = self._graph(edge_index, x.shape[0])
        degrees = graph.degrees.view(-1, 1, 1).to(torch.promote_types(x.dtype, torch.float32))
        out = _aggregations.finish(
            scaling.aggr, self._reduce_messages(graph, x, edge_attr, degrees)
        )
        factors = [_aggregations.SCALERS[name](scaling, degrees) for name in scaling.scaler]
        scaled = [(out if factor is None else out * factor).to(x.dtype) for factor in factors]
        out = torch.cat([x, *scaled], -1)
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
        if type(self.aggr_module) is not nn.aggr.DegreeScalerAggregation:
            return f"{type(self.aggr_module).__name__} has no fused form"
        if not all(name in _aggregations.SCALERS for name in self.aggr_module.scaler):
            return "a scaler has no fused form"
        for tower in self.pre_nns:
            is_sequence = type(tower) is torch.nn.Sequential
            if not is_sequence or type(tower[0]) is not nn.Linear or tower[0].bias is None:
                return "a tower does not start with a plain Linear"
        return _aggregations.obstacle(self.aggr_module.aggr)

    def _skipped(self) -> Iterator[Module]:
        yield from super()._skipped()
        for tower in self.pre_nns:
            yield from (tower, tower[0])

    def _width(self, sources: Tensor) -> int:
        width: int = self.towers * self.F_in
        return width


FUSED: dict[type, type[Fused]] = {
    nn.GCNConv: GCNConv,
    nn.SAGEConv: SAGEConv,
    nn.GINConv: GINConv,
    nn.GATConv: GATConv,
    nn.PNAConv: PNAConv,
}
