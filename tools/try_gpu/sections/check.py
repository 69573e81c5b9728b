"""`omnatomic check`."""

from __future__ import annotations

from collections import Counter

from .. import markdown
from ..devices import Device
from ..run import Run

# The archive has the rest.
MOST_REASONS = 20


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
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    excepted = sum(1 for check in checks if check.get("exceptions"))
    run.report.say(
        f"{tally or 'No results'}. {excepted} needed a listed hardware exception."
    )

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
