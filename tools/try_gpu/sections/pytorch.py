"""The arrays that the scatter section saved, through PyTorch."""

from __future__ import annotations

import shutil
import statistics
from pathlib import Path
from typing import Any

from .. import markdown
from ..devices import Device
from ..run import Run

WORKER = Path(__file__).parents[1] / "peers/time_torch.py"
# The saved workloads take nearly a gibibyte.
ROOM = 2 << 30
OPERATIONS = {
    "sum": "Sum, beside the faster of `index_add_` and `scatter_add_`",
    "max": "Max, beside `scatter_reduce_`",
    "exact": "Exact sum, beside `index_add_` in deterministic mode",
}


def obstacle(run: Run) -> str | None:
    """Why PyTorch cannot be timed, if it cannot."""
    if shutil.disk_usage(run.scratch).free < ROOM:
        return "the temporary folder has too little room for the data (set TMPDIR)"
    return run.lacks("torch", "numpy")


def torch_device(run: Run, device: Device) -> str:
    # ROCm's PyTorch calls its device cuda too.
    named = "cuda" if device.kind == "vulkan" else device.id.replace("hip", "cuda")
    return run.torch_device or named


def compare(run: Run, title: str, records: list[Any]) -> None:
    """Reports a worker's times."""
    lines, ratios = [], []
    for record in records:
        ours, theirs = record["ours"], record["ms"]
        ratio = theirs / ours if ours else None
        lines.append([record["workload"], *map(markdown.number, (ours, theirs, ratio))])
        ratios += [ratio] if ratio else []
    if ratios:
        mean = markdown.number(statistics.geometric_mean(ratios))
        lines.append([f"geometric mean of {len(ratios)}", "", "", mean])
    if records:
        run.report.say(
            f"{title}, in {markdown.text(records[0]['setting'])}.",
            markdown.table(
                ["Workload", "omnatomic, ms", "PyTorch, ms", "Speed-up"], lines
            ),
        )


def section(run: Run, device: Device) -> None:
    rows = {row["workload"]: row for row in run.rows.get(("scatter", device), [])}
    if not any(run.scratch.glob("*.npy")):
        run.report.skip(f"pytorch on {device.id}", obstacle(run) or "no workload ran")
        return
    target = torch_device(run, device)
    # Deterministic mode is slowest with the fewest bins, so those go last.
    names = sorted(rows, key=lambda name: -rows[name]["bins"])
    workloads = [f"{name}={rows[name]['bins']}" for name in names]
    for operation, title in OPERATIONS.items():
        command = [run.python, WORKER, operation, target, run.scratch, *workloads]
        timed = run.step(f"PyTorch, {operation}", command, limit=60).records()
        for record in timed:
            record["ours"] = rows[record["workload"]][f"{operation}_ms"]
        compare(run, title, timed)
