#!/usr/bin/env python3
"""Times omnatomic's cells beside CUDA's builtins, libcu++ and PyTorch, and judges the targets.

It needs an NVIDIA card, nvcc, and the omnatomic program; PyTorch is used if it is installed.
The peers' kernels go through omnatomic's own launcher, in launches of the same size.
It exits with 1 if a target is missed or could not be measured.
"""

import argparse
import importlib
import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

LEVEL_WITH_BUILTIN = 1 / 1.03
AGGREGATED_OVER_BUILTIN = 5.0

# The loop of crates/omnatomic-kernels/src/bench.rs, with the same parameters.
PRELUDE = """
#include <cuda/atomic>
struct Params { unsigned mask, turns; };
using u64 = unsigned long long;
constexpr auto RELAXED = cuda::memory_order_relaxed;
#define REF(T, value) cuda::atomic_ref<T, cuda::thread_scope_device>(value)
#define CELL(NAME, T, ...) \\
  extern "C" __global__ void NAME(Params params, T *cells, u64 bytes) { \\
    unsigned x = blockIdx.x * 256 + threadIdx.x; \\
    T *p = cells + (x & params.mask); \\
    for (unsigned turn = 0; turn < params.turns; turn++, x++) { __VA_ARGS__; } \\
  }
__device__ void add4(float4 *p, float x) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(p, make_float4(x, x, x, x));
#else
  for (int i = 0; i < 4; i++) atomicAdd(&p->x + i, x);
#endif
}
"""

# The type, the builtin and libcu++'s call. Aggregation is set against the plain add.
F32_ADD = ("float", "atomicAdd(p, (float)x)", "REF(float, *p).fetch_add(x, RELAXED)")
CELLS = {
    "u32_add": ("unsigned", "atomicAdd(p, x)", "REF(unsigned, *p).fetch_add(x, RELAXED)"),
    "u32_fetch_add": (
        "unsigned",
        "x = atomicAdd(p, x)",
        "x = REF(unsigned, *p).fetch_add(x, RELAXED)",
    ),
    "u32_max": ("unsigned", "atomicMax(p, x)", "REF(unsigned, *p).fetch_max(x, RELAXED)"),
    "u32_swap": ("unsigned", "x = atomicExch(p, x)", "x = REF(unsigned, *p).exchange(x, RELAXED)"),
    "u32_compare_exchange": (
        "unsigned",
        "x = atomicCAS(p, x, ~x)",
        "REF(unsigned, *p).compare_exchange_strong(x, ~x, RELAXED)",
    ),
    "u64_add": ("u64", "atomicAdd(p, (u64)x)", "REF(u64, *p).fetch_add(x, RELAXED)"),
    "f32_add": F32_ADD,
    "f32_add_aggregated": F32_ADD,
    "f32_max": ("float", "", "REF(float, *p).fetch_max(x, RELAXED)"),
    "f32x4_add": ("float4", "add4(p, x)", ""),
    "f64_add": ("double", "atomicAdd(p, (double)x)", "REF(double, *p).fetch_add(x, RELAXED)"),
}


def build_peers(directory: Path, arch: str) -> Path:
    kernels = [
        f"CELL({prefix}_{name}, {kind}, {call})\n"
        for name, (kind, *calls) in CELLS.items()
        for prefix, call in zip(("builtin", "libcudacxx"), calls, strict=True)
        if call
    ]
    source, ptx = directory / "peers.cu", directory / "peers.ptx"
    source.write_text(PRELUDE + "".join(kernels))
    subprocess.run(["nvcc", "-O3", f"-arch={arch}", "-ptx", source, "-o", ptx], check=True)
    return ptx


def index_add_rate(device: str, addresses: int) -> float:
    """PyTorch reads an index and a value for each add, which the kernels above do not."""
    torch = importlib.import_module("torch")
    benchmark = importlib.import_module("torch.utils.benchmark")
    items = 1 << 22
    names = {
        "index": torch.arange(items, device=device, dtype=torch.int32) % addresses,
        "values": torch.ones(items, device=device),
        "out": torch.zeros(addresses, device=device),
    }
    # The timer waits for the device.
    timer = benchmark.Timer("out.index_add_(0, index, values)", globals=names)
    return items / statistics.median(float(timer.timeit(3).mean) for _ in range(3)) / 1e6


def target(row: dict[str, Any]) -> float | None:
    """The least ratio to the builtin that the row should reach."""
    if row["cell"] == "f32_add_aggregated":
        return AGGREGATED_OVER_BUILTIN if row["addresses"] == 1 else None
    return LEVEL_WITH_BUILTIN if CELLS[row["cell"]][1] else None


def report(rows: list[dict[str, Any]]) -> bool:
    """Prints our rate over each peer's, and returns whether every target is met."""
    peers = ("builtin", "libcudacxx", "index_add_")
    print(f"{'cell':22}{'addresses':>10}{'M ops/s':>12}", *(f"{peer:>11}" for peer in peers))
    all_met = True
    for row in rows:
        ratios = {peer: row["rate"] / rate for peer, rate in row["peers"].items()}
        verdict = ""
        if (least := target(row)) is not None:
            met = ratios.get("builtin", 0.0) >= least
            all_met &= met
            outcome = "met" if met else "MISSED" if "builtin" in ratios else "NOT MEASURED"
            verdict = f"target {least:.2f}x {outcome}"
        columns = (f"{ratios[peer]:10.2f}x" if peer in ratios else f"{'-':>11}" for peer in peers)
        print(f"{row['cell']:22}{row['addresses']:10}{row['rate']:12.1f}", *columns, verdict)
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="omnatomic", help="the path of the omnatomic program")
    parser.add_argument("--device", default="cuda", help="cuda[:N]")
    parser.add_argument("--arch", default="native", help="nvcc's name for the card, such as sm_90")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        ptx = build_peers(Path(directory), args.arch)
        command = [args.program, "bench", "--json", "--only", "cells", "--device", args.device]
        rows = json.loads(subprocess.check_output([*command, "--peers", ptx]))["cells"]

    if importlib.util.find_spec("torch"):
        for row in rows:
            if row["cell"].startswith("f32_add"):
                row["peers"]["index_add_"] = index_add_rate(args.device, row["addresses"])
    else:
        print("PyTorch is not installed, so index_add_ is left out.", file=sys.stderr)
    return 0 if report(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
