"""PyG's self-loop edits and normalisations, each made once for edges that stay the same.

PyG's own function makes what is kept. Each call returns new tensors, which the caller may change.
Attributes that need a gradient are never kept: only the edges are, and with them their plans.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric import EdgeIndex
from torch_geometric.utils import loop

from .. import _cache
from .._torch import memory
from .._torch.dtypes import widened
from .._torch.lending import Master
from . import _changes, _sizes
from ._kept import Contents, contents_of, handed_out, has_come_back, origin_of

Original = Callable[..., Any]

#: An edit is kept for a graph that would gain from a plan with rows of this width.
_WIDTH = 64
#: An edit holds the next one. A model that edits its last result at each step must not hold all.
_MOST_EDITS = 4
#: How many sets of weights are kept for one normalisation of one graph.
_MOST_WEIGHTS = 4
_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class _Edges(NamedTuple):
    """The edges that an edit gave."""

    #: `None` if they are those that it was given.
    contents: Contents | None
    dtype: torch.dtype
    #: What an `EdgeIndex` knows about itself.
    known: dict[str, Any] | None

    def hand_out(self, layer: Module, given: Contents) -> Tensor:
        contents = self.contents or given
        edges = contents.master.copy().to(self.dtype)
        edges = edges if self.known is None else EdgeIndex(edges, **self.known)
        return handed_out(layer, edges, contents)


class _Normalized(NamedTuple):
    given_weights: Tensor | None
    #: `None` if the function returned the very tensor that it was given.
    edges: _Edges | None
    weights: Master


def _known(edges: Tensor) -> dict[str, Any] | None:
    if not isinstance(edges, EdgeIndex):
        return None
    return {
        "sparse_size": edges.sparse_size(),
        "sort_order": edges.sort_order,
        "is_undirected": edges.is_undirected,
    }


def _key(original: Original, edges: Tensor, *options: Hashable) -> Hashable:
    return original, edges.dtype, *(_known(edges) or {}).values(), *options


def _is_dense(tensor: Any) -> bool:
    return type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout == torch.strided


def _contents(layer: Module, original: Original, edges: Any, attr: Any) -> Contents | None:
    """`None` where nothing is to be kept. PyG then also says what is wrong with the arguments."""
    if not (_is_dense(edges) or type(edges) is EdgeIndex) or edges.shape[:-1] != (2,):
        return None
    values = edges.shape[1] * _WIDTH
    if values * _sizes.QUICK_FACTOR < _sizes.FEWEST_VALUES or _changes.is_transformed():
        return None
    if edges.dtype not in (torch.int64, torch.int32) or not (edges.is_cpu or edges.is_cuda):
        return None
    if attr is not None and not (
        _is_dense(attr) and attr.shape[:1] == edges.shape[1:] and attr.device == edges.device
    ):
        return None
    # There the copies would cost a new batch too much.
    if memory.is_on_gpu(edges) or values < _sizes.FEWEST_VALUES:
        # Both passes of a checkpoint must save the same, and only the second may know the edges.
        if memory.is_captured(edges) or _changes.may_be_recomputed():
            return None
        if not has_come_back(layer, edges, original):
            return None
    contents = contents_of(layer, edges)
    return contents if contents.edits < _MOST_EDITS else None


def _edges_of(given: Contents, edges: Tensor) -> _Edges:
    """`edges` are the result of an edit of `given`."""
    if given.are_in(edges):
        return _Edges(None, edges.dtype, _known(edges))
    contents = origin_of(edges) or Contents(edges, given.edits + 1)
    return _Edges(contents, edges.dtype, _known(edges))


def _edited(layer: Module, given: Contents, key: Hashable, edit: Callable[[], Tensor]) -> Tensor:
    return given.get(key, lambda _: _edges_of(given, edit())).hand_out(layer, given)


def _loops_and_others(edges: Tensor) -> tuple[Tensor, Tensor | None]:
    """The positions of each. The second is `None` if there are no loops."""
    is_loop = edges[0] == edges[1]
    loops = is_loop.nonzero().view(-1)
    return loops, (~is_loop).nonzero().view(-1) if len(loops) else None


def remove_self_loops(
    layer: Module, original: Original, edge_index: Any, edge_attr: Any = None
) -> Any:
    given = _contents(layer, original, edge_index, edge_attr)
    if given is None:
        return original(edge_index, edge_attr)
    edges = _edited(layer, given, _key(original, edge_index), lambda: original(edge_index)[0])
    if edge_attr is None:
        return edges, None
    others = given.get("loops", _loops_and_others)[1]
    return edges, memory.copy(edge_attr) if others is None else edge_attr.index_select(0, others)


def _with_loops(
    layer: Module, original: Original, given: Contents, edge_index: Tensor, num_nodes: Any
) -> Tensor:
    key = _key(original, edge_index, tuple(num_nodes) if isinstance(num_nodes, list) else num_nodes)
    return _edited(layer, given, key, lambda: original(edge_index, num_nodes=num_nodes)[0])


def add_self_loops(
    layer: Module,
    original: Original,
    edge_index: Any,
    edge_attr: Any = None,
    fill_value: Any = None,
    num_nodes: Any = None,
) -> Any:
    given = _contents(layer, original, edge_index, edge_attr) if _is_count(num_nodes) else None
    if given is None:
        return original(edge_index, edge_attr, fill_value, num_nodes)
    edges = _with_loops(layer, original, given, edge_index, num_nodes)
    if edge_attr is None:
        return edges, None
    nodes = edges.shape[1] - edge_index.shape[1]
    of_loops = loop.compute_loop_attr(edge_index, edge_attr, nodes, False, fill_value)
    return edges, torch.cat([edge_attr, of_loops])


def add_remaining_self_loops(
    layer: Module,
    original: Original,
    edge_index: Any,
    edge_attr: Any = None,
    fill_value: Any = None,
    num_nodes: Any = None,
) -> Any:
    given = _contents(layer, original, edge_index, edge_attr) if _is_count(num_nodes) else None
    if given is None:
        return original(edge_index, edge_attr, fill_value, num_nodes)
    edges = _with_loops(layer, original, given, edge_index, num_nodes)
    if edge_attr is None:
        return edges, None
    loops, others = given.get("loops", _loops_and_others)
    nodes = edges.shape[1] - edge_index.shape[1] + len(loops)
    of_loops = loop.compute_loop_attr(edge_index, edge_attr, nodes, False, fill_value)
    if others is not None:
        of_loops[given.master.values[0, loops]] = edge_attr.index_select(0, loops)
        edge_attr = edge_attr.index_select(0, others)
    return edges, torch.cat([edge_attr, of_loops])


def _is_count(nodes: Any) -> bool:
    """A tensor may stand for a number, but cannot be a key: it could change."""
    parts = nodes if isinstance(nodes, (tuple, list)) else [nodes]
    return all(part is None or isinstance(part, int) for part in parts)


def _same_bits(a: Tensor | None, b: Tensor | None) -> bool:
    if a is None or b is None:
        return a is b
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    bits = _BITS[a.element_size()]
    return torch.equal(a.view(bits), b.detach().resolve_neg().view(bits))


def _normalized(
    layer: Module,
    original: Original,
    edge_index: Any,
    weights: Any,
    dtype: torch.dtype | None,
    **options: Any,
) -> Any:
    compute = functools.partial(_in_range, original, edge_index, weights, dtype, options)
    is_fixed = weights is None or (
        _is_dense(weights)
        and weights.is_floating_point()
        and weights.element_size() in _BITS
        and not (weights.requires_grad and torch.is_grad_enabled())
    )
    is_keyed = is_fixed and _is_count(options["num_nodes"])
    # With weights that learn, PyG's function still reaches the self-loop edits above.
    given = _contents(layer, original, edge_index, weights) if is_keyed else None
    if given is None:
        return compute()
    key = _key(original, edge_index, dtype or torch.get_default_dtype(), *options.values())
    latest: list[_Normalized] = given.get(key, lambda _: [])
    found = next((each for each in latest if _same_bits(each.given_weights, weights)), None)
    if found is None:
        with torch.inference_mode(False), torch.no_grad():
            edges, factors = compute()
            found = _Normalized(
                None if weights is None else memory.copy(weights),
                None if edges is edge_index else _edges_of(given, edges),
                Master(memory.copy(factors)),
            )
        _cache.freeze(found.weights.values)
        latest[:] = [found, *latest][:_MOST_WEIGHTS]
    edges = edge_index if found.edges is None else found.edges.hand_out(layer, given)
    return edges, found.weights.copy()


def _in_range(
    original: Original, edges: Any, weights: Any, dtype: torch.dtype | None, options: dict[str, Any]
) -> Any:
    """PyG adds up the degrees in the weights' dtype, in which halves cannot count."""
    own = dtype if weights is None else getattr(weights, "dtype", None)
    if own is None or widened(own) == own or not _is_dense(edges) and type(edges) is not EdgeIndex:
        return original(edges, weights, dtype=dtype, **options)
    weights = None if weights is None else weights.float()
    edges, factors = original(edges, weights, dtype=torch.float32, **options)
    return edges, factors.to(own)


def gcn_norm(
    layer: Module,
    original: Original,
    edge_index: Any,
    edge_weight: Any = None,
    num_nodes: Any = None,
    improved: bool = False,
    add_self_loops: bool = True,
    flow: str = "source_to_target",
    dtype: torch.dtype | None = None,
) -> Any:
    return _normalized(
        layer,
        original,
        edge_index,
        edge_weight,
        dtype,
        num_nodes=num_nodes,
        improved=improved,
        add_self_loops=add_self_loops,
        flow=flow,
    )


def get_laplacian(
    layer: Module,
    original: Original,
    edge_index: Any,
    edge_weight: Any = None,
    normalization: str | None = None,
    dtype: torch.dtype | None = None,
    num_nodes: Any = None,
) -> Any:
    options = {"normalization": normalization, "num_nodes": num_nodes}
    return _normalized(layer, original, edge_index, edge_weight, dtype, **options)
