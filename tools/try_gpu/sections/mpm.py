"""The simulation of examples/mpm: checked against the CPU, and then timed."""

from __future__ import annotations

import statistics
from array import array
from typing import Any

from harness import markdown, simulation

from ..devices import Device
from ..run import Run

# How far from the CPU's, in cells, a particle may be after one frame.
TOLERANCE = 1e-3


def simulate(
    run: Run, device: str, part: str, size: int, frames: int, exact: bool = False
) -> tuple[Any, array[float]] | None:
    """Its report, and the positions after the first frame. None if it failed."""
    out = run.scratch / "mpm"
    command = simulation.command(run.simulation, device, size, frames, [1], out)
    step = run.step(f"mpm on {device}, {part}", command + ["--exact"] * exact, limit=40)
    if not step.passed:
        return None
    positions = simulation.positions(out, 1)
    simulation.saved(out, 1).unlink()
    return step.records()[-1], positions


def compare(run: Run, device: Device, size: int, expected: array[float]) -> None:
    found = {}
    for part in ["float sums", "exact sums", "exact sums again"]:
        result = simulate(run, device.id, part, size, 1, exact="exact" in part)
        if not result:
            return
        found[part] = result[1]
        # Written so that NaN counts as wrong.
        if not all(abs(a - b) <= TOLERANCE for a, b in zip(result[1], expected)):
            run.report.problem(f"mpm on {device.id}, {part}, differs from the CPU")
            return
    if found["exact sums"].tobytes() != found["exact sums again"].tobytes():
        run.report.problem(f"mpm on {device.id} gave other bits in a second exact run")
        return
    run.report.say(
        f"After a frame, every particle is within {TOLERANCE} cells of the CPU's. "
        "Two runs with exact sums gave the same bits."
    )


def section(run: Run, device: Device) -> None:
    name = f"mpm on {device.id}"
    if not run.simulation:
        run.report.skip(name, "the simulation is not built (see --simulation)")
        return
    if device.kind == "hip":
        run.report.skip(name, "the simulation comes with no kernels for HIP")
        return
    size = 8 if run.small else 32
    if reference := simulate(run, "cpu", "the reference", size, 1):
        compare(run, device, size, reference[1])

    cases = [(8, False)] if run.small else [(48, False), (48, True), (96, False)]
    lines = []
    for size, exact in cases:
        sums = "exact" if exact else "float"
        frames = 1 if run.small else 10
        if result := simulate(run, device.id, f"{sums} at {size}", size, frames, exact):
            count = result[0]["particles"]
            ms = statistics.median(result[0]["step_ms"])
            figures = map(markdown.number, [ms, count / ms / 1e3])
            lines.append([f"{size}³", f"{count:,}", sums, *figures])
    if lines:
        heading = [
            "Nodes",
            "Particles",
            "Sums",
            "ms a step",
            "Million particles a second",
        ]
        run.report.say(markdown.table(heading, lines))
