"""What a call takes, and what a plan keeps."""

import gc
import sys
from collections.abc import Callable

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import omnatomic as oa
from omnatomic import _cache, _native

Script = Callable[[str], str]
linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
#: Defines `peak()`, the most MiB that have been resident.
PEAK = """
        import re, torch, omnatomic as oa
        peak = lambda: int(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1]) >> 10
"""


@linux
def test_a_softmax_takes_memory_by_its_items(run_script: Script) -> None:
    script = """
        def step(last):
            src = torch.zeros(3, requires_grad=True)
            result = oa.softmax(src, torch.tensor([0, last, last]))
            result[1].backward()
            return result.tolist(), src.grad.tolist()
        step(1)
        before = peak()
        print(step(2**27), peak() - before < 64)
    """
    assert run_script(PEAK + script) == "([1.0, 0.5, 0.5], [0.0, 0.25, -0.25]) True"


def test_sparse_bins_give_the_gradients_of_dense_ones() -> None:
    src = torch.randn(2, 9, dtype=torch.float64, requires_grad=True)
    for index in [torch.randint(-1, 3, [9]), torch.randint(-1, 3, [2, 9])]:
        results = [oa.softmax(src, index * step, 1, ignore_index=-step) for step in (1, 40_000)]
        assert_close(*[torch.autograd.grad(result.sin().sum(), src) for result in results])


@linux
def test_a_plan_does_not_grow_with_each_number_of_rows(run_script: Script) -> None:
    script = """
        items = torch.arange(1 << 16)
        plan = oa.Plan(items % 10, source=items % 7)
        def steps(counts):
            for rows in counts:
                x = torch.ones(rows, requires_grad=True)
                plan.gather_reduce(x).sum().backward()
                assert x.grad.sum() == len(items) and not x.grad[7:].any()
            return peak()
        before = steps(range(7, 13))
        print(steps(range(13, 43)) - before < 16)
    """
    assert run_script(PEAK + script) == "True"


def test_a_plan_keeps_what_it_has_used_lately(monkeypatch: pytest.MonkeyPatch) -> None:
    plan = oa.Plan([0, 0], source=[1, 0])
    monkeypatch.delattr(_native, "Plan")
    for rows in range(2, 3 * _cache.MOST_PLANS):
        assert plan.gather_reduce(np.arange(rows)).tolist() == [1]


@pytest.mark.parametrize("make", [np.array, torch.tensor])
def test_plans_go_with_the_last_backward_pass_that_needs_them(
    make: Callable[[list[int]], object], monkeypatch: pytest.MonkeyPatch
) -> None:
    gc.collect()
    before = set(_cache._ENTRIES)
    plan, x = oa.Plan(make([0, 0]), source=make([1, 0])), torch.ones(2, requires_grad=True)
    plan.gather_reduce(x).backward()
    monkeypatch.delattr(_native, "Plan")
    assert plan.gather_reduce(np.ones(2)).tolist() == [2]
    result = plan.gather_reduce(x)
    del plan
    gc.collect()
    result.backward()
    assert x.grad.tolist() == [2, 2]
    assert set(_cache._ENTRIES) == before
