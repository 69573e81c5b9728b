"""Against the real torch_scatter, which installs only beside the PyTorch that it was built for."""

import importlib
import inspect
import math
import os
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.testing import assert_close

from omnatomic import torch_scatter as ours

SHAPE = (3, 8, 2)
DTYPES = [torch.float64, torch.float32, torch.float16, torch.int64, torch.int32]


@pytest.fixture
def real() -> Any:
    if "OMNATOMIC_REQUIRE_TORCH_SCATTER" not in os.environ:
        pytest.importorskip("torch_scatter")
    return importlib.import_module("torch_scatter")


def values(shape: Any, dtype: torch.dtype) -> Tensor:
    """With ties, and no zeros: torch_scatter's gradient of a product is wrong there."""
    return torch.tensor([-2, -1, 1, 2, 3])[torch.randint(5, shape)].to(dtype)


def compare(real: Any, name: str, src: Tensor, *arguments: Any, **options: Any) -> Tensor:
    """Results, positions, what is left in `out`, and gradients. Returns the result."""
    seen = []
    # The real package has no gradient through `out`.
    learns = src.dtype == torch.float64 and "out" not in options and src.isfinite().all().item()
    for package in [real, ours]:
        own = {key: v.clone() if key == "out" else v for key, v in options.items()}
        x = src.clone().requires_grad_(learns)
        results = getattr(package, name)(x, *arguments, **own)
        results = list(results) if isinstance(results, tuple) else [results]
        if learns and results[0].numel() and x.numel():
            grad = torch.arange(results[0].numel()).view(results[0].shape).to(src.dtype).cos()
            # At a deviation of 0 its gradient is NaN, and ours is 0.
            results.append(torch.autograd.grad(results[0], x, grad)[0].nan_to_num())
        seen.append([*results, own.get("out")])
    loose = {"atol": 4e-3, "rtol": 4e-3} if src.dtype == torch.float16 else {}
    assert_close(seen[1], seen[0], equal_nan=True, **loose)
    return seen[0][0].detach()


def test_the_names_and_signatures(real: Any) -> None:
    assert set(ours.__all__) == set(real.__all__) - {"torch_scatter", "__version__"}
    for name in ours.__all__:
        both = [inspect.signature(getattr(package, name)).parameters for package in (ours, real)]
        assert [(p.name, p.default) for p in both[0].values()] == [
            (p.name, p.default) for p in both[1].values()
        ]


INDEXES = [(1, (8,)), (-1, (2,)), (0, (3,)), (1, (3, 8)), (-2, (1, 8, 2)), (0, SHAPE)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["sum", "add", "mul", "mean", "min", "max"])
def test_scatter(real: Any, name: str, dtype: torch.dtype) -> None:
    for dim, shape in INDEXES:
        src, index = values(SHAPE, dtype), torch.randint(5, shape)
        compare(real, f"scatter_{name}", src, index, dim)
        result = compare(real, "scatter", src, index, dim, dim_size=6, reduce=name)
        compare(real, f"scatter_{name}", src, index, dim, out=values(result.shape, dtype))
    compare(real, f"scatter_{name}", src[:0], torch.arange(0), 0)
    if name != "mul":  # it gives 0 for a product of no items at all
        compare(real, f"scatter_{name}", src[:0], torch.arange(0), 0, dim_size=2)
    if name != "mean":  # it counts a broadcast index once
        compare(real, f"scatter_{name}", src, torch.tensor([1]), 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["sum", "add", "mean", "min", "max"])
def test_segment(real: Any, name: str, dtype: torch.dtype) -> None:
    src = values(SHAPE, dtype)
    for shape in [(3,), (1, 8), (3, 8), SHAPE]:
        index = torch.randint(5, shape).sort()[0]
        # It has no gradient for a broadcast index.
        own = src.float() if shape == (1, 8) and dtype == torch.float64 else src
        compare(real, f"segment_{name}_coo", own, index)
        result = compare(real, "segment_coo", own, index, dim_size=6, reduce=name)
        # Whatever the first index, it starts from bin 0 of `out`; and its positions go stale.
        index, out = index - index[..., :1], values(result.shape, own.dtype)
        compare(real, "segment_coo", own, index, out=out, reduce=name)

        indptr = torch.randint(shape[-1] + 1, (*shape[:-1], 5)).sort()[0]
        out = values((*SHAPE[: len(shape) - 1], 4, *SHAPE[len(shape) :]), dtype)
        compare(real, f"segment_{name}_csr", src, indptr, out=out)
        # Its gradient for an item in no bin is memory that was never written.
        indptr[..., 0], indptr[..., -1] = 0, shape[-1]
        compare(real, f"segment_{name}_csr", src, indptr)
        compare(real, "segment_csr", src, indptr, reduce=name)
    compare(real, f"segment_{name}_csr", src[:0], torch.tensor([0, 0]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_gather(real: Any, dtype: torch.dtype) -> None:
    src = values(SHAPE, dtype)
    for outer in [(), (3,), (3, 8)]:
        bins = SHAPE[len(outer)]
        index = torch.randint(bins, (*outer, 7)).sort()[0]
        result = compare(real, "gather_coo", src, index)
        compare(real, "gather_coo", src, index, out=values(result.shape, dtype))

        indptr = torch.randint(8, (*outer, bins + 1)).sort()[0]
        compare(real, "gather_csr", src, indptr, out=values(result.shape, dtype))
        indptr[..., 0], indptr[..., -1] = 0, 7
        compare(real, "gather_csr", src, indptr)
    compare(real, "gather_csr", src, torch.tensor([[0, 1, 1, 2, 4, 4, 5, 6, 9]]))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "std"])
def test_composite(real: Any, name: str, dtype: torch.dtype) -> None:
    for dim, shape in INDEXES:
        src, index = torch.randn(SHAPE, dtype=dtype), torch.randint(5, shape)
        compare(real, f"scatter_{name}", src, index, dim)
        result = compare(real, f"scatter_{name}", src, index, dim, dim_size=6)
        if name == "logsumexp":  # it clears a bin of `out` that has no items
            one_bin = torch.rand_like(result).narrow(dim, 0, 1)
            compare(real, "scatter_logsumexp", src, index * 0, dim, out=one_bin)
        if name == "std":
            compare(real, "scatter_std", src, index, dim, out=torch.rand_like(result))
            compare(real, "scatter_std", src, index, dim, unbiased=False)
        elif name != "softmax":
            compare(real, f"scatter_{name}", src.float(), index, dim, eps=0.25)


@pytest.mark.parametrize("name", ["min", "max", "logsumexp", "log_softmax"])
def test_values_that_are_not_finite(real: Any, name: str) -> None:
    inf, nan = math.inf, math.nan
    src = torch.tensor([[nan, 1], [nan, nan], [-inf, 2], [-inf, -inf], [inf, 3], [900, 901]])
    compare(real, f"scatter_{name}", src.flatten(), torch.arange(12) // 2)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32])
def test_narrow_integers_wrap(real: Any, dtype: torch.dtype) -> None:
    most = torch.iinfo(dtype).max
    src = torch.tensor([most - 1, most - 4, 9, 7], dtype=dtype)
    index = torch.tensor([0, 0, 0, 2])
    out = torch.tensor([5, 3, most], dtype=dtype)
    for name in ["sum", "mean", "mul"]:
        compare(real, "scatter", src, index, reduce=name)
        compare(real, "scatter", src, index, reduce=name, out=out)
    for name in ["sum", "mean"]:
        compare(real, "segment_coo", src, index, reduce=name)
        compare(real, "segment_csr", src, torch.tensor([0, 3, 3, 4]), reduce=name)
    compare(real, "scatter_sum", src > 8, index)
    compare(real, "scatter_sum", src > 8, index, out=out < 4)


def test_its_dtypes_without_it() -> None:
    src = torch.tensor([200, 100, 1, 2], dtype=torch.uint8)
    index = torch.tensor([0, 0, 2, 2])
    assert_close(ours.scatter_sum(src, index), src.new_tensor([44, 0, 3]))
    assert_close(ours.scatter_mul(src, index), src.new_tensor([32, 1, 2]))
    assert_close(ours.scatter_mean(-src[2:].long(), index[:2]), torch.tensor([-2]))
    assert_close(ours.scatter_sum(src > 2, index), torch.tensor([True, False, False]))
    assert ours.__version__ == "2.1.2"


@pytest.mark.parametrize(
    ("shape", "offsets", "bins"),
    [
        ((0,), (0,), (0,)),
        ((0, 2), (0,), (0, 2)),
        ((0, 2), (1,), (0, 2)),
        ((3, 0), (3, 0), (3, 0)),
        ((3, 0), (1, 0), (3, 0)),
        ((0, 0), (0, 3), (0, 2)),
        ((0, 0, 0, 4), (0, 0, 0), (0, 0, 0, 4)),
    ],
)
def test_empty_offsets(shape: Any, offsets: Any, bins: Any) -> None:
    src = torch.ones(shape, requires_grad=True)
    indptr = torch.zeros(offsets, dtype=torch.int64)
    for name in ["sum", "mean", "min", "max"]:
        result = ours.segment_csr(src, indptr, reduce=name)
        assert result.shape == bins
        items = ours.gather_csr(result, indptr)
        assert items.shape == torch.autograd.grad(items.sum(), src)[0].shape == shape


def test_logsumexp_joins_the_contents_of_out() -> None:
    inf = math.inf
    src = torch.tensor([-1, -50, -300, 2, -inf], requires_grad=True)
    out = torch.tensor([-10, -10, 5, -inf, 7, -inf])
    result = ours.scatter_logsumexp(src, torch.tensor([0, 0, 2, 3, 4]), out=out)
    first = math.log(math.exp(-1) + math.exp(-10))
    assert result is out
    assert_close(out.detach(), torch.tensor([first, -10, 5, 2, 7, -inf]))
    (grad,) = torch.autograd.grad(out, src, torch.ones(6))
    assert_close(grad, torch.tensor([math.exp(-1 - first), 0, 0, 1, 0]))


def test_halves_have_more_items_than_they_can_count() -> None:
    items = 70_000
    ones = torch.ones(items, dtype=torch.float16)
    index = torch.zeros(items, dtype=torch.int64)
    assert ours.scatter_mean(ones, index, out=ones.new_zeros(1)).tolist() == [1]
    assert_close(ours.scatter_logsumexp(ones, index), ones.new_tensor([1 + math.log(items)]))
    assert_close(ours.scatter_log_softmax(ones, index), ones * -math.log(items))
    ones[::2] = -1
    assert ours.scatter_std(ones, index, out=ones.new_zeros(1)).tolist() == [1]


@pytest.mark.parametrize(
    ("dtype", "size"), [(torch.float32, 1e20), (torch.float32, 1e-30), (torch.float64, 1e200)]
)
def test_a_deviation_into_out_whose_square_is_out_of_range(dtype: torch.dtype, size: float) -> None:
    src = torch.tensor([size, -size, size, size], dtype=dtype, requires_grad=True)
    out = torch.tensor([0, 8, 9], dtype=dtype)
    result = ours.scatter_std(src, torch.tensor([0, 0, 1, 1]), out=out, unbiased=False)
    assert_close(result, result.new_tensor([size, 2, 3]), rtol=1e-5, atol=0)
    assert_close(torch.autograd.grad(result.sum(), src)[0], src.new_tensor([0.5, -0.5, 0, 0]))
    assert out[1:].tolist() == [8, 9]


def test_its_conventions_without_it() -> None:
    src = torch.tensor([[2.0, 2, 1]], requires_grad=True)
    best, positions = ours.scatter_max(src, torch.tensor([1, 1, 1]))
    assert (best.tolist(), positions.tolist()) == ([[0, 2]], [[3, 0]])
    assert torch.autograd.grad(best.sum(), src)[0].tolist() == [[1, 0, 0]]
    with pytest.raises(ValueError, match="'median'"):
        ours.scatter(src, torch.tensor([0]), reduce="median")
    with pytest.raises(ValueError, match=r"position \[1, 1\]"):
        ours.segment_csr(torch.ones(2, 3), torch.tensor([[0, 1, 3], [2, 1, 3]]))


@pytest.mark.parametrize("items", [100_000, pytest.param(30_000_000, marks=pytest.mark.large)])
@pytest.mark.parametrize(("centre", "spread"), [(0.1, 0.0), (1000.1, 0.01)])
def test_float32_is_accurate_at_any_count(items: int, centre: float, spread: float) -> None:
    src = (centre + spread * torch.randn(items)).requires_grad_()
    index = torch.zeros(items, dtype=torch.int64)
    indptr = torch.tensor([0, items])
    exact = src.detach().double().requires_grad_()
    seen = [
        (ours.scatter_sum(src, index), exact.sum(), 1e-5),
        (ours.scatter_sum(src, index, out=torch.zeros(1)), exact.sum(), 1e-5),
        (ours.segment_sum_csr(src, indptr), exact.sum(), 1e-5),
        (ours.scatter_mean(src, index), exact.mean(), 1e-5),
        (ours.scatter_mean(src, index, out=torch.zeros(1)), exact.mean(), 1e-5),
        (ours.segment_mean_csr(src, indptr), exact.mean(), 1e-5),
    ]
    if spread:
        seen.append((ours.scatter_std(src, index), exact.std(), 1e-4))
        seen.append((ours.scatter_std(src, index, out=torch.zeros(1)), exact.std(), 1e-4))
    for got, expected, tolerance in seen:
        assert_close(got[0].double(), expected, rtol=tolerance, atol=0)
        (grad,) = torch.autograd.grad(got, src)
        (true,) = torch.autograd.grad(expected, exact)
        assert (grad - true).abs().max() <= tolerance * true.abs().max()

    # A gather's gradient is a sum.
    one = torch.ones(1, requires_grad=True)
    for gathered in [ours.gather_coo(one, index), ours.gather_csr(one, indptr)]:
        (grad,) = torch.autograd.grad(gathered, one, src.detach())
        assert_close(grad[0].double(), exact.detach().sum(), rtol=1e-5, atol=0)
