"""A recorded step under `torch.compile`.

Dynamo traces `run`, and puts `_recorded` into its graph whole. AOTAutograd then runs that on fake
tensors, which leaves only our operators and PyTorch's for the compiler. At each run of the compiled
code, the operator `kept_edges` finds the plans.
"""

import ctypes
import itertools
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false, guard_or_true
from torch_geometric.nn import MessagePassing

from .. import _cache, _native
from .._edges import Edges
from .._torch import memory
from . import _changes, _choice, _passing, _sizes
from ._passing import REASONS, Passing
from ._scope import Scope
from ._snapshot import Path, Snapshot, Unseen

#: The edges that a node is taken to have, where their number depends on the data.
_USUAL_DEGREE = 8

#: Each snapshot that compiled code may name, with the layer of which it was taken.
_SNAPSHOTS: dict[int, tuple[Snapshot, weakref.ref[MessagePassing]]] = {}
_numbers = itertools.count()


def run(
    layer: MessagePassing,
    name: str,
    step: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """`step` is PyG's method of that name."""
    # An exported program is to run anywhere, with no plan kept and no omnatomic.
    if _is_exporting():
        return step(*args, **kwargs)
    reason = _obstacle(layer, name, args, kwargs)
    if reason:
        _note(id(layer), reason)
        return step(*args, **kwargs)
    taken = _take_snapshot(id(layer), name)
    if taken is None:
        return step(*args, **kwargs)
    number, tensors, settings, names, parts, stored = taken
    # Reading each of these makes the compiler watch it.
    is_same = [_equals(_follow(layer, path), value) for path, value in settings]
    is_same += [_equals(getattr(sys.modules[home], key), value) for (home, key), value in names]
    is_same += [callable(_follow(layer, path)) for path in parts]
    if not all(is_same):
        _note(id(layer), "under torch.compile, its settings change within a step")
        return step(*args, **kwargs)
    result, values = _recorded(
        number, name, [_follow(layer, path) for path in tensors], args, kwargs
    )
    for attribute, value in zip(stored, values):  # noqa: B905
        if value is not None:
            setattr(layer, attribute, value)
    return result


def _follow(layer: Any, path: Path) -> Any:
    for name in path:
        layer = getattr(layer, name)
    return layer


def _equals(own: Any, value: Any) -> bool:
    """PyTorch 2.8 cannot trace `==` of nested lists."""
    if not isinstance(own, (tuple, list)):
        return not isinstance(value, (tuple, list)) and own == value
    is_alike = isinstance(value, (tuple, list)) and len(own) == len(value)
    return is_alike and all([_equals(a, b) for a, b in zip(own, value)])  # noqa: B905, C419


def _layer_with(identity: int) -> Any:
    """PyTorch 2.8 passes an `id` out of a trace, but no module. The trace holds the layer."""
    return ctypes.cast(identity, ctypes.py_object).value


def _is_argument(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return all([_is_argument(each) for each in value])  # noqa: C419
    return value is None or _choice.is_dense(value) or isinstance(value, (int, float, str))


def _obstacle(
    layer: MessagePassing, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> str | None:
    if not _is_argument([*args, *kwargs.values()]):
        return "under torch.compile, an argument is not a plain tensor or a number"
    edges = args[0] if args else kwargs.get("edge_index")
    if not isinstance(edges, Tensor):
        return _choice.NOT_EDGES
    if memory.is_on_gpu(edges):
        return "under torch.compile on a GPU, nothing tells whether the edges have come back"
    found = _choice.read(layer, name, edges, args, kwargs)
    if reason := _choice.form_obstacle(edges, found):
        return reason
    width = _choice.width_of(layer, kwargs)
    fewest = max(_sizes.FEWEST_VALUES, 1)
    is_large = _choice.values_of(edges.shape[1], width, name) >= fewest
    if guard_or_true(is_large) != guard_or_false(is_large):
        is_large = _choice.values_of(_USUAL_DEGREE * found.targets, width, name) >= fewest
    return None if guard_or_true(is_large) else _choice.TOO_SMALL


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_exporting() -> bool:
    """Where PyTorch 2.8 traces this question, it always answers yes."""
    return torch.compiler.is_exporting()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _note(identity: int, reason: str) -> None:
    REASONS[_layer_with(identity)] = reason


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _take_snapshot(identity: int, name: str) -> tuple[Any, ...] | None:
    """It runs once, as the compiler meets the layer. The result is a number and its `Reads`."""
    layer = _layer_with(identity)
    REASONS[layer] = _changes.of_layer(layer)
    if REASONS[layer]:
        return None
    try:
        snapshot = Snapshot(layer, name)
    except Unseen as error:
        REASONS[layer] = f"under torch.compile, {error}"
        return None
    number = next(_numbers)
    _SNAPSHOTS[number] = snapshot, weakref.ref(layer)
    return number, *snapshot.reads


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _recorded(
    number: int, name: str, tensors: list[Tensor], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, list[Tensor | None]]:
    snapshot, original = _SNAPSHOTS[number]
    layer = snapshot.filled(tensors)
    step = getattr(super(type(layer).__bases__[0], layer), name)
    edge_index = args[0] if args else kwargs["edge_index"]
    found = _choice.read(layer, name, edge_index, args, kwargs)
    index, source = torch.ops.omnatomic.kept_edges(
        edge_index, number, _passing.target_row(layer), found.targets
    )
    scope = Scope(layer)
    passing = Passing(layer, edge_index, Edges(index, source, found.targets))
    result = _passing.settle(scope, _passing.record(scope, passing, step, found, args, kwargs))
    if scope.reason and (owner := original()):
        REASONS[owner] = scope.reason
    return result, [vars(layer).get(each) for each in snapshot.reads.stored]


class _Borrowed(_cache.Entry):
    """The plans of a kept vector, for a copy that the compiler may reuse for other numbers."""

    def __init__(self, copy: Tensor, kept: Tensor) -> None:
        super().__init__()
        self._copy = weakref.ref(copy)
        self._kept = kept

    def get(self, key: object, make: Callable[[], _native.Plan], captured: bool) -> _native.Plan:
        copy = self._copy()
        entry = _cache.entry_of(self._kept)
        if copy is None or entry is None:
            return make()
        is_intact = _native.same_integers(memory.lend(copy), memory.lend(self._kept))
        return entry.get(key, make, captured) if is_intact else make()


# To keep the strides, Inductor would copy the edges, and fails where their number is from the data.
@torch.library.custom_op("omnatomic::kept_edges", mutates_args=(), tags=[torch.Tag.flexible_layout])
def _kept_edges(edge_index: Tensor, number: int, target_row: int, targets: int) -> list[Tensor]:
    """The targets and the sources, as vectors whose plans are those of earlier calls."""
    owner = _SNAPSHOTS[number][1]()
    if owner is None:
        rows = edge_index[target_row], edge_index[1 - target_row]
        return [row.to(torch.int64, copy=True).contiguous() for row in rows]
    edges = _passing.edges_of(owner, edge_index, target_row, targets)
    copies = [edges.index.clone(), edges.source.clone()]
    for copy, kept in zip(copies, edges, strict=False):
        _cache.freeze(copy, _Borrowed(copy, kept))
    return copies


@_kept_edges.register_fake
def _(edge_index: Tensor, number: int, target_row: int, targets: int) -> list[Tensor]:
    return [edge_index.new_empty(edge_index.shape[1], dtype=torch.int64) for _ in range(2)]
