"""Public data sets, from the folder that `OMNATOMIC_DATA` names."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from oracle import Array

import omnatomic as oa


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
