"""Default sums and gradients against `float64`, at counts and magnitudes that defeat plain ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from numpy.random import Generator
from torch import Tensor
from torch.testing import assert_close

import omnatomic as oa


def assert_near(got: Tensor, expected: Tensor, share: float) -> None:
    """Within a share of the largest entry."""
    assert (got.double() - expected).abs().max() <= share * expected.abs().max()


def test_a_long_sum() -> None:
    src, index = np.full(2_000_000, 0.7, "f4"), np.arange(2_000_000) // 3 % 2
    expected = np.bincount(index, src)
    for result in [oa.scatter(src, index), oa.Plan(index).reduce(src)]:
        np.testing.assert_allclose(result, expected, rtol=1e-5)


@pytest.mark.large
@pytest.mark.parametrize("make", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize(
    ("items", "bins", "mean", "deviation"),
    [(30_000_000, 2, 0.7, 0), (50_000_000, 2, 288, 1), (100_000_000, 1, 1, 0), (10**7, 4, 0.1, 0)],
)
def test_large_sums_and_means(
    rng: Generator, make: Callable[[Any], Any], items: int, bins: int, mean: float, deviation: float
) -> None:
    src = rng.standard_normal(items, "f4") * np.float32(deviation) + np.float32(mean)
    index = rng.integers(0, bins, items, "i4")
    sums = np.array([src.sum(dtype="f8", where=index == bin) for bin in range(bins)])
    plan = oa.Plan(make(index))
    for name, expected in [("sum", sums), ("mean", sums / np.bincount(index))]:
        for result in [oa.scatter(make(src), index, reduce=name), plan.reduce(make(src), name)]:
            np.testing.assert_allclose(result, expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize(
    ("dtype", "items", "middle", "spread"),
    [
        (torch.float32, 100_000, 1000.1, 0.01),
        (torch.float32, 1000, 1e8, 8),
        (torch.float32, 1000, 0, 1e20),
        (torch.float32, 1000, -1e38, 3e37),
        (torch.float32, 1000, 1e-28, 1e-30),
        (torch.float64, 1000, 1e15, 0.5),
        (torch.float64, 1000, 0, 1e200),
    ],
)
def test_the_gradient_of_a_spread_wherever_the_data_lies(
    name: str, dtype: torch.dtype, items: int, middle: float, spread: float
) -> None:
    src = (torch.randn(items, dtype=torch.float64) * spread + middle).to(dtype).requires_grad_()
    index = torch.randint(2, [items])
    units = ((src.detach().double() - middle) / spread).requires_grad_()
    dense = sum(getattr(units[index == bin], name)(correction=1) for bin in range(2))
    expected = torch.autograd.grad(dense, units)[0] * (spread if name == "var" else 1)
    for result in [
        oa.scatter(src, index, reduce=name, correction=1),
        oa.Plan(index).reduce(src, name, correction=1),
    ]:
        assert_near(torch.autograd.grad(result, src, torch.ones_like(result))[0], expected, 1e-4)


@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize("into", [False, True])
def test_a_weighted_spread_far_from_zero_and_its_gradients(name: str, into: bool) -> None:
    index, source = torch.arange(400) % 2, torch.randint(50, [400])
    plan = oa.Plan(index, source=source)
    x = (1000 + 0.01 * torch.randn(50, 3)).requires_grad_()
    weight = (0.7 + 1e-5 * torch.randn(400)).requires_grad_()
    own = torch.full([2, 3], 700.0)
    result = plan.gather_reduce(x, weight, name, out=own.clone() if into else None)
    items = (x.double()[source] * weight.double()[:, None]).view(200, 2, 3)
    dense = getattr(torch.cat([own[None], items]) if into else items, name)(0, correction=0)
    arrays = x.detach().numpy(), weight.detach().numpy()
    plain = plan.gather_reduce(*arrays, name, out=own.numpy().copy() if into else None)
    for got in [result, torch.from_numpy(plain)]:
        assert_close(got, dense.float(), rtol=1e-4, atol=0)
    both = [torch.autograd.grad(each.sum(), (x, weight)) for each in (result, dense)]
    for got, expected in zip(*both, strict=True):
        assert_near(got, expected, 1e-4)


def test_a_deviation_whose_square_overflows() -> None:
    assert oa.scatter(np.array([1e200, -1e200]), [0, 0], reduce="std") == pytest.approx([1e200])


def test_the_second_derivative_of_a_variance_of_equal_items() -> None:
    hessian = torch.autograd.functional.hessian(
        lambda x: oa.scatter(x, [0, 0], reduce="var")[0], torch.tensor([3.0, 3])
    )
    assert hessian.tolist() == [[0.5, -0.5], [-0.5, 0.5]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["mean", "max", "logsumexp"])
def test_a_share_too_small_for_a_half_still_adds_up(dtype: torch.dtype, name: str) -> None:
    """All 70,000 items take the same row, so its gradient is the output's."""
    zeros = torch.zeros(70_000, dtype=torch.int64)
    plan, x = oa.Plan(zeros, source=zeros), torch.ones(1, dtype=dtype, requires_grad=True)
    grad = torch.tensor([2**-10], dtype=dtype)
    for weight in [None, torch.ones(70_000, dtype=dtype)]:
        assert torch.autograd.grad(plan.gather_reduce(x, weight, name), x, grad)[0] == grad


def test_a_mean_of_halves_divides_by_a_count_beyond_their_range() -> None:
    src = torch.ones(70_000, dtype=torch.float16, requires_grad=True)
    result = oa.scatter(src, torch.zeros(70_000, dtype=torch.int64), reduce="mean")
    result.backward(torch.tensor([35_008], dtype=torch.float16))
    assert_close(src.grad, torch.full_like(src, 0.5))


def test_products_of_halves_in_a_backward_sum_do_not_overflow() -> None:
    plan = oa.Plan([0, 1], source=[0, 0])
    x = torch.ones(1, 1, dtype=torch.float16, requires_grad=True)
    large, grad = torch.tensor([300, 300]).half(), torch.tensor([300, -299]).half()
    assert torch.autograd.grad(plan.gather_reduce(x, large), x, grad[:, None])[0].item() == 300
    assert torch.autograd.grad(plan.edge_dot(large[:, None], x), x, grad)[0].item() == 300


def test_a_long_backward_sum() -> None:
    """A softmax's gradient is 0 where that of its result is the same for a whole bin."""
    src = torch.zeros(1_000_000, requires_grad=True)
    result = oa.softmax(src, torch.arange(len(src)) // 3 % 2)
    gradient = torch.autograd.grad(result, src, torch.full_like(src, 0.7))[0]
    assert gradient.abs().max() <= 3e-5 * result.max()
