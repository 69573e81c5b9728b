"""Which section runs on which device, in what order, and with how much of the time."""

from __future__ import annotations

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from .devices import Device
from .run import Run
from .sections import SECTIONS, Section

# How much more a job weighs, when its turn comes, than it does while it waits. Most need far less
# than their share of the time, and pass the rest on.
LEEWAY = 3.0
# The most that a job takes of the time left, unless it is the last.
MOST = 2 / 3


@dataclass(frozen=True)
class Job:
    section: Section
    device: Device
    weight: float

    @property
    def name(self) -> str:
        return f"{self.section.name} on {self.device.id}"


def jobs(sections: Sequence[Section], devices: list[Device]) -> list[Job]:
    """Whether results are right comes before how fast, and the first device before the others."""
    found = [
        Job(section, device, section.weight / (1 if device == devices[0] else 2))
        for section in sections
        for device in section.devices(devices)
    ]
    return sorted(
        found, key=lambda job: (not job.section.is_urgent, job.device != devices[0])
    )


def run_sections(run: Run) -> None:
    chosen = [section for section in SECTIONS if section.name in run.sections]
    if others := [section.name for section in SECTIONS if section not in chosen]:
        run.report.skip(", ".join(others), "not named by --only")
    for section in chosen:
        if not section.devices(run.devices):
            run.report.skip(section.name, "none of the chosen devices can run it")

    end = run.deadline
    queue = jobs(chosen, run.devices)
    for done, job in enumerate(queue):
        run.report.pending = [each.name for each in queue[done:]]
        own = LEEWAY * job.weight
        others_weight = sum(later.weight for later in queue[done + 1 :])
        share = min(own / (own + others_weight), MOST) if others_weight else 1
        now = time.monotonic()
        run.deadline = now + (end - now) * share
        run.report.say(f"## {job.section.title}: {job.device.id}")
        try:
            job.section.run(run, job.device)
        except Exception:  # noqa: BLE001 - a fault of ours must not lose the other sections
            run.report.problem(f"try-gpu failed in {job.name}", traceback.format_exc())
    run.report.pending = []
