"""Seeded random expressions, each beside the same steps on a row for each edge in PyTorch."""

import random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

import omnatomic as oa
from omnatomic import _edges as E

EDGES, SOURCES, TARGETS, HEADS, WIDTH = 40, 9, 7, 2, 4
REDUCTIONS = ["sum", "mean", "max", "min", "prod", "var", "std"]


def edges_of(index, source, size, ignore=None):
    plan = oa.Plan(index, size, source=source, ignore_index=ignore)
    return E.Edges(plan._index, plan._source, size, plan._ignore)


def dense(rows: Tensor, index: Tensor, size: int, name: str) -> Tensor:
    """Each bin by PyTorch's dense reduction."""
    functions = {"max": torch.amax, "min": torch.amin}
    options = {"correction": 0} if name in ("var", "std") else {}
    results = []
    for target in range(size):
        own = rows[index == target]
        if len(own):
            results.append((functions.get(name) or getattr(torch, name))(own, 0, **options))
        else:
            results.append(own.sum(0) + (name == "prod"))
    return torch.stack(results)


def dense_softmax(rows: Tensor, index: Tensor) -> Tensor:
    result = torch.zeros_like(rows)
    for target in index.unique():
        result[index == target] = rows[index == target].softmax(0)
    return result


def named(name):
    return (lambda a: E.unary(name, a)), getattr(torch, name)


def positive(name):
    return (lambda a: E.unary(name, a * a + 0.5)), (lambda a: getattr(torch, name)(a * a + 0.5))


def both(function):
    return function, function


UNARY = [
    *map(named, ["neg", "abs", "sin", "cos", "tanh", "sigmoid", "erf"]),
    *map(positive, ["log", "log1p", "sqrt"]),
    (lambda a: E.unary("exp", E.unary("sin", a)), lambda a: a.sin().exp()),
    (lambda a: E.unary("sign", a) * a, lambda a: a.sign() * a),
    (lambda a: E.power(a * a + 1, -1.5), lambda a: (a * a + 1) ** -1.5),
    (lambda a: E.expm1(E.unary("cos", a)), lambda a: a.cos().expm1()),
    (lambda a: E.leaky_relu(a, 0.2), lambda a: functional.leaky_relu(a, 0.2)),
    (lambda a: E.elu(a, 0.7), lambda a: functional.elu(a, 0.7)),
    (lambda a: E.gelu(a, "tanh"), lambda a: functional.gelu(a, approximate="tanh")),
    (lambda a: E.softplus(a, 2, 1), lambda a: functional.softplus(a, 2, 1)),
    (lambda a: E.clamp(a, -0.51, 0.93), lambda a: a.clamp(-0.51, 0.93)),
    (E.relu, torch.relu),
    (E.silu, functional.silu),
    (E.gelu, functional.gelu),
    both(lambda a: 2 - a / 3),
    (lambda a: E.detached(a) * a, lambda a: a.detach() * a),
]
BINARY = [
    *[both(lambda a, b: a + b), both(lambda a, b: a * b)] * 3,
    both(lambda a, b: a - b),
    both(lambda a, b: a / (b * b + 1)),
    (lambda a, b: E.binary("max", a, b), torch.maximum),
    (lambda a, b: E.binary("min", a, b), torch.minimum),
    (lambda a, b: E.binary("ge", a, b) * a, lambda a, b: (a >= b) * a),
    (lambda a, b: E.select(E.binary("gt", a, 0.1), b, a), lambda a, b: b.where(a > 0.1, a)),
]


class Pair(NamedTuple):
    expr: E.Expr
    #: `[edges, heads, width]`, without the ignored edges.
    rows: Tensor


class Case:
    """A graph with a hub, empty bins, repeated edges and perhaps ignored ones."""

    def __init__(self, seed: int, device="cpu") -> None:
        self.random = random.Random(seed)
        torch.manual_seed(seed)
        self.device = device
        index = torch.randint(TARGETS - 1, [EDGES]).where(torch.rand(EDGES) < 0.7, 2).to(device)
        source = torch.randint(SOURCES - 1, [EDGES]).to(device)
        ignore = self.random.choice([None, 0])
        self.edges = edges_of(index, source, TARGETS, ignore)
        self.is_counted = index != (-1 if ignore is None else ignore)
        self.index = index[self.is_counted]
        self.picks = {
            "source": source[self.is_counted],
            "target": self.index,
            "edge": self.is_counted,
            "shared": torch.zeros_like(self.index),
        }
        self.tensors: list[Tensor] = []
        self.made: list[Pair] = []

    def leaf(self, side: str, heads: int, width: int) -> Pair:
        rows = {"source": SOURCES, "target": TARGETS, "edge": EDGES, "shared": 1}[side]
        tensor = torch.randn(rows, heads, width, dtype=torch.float64).to(self.device)
        if not self.tensors or self.random.random() < 0.8:
            self.tensors.append(tensor.requires_grad_())
        return Pair(E.operand(tensor, side), tensor[self.picks[side]])

    def softmax(self, a: Pair) -> Pair:
        return Pair(E.edge_softmax(self.edges, a.expr), dense_softmax(a.rows, self.index))

    def pair(self, depth: int, heads: int = HEADS, width: int = WIDTH) -> Pair:
        earlier = [each for each in self.made if each.expr.shape == (heads, width)]
        if earlier and self.random.random() < 0.15:
            return self.random.choice(earlier)
        self.made.append(self._new(depth, heads, width))
        assert self.made[-1].expr.shape == self.made[-1].rows.shape[1:] == (heads, width)
        return self.made[-1]

    def _new(self, depth: int, heads: int, width: int) -> Pair:
        choice = self.random.choice
        if depth == 0:
            return self.leaf(choice(["source", "target"] * 2 + ["edge", "shared"]), heads, width)
        form = choice(
            ["binary"] * 6 + ["unary"] * 3 + "softmax reshape slice join wide sum".split()
        )
        axis = choice([0, 1])
        length = (heads, width)[axis]

        def resized(length: int) -> Pair:
            return self.pair(depth - 1, *((heads, length) if axis else (length, width)))

        if form == "wide":
            a = resized(1)
            return Pair(E.broadcast(a.expr, heads, width), a.rows.expand(-1, heads, width))
        if length == 1 and form in ("sum", "slice", "join", "unary"):
            a = resized(WIDTH)
            return Pair(E.sum_over(a.expr, axis), a.rows.sum(axis + 1, keepdim=True))
        if form == "slice":
            a = resized(length + 2)
            start = choice([0, 1, 2])
            return Pair(
                E.narrow(a.expr, axis, start, length), a.rows.narrow(axis + 1, start, length)
            )
        if form == "join":
            a, b = resized(1), resized(length - 1)
            return Pair(E.concat(axis, [a.expr, b.expr]), torch.cat([a.rows, b.rows], axis + 1))
        if form == "reshape":
            a = self.pair(depth - 1, width, heads)
            return Pair(E.reshape(a.expr, heads, width), a.rows.reshape(-1, heads, width))
        a = resized(length)
        if form == "softmax":
            return self.softmax(a)
        if form == "unary":
            ours, theirs = choice(UNARY)
            return Pair(ours(a.expr), theirs(a.rows))
        b = self.pair(depth - 1, choice([1, heads]), choice([1, width]))
        a, b = choice([(a, b), (b, a)])
        ours, theirs = choice(BINARY)
        return Pair(ours(a.expr, b.expr), theirs(a.rows, b.rows))

    def results(self, pair: Pair, names) -> tuple[list[Tensor], list[Tensor]]:
        """Ours and PyTorch's."""
        if names == "map":
            rows = pair.rows.new_zeros(EDGES, *pair.expr.shape)
            rows[self.is_counted] = pair.rows
            return [E.edge_map(self.edges, pair.expr)], [rows]
        theirs = [dense(pair.rows, self.index, TARGETS, name) for name in names]
        return list(E.edge_reduce(self.edges, pair.expr, names)), theirs


def derivatives(results, tensors, orders: int) -> list[list[Tensor]]:
    """The results, and the gradients of a function of each order before."""
    found = [list(results)]
    for _ in range(orders):
        weights = [torch.arange(each.numel(), device=each.device).cos() for each in found[-1]]
        terms = zip(found[-1], weights, strict=True)
        loss = sum((each.flatten().tanh() * weight).sum() for each, weight in terms)
        loss = loss + 0 * tensors[0].sum()
        options = {"create_graph": True, "materialize_grads": True}
        found.append(list(torch.autograd.grad(loss, tensors, **options)))
    return found


def assert_agree(case: Case, pair: Pair, names, orders: int = 2) -> None:
    ours, theirs = (derivatives(each, case.tensors, orders) for each in case.results(pair, names))
    torch.testing.assert_close(ours, theirs, rtol=1e-6, atol=1e-7)


def check_seed(seed: int, device="cpu", orders: int = 2) -> None:
    case = Case(seed, device)
    pair = case.pair(case.random.randint(1, 4))
    # An edge's own term keeps rounding from deciding ties, and deviations from being 0.
    own = case.leaf("edge", HEADS, WIDTH)
    names = case.random.choice(
        ["map", ["sum"], ["sum"], ["mean"], *[case.random.sample(REDUCTIONS, n) for n in (1, 1, 3)]]
    )
    if {"max", "min", "std"} & set(names):
        pair = Pair(pair.expr + own.expr, pair.rows + own.rows)
    assert_agree(case, pair, names, orders)
