"""The program under NVIDIA's compute-sanitizer."""

from __future__ import annotations

import re

from harness import markdown

from ..devices import Device
from ..run import Run, cuda_tool
from . import check

# The launcher asks whether an event is ready, and judges every error code itself.
FLAGS = ["--error-exitcode", "9", "--report-api-errors", "no", "--print-limit", "20"]


def section(run: Run, device: Device) -> None:
    if not (sanitizer := cuda_tool("compute-sanitizer")):
        run.report.skip(
            f"sanitizer on {device.id}", "compute-sanitizer is not installed"
        )
        return
    # Every strategy, and enough items for the planner to take a sample.
    size = ["--items", 16 if run.small else 40_000, "--repeat", 1]
    programs = {"strategies": run.omnatomic("bench", device, "--only", "sweep", *size)}
    for part, flags in check.parts(run).items():
        programs[part] = run.omnatomic("check", device, "--timeout", 120, *flags)
    lines = []
    # The atomics race on purpose, in their controls, so racecheck leaves them out.
    for tool, part in [
        ("memcheck", "strategies"),
        ("synccheck", "strategies"),
        ("memcheck", "atomics"),
        ("memcheck", "scatter"),
        ("synccheck", "atomics"),
        ("racecheck", "strategies"),
    ]:
        name = f"{tool} on {device.id}, {part}"
        step = run.step(
            name, [sanitizer, "--tool", tool, *FLAGS, *programs[part]], limit=60
        )
        summary = re.search(
            r"(?:ERROR|RACECHECK) SUMMARY: (.*)", step.stdout + step.stderr
        )
        if step.passed and not summary:
            run.report.problem(
                f"{name} gave no summary, so it may have checked nothing"
            )
        lines.append([tool, part, step.outcome, summary[1] if summary else "-"])
    run.report.say(markdown.table(["Tool", "On", "Outcome", "Its summary"], lines))
