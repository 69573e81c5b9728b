"""The sections of a run, in order. To add one, write a module with a `section` function, and list it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..devices import Device
from ..run import Run
from . import cells, check, mpm, package, sanitizer, scatter, suites, sweep


def each(devices: list[Device]) -> list[Device]:
    return devices


def first(devices: list[Device]) -> list[Device]:
    return devices[:1]


def cuda(devices: list[Device]) -> list[Device]:
    return [device for device in devices if device.is_cuda]


def first_for_torch(devices: list[Device]) -> list[Device]:
    return [device for device in devices if device.kind != "vulkan"][:1]


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    run: Callable[[Run, Device], None]
    # Which of the chosen devices it runs on.
    devices: Callable[[list[Device]], list[Device]]
    # Its share of the time on each, against the other sections.
    weight: float
    # It runs on every device before any section that is not.
    is_urgent: bool = False


SECTIONS = [
    Section("check", "Conformance", check.section, each, 6, is_urgent=True),
    Section(
        "tests",
        "The package's tests",
        package.section,
        first_for_torch,
        6,
        is_urgent=True,
    ),
    Section("pyg", "PyG models", suites.pyg, first_for_torch, 4, is_urgent=True),
    Section("scatter", "Scatter workloads", scatter.section, each, 3),
    Section("mpm", "The simulation", mpm.section, each, 2),
    Section("pytorch", "Beside PyTorch", suites.pytorch, first, 3),
    Section("python", "The Python package", suites.package, cuda, 1),
    Section("training", "Training steps", suites.training, first_for_torch, 1),
    Section("planned", "Plans", suites.planned, each, 2),
    Section("sanitizer", "compute-sanitizer", sanitizer.section, cuda, 3),
    Section("cells", "Single atomics", cells.section, each, 2),
    Section("sweep", "Forced strategies", sweep.section, each, 1),
]
