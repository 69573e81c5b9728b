"""What each step means, as a call of PyTorch on any number of rows.

The same table gives a step's shape and dtype (on no rows), runs it on the nodes, runs it on a block
of edges, and runs it on all of them.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from .._call import Call
from .._edges import Edges
from .._rows.value import ENDS, SOFTMAX, Held, Unknown, Value, walk
from .._torch.dtypes import name_of
from .._torch.operators import ops

#: Functions of `torch`, and methods of a tensor, that take one tensor and work number by number.
UNARY = """neg abs sign exp exp2 expm1 log log2 log10 log1p sqrt rsqrt square reciprocal sin cos tan
asin acos atan sinh cosh tanh asinh acosh atanh sinc sigmoid relu erf erfc floor ceil round trunc
frac isnan isinf isfinite logical_not bitwise_not detach""".split()
#: And those that take two, either of which may be a number.
BINARY = """add sub mul div pow maximum minimum fmax fmin atan2 hypot logaddexp remainder fmod
floor_divide gt ge lt le eq ne logical_and logical_or logical_xor bitwise_and bitwise_or
bitwise_xor""".split()
#: Functions of `torch.nn.functional`, with their parameters' defaults.
ACTIVATIONS: dict[str, dict[str, Any]] = {
    "leaky_relu": {"negative_slope": 0.01},
    "elu": {"alpha": 1.0},
    "celu": {"alpha": 1.0},
    "softplus": {"beta": 1.0, "threshold": 20.0},
    "hardtanh": {"min_val": -1.0, "max_val": 1.0},
    "gelu": {"approximate": "none"},
    "softshrink": {"lambd": 0.5},
    "hardshrink": {"lambd": 0.5},
    **{name: {} for name in "selu silu mish logsigmoid hardswish hardsigmoid softsign".split()},
}
#: Reductions over some of a row's axes, which a step keeps with a length of 1.
FOLDS = "sum mean amax amin logsumexp any all".split()
#: Steps whose result shares memory with their input.
VIEWS = ("reshape", "narrow", "permute", "expand")


def dtype_of(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def _dims(axes: Sequence[int]) -> list[int]:
    return [axis + 1 for axis in axes]


def _fold(name: str) -> Callable[..., Tensor]:
    return lambda a, axes: getattr(torch, name)(a, _dims(axes), keepdim=True)


def _unpack(bits: Tensor, size: int) -> Tensor:
    """`size` booleans from the bytes of each row, the lowest bit first."""
    places = 2 ** torch.arange(8, dtype=torch.uint8, device=bits.device)
    return (bits.unsqueeze(-1) & places).flatten(1)[:, :size].bool()


RUN: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in [*UNARY, *BINARY, "where", "clamp", "lerp"]},
    **{name: getattr(F, name) for name in ACTIVATIONS},
    **{name: _fold(name) for name in FOLDS},
    "gelu": lambda a, approximate: F.gelu(a, approximate=approximate),
    "prelu": lambda a, slope: torch.where(a > 0, a, a * slope),
    "nan_to_num": torch.nan_to_num,
    "cast": lambda a, dtype: a.to(dtype_of(dtype)),
    "full": lambda a, number, dtype: torch.full_like(a, number, dtype=dtype_of(dtype)),
    "unpack": _unpack,
    "reshape": lambda a, shape: a.reshape(a.shape[0], *shape),
    "expand": lambda a, shape: a.expand(-1, *shape),
    "permute": lambda a, axes: a.permute(0, *_dims(axes)),
    "narrow": lambda a, axis, start, length: a.narrow(axis + 1, start, length),
    "repeat": lambda a, counts: a.repeat(1, *counts),
    "flip": lambda a, axes: a.flip(_dims(axes)),
    "cat": lambda axis, *parts: torch.cat(parts, axis + 1),
    "norm": lambda a, order, axes: torch.linalg.vector_norm(a, order, _dims(axes), keepdim=True),
    "var": lambda a, less, axes: torch.var(a, _dims(axes), correction=less, keepdim=True),
    "std": lambda a, less, axes: torch.std(a, _dims(axes), correction=less, keepdim=True),
    "max": lambda a, axis: a.max(axis + 1, keepdim=True).values,
    "min": lambda a, axis: a.min(axis + 1, keepdim=True).values,
    "argmax": lambda a, axis: a.argmax(axis + 1, keepdim=True),
    "argmin": lambda a, axis: a.argmin(axis + 1, keepdim=True),
    "softmax": lambda a, axis: a.softmax(axis + 1),
    "log_softmax": lambda a, axis: a.log_softmax(axis + 1),
    "cumsum": lambda a, axis: a.cumsum(axis + 1),
    "cross": lambda a, b, axis: torch.linalg.cross(a, b, dim=axis + 1),
    "layer_norm": F.layer_norm,
    "rms_norm": F.rms_norm,
    "linear": F.linear,
    "matmul": torch.matmul,
    "einsum": torch.einsum,
    "lookup": lambda table, index: table[index],
    "embedding": lambda table, index: F.embedding(index, table),
}


def same(a: Any, b: Any) -> bool:
    """Whether two lengths are sure to be equal. While PyTorch traces, they may be symbols."""
    if type(a) is int and type(b) is int:
        return a == b
    return torch.fx.experimental.symbolic_shapes.guard_or_false(a == b)


def exceeds(a: Any, b: Any) -> bool:
    """False for symbols, so that no program is compiled again only for speed."""
    return type(a) is int and type(b) is int and a > b


def without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    is_on = device.type != "meta" and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if is_on else nullcontext()


@functools.lru_cache(maxsize=4096)
def _probe(op: str, signature: tuple[Any, ...], autocast: Any, default: torch.dtype) -> Any:
    """The shape and dtype of a step's result, or `None` if PyTorch refuses the call."""
    device, dtype = autocast or ("cpu", None)
    # Neither a tracer nor a checkpoint may see calls that are made only the first time.
    with _disable_current_modes(), torch.autocast(device, dtype, enabled=bool(autocast)):
        args = [
            torch.empty(what, dtype=dtype_of(kind), device=device) if type(kind) is str else what
            for kind, what in signature
        ]
        try:
            result = RUN[op](*args)
        except (RuntimeError, TypeError, ValueError, IndexError, OverflowError):
            return None
    return tuple(result.shape[1:]), name_of(result.dtype)


def probe(op: str, args: Sequence[Any], autocast: Any = None) -> Any:
    # PyTorch warns of the variance of no rows.
    signature = tuple(
        (a.dtype, a.shape if a.side == "shared" else (int(op in ("var", "std")), *a.shape))
        if isinstance(a, Value)
        else (type(a), a)
        for a in args
    )
    return _probe(op, signature, autocast, torch.get_default_dtype())


def step(op: str, *args: Any) -> Value:
    """A new value. Whoever calls has made sure that it treats each edge alone."""
    if op == SOFTMAX:
        return Value(op, args, args[0].shape, args[0].dtype)
    if op == "reshape":
        return Value(op, args, args[1], args[0].dtype)
    found = probe(op, args)
    if found is None or not math.prod(found[0]) or "complex" in found[1]:
        raise Unknown
    return Value(op, args, *found)


def version_of(tensor: Tensor) -> int | None:
    return None if tensor.is_inference() else tensor._version


def checked(held: Held) -> Tensor:
    tensor: Tensor = held.array
    if held.version is not None and tensor._version != held.version:
        raise RuntimeError(
            f"a tensor of shape {list(tensor.shape)} was changed in place after a message function "
            "used it, by code that PyTorch does not report: change a copy of it"
        )
    return tensor


def is_learning(root: Value) -> bool:
    """Whether it may have a gradient."""
    leaves = [value for value in walk([root]) if value.op == "leaf"]
    return torch.is_grad_enabled() and any(each.held.array.requires_grad for each in leaves)


def table_of(leaf: Value, tensor: Tensor | None = None) -> Tensor:
    """A leaf's tensor, or one in its place, in the leaf's shape."""
    tensor = checked(leaf.held) if tensor is None else tensor
    shape = leaf.shape if leaf.side == "shared" else (tensor.shape[0], *leaf.shape)
    has_shape = tensor.ndim == len(shape) and tensor.shape[1:] == shape[1:]
    return tensor if has_shape else tensor.reshape(shape)


def index_of(edges: Edges, side: str | None) -> Tensor:
    index: Tensor = edges.source if side == "source" else edges.index
    return index


def gathered(table: Tensor, index: Tensor, dim: int = 0) -> Tensor:
    """`index_select`, whose gradient on the CPU is a planned sum."""
    if table.is_cpu and table.is_floating_point() and table.requires_grad:
        rows: Tensor = ops.gather(table, index, dim, None)
        return rows
    return table.index_select(dim, index)


def rows_of(edges: Edges, leaf: Value, tensor: Tensor | None = None) -> Tensor:
    table = table_of(leaf, tensor)
    return gathered(table, index_of(edges, leaf.side)) if leaf.side in ENDS else table


def run(edges: Edges, op: str, args: Sequence[Any]) -> Tensor:
    if op == SOFTMAX:
        result: Tensor = ops.reduce(*Call(args[0], edges.index, size=edges.size, reduce="softmax"))
        return result
    return RUN[op](*args)


def evaluate(
    edges: Edges, roots: Sequence[Value], given: dict[Value, Tensor] | None = None
) -> list[Tensor]:
    """A row for every edge, as PyTorch would have made it, and freed as early."""
    known = dict(given or {})
    values = [value for value in walk(roots, known) if value not in known]
    last_users = {each: value for value in values for each in value.inputs}
    for value in values:
        if value.op == "leaf":
            known[value] = rows_of(edges, value)
            continue
        args = [known[a] if isinstance(a, Value) else a for a in value.args]
        known[value] = run(edges, value.op, args)
        for each in value.inputs:
            if last_users[each] is value and each not in roots:
                known.pop(each, None)
    return [known[root] for root in roots]


def saving_hooks() -> Any:
    """What would pack a tensor that is saved for the backward pass, as a checkpoint does."""
    hooks = torch._C._autograd._top_saved_tensors_default_hooks(True)
    return hooks and hooks[0]


@contextmanager
def saving_plainly() -> Iterator[None]:
    """Hides the tensors that are saved inside it from any checkpoint around it."""
    hide = torch.autograd.graph.saved_tensors_hooks
    with hide(Tensor.detach, lambda tensor: tensor) if saving_hooks() else nullcontext():
        yield


def pull_back(
    results: Sequence[Any], inputs: Sequence[Tensor], grads: Sequence[Any], create_graph: bool
) -> Sequence[Tensor | None]:
    """`autograd.grad`, where results may have no gradient and inputs may be unused."""
    pairs = [
        (r, g)
        for r, g in zip(results, grads, strict=True)
        if r is not None and r.requires_grad and g is not None
    ]
    if not pairs:
        return [None] * len(inputs)
    outputs, seeds = zip(*pairs, strict=True)
    return torch.autograd.grad(outputs, inputs, seeds, create_graph=create_graph, allow_unused=True)
