"""Runs what the engine cannot, such as a network, in PyTorch on a block of edges at a time.

    for each block of edges:
        take each operand's rows for those edges
        run the steps, and for a gradient pull it back through them
        add each result to its table

A gradient is the same loop with more operands, so one operator serves every order, and saves only
its operands. Its steps are a string, which a compiled or exported program can hold.
"""

import dataclasses
import functools
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .. import _cache
from .._edges import Edges, edge_reduce, operand
from .._rows.value import SOFTMAX, Value, walk
from .._torch import batching, gradients
from .._torch.dtypes import widened
from .._torch.operators import define, ops
from . import facts
from .steps import VIEWS, dtype_of, pull_back, run, saving_plainly, table_of, without_autocast

#: All the values of a block have about so many numbers. With fewer, Python's time would tell.
NUMBERS = 1 << 23
_FEWEST_EDGES = 16
#: Blocks have a multiple of so many rows, since oneDNN takes a millisecond over each new shape.
_ROWS = 256
#: oneDNN is faster than MKL for rows of up to so many numbers.
_WIDEST_FOR_ONEDNN = {"AVX512": math.inf, "AVX2": 16}.get(
    torch.backends.cpu.get_cpu_capability() if torch.backends.mkldnn.is_available() else "", 0
)
#: Of the text of a program, which an exported model stores.
_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class _Program:
    version: int
    #: Of the operands, which are the first values.
    sides: list[str]
    #: `[op, *arguments]` for each further value, where `{"at": n}` is an earlier one.
    steps: list[list[Any]]
    #: `[position, shape, dtype]`.
    roots: list[list[Any]]
    #: Each root is reduced by all of these. With none, it has a row for each edge.
    names: list[str]
    #: How many all its values have for one edge.
    numbers: int
    #: For each order of derivative, the operands of the order before whose gradients it gives.
    wanted: list[list[int]]

    def text(self) -> str:
        return json.dumps(vars(self))

    @functools.cached_property
    def needs_whole_bins(self) -> bool:
        return self.names not in ([], ["sum"]) or any(each[0] == SOFTMAX for each in self.steps)

    @functools.cached_property
    def signatures(self) -> list[tuple[list[str], list[str]]]:
        """The sides of each order's operands and results. `bins` is a run of targets."""
        side = {(): "edge", ("sum",): "target"}.get(tuple(self.names), "bins")
        found = [(self.sides, [side] * len(self.roots) * max(len(self.names), 1))]
        for wanted in self.wanted:
            operands, results = found[-1]
            found.append((operands + results, [operands[at] for at in wanted]))
        return found


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> _Program:
    fields = json.loads(text)
    if fields["version"] != _FORMAT:
        raise ValueError(f"this program has format {fields['version']}: expected {_FORMAT}")
    return _Program(**fields)


def numbers_in(values: Sequence[Value]) -> int:
    return sum(each.size for each in values if each.side != "shared" and each.op not in VIEWS)


def in_blocks(edges: Edges, roots: Sequence[Value], names: Sequence[str]) -> list[Tensor]:
    """Each root reduced by each name, or with no names its rows."""
    values = walk(roots)
    leaves = [value for value in values if value.op == "leaf"]
    steps = [value for value in values if value.op != "leaf"]
    at = {value: position for position, value in enumerate(leaves + steps)}
    program = _Program(
        version=_FORMAT,
        sides=[value.args[1] for value in leaves],
        steps=[[v.op, *({"at": at[a]} if a in at else a for a in v.args)] for v in steps],
        roots=[[at[root], root.shape, root.dtype] for root in roots],
        names=list(names),
        numbers=numbers_in(values),
        wanted=[],
    )
    operands = [table_of(value) for value in leaves]
    return list(ops.edge_blocks(operands, program.text(), edges.index, edges.source, edges.size))


class _Block(NamedTuple):
    #: The rows of each side. Those of `bins` are the targets whose edges are all here.
    rows: dict[str, Any]
    #: The same for the steps, which may get the last edge several more times.
    padded: dict[str, Any]
    #: If the program needs whole bins. The repeated edges have one more, of their own.
    edges: Any = None

    def take(self, table: Tensor, side: str, is_padded: bool) -> Tensor:
        if side == "shared":
            return table
        rows = (self.padded if is_padded else self.rows)[side]
        return table[rows] if isinstance(rows, slice) else table.index_select(0, rows)

    def trimmed(self, result: Tensor | None, side: str) -> Tensor | None:
        if result is None or side in ("shared", "bins") or self.padded is self.rows:
            return result
        return result[: len(self.rows["target"])]

    def give(self, table: Tensor, side: str, result: Tensor) -> None:
        if side == "shared":
            table.add_(result)
        elif isinstance(rows := self.rows[side], slice):
            table[rows] = result
        elif side == "edge":
            table.index_copy_(0, rows, result)
        else:
            table.index_add_(0, rows, result.to(table.dtype))


def _blocks(program: _Program, index: Tensor, source: Tensor | None, size: int) -> Iterator[_Block]:
    length = max(NUMBERS // program.numbers, _FEWEST_EDGES)
    unit = _ROWS if length >= _ROWS else 1
    length -= length % unit
    if not program.needs_whole_bins:
        for start in range(0, len(index), length):
            part = slice(start, start + length)
            rows = _parts({"target": index, "source": source}, part) | {"edge": part}
            yield _Block(rows, rows)
        return
    order, index, source, offsets = facts.by_target(index, source, size)
    sides = {"edge": order, "target": index, "source": source}
    first = 0
    while first < size:
        fitting = int(np.searchsorted(offsets, offsets[first] + length, "right")) - 1
        last = min(max(fitting, first + 1), first + 4 * length)
        start = int(offsets[first])
        end = int(offsets[last])
        vectors = _parts(sides, slice(start, end))
        rows = vectors | {"bins": slice(first, last)}
        padded: dict[str, Any] = rows
        if spare := (start - end) % unit:
            padded = {side: torch.cat([v, v[-1:].expand(spare)]) for side, v in vectors.items()}
        own = padded["target"] - first
        own[end - start :] = last - first
        _cache.freeze(own)
        yield _Block(rows, padded, Edges(own, None, last - first + 1))
        first = last


def _parts(vectors: dict[str, Any], part: slice) -> dict[str, Any]:
    return {side: vector[part] for side, vector in vectors.items() if vector is not None}


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As a convolution, which PyTorch gives to oneDNN. On AMD's processors MKL does without
    AVX-512, and takes twice as long. It also takes three times as long over a narrow gradient."""
    is_usual = x.dtype == torch.float32 and len(x) and not len(x) % _ROWS
    if not (is_usual and x.shape[-1] <= _WIDEST_FOR_ONEDNN and torch.backends.mkldnn.enabled):
        return F.linear(x, weight, bias)
    # With fewer images and one thread, PyTorch would choose MKL again.
    images = x.reshape(16, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    products = F.conv2d(images, weight[:, :, None, None], bias)
    return products.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def _run_steps(program: _Program, block: _Block, operands: Sequence[Tensor]) -> list[Any]:
    values = list(operands)
    for op, *written in program.steps:
        args = [values[a["at"]] if type(a) is dict else a for a in written]
        # The second derivative of a convolution is slow.
        is_linear = op == "linear" and len(program.wanted) < 2
        values.append(_linear(*args) if is_linear else run(block.edges, op, args))
    if program.names in ([], ["sum"]):
        return [values[at] for at, _, _ in program.roots]
    size = block.edges.size - 1
    edges = block.edges._replace(size=size, ignore=size)
    return [
        result.view(size, *shape)
        for at, shape, _ in program.roots
        for result in edge_reduce(
            edges, operand(values[at], "edge", 1, math.prod(shape)), program.names
        )
    ]


def _run_order(
    program: _Program, block: _Block, operands: Sequence[Tensor], order: int
) -> Sequence[Tensor | None]:
    results: Sequence[Tensor | None]
    if order == 0:
        results = _run_steps(program, block, operands)
    else:
        count = len(program.signatures[order - 1][0])
        results = _run_order(program, block, operands[:count], order - 1)
        inputs = [operands[at] for at in program.wanted[order - 1]]
        results = pull_back(results, inputs, operands[count:], order < len(program.wanted))
    return list(map(block.trimmed, results, program.signatures[order][1]))


def _empty_results(
    operands: list[Tensor], text: str, index: Tensor, source: Tensor | None, size: int
) -> list[Tensor]:
    program = _parse(text)
    if program.wanted:
        return [operands[at].new_empty(operands[at].shape) for at in program.wanted[-1]]
    rows = size if program.names else index.shape[0]
    return [
        index.new_empty((rows, *shape), dtype=dtype_of(dtype))
        for _, shape, dtype in program.roots
        for _ in range(len(program.names) or 1)
    ]


def _edge_blocks(
    operands: list[Tensor], text: str, index: Tensor, source: Tensor | None, size: int
) -> list[Tensor]:
    program = _parse(text)
    sides, result_sides = program.signatures[-1]
    learners = {at for wanted in program.wanted for at in wanted}
    tables = _empty_results(operands, text, index, source, size)
    dtypes = [table.dtype for table in tables]
    for at, side in enumerate(result_sides):
        if side not in ("edge", "bins"):
            tables[at] = tables[at].to(widened(dtypes[at])).zero_()
    # The gradient of a sum may be one number in disguise, whose rows are slow to take.
    operands = [
        each.detach() if side in ("edge", "bins") else each.detach().contiguous()
        for each, side in zip(operands, sides, strict=True)
    ]
    with ExitStack() as stack:
        stack.enter_context(without_autocast(index.device))
        if learners:
            _allow_autograd(stack)
        for block in _blocks(program, index, source, size):
            rows = [
                block.take(each, sides[at], is_padded=at < len(program.sides))
                for at, each in enumerate(operands)
            ]
            for at in learners:
                rows[at] = rows[at].detach().requires_grad_()
            results = _run_order(program, block, rows, len(program.wanted))
            for table, side, result in zip(tables, result_sides, results, strict=True):
                if result is not None:
                    block.give(table, side, result.detach())
                elif side in ("edge", "bins"):
                    table[block.rows[side]] = 0
    return [table.to(dtype) for table, dtype in zip(tables, dtypes, strict=True)]


def _allow_autograd(stack: ExitStack) -> None:
    """An operator's kernel is called with autograd turned off."""
    keys = torch._C.DispatchKey
    for key in (keys.AutogradFunctionality, keys.AutogradOther, keys.ADInplaceOrView):
        stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
    stack.enter_context(torch.enable_grad())
    stack.enter_context(saving_plainly())


def _save(ctx: Any, inputs: tuple[Any, ...], output: Sequence[Tensor]) -> None:
    operands, ctx.text, index, source, ctx.size = inputs
    ctx.wanted = [at for at, each in enumerate(operands) if each.requires_grad]
    ctx.save_for_backward(index, source, *operands)


def _backward(ctx: Any, grads: Sequence[Tensor]) -> tuple[Any, ...]:
    index, source, *operands = ctx.saved_tensors
    program = _parse(ctx.text)
    text = dataclasses.replace(program, wanted=[*program.wanted, ctx.wanted]).text()
    results = ops.edge_blocks([*operands, *grads], text, index, source, ctx.size)
    found = dict(zip(ctx.wanted, results, strict=True))
    return [found.get(at) for at in range(len(operands))], None, None, None, None


define(
    "edge_blocks(Tensor[] operands, str program, Tensor index, Tensor? source, SymInt size)"
    " -> Tensor[]",
    _edge_blocks,
    _empty_results,
)
gradients.register_backward("edge_blocks", _backward, _save)
batching.register("edge_blocks")
