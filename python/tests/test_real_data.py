"""Public data sets, from the folder that `OMNATOMIC_DATA` names."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from oracle import Array

import omnatomic as oa
from omnatomic.xarray import groupby_reduce


def load(name: str) -> Array:
    path = Path(os.environ.get("OMNATOMIC_DATA", "")) / f"{name}.npy"
    if not path.is_file():
        pytest.skip(f"no {path.name} in OMNATOMIC_DATA")
    return np.load(path)


@pytest.mark.parametrize("matrix", ["rajat19", "bcsstk13"])
def test_row_sums(matrix: str) -> None:
    rows, values = load(f"{matrix}.rows"), load(f"{matrix}.values")
    assert np.array_equal(oa.scatter(values, rows, exact=True), load(f"{matrix}.row-sums"))
    singles = values.astype("f4")
    for result in [oa.scatter(singles, rows), oa.Plan(rows).reduce(singles)]:
        error = abs(result - np.bincount(rows, singles))
        assert (error <= 1e-5 * np.bincount(rows, abs(singles))).all()


def test_degrees_are_counted_from_truths() -> None:
    targets, is_even = load("github-graph.dst"), load("github-graph.src") % 2 == 0
    assert np.array_equal(oa.scatter(is_even, targets), np.bincount(targets, is_even))


@pytest.mark.parametrize("name", ["var", "std"])
def test_the_roughness_of_terrain_and_its_gradient(name: str) -> None:
    points = torch.from_numpy(load("autzen.points"))
    cells = (points[:, :2] // 200).unique(dim=0, return_inverse=True)[1]
    # As far from the origin as a map's coordinates are.
    heights = (points[:, 2] + 100_000).requires_grad_()
    result = oa.scatter(heights, cells, reduce=name)
    doubles = heights.detach().double().requires_grad_()
    each = [getattr(doubles[cells == cell], name)(correction=0) for cell in range(len(result))]
    torch.testing.assert_close(result.double(), torch.stack(each), rtol=1e-4, atol=0)
    got = torch.autograd.grad(result.sum(), heights)[0]
    expected = torch.autograd.grad(sum(each), doubles)[0]
    assert (got - expected).abs().max() <= 1e-4 * expected.abs().max()


@pytest.mark.parametrize("bins", [300, (40, 30, 20)])
def test_the_density_of_a_point_cloud(bins) -> None:
    points = load("autzen.points")[:, : 2 if bins == 300 else 3]
    assert np.array_equal(oa.histogram(points, bins), np.histogramdd(points, bins)[0])


@pytest.mark.parametrize("name", ["max", "min", "mean", "std", "first", "count"])
def test_a_raster_of_heights(name: str) -> None:
    x, y, z = load("autzen.points").T
    edges = [np.arange(0, column.max() + 20, 10) for column in (x, y)]
    cells = [pd.cut(*pair, right=False) for pair in zip((x, y), edges, strict=True)]
    expected = pd.Series(z.astype("f8")).groupby(cells, observed=False).agg(name)
    fill = None if name == "count" else np.nan
    result = oa.histogram((x, y), edges, values=z, reduce=name, fill=fill, correction=1)
    np.testing.assert_allclose(result.ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["mean", "std", "max", "last"])
def test_heights_in_strips_through_xarray(name: str) -> None:
    x, _, z = load("autzen.points").T
    strips = x // 25
    expected = pd.Series(z.astype("f8")).groupby(strips).agg(name)
    heights = xr.DataArray(z, dims="point").chunk(30_000).assign_coords(strip=("point", strips))
    result = groupby_reduce(heights, "strip", name, ddof=int(name == "std"))
    assert np.array_equal(result.strip, expected.index)
    np.testing.assert_allclose(result, expected, rtol=1e-6)
