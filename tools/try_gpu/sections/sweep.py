"""`omnatomic bench --only sweep`: where one strategy overtakes another."""

from __future__ import annotations

from harness import markdown

from ..devices import Device
from ..run import Run


def section(run: Run, device: Device) -> None:
    size = ["--items", 256, "--repeat", 1] if run.small else []
    axes = run.bench("sweep", "every axis", device, *size, limit=90)
    if not axes:
        return
    run.report.say(
        "Sums of `f32`, in millions of values a second. Each result was checked."
    )
    for axis in axes:
        if not (points := axis["points"]):
            continue
        names = sorted({name for point in points for name in point["rates"]} - {"auto"})
        names.append("auto")
        lines = [
            [
                f"{point['at']:,}",
                *(markdown.number(point["rates"].get(name)) for name in names),
                point["chosen"],
            ]
            for point in points
        ]
        crossovers = [
            "- `{to}` overtakes `{from}` between {between[0]:,} and {between[1]:,}.".format(
                **found
            )
            for found in axis["crossovers"]
        ]
        run.report.say(
            markdown.table([axis["axis"], *names, "auto chose"], lines),
            "\n".join(crossovers) or "No crossover.",
        )
