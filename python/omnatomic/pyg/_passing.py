"""Runs PyG's `propagate` and `edge_updater` on lazy tensors.

x_j, x_i      `_index_select` gives lazy tensors, with no rows
message       the layer's own code, whose operators the lazy tensors record
aggregate     the layer's own code, down to `scatter`, which `_aggregations.py` takes over
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import tree_leaves
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from .. import _cache, _lazy
from .._edges import Edges
from .._torch import memory
from . import _changes, _choice, _matrices, _products, _sizes
from ._choice import Arguments
from ._kept import has_values, kept, plain
from ._scope import Scope, scope_of, state

Step = Callable[..., Any]

_is_alias = torch._C._is_alias_of  # type: ignore[attr-defined]

#: Why each layer's last call made a tensor with a wide row for each edge.
REASONS: weakref.WeakKeyDictionary[Module, str | None] = weakref.WeakKeyDictionary()


def target_row(layer: MessagePassing) -> int:
    return 1 if layer.flow == "source_to_target" else 0


class Passing:
    """One step that is being recorded."""

    def __init__(self, layer: MessagePassing, edge_index: Tensor, edges: Edges) -> None:
        self.layer = layer
        self.edges = edges
        self.reasons: list[str] = []
        #: Whether a tensor is one that the layer has made for itself, and will not change.
        self.is_private: Callable[[Tensor], bool] = lambda tensor: False
        #: The sparse matrix that PyG was given, if `edge_index` only lists its edges.
        self.matrix: Tensor | None = None
        self.edge_index = plain(edge_index)

    def side_of(self, index: Any) -> str | None:
        """Which row of the step's edge index it is, if it is one."""
        index = plain(index)
        if not isinstance(index, Tensor) or index.ndim != 1 or _lazy.is_lazy(index):
            return None
        return self._side_by_address(index) or self._side_by_values(index)

    def _side_by_values(self, index: Tensor) -> str | None:
        """For a copy, or what PyG takes from a matrix. A tracer has no values, and a GPU would be
        waited for."""
        edges = self.edges
        is_index = _choice.is_dense(index) and index.dtype in (torch.int64, torch.int32)
        if not is_index or type(edges.index) is not Tensor or index.shape != edges.index.shape:
            return None
        if not (index.is_cpu and edges.index.is_cpu) or memory.is_on_gpu(index):
            return None
        if has_values(index, edges.index):
            return "target"
        return "source" if has_values(index, edges.source) else None

    def _side_by_address(self, index: Tensor) -> str | None:
        both = self.edge_index
        if not (index._base is both or _is_alias(index, both)):
            return None
        is_row = index.shape[0] == both.shape[1] and index.stride(0) == both.stride(1)
        if not is_row or index.dtype != both.dtype:
            return None
        target = target_row(self.layer)
        offset = index.storage_offset() - both.storage_offset()
        if offset == target * both.stride(0):
            return "target"
        return "source" if offset == (1 - target) * both.stride(0) else None

    def gather(self, nodes: Tensor, index: Tensor) -> Tensor | None:
        """`nodes[index]` with no rows, or `None` if PyG must make them."""
        side = self.side_of(index)
        dim = self.layer.node_dim
        if side is None:
            self.reasons.append("index_select was not by a row of the edges that the layer gave")
        elif side == "target" and nodes.shape[dim] != self.edges.size:
            self.reasons.append("index_select was of another number of targets than the size")
        else:
            return _lazy.gather(nodes, self.edges, side, dim, self.is_private(nodes))
        return None


def edges_of(layer: Module, edge_index: Tensor, target_row: int, targets: int) -> Edges:
    """With private vectors, whose plans last while `edge_index` is unchanged and in use."""

    def make(copy: Tensor) -> Edges:
        rows = copy.unbind()
        for row in rows:
            _cache.freeze(row)
        return Edges(rows[target_row], rows[1 - target_row], targets)

    return kept(layer, edge_index, ("edges", target_row, targets), make)


def record(
    scope: Scope,
    passing: Passing,
    step: Step,
    found: Arguments,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Runs the step. Its result may be lazy."""
    count = passing.edges.index.shape[0]
    scope.given = scope.given or {}
    rows = {}
    for name in found.direct:
        value = kwargs[name]
        is_rows = _choice.is_dense(value) and value.ndim > 0 and passing.side_of(value) is None
        if is_rows and value.device == passing.edges.index.device and value.shape[0] == count:
            rows[name] = value
    scope.given |= rows
    outer = state.scope, scope.passing
    state.scope = scope
    scope.passing = passing
    try:
        with _lazy.recording(kwargs.values()) as reasons:
            passing.reasons = reasons
            lazy = {name: _lazy.per_edge(value, passing.edges) for name, value in rows.items()}
            return step(*args, **kwargs | lazy)
    finally:
        state.scope, scope.passing = outer
        scope.reason = scope.reason or next(iter(passing.reasons), None)


def settle(scope: Scope, result: Any) -> Any:
    """Gives rows to the lazy tensors that would outlive the call, whose inputs may then change."""
    own = vars(scope.module)
    stored = {name: value for name, value in own.items() if _lazy.is_lazy(value)}
    with _lazy.recording([*tree_leaves(result), *stored.values()]) as reasons:
        own.update(_lazy.real(stored))
        result = _lazy.real(result)
    scope.reason = scope.reason or next(iter(reasons), None)
    return result


def _held(scope: Scope) -> list[Tensor]:
    """The memory that the call has not made: that of its arguments, and of the layer's state."""
    held = [*tree_leaves(scope.arguments), *scope.module.parameters(), *scope.module.buffers()]
    return list(filter(_choice.is_dense, map(_matrices.storage_of, held)))


def _is_new(held: list[Tensor], tensor: Tensor) -> bool:
    return not any(_is_alias(each, tensor) for each in held)


def made_outside(scope: Scope) -> str | None:
    """Names wide rows that the layer's `forward` made by itself, and gave to a recorded step."""
    for name, rows in (scope.given or {}).items():
        if rows.shape[1:].numel() > _choice.NARROW and _is_new(_held(scope), rows):
            shape = ", ".join(map(str, rows.shape[1:]))
            return f"its forward made {name}, a tensor of shape [edges, {shape}]"
    return None


def run(
    layer: MessagePassing, name: str, step: Step, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """`step` is PyG's method of that name. Each small batch pays for what is asked here."""
    edge_index = args[0] if args else kwargs.get("edge_index")
    reason: str | None = _choice.TOO_SMALL
    if not isinstance(edge_index, Tensor):
        reason = _choice.NOT_EDGES
    elif type(edge_index) is not Tensor and torch.compiler.is_compiling():
        return step(*args, **kwargs)  # An export, whose sizes may be symbols.
    elif _matrices.is_matrix(edge_index) and (why := _matrices.obstacle(layer, name, edge_index)):
        reason = why
    elif 2 * (count := _matrices.count(edge_index)) * _sizes.TINY_FACTOR >= _sizes.FEWEST_VALUES:
        width = _choice.width_of(layer, kwargs)
        values = _choice.values_of(count, width, name)
        if _choice.may_gain(values, edge_index):
            found = _choice.read(layer, name, edge_index, args, kwargs)
            is_listed = name == "propagate" and not _matrices.is_matrix(edge_index)
            axes = _products.weight_axes(layer) if is_listed else None
            if values >= _choice.fewest_values(layer, edge_index, found.targets, axes):
                return _run(layer, name, step, edge_index, width, found, args, kwargs)
        # The scores of PyG's own attention are as narrow as what they are made from.
        if name != "propagate" and width <= _choice.NARROW and kwargs.get("edge_attr") is None:
            reason = None if _changes.is_stock(layer.edge_update) else reason
    scope = state.scope
    if scope is not None and scope.module is layer:
        scope.has_passed = True
        scope.reason = scope.reason or reason
    else:
        REASONS[layer] = reason
    return step(*args, **kwargs)


# Where the compiler has given up on a layer's frame, it would still try those that it calls.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def _run(
    layer: MessagePassing,
    name: str,
    step: Step,
    edge_index: Tensor,
    width: int,
    found: Arguments,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    own = scope_of(layer)
    scope = own or Scope(layer)
    scope.has_passed = True
    if _matrices.is_matrix(edge_index):
        edge_index = _matrices.edge_list(scope, edge_index)
    reason = (
        _choice.form_obstacle(edge_index, found)
        or _changes.of_layer(layer)
        or _choice.cost_obstacle(scope, edge_index, found, width)
    )
    if reason:
        scope.reason = scope.reason or reason
        result = step(*args, **kwargs)
    else:
        try:
            result = _fused(scope, own is not None, name, step, edge_index, found, args, kwargs)
        except (IndexError, RuntimeError, ValueError):
            _check_edges(layer, edge_index, found)
            raise
    if own is None:
        REASONS[layer] = scope.reason
    return result


def _fused(
    scope: Scope,
    is_in_call: bool,
    name: str,
    step: Step,
    edge_index: Tensor,
    found: Arguments,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    layer: Any = scope.module
    # PyG's own layers are known to change nothing between their steps.
    is_trusted = is_in_call and _changes.is_stock(layer._unaccelerated.forward)
    is_trusted = is_trusted and "forward" not in vars(layer)
    key = id(edge_index), found.targets
    if not is_trusted or key not in scope.graphs:
        edges = edges_of(layer, edge_index, target_row(layer), found.targets)
        scope.graphs[key] = edges, edge_index
    edges = scope.graphs[key][0]
    given = args[0] if args else kwargs["edge_index"]
    matrix = given if _matrices.is_matrix(given) else None
    if matrix is not None:
        kwargs = _matrices.with_values(layer, name, _choice.names_of(layer, name), matrix, kwargs)
    elif name == "propagate" and (product := _products.of(layer, args, kwargs)):
        return product.run(edges)
    if isinstance(edge_index, EdgeIndex) and layer.fuse and layer.SUPPORTS_FUSED_EDGE_INDEX:
        # If it is known to be sorted, PyG multiplies by a sparse matrix, which is slower.
        edge_index = EdgeIndex(edge_index.as_tensor(), sparse_size=edge_index.sparse_size())
        args, kwargs = _with_edges(edge_index, args, kwargs)
    passing = Passing(layer, edge_index, edges)
    passing.matrix = matrix
    if is_trusted:
        passing.is_private = functools.partial(_is_new, _held(scope))
    result = record(scope, passing, step, found, args, kwargs)
    # Attention that stays lazy is normalised on the nodes. The layer's call settles it.
    return result if is_trusted else settle(scope, result)


def _check_edges(layer: MessagePassing, edge_index: Tensor, found: Arguments) -> None:
    """After an error, which could have come from any operator that met the edges."""
    targets, sources = plain(edge_index)[[target_row(layer), 1 - target_row(layer)]]
    for row, size in [(sources, found.sources), (targets, found.targets)]:
        if size is not None and len(bad := row[(row < 0) | (row >= size)]):
            expected = f"expected valid indices of {size} nodes"
            raise IndexError(f"edge_index has {int(bad[0])}, which is out of range: {expected}")


def _with_edges(
    edge_index: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if args:
        return (edge_index, *args[1:]), kwargs
    return args, kwargs | {"edge_index": edge_index}
