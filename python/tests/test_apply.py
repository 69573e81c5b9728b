"""`Plan.apply`, for arrays and tensors, beside the same message on a row for each item."""

import random
import tracemalloc

import numpy as np
import pytest
import torch
from messages import derivatives, learned

import omnatomic as oa

SOURCES, TARGETS, ITEMS, W = 9, 7, 60, 12
_seeded = np.random.default_rng(1)
VECTOR = _seeded.normal(size=W)
MATRIX = _seeded.normal(size=(W, W))


def problem(rng, items=ITEMS, width=W):
    """The last target has no items."""
    index, source = rng.integers(TARGETS - 1, size=items), rng.integers(SOURCES, size=items)
    return index, source, *(rng.normal(size=(rows, width)) for rows in (SOURCES, TARGETS, items))


def compare(rng, message, reduce="sum"):
    index, source, x, y, e = problem(rng)
    rows = message(x[source], y[index], e.copy())
    expected = oa.scatter(rows, index, dim_size=TARGETS, reduce=reduce)
    plan = oa.Plan(index, TARGETS, source=source)
    result = plan.apply(message, source=x, target=y, edge=e, reduce=reduce)
    assert type(result) is np.ndarray and result.dtype == expected.dtype
    np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-9)


def heads(x):
    return x.reshape(-1, 3, 4)


def in_place(a, b, e):
    total = a + b
    total *= e
    return total


FUSED = {
    "arithmetic": lambda a, b, e: (2 - a) * b / (3 + e**2) - np.abs(a - b) * VECTOR,
    "functions": lambda a, b, e: np.tanh(a + b) * np.exp(np.sin(e)) + np.maximum(a, 0),
    "where": lambda a, b, e: np.where((a > b) & ~(e <= 0), a, (b * e).clip(-1, 1)),
    "dots": lambda a, b, e: heads(a) * (heads(a) * heads(b)).sum(-1, keepdims=True),
    "norm": lambda a, b, e: (a - b) / np.linalg.norm(a - b, axis=1)[:, None],
    "joins": lambda a, b, e: np.concatenate([a[:, 3:], np.stack([b, e], 1).mean(1)], axis=1),
    "products": lambda a, b, e: (a @ MATRIX) * ((b * e) @ VECTOR)[:, None],
    "in place": in_place,
}


def changed_through_view(a, b, e):
    total = a + b
    early = total * e
    part = total[:, :3]
    part += 1
    return total * early


def changed_after_use(a, b, e):
    scale = VECTOR.copy()
    early = a * scale
    scale[:] = 0
    return early + b


def argument_changed(a, b, e):
    early = a * e
    e *= 2
    return early + e


OTHERS = {
    "a network": lambda a, b, e: np.tanh((a * b) @ MATRIX) @ MATRIX,
    "across items": lambda a, b, e: a - (a * b).mean(0) + e[::-1],
    "unknown function": lambda a, b, e: np.sort(a + b, axis=1) * np.arctan2(a, e),
    "integers": lambda a, b, e: (a * 9).astype(np.int64) % 4 + (b > 0),
    "through a view": changed_through_view,
    "after use": changed_after_use,
    "an argument": argument_changed,
}


@pytest.mark.parametrize("name", FUSED)
def test_a_message_of_arrays_makes_no_row_for_each_item(rng, name):
    compare(rng, FUSED[name])
    index, source, x, y, e = problem(rng, items=5000)
    plan = oa.Plan(index, TARGETS, source=source)
    tracemalloc.start()
    plan.apply(FUSED[name], source=x, target=y, edge=e)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < e.nbytes / 4


@pytest.mark.parametrize("name", OTHERS)
def test_numpy_runs_what_is_not_recorded(rng, name):
    compare(rng, OTHERS[name])


@pytest.mark.parametrize("reduce", "mean max min prod var std logsumexp argmax nansum last".split())
def test_any_reduction(rng, reduce):
    compare(rng, FUSED["functions"], reduce)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_message_of_arrays(rng, seed):
    def message(*values):
        chooser = random.Random(seed)
        values = list(values)
        for _ in range(chooser.randint(2, 5)):
            step = chooser.choice([*FUSED.values(), changed_through_view, OTHERS["a network"]])
            rows = step(values[-1], chooser.choice(values[:-1]), chooser.choice(values))
            values.append(np.tanh(rows.reshape(len(rows), -1)[:, :W]))
        return values[-1]

    compare(rng, message)


def gated(a, b, scale, e):
    return (a + b).sigmoid() * scale[:, None] * (e @ torch.tensor(MATRIX)).tanh()


@pytest.mark.parametrize("ignore", [None, 2])
@pytest.mark.parametrize("reduce", ["sum", ["mean", "max"], ["logsumexp", "sum"]])
def test_tensors_have_both_orders_of_gradients(rng, ignore, reduce):
    index, source = map(torch.tensor, problem(rng)[:2])
    inputs = x, y, scale, e = [
        learned(*shape) for shape in [(SOURCES, W), (TARGETS, W), (TARGETS,), (ITEMS, W)]
    ]
    plan = oa.Plan(index, TARGETS, source=source, ignore_index=ignore)
    results = [
        plan.apply(gated, source=x, target=(y, scale), edge=e, reduce=reduce),
        plan.reduce(gated(x[source], y[index], scale[index], e), reduce),
    ]
    results = [each if reduce == "sum" else torch.stack(each)[:, :2] for each in results]
    torch.testing.assert_close(*[derivatives(each, inputs) for each in results])


def test_a_plan_without_sources_takes_a_row_for_each_item():
    plan = oa.Plan([1, 0, 1])
    result = plan.apply(lambda a, b: a * b, source=np.array([1.0, 2, 4]), target=np.array([3.0, 5]))
    assert result.tolist() == [6, 25]


def test_one_tensor_makes_all_arguments_tensors():
    plan = oa.Plan([1, 0, 1], source=[0, 0, 1])
    result = plan.apply(
        lambda a, b: a - b, source=np.array([1.0, 2]), target=torch.ones(2).double()
    )
    assert type(result) is torch.Tensor and result.tolist() == [0, 1]


@pytest.mark.parametrize("make", [np.asarray, torch.tensor])
@pytest.mark.parametrize("items", [0, 1])
def test_few_items(rng, make, items):
    index, source, x, y, e = map(make, problem(rng, items))
    plan = oa.Plan(index, TARGETS, source=source)
    result = plan.apply(lambda a, b, e: a * b + e, source=x, target=y, edge=e)
    np.testing.assert_allclose(result, plan.reduce(x[source] * y[index] + e))


def test_the_compiler_has_no_graph_break(rng):
    index, source, x, y, e = map(torch.tensor, problem(rng))
    plan = oa.Plan(index, TARGETS, source=source)

    def layer(x):
        return plan.apply(lambda a, b, e: (a * b).tanh() + e, source=x, target=y, edge=e)

    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    x.requires_grad_()
    torch.testing.assert_close(*[derivatives(f(x), [x], orders=0) for f in (compiled, layer)])
    torch.testing.assert_close(*[torch.autograd.grad(f(x).sum(), x) for f in (compiled, layer)])


@pytest.mark.parametrize("make", [np.ones, torch.ones])
@pytest.mark.parametrize(
    ("message", "rows", "error", "text"),
    [
        (abs, {}, ValueError, "no arguments"),
        (abs, {"target": 3}, ValueError, "expected 2 rows"),
        (abs, {"edge": 2}, ValueError, "expected 3 rows"),
        (abs, {"source": 2}, IndexError, "source|range|bounds"),
        (lambda a: a.sum(0), {"source": 3}, ValueError, "expected 3 rows"),
        (lambda a: None, {"source": 3}, TypeError, "NoneType"),
    ],
)
def test_bad_input(make, message, rows, error, text):
    plan = oa.Plan([1, 0, 1], source=[0, 2, 1])
    with pytest.raises(error, match=text):
        plan.apply(message, **{side: make((count, 2)) for side, count in rows.items()})
