"""`omnatomic check`."""

from __future__ import annotations

from collections import Counter

from harness import markdown

from ..devices import Device
from ..run import Run

# The archive has the rest.
MOST_REASONS = 20
UNJUDGED = {
    "unsupported": "the device lacks a feature",
    "inconclusive": "the device never made the interleaving that they look for",
}


def parts(run: Run) -> dict[str, list[str]]:
    """The flags of each half of the suite. A kernel that kills the device ends only its own half."""
    if run.small:
        return {
            "atomics": ["--only", "i32 shared"],
            "scatter": ["--only", "scatter max tiles"],
        }
    return {"atomics": ["--skip", "scatter"], "scatter": ["--only", "scatter"]}


def section(run: Run, device: Device) -> None:
    checks = []
    for part, flags in parts(run).items():
        command = run.omnatomic("check", device, *flags)
        for report in run.step(
            f"check on {device.id}, {part}", command, limit=150
        ).records():
            checks += report["checks"]
    counts = Counter(check["status"] for check in checks)
    excepted = sum(1 for check in checks if check.get("exceptions"))
    run.report.say(
        f"{markdown.tally(counts)} {excepted} needed a listed hardware exception."
    )
    if math := [check for check in checks if check["subject"].startswith("math")]:
        outcomes = Counter(check["status"] for check in math)
        run.report.say(f"Of those, the float functions: {markdown.tally(outcomes)}")
    for status, why in UNJUDGED.items():
        if counts[status]:
            run.report.skip(f"{counts[status]} rows of check on {device.id}", why)

    subjects: dict[tuple[str, str], dict[str, None]] = {}
    for check in sorted(checks, key=lambda check: check["status"] != "failed"):
        if "reason" in check:
            subjects.setdefault((check["status"], check["reason"]), {})[
                check["subject"]
            ] = None
    rows = [
        (status, ", ".join(names), why) for (status, why), names in subjects.items()
    ]
    if rows:
        run.report.say(
            markdown.table(["Status", "Rows", "Reason"], rows[:MOST_REASONS])
        )
    if len(rows) > MOST_REASONS:
        run.report.say(f"The archive has {len(rows) - MOST_REASONS} more reasons.")
