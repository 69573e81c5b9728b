"""Pickled plans."""

import contextlib
import copy
import io
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

import omnatomic as oa
from omnatomic import _pickles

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


def example(kind: Callable[[Any], Any]) -> oa.Plan:
    return oa.Plan(kind([1, 7, 1, 0]), 3, source=kind([0, -1, 1, 1]), ignore_index=7)


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_a_plan_is_pickled_and_copied(
    kind: Callable[[Any], Any], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(_pickles, "_PIECE", 3)
    plan = example(kind)
    for same in [pickle.loads(pickle.dumps(plan)), copy.deepcopy(plan)]:
        assert same.gather_reduce(kind([1, 10])).tolist() == [10, 11, 0]
    assert len(pickle.loads(pickle.dumps(oa.Plan(kind([0])[:0])))) == 0


def test_torch_load_may_move_a_plan() -> None:
    torch.save(example(torch.tensor), file := io.BytesIO())
    file.seek(0)
    with torch.serialization.safe_globals([oa.Plan]):
        plan = torch.load(file, map_location="meta", weights_only=True)
    assert copy.deepcopy(plan).gather_reduce(torch.empty(2, device="meta")).shape == (3,)
    assert plan.__getstate__()["beside"].is_meta


class Unpickler(pickle._Unpickler):
    """It lacks the opcode, and the table in C, that allocate whatever a damaged length asks for."""

    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: None}


def test_no_changed_bit_gives_another_plan() -> None:
    whole = pickle.dumps(example(np.array))
    state = example(np.array).__getstate__()
    opened = []
    for bit in range(8 * len(whole)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        with contextlib.suppress(Exception):
            opened.append(Unpickler(io.BytesIO(damaged)).load())
    # Some bits, such as those of the protocol's number, mean nothing.
    plans = [each for each in opened if isinstance(each, oa.Plan)]
    assert plans and all(plan.__getstate__() == state for plan in plans)


def test_damage_and_a_later_version_are_named() -> None:
    plan = example(np.array)
    with pytest.raises(ValueError, match="damaged"):
        plan.__setstate__(plan.__getstate__() | {"dim_size": 4})
    with pytest.raises(ValueError, match="version 3: expected 1 or 2"):
        plan.__setstate__(plan.__getstate__() | {"version": 3})
