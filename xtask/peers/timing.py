"""What the measuring scripts share."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

THREADS = len(os.sched_getaffinity(0))


def median_ms(run: Callable[[], object], repeat: int = 5) -> float:
    run()
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def scatter(work: Path, repeat: int, *flags: object) -> dict[str, Any]:
    """Runs `omnatomic scatter` in `work`, which leaves its result in out.npy."""
    # A peer's threads spin for a while after their last call.
    time.sleep(0.25)
    command = [
        os.environ["OMNATOMIC"],
        "scatter",
        "--json",
        "--out=out.npy",
        f"--repeat={repeat}",
    ]
    return dict(
        json.loads(subprocess.check_output([*command, *map(str, flags)], cwd=work))
    )
