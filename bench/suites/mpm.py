"""The simulation of examples/mpm beside Taichi's CPU back end.

It runs by itself, since Taichi's Python has no PyTorch. Ours simulates the whole scene. Taichi takes
over its particles at a few moments, and the two are compared and timed on the frames that follow.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import taichi as ti
from harness import simulation, timing
from harness.report import Row
from peers.taichi_mpm import BinnedSolver, Solver

SOLVERS = {"Taichi": Solver, "Taichi, summing by node": BinnedSolver}
# By the frame. Particles that were neighbours in memory drift apart.
MOMENTS = {0: "at rest", 20: "splashing", 60: "well mixed"}
# How far apart, in cells, the two may put a particle after a frame.
TOLERANCE = 1e-3


def state(file: Path) -> dict[str, Any]:
    """A `Particle` is nine vectors, each padded to four words. Its matrices are stored by column."""
    vectors = np.fromfile(file, np.float32).reshape(-1, 9, 4)[:, :, :3]
    return {
        "position": vectors[:, 0],
        "velocity": vectors[:, 1],
        "gradient": vectors[:, 2:5].transpose(0, 2, 1),
        "deformation": vectors[:, 5:8].transpose(0, 2, 1),
        "material": vectors[:, 8],
    }


def step_ms(solver: Solver, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        solver.step()
    ti.sync()
    return (time.perf_counter() - start) * 1e3 / steps


def measure(program: str, tiny: bool, out: Path) -> None:
    size = 12 if tiny else 48
    turns = 1 if tiny else 3
    moments = {0: MOMENTS[0]} if tiny else MOMENTS
    save = [frame + later for frame in moments for later in (0, 1)]
    command = simulation.command(program, "cpu", size, max(moments) + turns, save, out)
    ours = json.loads(subprocess.check_output(command))
    steps = ours["steps_per_frame"]

    ti.init(arch=ti.cpu, cpu_max_num_threads=timing.threads())
    settings = size, ours["dt"], ours["gravity"], ours["particles"]
    solvers = {name: make(*settings) for name, make in SOLVERS.items()}
    version = ".".join(map(str, ti.__version__))
    setting = f"Taichi {version}; {ours['particles']:,} particles on {size}³ nodes"
    print(json.dumps({"setting": setting}))

    for frame, moment in moments.items():
        start = state(simulation.saved(out, frame))
        expected = state(simulation.saved(out, frame + 1))["position"]
        peers = {}
        for name, solver in solvers.items():
            # The first step compiles it.
            solver.load(start)
            solver.step()
            solver.load(start)
            times = [step_ms(solver, steps)]
            error = np.abs(solver.positions() - expected).max()
            if not error <= TOLERANCE:
                raise SystemExit(f"{name} differs by {error} cells, {moment}")
            times += [step_ms(solver, steps) for _ in range(turns - 1)]
            peers[name] = statistics.median(times)
        own = statistics.median(ours["step_ms"][frame : frame + turns])
        print(
            json.dumps(asdict(Row("A time step, in milliseconds", moment, own, peers)))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built example")
    parser.add_argument("--tiny", action="store_true")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Taichi matrices/vectors with")
    with tempfile.TemporaryDirectory() as folder:
        measure(args.program, args.tiny, Path(folder, "mpm"))


if __name__ == "__main__":
    main()
