"""The standard workloads of `omnatomic bench`, each in a process of its own."""

from __future__ import annotations

from harness import markdown, workloads

from ..devices import Device
from ..run import Run

TIMES = {
    "sum_ms": "Sum",
    "max_ms": "Max",
    "argmax_ms": "Argmax",
    "exact_ms": "Exact sum",
}


def section(run: Run, device: Device) -> None:
    flags: list[object] = ["--no-cpu-peers"]
    if run.small:
        flags += ["--items", 1000, "--repeat", 1]
    rows = []
    # The largest table is the slowest, so it goes last, where running out of time costs the least.
    names = workloads.indices("scatter", run.small)
    for name in sorted(names, key=lambda name: workloads.BINS[name]):
        rows += run.bench("scatter", name, device, "--workload", name, *flags, limit=60)
    lines = [
        [
            row["workload"],
            *(f"{row[size]:,}" for size in ("items", "bins", "width")),
            row["strategy"],
            *(markdown.number(row[time]) for time in TIMES),
        ]
        for row in rows
    ]
    run.report.say(
        "Median milliseconds for `f32` values, with the arrays already on the device.",
        markdown.table(
            ["Workload", "Items", "Bins", "Width", "Strategy", *TIMES.values()], lines
        ),
    )
