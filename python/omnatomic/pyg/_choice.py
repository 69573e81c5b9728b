"""Whether a call of `propagate` or `edge_updater` is recorded, or runs PyG's own code.

On the CPU the answer depends on the layer and its arguments alone, and never on what is kept, so
that both passes of a checkpoint take one path.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing, aggr

from .._torch import memory
from . import _changes, _matrices, _sizes
from ._kept import has_come_back
from ._scope import Scope

TOO_SMALL = "the graph is too small to gain from a plan"
NOT_EDGES = "the edges are neither a tensor of two rows nor a sparse matrix of PyTorch's"
CAPTURED = "it is being captured in a CUDA graph"
#: A row of no more values than this is `[edges, heads]`, and counts as narrow.
NARROW = 16
_DENSE_DEGREE = 3
_SEVERAL = (aggr.MultiAggregation, aggr.StdAggregation)


class Arguments(NamedTuple):
    """What a step was called with, as PyG will read it."""

    #: The number of targets.
    targets: Any
    #: That of sources, if anything gives it.
    sources: Any
    #: The tensors of nodes, whose rows it will gather.
    gathered: list[Tensor]
    #: The names of the arguments that reach the message as they are.
    direct: list[str]


def is_tiny_call(args: tuple[Any, ...]) -> bool:
    """Whether a layer has so few edges that redirecting PyG's functions would show in its time.

    Halves are redirected at any size, to be counted in `float32`.
    """
    if len(args) < 2 or type(x := args[0]) is not Tensor or type(edges := args[1]) is not Tensor:
        return False
    is_tiny = edges.numel() * 256 < _sizes.FEWEST_VALUES and edges.dtype is torch.int64
    return is_tiny and x.dtype is torch.float32 and not torch._C._is_any_autocast_enabled()


def width_of(layer: MessagePassing, kwargs: dict[str, Any]) -> Any:
    """The values in the widest row of the arguments."""
    widest = 0
    for value in kwargs.values():
        if isinstance(value, (tuple, list)) and value:
            value = value[0]
        if isinstance(value, Tensor) and (shape := value.shape):
            axis = layer.node_dim if -len(shape) <= layer.node_dim < len(shape) else 0
            width = 1
            for other, length in enumerate(shape):
                width *= 1 if other == axis % len(shape) else length
            widest = max(widest, width)
    return widest


def values_of(edges: Any, width: Any, step: str) -> Any:
    """The size of a step. Attention's scores are narrow, but share their plan with its rows."""
    return edges * (width if step == "propagate" else max(width, NARROW))


def may_gain(values: int, edges: Tensor) -> bool:
    """Whether it reaches the least of `fewest_values`, which takes longer to ask."""
    return values * (4 if edges.is_cpu else _sizes.QUICK_FACTOR) >= max(_sizes.FEWEST_VALUES, 1)


def fewest_values(layer: MessagePassing, edges: Tensor, targets: Any, axes: int | None) -> int:
    """The least size of a step that gains, even if the edges are new and must be planned.

    `axes` are those of a product's weights, or `None` for a step that must be recorded.
    """
    fewest = _sizes.FEWEST_VALUES
    # PyG makes many passes over the messages for these.
    is_quick = axes is not None or any(type(each) in _SEVERAL for each in _aggregations(layer))
    if memory.is_on_gpu(edges):
        return fewest // _sizes.QUICK_FACTOR if is_quick else fewest * _sizes.GPU_RECORDING_FACTOR
    # In molecules, PyG's rows for the edges are hardly more than those for the nodes.
    is_sparse = isinstance(targets, int) and _matrices.count(edges) < _DENSE_DEGREE * targets
    if not is_quick:
        return 2 * fewest if is_sparse else fewest
    if axes == 2:
        return 2 * fewest if is_sparse else fewest // 2
    if not is_sparse:
        return fewest // 4
    return fewest // 2 if axes is None else fewest


def _aggregations(layer: MessagePassing) -> list[Any]:
    return [layer.aggr_module, getattr(layer.aggr_module, "aggr", None)]


def is_dense(tensor: Any) -> bool:
    return type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout == torch.strided


def names_of(layer: MessagePassing, step: str) -> list[str]:
    """The arguments that a step reads, but for those that PyG works out."""
    names: list[str] = layer._user_args if step == "propagate" else layer._edge_user_args
    return names


def read(
    layer: MessagePassing, step: str, edges: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Arguments:
    """Where this differs from what PyG finds, the recorder only makes real tensors."""
    given = kwargs.get("size", args[1] if len(args) == 2 else None)
    given = edges.sparse_size() if isinstance(edges, EdgeIndex) else given
    given = edges.shape[1::-1] if _matrices.is_matrix(edges) else given
    sizes = list(given) if isinstance(given, (tuple, list)) and len(given) == 2 else [None, None]
    target = 1 if layer.flow == "source_to_target" else 0
    names = names_of(layer, step)
    gathered = []
    for name in names:
        value = kwargs.get(name[:-2]) if name.endswith(("_i", "_j")) else None
        side = target if name.endswith("_i") else 1 - target
        ends = enumerate(value) if isinstance(value, (tuple, list)) else [(side, value)]
        for end, nodes in ends:
            if isinstance(nodes, Tensor) and -nodes.ndim <= layer.node_dim < nodes.ndim and end < 2:
                sizes[end] = nodes.shape[layer.node_dim] if sizes[end] is None else sizes[end]
                gathered.append(nodes)
    direct = [
        name
        for name in names
        if name in kwargs and f"{name}_i" not in names and f"{name}_j" not in names
    ]
    targets = sizes[1 - target] if sizes[target] is None else sizes[target]
    return Arguments(targets, sizes[1 - target], gathered, direct)


def form_obstacle(edges: Tensor, found: Arguments) -> str | None:
    if not (is_dense(edges) or type(edges) is EdgeIndex) or edges.shape[:-1] != (2,):
        return NOT_EDGES
    if edges.dtype not in (torch.int64, torch.int32):
        return f"the edges are {edges.dtype}"
    if not isinstance(found.targets, (int, torch.SymInt)):
        return "nothing gives the number of targets"
    if not all(is_dense(nodes) for nodes in found.gathered):
        return "the features are not plain dense tensors"
    if any(nodes.is_complex() for nodes in found.gathered):
        return "the features are complex"
    is_together = all(nodes.device == edges.device for nodes in found.gathered)
    if not is_together or not (edges.is_cpu or edges.is_cuda):
        return "the tensors are not on the CPU, or on one CUDA device"
    return None


def cost_obstacle(scope: Scope, edges: Tensor, found: Arguments, width: int) -> str | None:
    """For a graph that is not too small."""
    if _changes.is_transformed():
        return _changes.TRANSFORMED
    on_gpu = memory.is_on_gpu(edges)
    arrays = [nodes.numel() for nodes in found.gathered] if on_gpu else []
    if max(edges.shape[1], found.targets, *arrays) > _sizes.MOST_ELEMENTS:
        return "the graph is too large for a plan"
    if not on_gpu:
        return None
    # A replay reads the edges that are there by then, which no plan would know.
    if memory.is_captured(edges):
        return CAPTURED
    if edges.shape[1] * width >= _sizes.GPU_FACTOR * _sizes.FEWEST_VALUES:
        return None
    # Whether the edges have come back may change between the two passes.
    if _changes.may_be_recomputed():
        return "under a checkpoint on a GPU, the graph is too small to gain from a plan"
    # A second step of one call is no return. The tensor is held, lest another get its `id`.
    key = "has come back", id(edges)
    if key not in scope.graphs:
        scope.graphs[key] = has_come_back(scope.module, edges), edges
    return None if scope.graphs[key][0] else "on a GPU, a new edge index is not planned"
