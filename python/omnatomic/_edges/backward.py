"""Arranges the gradients of a program's operands into at most two passes: by target and by source.

It works on structure alone. Its operands hold slots, which are positions in a list of arrays that
starts with the program's own, and grows by the results of each pass.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from .derivatives import SHAPING, gradients
from .expression import Expr, broadcast, constant, rewritten, walk
from .patterns import is_worth_keeping
from .program import KEPT, Output, Program, program_of

_OTHER_END = {"source": "target", "target": "source"}
#: What becomes of an edge's part of an operand's gradient.
_HOW = {"source": "sum", "target": "sum", "edge": "map", "shared": "total"}


class Pass(NamedTuple):
    #: What it reduces to. A pass by source runs on the transposed edges.
    end: str
    program: Program
    slots: list[int]


@functools.lru_cache(KEPT)
def schedule(seeded: Program, wanted: tuple[int, ...]) -> tuple[list[Pass], list[int | None]]:
    """The passes, and the slot of each wanted operand's gradient, or `None` if that is 0.

    The outputs of `seeded` are pairs: a node, and then its gradient.
    """
    count = len(seeded.sides)
    leaves, outputs = seeded.lowered().bound(range(count))
    exprs = [expr for expr, _ in outputs]
    found = gradients(zip(exprs[::2], exprs[1::2], strict=True))
    numbers = [number for number in wanted if leaves[number] in found]
    parts = [(broadcast(found[leaves[n]], *leaves[n].shape), seeded.sides[n]) for n in numbers]
    # Equal nodes must be one object, for their cost to count once.
    merged, slots = program_of(parts)
    jobs = merged.bound(slots)[1]
    choices = itertools.product(_OTHER_END, [True, False], [False, True])
    arranged = min((_arranged(jobs, count, *choice) for choice in choices), key=_cost)
    passes = []
    places: dict[Output, int] = {}
    for end, placed in arranged:
        places |= {job: count + nth for nth, job in enumerate(placed)}
        count += len(placed)
        passes.append(Pass(end, *_program(end, list(placed.values()))))
    results = {number: places[job] for number, job in zip(numbers, jobs, strict=True)}
    return passes, [results.get(number) for number in wanted]


@functools.lru_cache(KEPT)
def read_operands(program: Program, wanted: tuple[int, ...]) -> list[bool]:
    """Whether the wanted gradients depend on each operand's values."""
    leaves, outputs = program.lowered().bound(range(len(program.sides)))
    if not set(program.hows) <= {"sum", "mean", "map", "total"}:
        return [True] * len(leaves)
    found = gradients((expr, Expr("operand", (), expr.shape, ("edge",))) for expr, _ in outputs)
    read = set(walk(found[leaves[number]] for number in wanted if leaves[number] in found))
    return [leaf in read for leaf in leaves]


@functools.lru_cache(KEPT)
def with_slopes(program: Program, wanted: tuple[int, ...]) -> tuple[Program, list[int]]:
    """A sum that also adds up its slope by each wanted target operand, and those operands.

    That is possible if each number of the result depends only on the same number of the operand.
    Its gradient is then the result's times that slope, and takes no pass of its own.
    """
    numbers = [number for number in wanted if program.sides[number] == "target"]
    if not numbers or program.hows not in (["sum"], ["mean"]):
        return program, []
    leaves, [(root, how)] = program.lowered().bound(range(len(program.sides)))
    moved = {leaves[number] for number in numbers}
    for node in walk([root]):
        if not moved.isdisjoint(node.args):
            moved.add(node)
    found = gradients([(root, constant(1))])
    is_diagonal = all(node.shape == root.shape and node.op not in SHAPING for node in moved)
    if not is_diagonal or any(leaves[number] not in found for number in numbers):
        return program, []
    exprs = [root, *(found[leaves[number]] for number in numbers)]
    return program_of([(expr, how) for expr in exprs], leaves)[0], numbers


#: For each pass, its end and its outputs, by the job that each does. Both name a side, not a how.
_Arrangement = list[tuple[str, dict[Output, Output]]]


def _arranged(
    jobs: Sequence[Output], slots: int, end: str, maps_first: bool, hands_over: bool
) -> _Arrangement:
    """Starts with `end`. That pass may hand the second a few numbers for each edge."""
    later = [_OTHER_END[end], *([] if maps_first else ["edge", "shared"])]
    first = {job: job for job in jobs if job[1] not in later}
    second = {job: job for job in jobs if job[1] in later}
    if hands_over:
        exprs = [expr for expr, _ in second]
        kept = [node for node in walk(exprs) if is_worth_keeping(node)]
        read = {arg for node in walk(exprs, kept)[len(kept) :] for arg in node.args} | set(exprs)
        first |= {(node, "edge"): (node, "edge") for node in kept if node in read}
        saved = {
            node: Expr("operand", (), node.shape, ("edge",), slots + nth)
            for nth, (node, side) in enumerate(first)
            if side == "edge" and node in kept
        }
        exprs = rewritten(exprs, known=saved)
        second = {job: (expr, job[1]) for job, expr in zip(second, exprs, strict=True)}
    # With nothing to sum, the plan that the forward pass used is at hand.
    return [
        (own if any(side == own for _, side in placed) else "target", placed)
        for own, placed in [(end, first), (_OTHER_END[end], second)]
        if placed
    ]


def _cost(arrangement: _Arrangement) -> int:
    """Roughly, in operations on one number for one edge."""
    total = 0
    for end, placed in arrangement:
        outputs = placed.values()
        total += 32 + sum(16 + 3 * expr.size for expr, side in outputs if side == "edge")
        for node in walk(expr for expr, _ in outputs):
            if node.sides - {end, "shared"}:
                total += 16 + 3 * node.size if node.side else 2 + node.size
    return total


def _program(end: str, jobs: Sequence[Output]) -> tuple[Program, list[int]]:
    def swapped(node: Expr) -> Expr:
        if end == "target" or node.side not in _OTHER_END:
            return node
        return Expr("operand", (), node.shape, (_OTHER_END[node.side],), node.array)

    exprs = rewritten([expr for expr, _ in jobs], swapped)
    return program_of([(expr, _HOW[side]) for expr, (_, side) in zip(exprs, jobs, strict=True)])
