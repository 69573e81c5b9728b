"""One world of three processes, with groups of one, two and three of them."""

import datetime
import math
import multiprocessing
from pathlib import Path
from typing import Any

import numpy as np
import oracle
import pytest
import torch
import torch.distributed as dist
from torch.autograd import forward_ad
from torch.testing import assert_close

import omnatomic as oa
from omnatomic import distributed

ITEMS, BINS = 600, 9
NAMES = ["sum", "mean", "count", "prod", "min", "max", "nanmin", "nanmax", "any", "all"]
NAMES += ["first", "last", "nansum", "nanmean", "nancount", "nanprod", "nanfirst", "nanlast"]


def check_group(rank: int, ranks: int, group: Any) -> bytes:
    """Returns the bits of an inexact sum."""
    rng = np.random.default_rng(0)
    index = torch.tensor(rng.choice([-1, 0, 1, 2, 3, 5, 6], ITEMS))
    index[0] = BINS - 1  # only one rank sees the last bin
    wild = rng.normal(size=(ITEMS, 3)) * 2.0 ** rng.integers(-8, 8, (ITEMS, 3))
    wild[:, 1] *= 2.0 ** rng.integers(-100, 0, ITEMS)
    wild[5, 2], wild[ITEMS - 5, 2] = math.inf, math.nan
    tame = rng.choice([1, 1, 1, -1, 2, 0.5], (ITEMS, 2))
    tame[7, 0] = math.nan
    tame[index.numpy() == 5, 1] = tame[:100, 1] = math.nan
    # Of three ranks, the middle one has no items.
    own = slice(*[[0, ITEMS], [0, 400, ITEMS], [0, 100, 100, ITEMS]][ranks - 1][rank : rank + 2])

    def spread(src: torch.Tensor, dim: int = 0, **options: Any) -> torch.Tensor:
        part = src[own].movedim(0, dim)
        return distributed.scatter(part, index[own], dim, ignore_index=-1, group=group, **options)

    for name in NAMES:
        expected = oracle.scatter(tame.T, index.numpy(), 1, BINS, name)
        oracle.assert_same(spread(torch.tensor(tame), 1, reduce=name), expected)
    for dtype in ["bool", "uint8", "int16"]:
        small = rng.integers(-9999, 9999, ITEMS).astype(dtype)
        for name in ["sum", "mean", "prod", "max"]:
            expected = oracle.scatter(small, index.numpy(), 0, 11, name)
            oracle.assert_same(spread(torch.tensor(small), reduce=name, dim_size=11), expected)
    for dtype in ["int64", "uint64"]:
        large = np.frombuffer(rng.bytes(8 * ITEMS), dtype)
        bins = [large[index == bin].tolist() for bin in range(BINS)]
        means = [sum(items) / max(len(items), 1) for items in bins]
        assert spread(torch.tensor(large), reduce="mean", exact=True).tolist() == means

    for name in ["nansum", "nanmean"]:
        expected = oa.scatter(
            wild * tame[:, 1:], index.numpy(), reduce=name, exact=True, ignore_index=-1
        )
        got = spread(torch.tensor(wild * tame[:, 1:]), reduce=name, exact=True)
        np.testing.assert_array_equal(got, expected)
    true = [[math.fsum(column[index == bin]) for column in wild.T] for bin in range(BINS)]
    np.testing.assert_array_equal(spread(torch.tensor(wild), exact=True), true)
    for dtype in [torch.float32, torch.float16, torch.bfloat16, torch.complex64]:
        src = torch.tensor(wild[:, :2] * (1 + 3j) if dtype.is_complex else wild).to(dtype)
        for name in ["sum", "mean"]:
            expected = oa.scatter(src, index, reduce=name, exact=True, ignore_index=-1)
            got = spread(src, reduce=name, exact=True)
            assert_close(got, expected, rtol=0, atol=0, equal_nan=True)

    for exact in [False, True]:
        src, grad = torch.ones(ITEMS, requires_grad=True), torch.arange(float(BINS))
        got = torch.autograd.grad(spread(src, reduce="mean", exact=exact), src, grad * (rank + 1))
        alone = oa.scatter(src, index, reduce="mean", ignore_index=-1)
        expected = torch.autograd.grad(alone, src, grad * sum(range(ranks + 1)))
        assert_close(got[0][own], expected[0][own])
    return spread(torch.tensor(wild[:, 0])).numpy().tobytes()


def check_what_no_rank_could_hold(rank: int) -> None:
    """Each rank's own result is beyond the dtype, and that of all three is not."""
    pair = torch.tensor([0, 0])
    assert distributed.scatter(torch.full([2], 2.0**127), pair, reduce="mean").item() == 2.0**127
    factors = torch.full([2], [2**10, 2**-14, 2**4][rank], dtype=torch.float16)
    assert distributed.scatter(factors, pair, reduce="prod").item() == 1
    for exact in [False, True]:
        src = torch.ones(2, dtype=torch.float16, requires_grad=True)
        mean = distributed.scatter(src, pair, reduce="mean", exact=exact)
        mean.backward(torch.tensor([60_000], dtype=torch.float16))
        assert src.grad.tolist() == [30_000, 30_000]


def run_rank(rank: int, store: Path) -> None:
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", store.as_uri(), timeout, world_size=3, rank=rank)
    distributed._BLOCK = 1000
    groups = {ranks: dist.new_group(list(range(ranks))) for ranks in [1, 2, 3]}
    inexact = [check_group(rank, ranks, group) for ranks, group in groups.items() if rank < ranks]
    # The control: these values do round differently when they are dealt out differently.
    assert len(set(inexact)) == len(inexact)

    check_what_no_rank_could_hold(rank)
    with forward_ad.dual_level(), pytest.raises(TypeError, match="has a tangent"):
        dual = forward_ad.make_dual(torch.ones(1), torch.ones(1))
        distributed.scatter(dual, torch.tensor([0]), exact=True)
    with pytest.raises(IndexError, match="on rank 2, index 2 at position 1"):
        distributed.scatter(torch.ones(2), torch.tensor([0, rank]), dim_size=2)
    with pytest.raises(ValueError, match=r"ranks 0 and 1 differ in other axes: \[0\] and \[1\]"):
        distributed.scatter(torch.ones(1, rank), torch.tensor([0]))
    with pytest.raises(ValueError, match="'argfirst': expected one of"):
        distributed.scatter(torch.ones(1), torch.tensor([0]), reduce="argfirst")
    with pytest.raises(ValueError, match="last over ranks has no gradient"):
        distributed.scatter(torch.ones(1, requires_grad=True), torch.tensor([0]), reduce="last")
    for exact in [False, True]:
        assert distributed.scatter(torch.ones(0, 2), torch.arange(0), exact=exact).shape == (0, 2)
    assert distributed.scatter(torch.ones(0), torch.arange(0), reduce="max").shape == (0,)
    dist.destroy_process_group()


def test_any_number_of_ranks(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    spawn = multiprocessing.get_context("spawn")
    ranks = [spawn.Process(target=run_rank, args=(rank, tmp_path / "store")) for rank in range(3)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(300)
        rank.kill()
    assert [rank.exitcode for rank in ranks] == [0, 0, 0]
