"""A planned graph layer beside PyTorch's CSR product: by the program, and by the Python package."""

from __future__ import annotations

from ..devices import Device
from ..run import Run
from . import pytorch

WORKER = pytorch.WORKER.with_name("time_planned.py")
TITLE = "Gather, scale and sum, beside the CSR product"


def measure(run: Run, device: Device, name: str, program: list[object]) -> None:
    if obstacle := pytorch.obstacle(run):
        run.report.say(f"Left out: {obstacle}.")
        return
    target, edges = pytorch.torch_device(run, device), 300 if run.small else 2_300_000
    command = [run.python, WORKER, target, edges, run.scratch, *program]
    step = run.step(f"{name} on {device.id}", command, limit=90)
    pytorch.compare(run, TITLE, step.records())


def section(run: Run, device: Device) -> None:
    measure(run, device, "plans", run.omnatomic("scatter", device))


def package(run: Run, device: Device) -> None:
    measure(run, device, "the Python package", [])
