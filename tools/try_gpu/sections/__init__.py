"""The sections of a run, in order. To add one, write a module with a `section` function, and list it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..devices import Device
from ..run import Run
from . import cells, check, planned, pytorch, sanitizer, scatter, sweep


def each(devices: list[Device]) -> list[Device]:
    return devices


def first(devices: list[Device]) -> list[Device]:
    return devices[:1]


def cuda(devices: list[Device]) -> list[Device]:
    return [device for device in devices if device.is_cuda]


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    run: Callable[[Run, Device], None]
    # Which of the chosen devices it runs on.
    devices: Callable[[list[Device]], list[Device]]
    # Its share of the time on each, against the other sections.
    weight: float


SECTIONS = [
    Section("check", "Conformance", check.section, each, 4),
    Section("scatter", "Scatter workloads", scatter.section, each, 3),
    Section("pytorch", "Beside PyTorch", pytorch.section, first, 2),
    Section("planned", "Plans", planned.section, each, 2),
    Section("python", "The Python package", planned.package, cuda, 1),
    Section("sweep", "Forced strategies", sweep.section, each, 1),
    Section("cells", "Single atomics", cells.section, each, 2),
    Section("sanitizer", "compute-sanitizer", sanitizer.section, cuda, 3),
]
