"""The Python package's own tests of CUDA."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from harness import markdown

from ..devices import Device
from ..run import Run

TESTS = Path(__file__).resolve().parents[3] / "python/tests"
# Each result is a line of its own, with the whole of a skip's reason, so a time-out loses none.
FLAGS = ["-vv", "-rN", "--tb=short", "--color=no", "-p", "no:cacheprovider"]
STYLE = ["-o", "console_output_style=classic", "--disable-warnings"]
RESULT = re.compile(r"(?m)^\S+?::(.+?) (PASSED|FAILED|ERROR|SKIPPED)(?: \((.*)\))?$")


def section(run: Run, device: Device) -> None:
    name = f"the package's tests on {device.id}"
    files = sorted(TESTS.glob("test_cuda*.py"))
    obstacle = run.lacks("omnatomic", "torch", "pytest")
    if obstacle or not files:
        run.report.skip(name, obstacle or f"{TESTS} is not there")
        return
    command = [run.python, "-m", "pytest", *FLAGS, *STYLE, *files]
    step = run.step(name, command, limit=240)
    results = RESULT.findall(step.stdout)
    if step.passed and not results:
        run.report.problem(f"{name} gave no results")
    counts = Counter(outcome.lower() for _, outcome, _ in results)
    run.report.say(markdown.tally(counts))
    if failed := [
        test for test, outcome, _ in results if outcome in ("FAILED", "ERROR")
    ]:
        run.report.say(markdown.table(["Failed"], ([test] for test in failed)))

    skipped: dict[str, dict[str, None]] = {}
    for test, outcome, reason in results:
        if outcome == "SKIPPED":
            skipped.setdefault(reason, {})[test.partition("[")[0]] = None
    for reason, tests in skipped.items():
        run.report.skip(", ".join(tests), reason or "pytest gave no reason")
