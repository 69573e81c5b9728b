"""Chooses who computes a planned value: the engine, PyTorch in blocks, or PyTorch all at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._edges import Expr, edge_map, edge_reduce
from .._rows.lowering import fits, lower
from .._rows.value import ENDS, SOFTMAX, Value, walk
from .._torch.dtypes import wide
from . import blocks, facts
from .hoisting import is_plain_sum, plan
from .recording import Tape
from .steps import VIEWS, checked, evaluate, exceeds, is_learning, rows_of


def fresh_rows(tape: Tape, value: Value) -> Tensor:
    """Rows that the caller may change, since they are nobody else's."""
    base = value
    while base.op in VIEWS:
        base = base.args[0]
    is_shared = base.side == "edge"
    store(tape, value)
    rows = rows_of(tape.edges, value)
    if is_shared:
        return rows.clone(memory_format=torch.contiguous_format)
    if value.side == "edge":
        value.held.is_private = False
    # A repeat may have been recorded as an expansion, whose elements overlap.
    return rows.contiguous()


def store(tape: Tape, value: Value) -> None:
    """Computes its rows, which all later work reads."""
    if value.op == "leaf":
        return
    if not tape.is_on_cpu:
        return _store_whole(tape, value)
    _store_narrow_parts(tape, [value])
    values = walk([value])
    reads_nodes = any(each.side in ENDS for each in values)
    # Steps on the edges' own rows are no cheaper in pieces, if the result is as large as they are.
    if not reads_nodes and (not value.is_narrow or _are_narrow(values)):
        return _store_whole(tape, value)
    if fits(value):
        rows = _mapped(tape, value)
    elif _is_small(tape, values):
        return _store_whole(tape, value)
    else:
        (rows,) = _in_blocks(tape, [value], [])
    value.store(tape.recording.hold(rows, is_private=True))


def _read_again(root: Value, names: Sequence[str]) -> list[Value]:
    """The values that the engine's backward pass needs. That of a weighted sum needs few."""
    if not is_learning(root):
        return []
    core = root.args[0] if root.op == "reshape" else root
    is_product = core.op == "mul" and all(each.op == "leaf" for each in core.inputs)
    if not set(names) <= {"sum", "mean"} or not (is_product or core.op == "leaf"):
        return walk([root])
    pairs = zip(core.inputs, core.inputs[::-1], strict=True)
    return [factor for factor, other in pairs if is_learning(other)]


def _in_blocks(tape: Tape, roots: Sequence[Value], names: Sequence[str]) -> list[Tensor]:
    tape.secure(walk(roots) if any(map(is_learning, roots)) else [])
    return blocks.in_blocks(tape.edges, roots, names)


def _expression(tape: Tape, root: Value, names: Sequence[str] = ()) -> Expr:
    tape.secure(_read_again(root, names))
    for value in walk([root]):
        if value.op == "leaf":
            checked(value.held)
    return lower(tape.edges, root)


def _mapped(tape: Tape, value: Value) -> Tensor:
    rows: Tensor = edge_map(tape.edges, _expression(tape, value), dtype=value.dtype)
    return rows.reshape(tape.count, *value.shape)


def _are_narrow(values: Sequence[Value]) -> bool:
    return all(each.is_narrow or each.side == "shared" for each in values)


def _is_small(tape: Tape, values: Sequence[Value]) -> bool:
    """Whether the memory that blocks would save is not worth computing everything twice."""
    numbers = tape.count * blocks.numbers_in(values)
    return _are_narrow(values) or exceeds(blocks.NUMBERS // 4, numbers)


def _store_whole(tape: Tape, root: Value) -> None:
    """As PyTorch would. On a GPU, what another lazy tensor needs is kept, and not made again."""
    roots = [root]
    if not tape.is_on_cpu:
        for value in walk([root]):
            if _is_dot(value) and fits(value):
                value.store(tape.recording.hold(_mapped(tape, value), is_private=True))
        own = {value for value in walk([root]) if value.op != "leaf"}
        for value in walk([root]):
            if value.side in ENDS or value.op not in ("leaf", *VIEWS):
                tape.note(f"{root.op}, which has no fused kernel on a GPU,", value)
        others = [plan(tape, each.value) for each in list(tape.living.values())]
        roots = [value for value in walk([root, *others], own) if value in own]
    for value, rows in zip(roots, evaluate(tape.edges, roots), strict=True):
        value.store(tape.recording.hold(rows, is_private=value.op not in (*VIEWS, "detach")))


def _is_dot(value: Value) -> bool:
    if value.op != "sum" or value.args[1] != (len(value.shape) - 1,) or value.args[0].op != "mul":
        return False
    factors = value.args[0].inputs
    return {each.side for each in factors} == set(ENDS) and factors[0].shape == factors[1].shape


def _narrow_parts(roots: Sequence[Value]) -> list[Value]:
    """The last `[edges, heads]` values before wide work or a softmax, which the engine fuses."""
    above: set[Value] = set()
    for value in walk(roots):
        if value.op == SOFTMAX or any(each in above for each in value.inputs):
            above.add(value)
    parts = {v for v in walk(roots) if v.is_narrow and v.op != "leaf" and v not in above}
    return [value for value in walk(roots, parts) if value in parts]


def store_scores(tape: Tape, root: Value) -> None:
    """Of a narrow value, the parts that come from wide rows: they are smaller than those."""
    for value in _narrow_parts([root]):
        if not _are_narrow(walk([value])):
            store(tape, value)


def _store_narrow_parts(tape: Tape, roots: Sequence[Value]) -> None:
    """They cost little memory, and are needed several times."""
    found = [value for value in _narrow_parts(roots) if value not in roots]
    # Where a network remains in any case, one that gives a narrow part is best run with it.
    frees_engine = bool(found) and all(fits(root, found) for root in roots)
    cheap = [value for value in found if _are_narrow(walk([value]))]
    for value in found:
        if value not in cheap and (frees_engine or fits(value)):
            store(tape, value)
    # The engine repeats narrow work within its wide passes for less than passes of its own cost.
    if cheap and not all(map(fits, roots)):
        for value in cheap:
            store(tape, value)


def _fits_gpu(tape: Tape, value: Value) -> bool:
    """Whether a GPU's kernels reduce it: a node's row, times a weight, plus the target's row.
    Stores the weight."""
    if value.op == "reshape":
        return _fits_gpu(tape, value.args[0])
    if is_plain_sum(value) and value.args[0].side == "target":
        return _fits_gpu(tape, value.args[1])
    if value.op == "mul" and len(value.inputs) == 2:
        for rows, weight in (value.inputs, value.inputs[::-1]):
            if rows.op == "leaf" and weight.is_narrow and weight.shape[-1:] in ((), (1,)):
                store(tape, weight)
                return True
    return value.op == "leaf"


def reduced(tape: Tape, roots: Sequence[Value], names: Sequence[str]) -> list[list[Tensor]]:
    """Each value by each name. Those that need blocks share one pass."""
    edges = tape.edges
    if tape.is_on_cpu:
        _store_narrow_parts(tape, roots)
    results: dict[Value, list[Tensor]] = {}
    for root in roots:
        if not tape.is_on_cpu and not _fits_gpu(tape, root):
            store(tape, root)
        does_fit = fits(root)
        if not does_fit and (not tape.is_on_cpu or _is_small(tape, walk([root]))):
            _store_whole(tape, root)
        if does_fit or root.op == "leaf":
            made = edge_reduce(edges, _expression(tape, root, names), list(names), dtype=root.dtype)
            results[root] = [table.reshape(edges.size, *root.shape) for table in made]
    if rest := [root for root in dict.fromkeys(roots) if root not in results]:
        # A sum takes the edges in any order, and so needs no sort.
        is_mean = list(names) == ["mean"]
        tables = _in_blocks(tape, rest, ["sum"] if is_mean else names)
        if is_mean:
            counts = facts.degrees(edges.index, edges.size).clamp(min=1)
            tables = [_divided(table, counts) for table in tables]
        for at, root in enumerate(rest):
            results[root] = tables[at * len(names) : (at + 1) * len(names)]
    return [results[root] for root in roots]


def _divided(table: Tensor, counts: Tensor) -> Tensor:
    return torch.div(wide(table), counts.view(-1, *[1] * (table.ndim - 1))).to(table.dtype)
