"""Accelerated PyG models against PyG's own: called, captured in a CUDA graph, and timed."""

from __future__ import annotations

from .. import markdown
from ..devices import Device
from ..run import Run
from . import pytorch

WORKER = pytorch.WORKER.with_name("compare_pyg.py")
# Each is a process, since a capture that fails spoils the rest of its own.
CHECKS = {"results": "accelerated models", "capture": "captured models"}
TIMES = {
    "graph": "A training step on one graph, beside PyG's",
    "batches": "A training step on a new mini-batch, beside PyG's",
}


def records(run: Run, device: Device, part: str, name: str) -> list[dict[str, object]]:
    if obstacle := run.lacks("omnatomic", "torch", "torch_geometric"):
        run.report.skip(name, obstacle)
        return []
    edges = 10_000 if run.small else 400_000
    command = [run.python, WORKER, part, pytorch.torch_device(run, device), edges]
    return run.step(name, command, limit=90).records()


def section(run: Run, device: Device) -> None:
    for part, name in CHECKS.items():
        rows = [
            [row["workload"], f"{row['error']:.1e}", f"{row['limit']:.0e}"]
            for row in records(run, device, part, f"{name} on {device.id}")
        ]
        if rows:
            run.report.say(
                f"The {name}: the greatest relative error of an output or a gradient.",
                markdown.table(["Model", "Error", "Limit"], rows),
            )


def speed(run: Run, device: Device) -> None:
    rows = records(run, device, "speed", f"training steps on {device.id}")
    for kind, title in TIMES.items():
        pytorch.compare(run, title, [row for row in rows if row["kind"] == kind])
