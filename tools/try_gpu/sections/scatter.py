"""The standard workloads of `omnatomic bench`, each in a process of its own."""

from __future__ import annotations

from .. import markdown
from ..devices import Device
from ..run import Run
from . import pytorch

# The slowest is last, so that running out of time costs the least.
WORKLOADS = [
    "hot",
    "hist256",
    "uniform1M",
    "zipf1M",
    "sorted1M",
    "graph64",
    "sparse64M",
]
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
    if (
        "pytorch" in run.sections
        and device == run.devices[0]
        and not pytorch.obstacle(run)
    ):
        flags += ["--save", run.scratch]
    rows = run.rows["scatter", device] = []
    for name in WORKLOADS[:2] if run.small else WORKLOADS:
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
