"""time_torch.py OPERATION DEVICE FOLDER NAME=BINS...: prints a line of JSON for each workload.

As in omnatomic's own times, the arrays are already on the device, and a call resets an output that
exists, scatters into it and waits. Conversions of the index are made beforehand.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numpy as np  # type: ignore[import-not-found, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]

RUNS = 5
# A way that takes longer than this is timed once.
SLOW_SECONDS = 0.5


def ways(
    operation: str, index: Any, values: Any, out: Any
) -> list[Callable[[], object]]:
    wide = index.long()
    each = wide if values.ndim == 1 else wide[:, None].expand_as(values)
    if operation == "max":
        return [lambda: out.fill_(-np.inf).scatter_reduce_(0, each, values, "amax")]
    if operation == "exact":
        return [lambda: out.zero_().index_add_(0, wide, values)]
    return [
        lambda: out.zero_().index_add_(0, index, values),
        lambda: out.zero_().index_add_(0, wide, values),
        lambda: out.zero_().scatter_add_(0, each, values),
    ]


def median_ms(way: Callable[[], object], wait: Callable[[], object]) -> float:
    def seconds() -> float:
        wait()
        start = time.perf_counter()
        way()
        wait()
        return time.perf_counter() - start

    # The first call may load a kernel.
    runs = 1 if seconds() > SLOW_SECONDS else RUNS
    return statistics.median(seconds() for _ in range(runs)) * 1e3


def absent(reason: str) -> NoReturn:
    """Ends the script, which `try-gpu` then lists as skipped."""
    print(json.dumps({"absent": reason}))
    sys.exit()


def prepare(name: str) -> tuple[Any, str, Callable[[], None]]:
    """The device, a description of it, and a wait for it. With no such device, the script ends."""
    device = torch.device(name)
    on_gpu = device.type == "cuda"
    if on_gpu and not torch.cuda.is_available():
        absent(f"PyTorch {torch.__version__} finds no GPU")
    where = torch.cuda.get_device_name(device) if on_gpu else name

    def wait() -> None:
        if device.type != "cpu":
            getattr(torch, device.type).synchronize()

    if on_gpu and device.index is not None:
        torch.cuda.set_device(device)
    return device, f"PyTorch {torch.__version__} on {where}", wait


def main(operation: str, name: str, folder: str, *workloads: str) -> None:
    device, setting, wait = prepare(name)
    torch.use_deterministic_algorithms(operation == "exact")
    for workload, bins in (word.split("=") for word in workloads):
        files = (Path(folder, f"{workload}.{part}.npy") for part in ("index", "values"))
        index, values = (torch.from_numpy(np.load(file)).to(device) for file in files)
        out = values.new_empty((int(bins), *values.shape[1:]))
        record = {
            "workload": workload,
            "ms": min(
                median_ms(way, wait) for way in ways(operation, index, values, out)
            ),
            "setting": setting,
        }
        print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
