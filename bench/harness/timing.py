"""The one method: warm up, take turns, and keep the median."""

from __future__ import annotations

import math
import os
import statistics
import time
from collections.abc import Callable, Sequence

Work = Callable[[], object]


def race(
    contenders: Sequence[Work], turns: int, wait: Work, patience_ms: float = math.inf
) -> list[float]:
    """Each contender's median milliseconds. They take turns, so that a busy moment slows them all.

    `wait` returns when the device is idle. No turn starts once the turns have taken `patience_ms`.
    """

    def sample(work: Work) -> float:
        wait()
        start = time.perf_counter()
        work()
        wait()
        return (time.perf_counter() - start) * 1e3

    for work in contenders:
        sample(work)
    samples: list[list[float]] = []
    while len(samples) < turns and patience_ms > 0:
        samples.append([sample(work) for work in contenders])
        patience_ms -= sum(samples[-1])
    return [statistics.median(each) for each in zip(*samples)]


def threads() -> int:
    """As many as the program uses."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
