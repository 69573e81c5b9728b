"""Edges that come as a sparse adjacency matrix of PyTorch's, with a row for each target.

PyG's step is still given the matrix, so that the layer sees what it always does. Only the plans
are made from a list of its edges.
"""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.index import ptr2index
from torch_geometric.nn import MessagePassing

from .._torch import memory
from . import _changes
from ._scope import Scope

#: The arguments that PyG fills with the matrix's values, if they are `None`.
_FILLED = ("edge_weight", "edge_attr", "edge_type")


def is_matrix(edges: Tensor) -> bool:
    return edges.layout != torch.strided


def count(edges: Tensor) -> Any:
    """The number of edges, in either form."""
    return edges._nnz() if is_matrix(edges) else edges.numel() // 2


def obstacle(layer: MessagePassing, step: str, matrix: Tensor) -> str | None:
    if layer.fuse and step == "propagate":
        return "its message_and_aggregate multiplies by the sparse matrix"
    if _changes.is_transformed():
        return _changes.TRANSFORMED
    is_listed = matrix.is_coalesced() if matrix.is_sparse else matrix.layout == torch.sparse_csr
    if not is_listed or (matrix.sparse_dim(), matrix.ndim - matrix.dense_dim()) != (2, 2):
        return "the sparse matrix is neither CSR nor coalesced COO"
    # Its indices are recognised by their values, for which a GPU would be waited for.
    if not matrix.is_cpu or memory.is_on_gpu(matrix):
        return "the sparse matrix is not on the CPU"
    return None if layer.flow == "source_to_target" else "the sparse matrix flows backwards"


def edge_list(scope: Scope, matrix: Tensor) -> Tensor:
    """The sources and the targets, in the order of its values.

    The steps of a call share one list. Two would look like a graph that comes back, and be kept.
    """
    if matrix.is_sparse:
        edges = matrix.indices().flip(0)
    else:
        sources = matrix.col_indices()
        edges = torch.stack([sources, ptr2index(matrix.crow_indices(), len(sources))])
    if scope.listed is None or not torch.equal(scope.listed, edges):
        scope.listed = edges
    return scope.listed


def storage_of(argument: Any) -> Any:
    """The values of a matrix, and anything else as it is."""
    layout = argument.layout if type(argument) in (Tensor, torch.nn.Parameter) else None
    if layout == torch.sparse_coo:
        return argument._values()
    return argument.values() if layout == torch.sparse_csr else argument


def with_values(
    layer: MessagePassing, step: str, names: list[str], matrix: Tensor, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Fills the argument that PyG would, so that the work on it is recorded too.

    `names` are those that the step reads. PyG's two forms of a step agree only on the first.
    """
    name = next((each for each in _FILLED if each in names), None)
    is_open = name in kwargs and kwargs[name] is None
    if name is None or not is_open or (name == "edge_attr" and not matrix.dense_dim()):
        return kwargs
    # A user's own step may fill it with something else, or pass on another matrix.
    if not all(_changes.is_stock(_changes.method_of(layer, each)) for each in [step, "_collect"]):
        return kwargs
    return kwargs | {name: matrix.values()}
