"""What a section works with: the settings, the report, and steps within its share of the time."""

from __future__ import annotations

import os
import re
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .devices import Device
from .process import Step, execute
from .report import Report

# How much of a failed step's output the summary quotes.
TAIL_LINES = 12
TAIL_COLUMNS = 300
# What the Python sections import, and how to bring each.
MODULES = {
    "omnatomic": "--wheel",
    "torch": "--python",
    "numpy": "--python",
    "pytest": "docs/guide/try-a-gpu.md",
    "torch_geometric": "docs/guide/try-a-gpu.md",
}
FIND = "import sys; from importlib.util import find_spec; print(*filter(find_spec, sys.argv[1:]))"


@dataclass
class Run:
    program: str
    python: str
    torch_device: str | None
    small: bool
    # The names of the sections that run.
    sections: list[str]
    report: Report
    # For large files, which stay out of the archive.
    scratch: Path
    # When the current section must end, by `time.monotonic`.
    deadline: float
    # The program of examples/mpm, if it is there.
    simulation: str | None = None
    devices: list[Device] = field(default_factory=list)
    # Those of MODULES that the Python has.
    modules: list[str] = field(default_factory=list)

    def find_modules(self) -> None:
        command = [self.python, "-c", FIND, *MODULES]
        self.modules = self.step("Python's modules", command, limit=20).stdout.split()

    def lacks(self, *modules: str) -> str | None:
        """Why a step that imports these cannot run, if it cannot."""
        missing = [
            f"{name} (see {MODULES[name]})"
            for name in modules
            if name not in self.modules
        ]
        return f"this Python does not have {', '.join(missing)}" if missing else None

    def step(self, name: str, command: Sequence[object], limit: float) -> Step:
        """Runs a command for at most `limit` seconds, and reports it if it fails.

        A command that cannot do its work says why in a line of JSON: `{"absent": REASON}`.
        """
        limit = min(limit, self.deadline - time.monotonic())
        print(name, end=": ", file=sys.stderr, flush=True)
        if limit < 1:
            step = self.skipped(name, "no time was left (see --minutes)")
        else:
            slug = re.sub(r"\W+", "-", name)
            log = self.report.logs / f"{len(self.report.steps):03}-{slug}"
            words = [str(word) for word in command]
            self.report.save()
            step = execute(name, words, limit, log, self.report.save)
            if not step.passed:
                self.report.problem(f"{name} {step.outcome}", tail(step))
            elif absent := [row["absent"] for row in step.records() if "absent" in row]:
                step = self.skipped(name, absent[0])
        print(f"{step.outcome} ({step.seconds:.1f} s)", file=sys.stderr)
        self.report.steps.append(step)
        return step

    def skipped(self, name: str, why: str) -> Step:
        self.report.skip(name, why)
        return Step(name, "skipped")

    def omnatomic(self, command: str, device: Device, *flags: object) -> list[object]:
        return [self.program, command, "--device", device.id, "--json", *flags]

    def bench(
        self, section: str, part: str, device: Device, *flags: object, limit: float
    ) -> list[Any]:
        """One step of `omnatomic bench`, and its rows: none if it failed."""
        command = self.omnatomic("bench", device, "--only", section, *flags)
        step = self.step(f"{section} on {device.id}, {part}", command, limit)
        return step.records()[-1][section] if step.passed else []


def tail(step: Step) -> str:
    lines = [*step.stdout.splitlines(), *step.stderr.splitlines()]
    prose = [line[:TAIL_COLUMNS] for line in lines if not line.startswith("{")]
    return "\n".join(prose[-TAIL_LINES:])


def cuda_tool(name: str) -> str | None:
    """The toolkit is often installed and not on the path."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which(name) or shutil.which(name, path=toolkit)
