"""Pickled plans."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

#: Written by commit 31034fd, and never to be made again.
VERSION_1 = Path(__file__).parent / "fixtures/plans-v1"


@pytest.mark.parametrize("kind", ["array", "tensor"])
@pytest.mark.parametrize(
    ("name", "sums", "gradient"),
    [
        ("plain", [10, 1000, 101, 0], [1, 1, 1, 1]),
        ("sources", [10, 1000, 11, 0], [1, 2, 0, 1]),
        ("ignoring", [10, 0, 101, 0], [1, 1, 1, 0]),
        ("sources-ignoring", [0, 1000, 11, 0], [1, 1, 0, 1]),
    ],
)
def test_version_1_opens(kind: str, name: str, sums: list[int], gradient: list[int]) -> None:
    plan = pickle.loads((VERSION_1 / f"{kind}-{name}.pickle").read_bytes())
    assert (len(plan), plan.dim_size) == (4, 4)
    assert plan.gather_reduce(np.array([1.0, 10, 100, 1000])).tolist() == sums
    x = torch.ones(4, requires_grad=True)
    plan.gather_reduce(x).sum().backward()
    assert x.grad.tolist() == gradient
