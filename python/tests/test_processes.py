"""Imports, threads and other processes."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from numpy.random import Generator

import omnatomic as oa

Script = Callable[[str], str]
ITEMS = 1 << 20
linux = pytest.mark.skipif(sys.platform != "linux", reason="it forks, or reads /proc")


def test_pytorch_is_not_imported(run_script: Script) -> None:
    script = """
        import sys, omnatomic as oa
        print(oa.Plan([0, 0]).reduce([1, 2]), "torch" in sys.modules)
    """
    assert run_script(script) == "[3] False"


def test_a_broken_pytorch_does_not_stop_a_program_of_arrays(
    run_script: Script, tmp_path: Path
) -> None:
    (tmp_path / "torch.py").write_text("class Tensor: ...")
    assert run_script("import omnatomic as oa, torch; print(oa.scatter([1, 2], [0, 0]))") == "[3]"


@linux
def test_arrays_use_the_threads_that_were_set_and_tensors_those_of_pytorch(
    run_script: Script,
) -> None:
    script = """
        import glob, numpy as np, torch, omnatomic as oa
        src, index = np.ones(1 << 20), np.arange(1 << 20) % 1000
        def threads_after(src):
            before = len(glob.glob("/proc/self/task/*"))
            oa.Plan(src.new_tensor(index, dtype=int) if torch.is_tensor(src) else index).reduce(src)
            return len(glob.glob("/proc/self/task/*")) - before
        torch.set_num_threads(2)
        print(threads_after(torch.tensor(src).exp()))
        for count in [1, 4]:
            oa.set_num_threads(count)
            print(threads_after(src), oa.get_num_threads())
    """
    assert run_script(script).splitlines() == ["0", "0 1", "3 4"]


@pytest.mark.parametrize("count", [0, -1, 10**6])
def test_a_bad_thread_count(count: int) -> None:
    with pytest.raises(ValueError, match=str(count)):
        oa.set_num_threads(count)


def test_planned_bits_do_not_depend_on_the_threads(rng: Generator) -> None:
    src, plan = rng.normal(size=(100_000, 4)), oa.Plan(rng.zipf(1.3, 100_000) % 50)
    results = set()
    for threads in [1, 2, 7]:
        oa.set_num_threads(threads)
        results.add(plan.reduce(src).tobytes())
    assert len(results) == 1


def test_the_gil_is_released() -> None:
    def lets_others_run(work: Callable[[], object]) -> bool:
        go, ran = threading.Event(), []
        other = threading.Thread(target=lambda: ran.append(go.wait()))
        other.start()
        go.set()
        for _ in range(50):
            if not ran:
                work()
        seen = bool(ran)
        other.join()
        return seen

    src, index, interval = np.ones(ITEMS), np.zeros(ITEMS, int), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        assert lets_others_run(lambda: oa.scatter(src, index, dim_size=1))
        assert not lets_others_run(lambda: sum(range(10_000)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
def test_threads_share_a_plan(rng: Generator, kind: Callable[[Any], Any]) -> None:
    index, source = rng.integers(0, 100, (2, 100_000))
    plan, xs = oa.Plan(kind(index), source=kind(source)), rng.integers(0, 99, (8, 100))
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(xs, pool.map(plan.gather_reduce, map(kind, xs)), strict=True):
            assert result.tolist() == np.bincount(index, x[source]).tolist()


def sums(kind: Callable[[Any], Any]) -> list[float]:
    result: list[float] = oa.scatter(kind(np.arange(ITEMS) % 4.0), np.arange(ITEMS) % 2).tolist()
    return result


SUMS = [ITEMS / 2, ITEMS]


@linux
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_a_forked_child_has_threads_of_its_own(kind: Callable[[Any], Any]) -> None:
    def child() -> None:
        os._exit(sums(kind) != SUMS or len(list(Path("/proc/self/task").iterdir())) < 2)

    oa.set_num_threads(2)
    assert sums(kind) == SUMS
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


@linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_loader_workers() -> None:
    def load(kind: Callable[[Any], Any]) -> tuple[list[float], oa.Plan]:
        return sums(kind), oa.Plan(kind(np.array([1, 0, 1])))

    kinds = [np.asarray, torch.from_numpy]
    assert [sums(kind) for kind in kinds] == [SUMS, SUMS]
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    batches = list(torch.utils.data.DataLoader(kinds, None, collate_fn=load, **options))
    assert [(got, plan.reduce([1, 2, 4]).tolist()) for got, plan in batches] == [(SUMS, [2, 5])] * 2


@linux
def test_a_forked_child_may_be_the_first_to_import_the_package(run_script: Script) -> None:
    """GNU's OpenMP hangs in a child whose parent has used it."""
    script = """
        import os, signal, torch
        torch.set_num_threads(2)
        src, index = torch.zeros(1 << 20).exp(), torch.arange(1 << 20) % 2
        if (child := os.fork()) == 0:
            signal.alarm(60)
            import omnatomic as oa
            oa.set_num_threads(2)
            os._exit(oa.scatter(src, index).tolist() != [1 << 19] * 2)
        print(os.waitpid(child, 0)[1])
    """
    assert run_script(script) == "0"


@pytest.mark.parametrize("method", ["spawn", pytest.param("forkserver", marks=linux)])
def test_a_plan_of_tensors_crosses_to_a_new_worker_and_back(method: str) -> None:
    plans = [oa.Plan(torch.tensor([1, 0, 1]), source=torch.tensor([0, 1, 1]))]
    options = {"num_workers": 1, "multiprocessing_context": method, "timeout": 120}
    (plan,) = torch.utils.data.DataLoader(plans, None, **options)
    assert plan.gather_reduce(torch.tensor([1, 10])).tolist() == [10, 11]
