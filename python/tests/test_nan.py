"""The reductions that skip NaN, judged by pandas, NumPy and PyTorch's own differences."""

import math

import numpy as np
import oracle
import pandas as pd
import pytest
import torch
from test_real_data import load

import omnatomic as oa

#: pandas' name for each of ours.
NAMES = {f"nan{name}": name for name in "sum prod mean var std count first last min max".split()}
LEARNED = ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanfirst", "nanlast"]


def assert_equals_pandas(values, index, dim, name):
    got = np.moveaxis(oa.scatter(values, index, dim, reduce=name, correction=1), dim, 0)
    columns = np.moveaxis(values, dim, 0).reshape(len(index), -1)
    expected = pd.DataFrame(columns.astype("f8")).groupby(index).agg(NAMES[name])
    # The variance of pandas 2 is itself 2e-11 off here.
    tolerance = 1e-10 if values.dtype == "f8" else 2e-5
    got = got.reshape(len(got), -1)[expected.index]
    np.testing.assert_allclose(got, expected.to_numpy(), rtol=tolerance)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("shape", "dim"), [((20_000,), 0), ((300, 7, 9), 0), ((33, 2100), 1), ((3, 500, 2), 1)]
)
def test_they_equal_pandas(name, shape, dim):
    rng = np.random.default_rng(len(name) + shape[0])
    index = rng.zipf(1.3, shape[dim]) % 50
    values = np.exp(rng.normal(size=shape) / 100)
    values[rng.random(shape) < 0.3] = math.nan
    np.moveaxis(values, dim, 0)[index == 3] = math.nan
    assert_equals_pandas(values.astype(rng.choice(["f4", "f8"])), index, dim, name)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "nanprod"])
def test_a_raster_of_lidar_points_equals_pandas(name):
    points = load("autzen.points")
    cells = np.unique(points[:, :2] // 10, axis=0, return_inverse=True)[1].ravel()
    heights = np.where(points[:, 2] > np.quantile(points[:, 2], 0.8), np.nan, points[:, 2] + 1000)
    assert_equals_pandas(heights, cells, 0, name)


@pytest.mark.parametrize("name", NAMES)
def test_plans_and_offsets_equal_numpy(name):
    rng = np.random.default_rng(0)
    index = np.sort(rng.integers(0, 9, 40))
    values = np.where(rng.random((40, 3)) < 0.6, np.nan, rng.normal(size=(40, 3)))
    expected = oracle.scatter(values, index, 0, 11, name)
    oracle.assert_same(oa.Plan(index, 11).reduce(values, reduce=name), expected)
    offsets = np.searchsorted(index, np.arange(12))
    oracle.assert_same(oa.segment(values, offsets, reduce=name), expected)


def test_an_exact_sum_is_that_of_the_numbers():
    rng = np.random.default_rng(0)
    values = rng.normal(size=70_000) * 2.0 ** rng.integers(-30, 30, 70_000)
    values[rng.random(70_000) < 0.2] = math.nan
    index = rng.integers(0, 5, 70_000)
    true = [math.fsum(values[(index == bin) & ~np.isnan(values)]) for bin in range(5)]
    assert oa.scatter(values, index, reduce="nansum", exact=True).tolist() == true
    assert oa.Plan(index).reduce(values, reduce="nansum", exact=True).tolist() == true


@pytest.mark.parametrize("name", [*LEARNED, "nanmax"])
@pytest.mark.parametrize("way", ["index", "out", "source", "weight", "weight and out"])
def test_gradients_to_second_order(name, way):
    generator = torch.Generator().manual_seed(0)
    index = torch.tensor([0, 1, 0, -1, 1, 0, 2, 1, 0, 2])
    gaps = torch.zeros(10, 2, dtype=torch.bool)
    gaps[[0, 3, 6, 9], 0] = gaps[[6, 7, 9], 1] = True
    src, other = (torch.rand(shape, generator=generator).double() + 0.5 for shape in [(10, 2), 10])

    def reduce(src, other):
        # A sum, unlike a mask, lets a gradient that reaches a NaN show.
        src = src + torch.zeros(10, 2).masked_fill(gaps, math.nan)
        out = other[:8].reshape(4, 2).clone() if "out" in way else None
        if "weight" in way:
            weight = other + torch.zeros(10).masked_fill(torch.arange(10) == 2, math.nan)
            result = oa.Plan(index, 4, ignore_index=-1).gather_reduce(src, weight, name, out=out)
        elif way == "source":
            source = torch.tensor([1, 1, 0, 3, 7, 4, 6, 2, 5, 9])
            result = oa.Plan(index, 4, source=source, ignore_index=-1).gather_reduce(
                src, None, name
            )
        else:
            result = oa.scatter(src, index, dim_size=4, reduce=name, out=out, ignore_index=-1)
        return result.masked_fill(result.isnan(), 0)

    inputs = src.requires_grad_(), other.requires_grad_()
    assert torch.autograd.gradcheck(reduce, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(reduce, inputs, fast_mode=True)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_compiled_gradients_are_those_of_the_numbers_alone(dtype):
    src = torch.tensor([1, math.nan, 4, 2, 8, math.nan, 3], dtype=dtype, requires_grad=True)
    index = torch.tensor([0, 0, 0, 1, 1, 2, 1])
    kept = ~src.isnan()

    def loss(src, index, prefix):
        names = [prefix + name for name in ("mean", "std", "last")]
        return sum(oa.scatter(src, index, dim_size=3, reduce=name)[:2].sum() for name in names)

    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    losses = compiled(src, index, "nan"), loss(src[kept], index[kept], "")
    torch.testing.assert_close(*[torch.autograd.grad(each, src) for each in losses])
