"""First and second derivatives, against finite differences and PyTorch's dense operators."""

import math
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.autograd import gradcheck, gradgradcheck
from torch.autograd.functional import jacobian
from torch.testing import assert_close

import omnatomic as oa
from omnatomic._reductions import REDUCTIONS
from omnatomic._torch.derivatives import RULES

NAMES = ["sum", "mean", "prod", "min", "max", "nanmin", "nanmax", "var", "std", "logsumexp"]
NAMES += ["first", "last"]
NAMES += [f"nan{name}" for name in "sum mean prod var std first last".split()]
INDEX, SOURCE = torch.tensor([2, 0, 2, -1, 0, 2, 3]), torch.tensor([1, 1, 0, 99, 3, 2, 0])


def check(
    function: Callable[..., Any], *shapes: tuple[int, ...], dtype: Any = torch.float64
) -> None:
    inputs = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
    assert gradcheck(function, inputs, fast_mode=True)
    assert gradgradcheck(function, inputs, fast_mode=True)


def finite(name: str) -> dict[str, Any]:
    return {"reduce": name, "fill": 0 if name == "logsumexp" else None}


def test_each_derivative_has_a_rule_and_is_checked_here() -> None:
    checked = {REDUCTIONS[name].derivative for name in [*NAMES, "softmax"]}
    assert checked == set(RULES) == {row.derivative for row in REDUCTIONS.values()} - {"none"}


@pytest.mark.parametrize(
    ("name", "expected"), [("first", [0, 1, 0, 2, 0]), ("last", [0, 0, 0, 2, 1])]
)
def test_the_picked_item_gets_all_whatever_it_holds(name: str, expected: list[int]) -> None:
    x = torch.tensor([5, math.nan, 3, math.inf, 3], requires_grad=True)
    result = oa.scatter(x, [-1, 0, 0, 2, 0], reduce=name, ignore_index=-1)
    assert torch.autograd.grad(result, x, torch.tensor([1, math.nan, 2]))[0].tolist() == expected


@pytest.mark.parametrize("name", [*NAMES, "softmax"])
def test_one_shot(name: str) -> None:
    options, each = finite(name), torch.randint(-1, 3, (2, 7))
    check(lambda x: oa.scatter(x, INDEX, 1, ignore_index=-1, **options), (2, 7, 2))
    check(lambda x: oa.scatter(x, INDEX.abs(), **options), (7,))
    check(lambda x: oa.scatter(x, each, 1, ignore_index=-1, **options), (2, 7, 2))
    check(lambda x: oa.segment(x, [1, 3, 3, 6], -1, **options), (2, 7))


@pytest.mark.parametrize("name", [*NAMES, "softmax"])
def test_planned_with_weights(name: str) -> None:
    options = finite(name)
    for plan, rows in [
        (oa.Plan(INDEX, source=SOURCE, ignore_index=-1), 5),
        (oa.Plan(INDEX.numpy(), ignore_index=-1), 7),
    ]:
        reduce = lambda *inputs, plan=plan: plan.gather_reduce(*inputs, **options)  # noqa: E731
        check(reduce, (rows, 2))
        check(reduce, (rows, 2), (7,))
        check(reduce, (rows, 2, 3), (7, 2))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("include_self", [False, True])
def test_into_out(name: str, include_self: bool) -> None:
    def reduce(x: Tensor, out: Tensor) -> Tensor:
        options = {"reduce": name, "include_self": include_self, "ignore_index": -1}
        return oa.scatter(x, INDEX, out=out.clone(), **options)

    check(reduce, (7, 2), (4, 2))
    x, out = torch.randn(7, 2), torch.randn(4, 2)
    assert_close(reduce(x.clone().requires_grad_(), out), reduce(x, out))


@pytest.mark.parametrize("name", [*NAMES, "softmax"])
def test_batched_gradients(name: str) -> None:
    plan = oa.Plan(INDEX, source=SOURCE, ignore_index=-1)

    def layer(x: Tensor, weight: Tensor) -> Tensor:
        one_shot = oa.scatter(weight, INDEX, ignore_index=-1, **finite(name))
        planned = plan.gather_reduce(x, weight * plan.edge_dot(x[:4], x), **finite(name))
        return planned * one_shot[:, None]

    inputs = torch.randn(4, 2, dtype=torch.float64), torch.randn(7, dtype=torch.float64)
    assert_close(jacobian(layer, inputs, vectorize=True), jacobian(layer, inputs))


def test_no_heads() -> None:
    plan = oa.Plan(INDEX, source=SOURCE, ignore_index=-1)
    x = torch.ones(4, 0, 3, requires_grad=True)
    assert plan.edge_dot(x.detach().numpy(), x.detach().numpy()).shape == (7, 0)
    dots = plan.edge_dot(x, x)
    for name in ["sum", "max"]:
        result = plan.gather_reduce(x, dots, name)
        assert (dots.shape, result.shape) == ((7, 0), x.shape)
        assert torch.autograd.grad(result.sum(), x, retain_graph=True)[0].shape == x.shape


def test_the_other_forms() -> None:
    plan = oa.Plan(INDEX, source=SOURCE, ignore_index=-1)
    check(plan.edge_dot, (4, 2, 3), (5, 2, 3))
    check(oa.Plan(INDEX, ignore_index=-1).edge_dot, (4, 3), (7, 3))
    names = ["argmax", "mean", "sum", "min", "std"]
    check(lambda x, w: plan.gather_reduce(x, w, names)[1:], (5, 2), (7,))
    check(lambda x, w: plan.gather_reduce(x, w, "mean", exact=True), (5, 2), (7,))
    check(lambda x: oa.segment(x, [0, 3, 3, 7], reduce="std", correction=1), (7,))
    check(lambda x, w: plan.gather_reduce(x, w.real, "mean"), (5, 2), (7,), dtype=torch.cdouble)
    check(lambda x, w: plan.gather_reduce(x, w.real, "last"), (5, 2), (7,), dtype=torch.cdouble)


@pytest.mark.parametrize(
    ("name", "dense", "values"),
    [
        ("prod", torch.prod, [3, 0, 5]),
        ("prod", torch.prod, [3, 0, 0]),
        ("max", torch.amax, [2, 1, 2]),
        ("max", torch.amax, [0, -1, 0]),
        ("max", torch.amax, [-math.inf, -math.inf]),
        ("min", torch.amin, [1, math.nan]),
        ("std", lambda x: x.std(correction=0), [4, 4]),
        ("logsumexp", lambda x: x.logsumexp(0), [900, 900, -math.inf]),
    ],
)
def test_kinks(name: str, dense: Callable[[Tensor], Tensor], values: list[float]) -> None:
    x = torch.tensor(values, dtype=torch.float64, requires_grad=True)
    results = oa.scatter(x, [0] * len(x), reduce=name)[0], dense(x)
    assert_close(*[torch.autograd.grad(result, x) for result in results], equal_nan=True)


def test_the_second_derivative_of_a_product_with_a_zero() -> None:
    x = torch.tensor([3.0, 0, 5])
    ours = torch.autograd.functional.hessian(
        lambda x: oa.scatter(x, [0, 0, 0], reduce="prod")[0], x
    )
    assert ours.tolist() == [[0, 5, 0], [5, 0, 3], [0, 3, 0]]


@pytest.mark.parametrize("name", [*NAMES, "softmax"])
def test_padding_may_hold_nan(name: str) -> None:
    x = torch.tensor([1, math.nan, 2], requires_grad=True)
    weight = torch.tensor([3, math.nan, 1], requires_grad=True)
    padded = oa.Plan([0, -1, 0], ignore_index=-1).gather_reduce(x, weight, name)
    plain = oa.Plan([0, 0]).gather_reduce(x[::2], weight[::2], name)
    assert_close(*[torch.autograd.grad(result[0], (x, weight)) for result in (padded, plain)])


def test_the_gradient_of_an_exact_sum_is_exact() -> None:
    plan, x = oa.Plan([0, 1, 2], source=[0, 0, 0]), torch.ones(1, requires_grad=True)
    grad = torch.tensor([1e30, 1, -1e30])
    assert torch.autograd.grad(plan.gather_reduce(x, exact=True), x, grad)[0].item() == 1
    assert torch.autograd.grad(plan.gather_reduce(x), x, grad)[0].item() == 0
