"""Prints the rows of DIR/bench.json with the times of OpenMP, PyTorch and NumPy added.

Each timed call zeroes an output that already exists and scatters into it, as omnatomic's does.
Index conversions that a peer needs are made beforehand, and not timed.
"""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]
from timing import THREADS, median_ms, scatter


def openmp(
    work: Path, files: list[Path], row: dict[str, Any], size: int
) -> dict[str, float]:
    stack = row["bins"] * row["width"] * 4 + (16 << 20)
    _, hard = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (stack, hard))
    numbers = [row["items"], row["bins"], row["width"], size]
    printed = subprocess.check_output(
        [work / "openmp", *files, *map(str, numbers)],
        env={
            **os.environ,
            "OMP_STACKSIZE": f"{stack}B",
            "OMP_NUM_THREADS": str(THREADS),
        },
    )
    atomics, reduction = map(float, printed.split())
    return {"openmp_atomic_ms": atomics, "openmp_reduction_ms": reduction}


def pytorch(index: Any, values: Any, out: Any) -> dict[str, float]:
    source, target = torch.from_numpy(values), torch.from_numpy(out)
    given, wide = torch.from_numpy(index), torch.from_numpy(index.astype(np.int64))
    each = wide if source.ndim == 1 else wide[:, None].expand_as(source)

    def amax() -> None:
        # Starting from -inf is faster than include_self=False, which scatters twice.
        target.fill_(-np.inf).scatter_reduce_(0, each, source, "amax")

    return {
        "torch_ms": min(
            median_ms(lambda: target.zero_().index_add_(0, given, source)),
            median_ms(lambda: target.zero_().index_add_(0, wide, source)),
            median_ms(lambda: target.zero_().scatter_add_(0, each, source)),
        ),
        "torch_amax_ms": median_ms(amax),
    }


def numpy(index: Any, values: Any, out: Any) -> dict[str, float]:
    native = index.astype(np.intp)

    def add_at() -> None:
        out.fill(0)
        np.add.at(out, native, values)

    return {"numpy_ms": median_ms(add_at)}


def odd_value(
    work: Path, files: list[Path], row: dict[str, Any], values: Any
) -> dict[str, float]:
    """The slower of the exact sums with one NaN, and with one tiny value."""
    times = []
    for odd in (np.nan, 1e-30):
        values.flat[values.size // 2] = odd
        np.save(files[1], values)
        flags = (
            "--index",
            files[0],
            "--values",
            files[1],
            "--bins",
            row["bins"],
            "--exact",
        )
        times.append(scatter(work, 5, *flags)["median_ms"])
    return {"exact_odd_ms": max(times)}


def main(work: Path) -> None:
    torch.set_num_threads(THREADS)
    rows = json.loads((work / "bench.json").read_text())["scatter"]
    for row in rows:
        files = [work / f"{row['workload']}.{part}.npy" for part in ("index", "values")]
        index, values = (np.load(file) for file in files)
        out = np.empty((row["bins"], *values.shape[1:]), np.float32)
        row |= openmp(work, files, row, index.itemsize)
        row |= pytorch(index, values, out) | numpy(index, values, out)
        row |= odd_value(work, files, row, values)
        for file in files:
            file.unlink()

    cpu = (
        Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    )
    compiler = subprocess.check_output(["g++", "-dumpfullversion"], text=True).strip()
    setting = (
        f"{THREADS} threads of {cpu.strip(chr(9) + ': ') or os.uname().machine}; g++ {compiler}, "
        f"PyTorch {torch.__version__}, NumPy {np.__version__}"
    )
    print(json.dumps({"setting": setting, "rows": rows}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
