"""The Python suites of `bench/`, each in a process of its own."""

from __future__ import annotations

import shutil

from harness import report, workloads

from ..devices import Device
from ..run import Run

# The saved workloads take nearly a gibibyte.
ROOM = 2 << 30
PYG = ["omnatomic", "torch", "torch_geometric"]


def measure(
    run: Run, device: Device, suite: str, name: str, modules: list[str], limit: int = 90
) -> None:
    name = f"{name} on {device.id}"
    obstacle = run.lacks(*modules, "numpy")
    if "omnatomic" not in modules and shutil.disk_usage(run.scratch).free < ROOM:
        obstacle = "the temporary folder has too little room for the data (set TMPDIR)"
    if obstacle:
        run.report.skip(name, obstacle)
        return
    flags = [
        f"--program={run.program}",
        f"--device={device.id}",
        f"--scratch={run.scratch}",
    ]
    flags += [f"--torch-device={run.torch_device}"] if run.torch_device else []
    flags += ["--tiny"] if run.small else []
    step = run.step(
        name, [run.python, workloads.BENCH / "measure.py", suite, *flags], limit
    )
    run.report.say(*report.blocks(step.records()))


def pyg(run: Run, device: Device) -> None:
    # Apart, since a capture that fails spoils the rest of its process.
    measure(run, device, "agreement", "accelerated models", PYG)
    measure(run, device, "capture", "captured models", PYG)


def pytorch(run: Run, device: Device) -> None:
    measure(run, device, "scatter", "pytorch", ["torch"], limit=180)


def package(run: Run, device: Device) -> None:
    measure(run, device, "package", "the Python package", ["omnatomic", "torch"])


def training(run: Run, device: Device) -> None:
    measure(run, device, "training", "training steps", PYG)
    measure(run, device, "batches", "training on mini-batches", PYG)


def planned(run: Run, device: Device) -> None:
    measure(run, device, "layer", "plans", ["torch"])
