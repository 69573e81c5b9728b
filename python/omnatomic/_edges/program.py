"""A program: the structure of some expressions, without their arrays, as the engine takes it.

Whatever is worked out from a structure is kept under its program, and so is worked out once.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

from .composites import expanded
from .expression import Expr, Shape, rewritten, walk

#: That of `Program.text`, which an exported model holds.
VERSION = 1
#: How many programs are kept. A layer has about five.
KEPT = 1024

#: An expression, and what becomes of its values: a reduction to each target, "map" or "total".
Output = tuple[Expr, str]
#: Its operator, the positions of its arguments, its options and its shape.
Node = tuple[str, tuple[int, ...], tuple[Any, ...], Shape]


class Program:
    """Nodes that refer to earlier ones. An operand's options are its side and its number."""

    def __init__(self, nodes: tuple[Node, ...], outputs: tuple[tuple[int, str], ...]) -> None:
        self.nodes = nodes
        self.outputs = outputs
        self.sides = [options[0] for op, _, options, _ in nodes if op == "operand"]
        self.hows = [how for _, how in outputs]
        self.shapes = [nodes[position][3] for position, _ in outputs]
        #: Whether some value has no numbers, which the engine refuses.
        self.is_void = any(0 in shape for *_, shape in nodes)

    @functools.cached_property
    def text(self) -> str:
        """The form in which it passes through a PyTorch operator."""
        return json.dumps([VERSION, self.nodes, self.outputs], separators=(",", ":"))

    def lowered(self) -> "Program":
        """With the same operands, in the operators that the engine and the derivatives know."""
        leaves, outputs = self.bound(range(len(self.sides)))
        exprs = rewritten([expr for expr, _ in outputs], expanded)
        return program_of(list(zip(exprs, self.hows, strict=True)), leaves)[0]

    def bound(self, arrays: Sequence[Any]) -> tuple[list[Expr], list[Output]]:
        """Its operands and its outputs, as expressions of `arrays`."""
        made: list[Expr] = []
        leaves = []
        for op, args, options, shape in self.nodes:
            if op == "operand":
                made.append(Expr(op, (), shape, options[:1], arrays[options[1]]))
                leaves.append(made[-1])
            else:
                made.append(Expr(op, tuple([made[arg] for arg in args]), shape, options))
        return leaves, [(made[position], how) for position, how in self.outputs]


_program = functools.lru_cache(KEPT)(Program)


def program_of(outputs: Sequence[Output], first: Sequence[Expr] = ()) -> tuple[Program, list[Any]]:
    """The program, with equal nodes merged, and the array of each operand.

    The operands `first` come first, each on its own even if two hold the same array.
    """
    nodes: dict[Node, int] = {}
    positions: dict[Expr, int] = {}
    numbers: dict[object, int] = {}
    arrays: list[Any] = []
    for node in walk([expr for expr, _ in outputs], first):
        options = node.options
        if node.op == "operand":
            key = id(node.array), options, node.shape
            if key not in numbers or len(arrays) < len(first):
                numbers[key] = len(arrays)
                arrays.append(node.array)
            options = options[0], numbers[key]
        args = tuple([positions[arg] for arg in node.args])
        positions[node] = nodes.setdefault((node.op, args, options, node.shape), len(nodes))
    return _program(tuple(nodes), tuple([(positions[expr], how) for expr, how in outputs])), arrays


@functools.lru_cache(KEPT)
def parsed(text: str) -> Program:
    version, *parts = json.loads(text)
    if version != VERSION:
        raise ValueError(f"an edge program has version {version}: expected {VERSION}")
    return _program(*_tuples(parts))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
