"""A planned graph layer beside PyTorch's CSR product: by the program, and by the Python package."""

from __future__ import annotations

from ..devices import Device
from ..run import Run
from . import pytorch

WORKER = pytorch.WORKER.with_name("time_planned.py")
TITLE = "Gather, scale and sum, beside the CSR product"


def measure(run: Run, device: Device, name: str, program: list[object]) -> None:
    name = f"{name} on {device.id}"
    if obstacle := pytorch.obstacle(run) or (not program and run.lacks("omnatomic")):
        run.report.skip(name, obstacle)
        return
    target, edges = pytorch.torch_device(run, device), 300 if run.small else 2_300_000
    command = [run.python, WORKER, target, edges, run.scratch, *program]
    pytorch.compare(run, TITLE, run.step(name, command, limit=90).records())


def section(run: Run, device: Device) -> None:
    measure(run, device, "plans", run.omnatomic("scatter", device))


def package(run: Run, device: Device) -> None:
    measure(run, device, "the Python package", [])
