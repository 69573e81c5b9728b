"""A recorded computation: a graph of steps, each of which treats every edge alike and alone."""

import math
from collections.abc import Container, Iterable, Sequence
from typing import Any

Shape = tuple[int, ...]

#: So many numbers for each edge are an `[edges, heads]` tensor, which is cheap to store.
NARROW = 8
#: And so many, if they are a small part of the nodes' rows from which they come.
MOST_HEADS = 32
#: The sides whose rows are those of nodes.
ENDS = ("source", "target")
#: The one step that looks at other edges: those with the same target.
SOFTMAX = "edge_softmax"
FLOATS = ("float16", "bfloat16", "float32", "float64")


class Unknown(Exception):
    """A call cannot be recorded, or a step is not one of the engine's."""


class Held:
    """The array of one or more leaves. A copy replaces it before it is changed in place."""

    __slots__ = ("array", "version", "is_private", "is_sealed", "__weakref__")

    def __init__(self, array: Any, version: int | None = None) -> None:
        self.array = array
        self.version = version
        #: Nobody else can reach it, so it will not change.
        self.is_private = False
        #: The rows of nodes without edges are copies of a row that an edge reads.
        self.is_sealed = False


class Value:
    """One step and its result. It is compared by identity.

    `args` has values and plain constants. `shape` leaves out the axis of the edges, and so do the
    axes in `args`. A shared leaf has no such axis: its shape is that of its array.
    """

    __slots__ = ("op", "args", "shape", "dtype", "inputs", "size", "widest_row")

    def __init__(self, op: str, args: Sequence[Any], shape: Sequence[int], dtype: str) -> None:
        self.op = op
        self.args = tuple(args)
        self.shape = tuple(shape)
        self.dtype = dtype
        self.inputs: list[Value] = [each for each in args if isinstance(each, Value)]
        self.size = math.prod(shape)
        own_row = self.size if self.side in ENDS else 0
        self.widest_row: int = max([own_row, *(each.widest_row for each in self.inputs)])

    def store(self, held: Held) -> None:
        """Makes it a leaf, now that its rows exist, so that nothing computes them again."""
        self.op = "leaf"
        self.args = (held, "edge")
        self.inputs = []

    @property
    def side(self) -> str | None:
        """Of a leaf: `source`, `target`, `edge` or `shared`."""
        return self.args[1] if self.op == "leaf" else None

    @property
    def held(self) -> Held:
        held: Held = self.args[0]
        return held

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_narrow(self) -> bool:
        return self.size <= max(NARROW, min(MOST_HEADS, self.widest_row // 4))


def leaf(held: Held, side: str, shape: Sequence[int], dtype: str) -> Value:
    return Value("leaf", (held, side), shape, dtype)


def walk(roots: Iterable[Value], ends: Container[Value] = ()) -> list[Value]:
    """Each value once, after its inputs. It has the `ends` that it meets, but not their inputs."""
    order: list[Value] = []
    seen: set[Value] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        value, is_ready = stack.pop()
        if is_ready:
            order.append(value)
        elif value not in seen:
            seen.add(value)
            stack.append((value, True))
            if value not in ends:
                stack.extend((each, False) for each in reversed(value.inputs))
    return order


def own_axis(dim: Any, rank: int) -> int:
    """An axis of an array of `rank` axes after that of the edges, as an axis of its value."""
    if type(dim) is not int or not (0 < dim <= rank or -rank <= dim < 0):
        raise Unknown
    return dim - 1 if dim > 0 else dim + rank


def own_axes(dims: Any, rank: int) -> Shape:
    listed = dims if isinstance(dims, (list, tuple)) else [dims]
    axes = sorted(own_axis(dim, rank) for dim in listed)
    if not axes or len(set(axes)) < len(axes):
        raise Unknown
    return tuple(axes)


def without(shape: Shape, axes: Container[int]) -> Shape:
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)


def resolved(shape: Sequence[int], size: int) -> Shape:
    """A shape of `size` numbers, with any -1 worked out."""
    known = -math.prod(shape)
    if list(shape).count(-1) == 1 and known > 0:
        shape = [size // known if length == -1 else length for length in shape]
    if math.prod(shape) != size or any(length < 0 for length in shape):
        raise Unknown
    return tuple(shape)


def subscripts(key: Any, shape: Shape) -> tuple[list[tuple[int, int, int]], Shape]:
    """A basic index that keeps all edges, as (axis, start, length) of each slice, and the shape."""
    keys = list(key) if isinstance(key, tuple) else [key]
    if not all(each is None or each is ... or type(each) in (int, slice) for each in keys):
        raise Unknown
    if ... not in keys:
        keys.append(...)
    spare = len(shape) + 1 - sum(each is not None and each is not ... for each in keys)
    at = keys.index(...)
    keys[at : at + 1] = [slice(None)] * spare
    if spare < 0 or ... in keys or not _is_plain(keys[0]) or keys[0] != slice(None):
        raise Unknown
    slices: list[tuple[int, int, int]] = []
    result: list[int] = []
    for each in keys[1:]:
        axis = len(slices)
        if each is None:
            result.append(1)
        elif type(each) is int and -shape[axis] <= each < shape[axis]:
            slices.append((axis, each % shape[axis], 1))
        elif _is_plain(each) and (kept := range(shape[axis])[each]):
            slices.append((axis, kept.start, len(kept)))
            result.append(len(kept))
        else:
            raise Unknown
    return [each for each in slices if each[2] != shape[each[0]]], tuple(result)


def _is_plain(key: Any) -> bool:
    if type(key) is not slice:
        return False
    are_numbers = all(end is None or type(end) is int for end in (key.start, key.stop, key.step))
    return are_numbers and key.step in (None, 1)
