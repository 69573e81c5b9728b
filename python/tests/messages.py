"""A graph, and a judge of a message: the same function on real rows, reduced by PyTorch."""

import torch

import omnatomic as oa
from omnatomic import _lazy
from omnatomic._edges import Edges

SOURCES = 13
TARGETS = 11
EDGES = 90
WIDTH = 12


def graph(count=EDGES):
    """The last two sources and the first two targets have no edges. No two edges are alike."""
    pairs = torch.randperm((SOURCES - 2) * (TARGETS - 2))[:count]
    plan = oa.Plan(pairs % (TARGETS - 2) + 2, TARGETS, source=pairs // (TARGETS - 2))
    return Edges(plan._index, plan._source, TARGETS)


def learned(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype).requires_grad_()


def reduce_eagerly(rows, edges, name):
    out = rows.new_zeros(edges.size, *rows.shape[1:])
    index = edges.index.view(-1, *[1] * (rows.ndim - 1)).expand_as(rows)
    if name == "var":
        means = reduce_eagerly(rows, edges, "mean")
        return reduce_eagerly((rows - means[edges.index]) ** 2, edges, "mean")
    if name in ("max", "min"):
        # A start of 0 would count as a tie.
        out = out + (-1e30 if name == "max" else 1e30)
        out = out.scatter_reduce(0, index, rows, f"a{name}")
        return out.where(out.abs() < 1e29, 0)
    return (out + (name == "prod")).scatter_reduce(0, index, rows, name, include_self=False)


def softmax(rows, edges):
    if _lazy.is_lazy(rows):
        return _lazy.softmax(rows, edges)
    powers = (rows - reduce_eagerly(rows.detach(), edges, "max")[edges.index]).exp()
    return powers / reduce_eagerly(powers, edges, "sum")[edges.index]


def eagerly(edges, message, x, y, e, name="sum"):
    rows = message(x[edges.source], y[edges.index], e)
    # `scatter_reduce` saves its result, which a test may want to change.
    return rows if name is None else reduce_eagerly(rows, edges, name).clone()


def lazily(edges, message, x, y, e, name="sum", reasons=None):
    with _lazy.recording() as made:
        rows = message(
            _lazy.gather(x, edges, "source"),
            _lazy.gather(y, edges, "target"),
            _lazy.per_edge(e, edges),
        )
        result = _lazy.real(rows) if name is None else _lazy.reduce(rows, edges, name)
        del rows
    if reasons is not None:
        reasons += made
    return result


def derivatives(result, inputs, orders=2):
    """The result and its gradients, each order that of a seeded mix of the one before."""
    found = [result]
    last = [result]
    for order in range(orders):
        generator = torch.Generator().manual_seed(order)
        terms = [t * torch.randn(t.shape, generator=generator).to(t) for t in last]
        total = sum(term.sum() for term in terms if term.requires_grad)
        if not torch.is_tensor(total):
            last = [torch.zeros_like(each) for each in inputs]
        else:
            last = torch.autograd.grad(total, inputs, create_graph=True, materialize_grads=True)
        found += last
    return found


def compare(message, *parameters, name="sum", edges=None, inputs=None, orders=2, **tolerances):
    """`message(x_j, x_i, e)` both ways. Returns why any wide tensor was made."""
    edges = edges or graph()
    inputs = inputs or [learned(rows, WIDTH) for rows in (SOURCES, TARGETS, len(edges.index))]
    learners = [each for each in [*inputs, *parameters] if each.requires_grad]
    reasons = []
    torch.manual_seed(1)
    expected = derivatives(eagerly(edges, message, *inputs, name), learners, orders)
    torch.manual_seed(1)
    result = lazily(edges, message, *inputs, name, reasons)
    assert type(result) is torch.Tensor
    torch.testing.assert_close(derivatives(result, learners, orders), expected, **tolerances)
    return reasons
