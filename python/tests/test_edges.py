"""Expressions over edges: their values and derivatives, and what their passes cost."""

import math

import numpy as np
import pytest
import torch
from random_expressions import (
    EDGES,
    HEADS,
    REDUCTIONS,
    TARGETS,
    WIDTH,
    Case,
    Pair,
    assert_agree,
    check_seed,
    dense,
    dense_softmax,
    edges_of,
)
from torch.testing import assert_close

import omnatomic as oa
from omnatomic import _edges as E
from omnatomic._edges import backward, derivatives, expression, kernel


@pytest.fixture
def passes(monkeypatch):
    """Each launch of the engine from here on."""
    launches = []
    run = kernel.run
    monkeypatch.setattr(kernel, "run", lambda *call: launches.append(call[0]) or run(*call))
    return launches


def test_each_operator_has_a_derivative_or_is_flat():
    shaping = {"pow", "select", "sum", "broadcast", "reshape", "slice", "concat"}
    operators = expression.UNARY | expression.BINARY | shaping | {"operand", "constant"}
    assert operators == set(derivatives.RULES) | derivatives.FLAT


@pytest.mark.parametrize("seed", range(60))
def test_a_random_expression(seed):
    check_seed(seed)


@pytest.mark.slow
@pytest.mark.parametrize("start", range(100, 700, 100))
def test_more_random_expressions(start):
    for seed in range(start, start + 100):
        check_seed(seed, orders=3 if seed % 4 == 0 else 2)


def attention(case, form, width=2 * WIDTH):
    values = case.leaf("source", HEADS, width)
    if form == "gat":
        a, b = case.leaf("source", HEADS, 1), case.leaf("target", HEADS, 1)
        scores = torch.nn.functional.leaky_relu(a.rows + b.rows, 0.2)
        logits = Pair(E.leaky_relu(a.expr + b.expr, 0.2), scores)
    else:
        keys, queries = case.leaf("source", HEADS, width), case.leaf("target", HEADS, width)
        logits = Pair(
            E.sum_over(queries.expr * keys.expr, 1), (queries.rows * keys.rows).sum(2, True)
        )
    weights = case.softmax(logits)
    mask = case.leaf("edge", HEADS, 1)
    return Pair(weights.expr * mask.expr * values.expr, weights.rows * mask.rows * values.rows)


@pytest.mark.parametrize("form", ["gat", "dot"])
@pytest.mark.parametrize("names", [["sum"], ["mean"], ["max", "var"], "map"])
def test_attention_to_third_order(form, names):
    case = Case(5)
    assert_agree(case, attention(case, form), names, orders=3)


@pytest.mark.parametrize("names", [["sum", "mean", "min", "max", "var"], ["prod"], ["var"]])
def test_a_targets_own_terms(names):
    case = Case(1)
    a, b, c = (
        case.leaf("target", 1, WIDTH),
        case.leaf("source", 2, WIDTH),
        case.leaf("shared", 2, 1),
    )
    assert_agree(case, Pair(a.expr + b.expr + c.expr, a.rows + b.rows + c.rows), names)


def test_a_node_with_no_edges_may_hold_nan():
    edges = edges_of(torch.tensor([0, 0]), torch.tensor([0, 0]), 2)
    x = torch.tensor([[2.0] * 8, [math.nan] * 8], requires_grad=True)
    weight = E.operand(torch.tensor([3.0, 4]), "edge")
    own, other = E.operand(x, "target"), E.operand(x, "source")
    for expr, total, slope in [(own + other, 8, 4), (own * weight, 14, 7)]:
        result = E.edge_reduce(edges, expr)
        assert result[:, 0, 0].tolist() == [total, 0]
        grad = torch.tensor([1, math.inf]).view(2, 1, 1).expand_as(result)
        assert torch.autograd.grad(result, x, grad)[0][:, 0].tolist() == [slope, 0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("prod", [3, 0, 5]),
        ("prod", [3, 0, 0]),
        ("max", [2, 1, 2]),
        ("max", [0, -1, 0]),
        ("max", [-math.inf, -math.inf]),
        ("min", [1, math.nan]),
        ("std", [4, 4]),
    ],
)
def test_kinks(name, values):
    x = torch.tensor(values, dtype=torch.float64, requires_grad=True)
    index = torch.zeros(len(x), dtype=torch.int64)
    edges = edges_of(index, torch.arange(len(x)), 2)
    ours = E.edge_reduce(edges, E.operand(x, "source") * 2, name).flatten()
    both = [[y, *torch.autograd.grad(y.sum(), x)] for y in (ours, dense(x * 2, index, 2, name))]
    assert_close(*both, equal_nan=True)


def test_the_others_product_may_be_in_range_where_the_whole_is_not():
    x = torch.tensor([1e30, 1e30, 1e-25], requires_grad=True)
    edges = edges_of(torch.tensor([0, 0, 0]), torch.arange(3), 1)
    product = E.edge_reduce(edges, E.operand(x, "source") * 1e5, "prod")
    assert_close(torch.autograd.grad(product, x)[0], torch.tensor([1e20, 1e20, math.inf]))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (E.relu, torch.relu),
        (E.leaky_relu, torch.nn.functional.leaky_relu),
        (E.elu, torch.nn.functional.elu),
        (E.softplus, torch.nn.functional.softplus),
        (E.silu, torch.nn.functional.silu),
    ],
)
def test_an_activation_at_its_limits(ours, theirs):
    x = torch.tensor([0, -1e-6, 200, -200, math.nan], requires_grad=True)
    edges = edges_of(torch.arange(5), None, 5)
    results = E.edge_map(edges, ours(E.operand(x, "source"))).flatten(), theirs(x)
    assert_close(*results, rtol=1e-5, atol=1e-30, equal_nan=True)
    assert_close(*[torch.autograd.grad(result.sum(), x)[0][:4] for result in results])


def test_a_softmax_of_large_and_of_masked_logits():
    logits = torch.tensor([3e4, 3e4 + 1, -math.inf, -math.inf, -math.inf], requires_grad=True)
    edges = edges_of(torch.tensor([0, 0, 0, 1, 1]), None, 3)
    values = E.operand(torch.tensor([0.0, 1, 5, 7, 9]), "edge")
    result = E.edge_reduce(edges, E.edge_softmax(edges, E.operand(logits, "edge")) * values)
    share = 1 / (1 + math.exp(-1))
    assert_close(result.flatten(), torch.tensor([share, 0, 0]))
    slope = share * (1 - share)
    assert_close(
        torch.autograd.grad(result.sum(), logits)[0], torch.tensor([-slope, slope, 0, 0, 0])
    )


@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize(
    ("middle", "spread"), [(1e8, 8), (1000.1, 0.01), (0, 1e18), (1e-28, 1e-30)]
)
def test_the_gradient_of_a_spread_wherever_the_data_lies(name, middle, spread):
    x = (torch.randn(1000, dtype=torch.float64) * spread + middle).float().requires_grad_()
    index = torch.randint(2, [1000])
    result = E.edge_reduce(edges_of(index, torch.arange(1000), 2), -E.operand(x, "source"), name)
    got, expected = (
        torch.autograd.grad(y.sum(), x)[0] for y in (result, dense(x.double(), index, 2, name))
    )
    assert (got - expected).abs().max() <= 1e-4 * expected.abs().max()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["mean", "max", "softmax"])
def test_halves_are_rounded_once(dtype, name):
    """70,000 edges take the same row, which no half can count. A third of it is no half either."""
    zeros = torch.zeros(70_000, dtype=torch.int64)
    edges, x = edges_of(zeros, zeros, 1), torch.ones(1, dtype=dtype, requires_grad=True)
    third = E.operand(x, "source") / 3
    if name == "softmax":
        result = E.edge_reduce(edges, E.edge_softmax(edges, third) * third)
    else:
        result = E.edge_reduce(edges, third, name)
    assert_close(result.flatten(), x / 3)
    assert_close(torch.autograd.grad(result, x)[0], x / 3)


def saved_sizes(function):
    """The result, and the number of floats in each tensor that it has saved."""
    sizes = []

    def pack(tensor):
        sizes.append(tensor.numel() * tensor.is_floating_point())
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        return function(), sizes


@pytest.mark.parametrize("name", [*REDUCTIONS, "attention"])
def test_no_order_of_gradient_makes_a_row_for_each_edge(passes, name):
    case = Case(2)
    a, b = case.leaf("source", HEADS, 2 * WIDTH), case.leaf("target", HEADS, 2 * WIDTH)
    expr = attention(case, "dot").expr if name == "attention" else E.gelu(a.expr * b.expr)

    def step():
        result = E.edge_reduce(case.edges, expr, "sum" if name == "attention" else name)
        first = torch.autograd.grad(
            result.sin().sum(), case.tensors, create_graph=True, allow_unused=True
        )
        sum(each.square().sum() for each in first if each is not None).backward()

    assert max(saved_sizes(step)[1]) < EDGES * WIDTH
    shapes = [shape for launch in passes for shape in launch.shapes()]
    assert shapes and all(math.prod(shape) < EDGES * WIDTH for shape in shapes)


@pytest.mark.parametrize("name", [*REDUCTIONS, "logsumexp", "nanmax", "first"])
def test_gather_reduce_makes_no_row_for_each_edge(name):
    """Not even for a moment: the profiler sees every tensor that is allocated."""
    plan = oa.Plan(torch.randint(5, [4000]), source=torch.randint(5, [4000]))
    x, weight = torch.randn(5, 64, requires_grad=True), torch.randn(4000, requires_grad=True)
    with torch.profiler.profile(profile_memory=True) as profile:
        plan.gather_reduce(x, weight, name).sum().backward()
    assert 4000 * 4 <= max(event.self_cpu_memory_usage for event in profile.events()) < 4000 * 64


def widest(launch):
    """The widest value that a pass reads."""
    return max(math.prod(node[3]) for node in launch.program.nodes)


def test_attention_takes_two_passes_each_way_and_one_of_each_is_narrow(passes):
    case = Case(5)
    result = E.edge_reduce(case.edges, attention(case, "gat", 64).expr)
    assert [widest(each) for each in passes] == [HEADS, HEADS * 64]
    passes.clear()
    result.sum().backward()
    assert [widest(each) for each in passes] == [HEADS * 64, HEADS]


def test_only_the_gradients_that_are_needed_are_computed(passes):
    edges = Case(0).edges
    x, own = torch.randn(9, 8, requires_grad=True), torch.randn(TARGETS, 8)
    weight = E.operand(torch.randn(EDGES, 8), "edge")
    result = E.edge_reduce(
        edges, E.silu(E.operand(x, "source") * E.operand(own, "target")) * weight
    )
    passes.clear()
    result.sum().backward()
    assert [launch.shapes() for launch in passes] == [[(9, 1, 8)]]


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_a_gate_of_the_target_takes_no_backward_pass_of_its_own(passes, name):
    case = Case(1)
    own, other = (case.leaf(side, HEADS, WIDTH) for side in ("target", "source"))
    expr = E.unary("sigmoid", own.expr + other.expr) * other.expr
    assert own.rows.requires_grad and other.rows.requires_grad
    E.edge_reduce(case.edges, expr, name).sum().backward()
    assert len(passes) == 2
    assert_agree(case, Pair(expr, (own.rows + other.rows).sigmoid() * other.rows), [name], orders=3)


def test_a_structure_is_differentiated_and_compiled_once():
    def misses():
        case = Case(5)
        E.edge_reduce(case.edges, attention(case, "dot").expr, ["max", "std"])[1].sum().backward()
        return backward.schedule.cache_info().misses, kernel._compiled.cache_info().misses

    assert misses() == misses()


def test_equal_gradients_are_separate_tensors():
    a, b = (torch.ones(9, 1, 2, requires_grad=True) for _ in range(2))
    total = E.unary("exp", E.operand(a, "source") + E.operand(b, "source"))
    E.edge_reduce(Case(0).edges, total).sum().backward()
    assert torch.equal(a.grad, b.grad) and a.grad.data_ptr() != b.grad.data_ptr()


def test_a_long_chain():
    x = torch.ones(1, dtype=torch.float64, requires_grad=True)
    expr, rows = E.operand(x, "source"), x
    for _ in range(1200):
        expr, rows = E.unary("sin", expr), rows.sin()
    result = E.edge_map(edges_of(torch.tensor([0]), torch.tensor([0]), 1), expr).flatten()
    assert_close(*[[y, *torch.autograd.grad(y, x)] for y in (result, rows)])


@pytest.mark.parametrize(("count", "size", "width"), [(0, 3, 2), (0, 0, 2), (4, 3, 0)])
def test_nothing_to_do(count, size, width):
    zeros = torch.zeros(count, dtype=torch.int64)
    x = torch.ones(size, width, requires_grad=True)
    expr = E.operand(x, "source") * E.operand(x, "target")
    results = E.edge_reduce(edges_of(zeros, zeros, size), expr, REDUCTIONS)
    for name, result in zip(REDUCTIONS, results, strict=True):
        assert_close(result, torch.full([size, 1, width], float(name == "prod")))
    assert_close(torch.autograd.grad(sum(results).sum(), x)[0], torch.zeros_like(x))


def test_arrays_need_no_pytorch(run_script):
    script = """
        import sys, numpy as np
        from omnatomic import _edges as E
        edges = E.Edges(np.array([0, 0, 2]), np.array([1, 2, 0]), 3)
        x = np.array([[1, 2], [3, 4], [5, 8]], "f2")
        own, other = E.operand(x, "target"), E.operand(x, "source")
        results = [
            E.edge_reduce(edges, E.edge_softmax(edges, own) * other),
            E.edge_reduce(edges, own + other, "max"),
            E.edge_map(edges, other * E.operand(np.array([True, False, True]), "edge")),
        ]
        print([each[:, 0, 1].tolist() for each in results], {each.dtype.name for each in results})
        print("torch" in sys.modules)
    """
    expected = "[[6.0, 0.0, 2.0], [10.0, 0.0, 10.0], [4.0, 0.0, 2.0]] {'float16'}\nFalse"
    assert run_script(script) == expected


def test_arrays_and_tensors_have_the_same_bits(rng):
    index, source = rng.integers(0, 50, (2, 5000))
    x = rng.normal(size=(50, 2, 8))

    def layer(make):
        edges, rows = edges_of(make(index), make(source), 50), make(x)
        logits = E.sum_over(E.operand(rows, "target") * E.operand(rows, "source"), 1)
        return E.edge_reduce(edges, E.edge_softmax(edges, logits) * E.operand(rows, "source"))

    assert np.array_equal(layer(np.asarray), layer(torch.tensor))
    rows = torch.tensor(x)
    weights = dense_softmax((rows[index] * rows[source]).sum(2, True), torch.tensor(index))
    assert_close(layer(torch.tensor), dense(weights * rows[source], torch.tensor(index), 50, "sum"))


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: E.operand(torch.ones(3, 2), "target"), ValueError, "3 rows: expected 2"),
        (lambda: E.operand(torch.ones(2), "edge"), ValueError, "2 rows: expected 3"),
        (lambda: -E.operand(torch.ones(2), "source"), IndexError, "source 2 at position 1"),
        (lambda: E.operand(torch.ones(3) * 1j, "edge"), TypeError, "expected real numbers"),
        (lambda: E.operand(np.ones(3), "edge"), TypeError, "all arrays or all tensors"),
        (lambda: E.operand(torch.ones(3, 5), "edge", 2), ValueError, "no rows of"),
        (lambda: E.broadcast(E.operand(torch.ones(3, 2), "edge"), 1, 3), ValueError, "broadcast"),
    ],
)
def test_bad_input(make, error, text):
    with pytest.raises(error, match=text):
        E.edge_reduce(edges_of(torch.tensor([0, 1, 1]), torch.tensor([0, 2, 1]), 2), make())
