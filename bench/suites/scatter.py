"""One-shot calls beside PyTorch, and on the CPU also beside Rust's usual ways, OpenMP and NumPy.

As in omnatomic's own times, the arrays are already on the device, and a call resets an output that
exists and scatters into it. Conversions of the index are made beforehand.
"""

from __future__ import annotations

import os
import resource
import subprocess
from typing import Any

import numpy as np
import torch
from harness import graphs, timing, workloads
from harness.context import Bench, Results
from harness.report import Row

RUST_PEERS = {
    "serial loop": "serial_ms",
    "rayon fold": "rayon_ms",
    "atomic_float": "atomic_float_ms",
}


class Tensors:
    """A saved workload, and PyTorch's times for it."""

    def __init__(self, bench: Bench, ours: Any) -> None:
        def load(part: str) -> Any:
            return torch.from_numpy(bench.load(f"{ours['workload']}.{part}")).to(
                bench.torch_device
            )

        self.bench = bench
        self.index = load("index")
        self.values = load("values")
        self.wide = self.index.long()
        is_flat = self.values.ndim == 1
        self.each = self.wide if is_flat else self.wide[:, None].expand_as(self.values)
        # From NumPy, which asks for huge pages.
        out = np.empty((ours["bins"], *self.values.shape[1:]), np.float32)
        self.out = torch.from_numpy(out).to(bench.torch_device)

    def sum_ms(self) -> float:
        return self.bench.best_ms(
            lambda: self.out.zero_().index_add_(0, self.index, self.values),
            lambda: self.out.zero_().index_add_(0, self.wide, self.values),
            lambda: self.out.zero_().scatter_add_(0, self.each, self.values),
        )

    def max_ms(self) -> float:
        # Starting from -inf is faster than include_self=False, which scatters twice.
        return self.bench.best_ms(
            lambda: self.out.fill_(-np.inf).scatter_reduce_(
                0, self.each, self.values, "amax"
            )
        )

    def deterministic_ms(self) -> float:
        torch.use_deterministic_algorithms(True)
        took = self.bench.best_ms(
            lambda: self.out.zero_().index_add_(0, self.wide, self.values),
            patience_ms=2000,
        )
        torch.use_deterministic_algorithms(False)
        return took


def numpy_ms(tensors: Tensors) -> float:
    index = tensors.wide.numpy()
    values = tensors.values.numpy()
    out = tensors.out.numpy()

    def add_at() -> None:
        out.fill(0)
        np.add.at(out, index, values)

    return tensors.bench.best_ms(add_at)


def build_openmp(bench: Bench) -> str:
    """Returns the compiler's version."""
    flags = ["-std=c++17", "-O3", "-march=native", "-fopenmp", "-o", "openmp"]
    source = str(workloads.BENCH / "peers/openmp.cpp")
    subprocess.check_call(["g++", *flags, source], cwd=bench.work)
    return subprocess.check_output(["g++", "-dumpfullversion"], text=True).strip()


def openmp(bench: Bench, ours: Any) -> dict[str, float]:
    # The reduction keeps a copy of the output on each thread's stack.
    stack = ours["bins"] * ours["width"] * 4 + (16 << 20)
    _, hard = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (stack, hard))
    files = [f"{ours['workload']}.{part}.npy" for part in ("index", "values")]
    sizes = [ours["items"], ours["bins"], ours["width"], 8 if bench.i64 else 4]
    env = os.environ | {
        "OMP_STACKSIZE": f"{stack}B",
        "OMP_NUM_THREADS": str(timing.threads()),
    }
    printed = subprocess.check_output(
        ["./openmp", *files, *map(str, sizes)], cwd=bench.work, env=env
    )
    return dict(zip(["OpenMP atomic", "OpenMP reduction"], map(float, printed.split())))


def odd_value_ms(bench: Bench, ours: Any) -> float:
    """The slower of our exact sums with one NaN, and with one tiny value."""
    name = ours["workload"]
    values = bench.load(f"{name}.values")
    flags = [
        f"--index={name}.index.npy",
        "--values=odd.npy",
        f"--bins={ours['bins']}",
        "--exact",
    ]
    times: list[float] = []
    for odd in (np.nan, 1e-30):
        values.flat[values.size // 2] = odd
        bench.save("odd", values)
        times.append(bench.scatter(5, *flags)["median_ms"])
    return max(times)


def compare(bench: Bench, ours: Any) -> Results:
    name = ours["workload"]
    tensors = Tensors(bench, ours)
    peers = {"PyTorch": tensors.sum_ms()}
    notes = {"Strategy": ours["strategy"]}
    if bench.on_cpu:
        peers |= {"NumPy": numpy_ms(tensors)} | openmp(bench, ours)
        peers |= {peer: ours[key] for peer, key in RUST_PEERS.items()}
        notes["Reading the input"] = ours["read_ms"]
    yield Row("Sums, in milliseconds", name, ours["sum_ms"], peers, notes)
    amax = {"PyTorch": tensors.max_ms()}
    yield Row(
        "Maxima, in milliseconds",
        name,
        ours["max_ms"],
        amax,
        {"Our argmax": ours["argmax_ms"]},
    )
    if bench.on_cpu:
        inexact = {"PyTorch, inexact": peers["PyTorch"]}
        odd = {"With an odd value": odd_value_ms(bench, ours)}
        yield Row("Exact sums, in milliseconds", name, ours["exact_ms"], inexact, odd)


def measure(bench: Bench) -> Results:
    if bench.on_cpu:
        yield f"g++ {build_openmp(bench)}; NumPy {np.__version__}"
    yield graphs.provenance()
    timed = []
    for name in workloads.indices("scatter", bench.tiny):
        timed.append(bench.workload(name, turns=5, rust_peers=bench.on_cpu))
        yield from compare(bench, timed[-1])
    if not bench.on_cpu:
        # This is slowest with the fewest bins, so those go last, where a time-out costs the least.
        for ours in sorted(timed, key=lambda ours: -ours["bins"]):
            peers = {"PyTorch, deterministic": Tensors(bench, ours).deterministic_ms()}
            yield Row(
                "Exact sums, in milliseconds", ours["workload"], ours["exact_ms"], peers
            )
