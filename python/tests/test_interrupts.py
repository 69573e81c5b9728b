"""A signal's handler runs during a long call, and may end it."""

import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest
import torch

import omnatomic as oa

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no interval timers")
KINDS = pytest.mark.parametrize("make", [np.asarray, torch.from_numpy])
Alarm = Callable[[Callable[..., object]], None]


@pytest.fixture
def alarm() -> Iterator[Alarm]:
    """Sends a signal to a handler, once the process has worked for a moment more."""

    def send(handler: Callable[..., object]) -> None:
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)

    yield send
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def long_call(make: Callable[[Any], Any], bins: int) -> tuple[oa.Plan, Any]:
    """A plan and its rows: 2^30 exponentials, in a few megabytes."""
    items = np.arange(2**20)
    return oa.Plan(make(items % bins), source=make(items % 4)), make(np.ones((4, 2**10), "f4"))


@KINDS
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_call_and_leaves_out_as_it_was(
    alarm: Alarm, make: Callable[[Any], Any], threads: int
) -> None:
    oa.set_num_threads(threads)
    plan, x = long_call(make, 2**12)
    out = np.zeros((2**12, 2**10), "f4")
    unwritten = []

    def interrupt(*_: object) -> None:
        if not out.any():
            return alarm(interrupt)
        unwritten.append((out == 0).any())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        alarm(interrupt)
        plan.gather_reduce(x, None, "logsumexp", out=make(out))
    assert unwritten == [True] and not out.any()
    assert oa.scatter(make(np.ones(1 << 20)), np.arange(1 << 20) % 2).tolist() == [1 << 19] * 2


def test_few_values_into_a_large_out_can_be_interrupted_too(alarm: Alarm) -> None:
    out = np.zeros(2**25, "f4")

    def interrupt(*_: object) -> None:
        if out[0] == 0:
            return alarm(interrupt)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        alarm(interrupt)
        oa.scatter(np.ones(1, "f4"), [0], reduce="logsumexp", out=out, include_self=False, fill=2)
    assert not out.any()


@KINDS
def test_a_handler_may_make_a_call_of_its_own(alarm: Alarm, make: Callable[[Any], Any]) -> None:
    plan, x = long_call(make, 1)

    def interrupt(*_: object) -> None:
        raise TimeoutError(oa.scatter([1, 2], [0, 0]).item())

    with pytest.raises(TimeoutError, match="3"):
        alarm(interrupt)
        plan.gather_reduce(x, None, "logsumexp")


@pytest.mark.large
@pytest.mark.parametrize("planned", [False, True])
def test_handlers_run_while_a_plan_is_made_and_during_a_one_shot_call(planned: bool) -> None:
    """Python alone would run one once, after the call, however many signals had come."""
    index = np.random.default_rng(0).integers(0, 2**26, 2**27, "i4")
    lines = []
    oa.set_num_threads(1)
    signal.signal(signal.SIGVTALRM, lambda _, frame: lines.append((frame.f_code, frame.f_lineno)))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
    try:
        oa.Plan(index, 2**26) if planned else oa.scatter(index, index, dim_size=2**26)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    assert max(map(lines.count, lines)) >= 3
