"""Single atomics, and on CUDA their peers: the builtins and libcu++."""

from __future__ import annotations

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from harness import markdown, workloads

from ..devices import Device
from ..run import Run, cuda_tool

SOURCE = workloads.BENCH / "peers/cells.cu"
PEERS = {"builtin": "Over builtin", "libcudacxx": "Over libcu++"}
LEVEL_WITH_BUILTIN = 1 / 1.03
AGGREGATED_OVER_BUILTIN = 5.0


def build_peers(run: Run, device: Device) -> Path | None:
    if not (nvcc := cuda_tool("nvcc")):
        run.report.skip(f"the peers on {device.id}", "nvcc is not installed")
        return None
    # PTX for an older chip runs on a card that this nvcc has not heard of.
    known = run.step("nvcc, its chips", [nvcc, "--list-gpu-arch"], limit=10)
    if not known.passed:
        return None
    older = [
        sm
        for sm in map(int, re.findall(r"compute_(\d+)", known.stdout))
        if sm <= device.sm
    ]
    if not older:
        why = f"this nvcc does not build for sm_{device.sm}"
        run.report.skip(f"the peers on {device.id}", why)
        return None
    ptx = run.report.logs / f"peers.sm_{max(older)}.ptx"
    command = [
        nvcc,
        "-O3",
        "-std=c++17",
        f"-arch=compute_{max(older)}",
        "-ptx",
        SOURCE,
        "-o",
        ptx,
    ]
    if not run.step("nvcc, the peers", command, limit=60).passed:
        return None
    code = ptx.read_text()
    release = re.search(r"release [\d.]+", code)
    run.report.say(
        f"The peers are for sm_{max(older)}, from nvcc {release[0] if release else ''}."
    )
    # nvcc stamps its own version on PTX that needs nothing so new. If it does, the driver objects.
    stamp = re.search(r"\.version (\d+)\.(\d+)", code)
    if stamp and tuple(map(int, stamp.groups())) > device.ptx:
        lower = "{}.{}".format(*device.ptx)
        ptx.write_text(code.replace(stamp[0], f".version {lower}"))
        run.report.say(
            f"nvcc is newer than the driver, so their PTX was relabelled as {lower}."
        )
    return ptx


def target(row: dict[str, Any]) -> float | None:
    """The least ratio to the builtin that the row should reach."""
    if row["cell"] == "f32_add_aggregated":
        return AGGREGATED_OVER_BUILTIN if row["addresses"] == 1 else None
    return LEVEL_WITH_BUILTIN


def verdict(ratios: list[float], least: float) -> str:
    """A sign test at 95%, so that noise neither meets nor misses a target."""
    count, above = len(ratios), sum(ratio >= least for ratio in ratios)
    as_lopsided = sum(math.comb(count, n) for n in range(min(above, count - above) + 1))
    if as_lopsided / 2**count > 0.025:
        return "unclear"
    return "met" if 2 * above > count else "missed"


def judge(row: dict[str, Any]) -> str:
    least, samples = target(row), row["samples"]
    if least is None or "builtin" not in samples:
        return ""
    pairs = zip(samples["omnatomic"], samples["builtin"])
    return verdict([ours / theirs for ours, theirs in pairs if ours and theirs], least)


def beside_peers(run: Run, rows: list[Any]) -> None:
    def ratio(row: dict[str, Any], peer: str) -> str:
        ours, theirs = row["rate"], row["peers"].get(peer)
        return markdown.number(ours / theirs if ours and theirs else None)

    lines = [
        [
            row["cell"],
            f"{row['addresses']:,}",
            markdown.number(row["rate"]),
            *(ratio(row, peer) for peer in PEERS),
            judge(row),
        ]
        for row in rows
    ]
    counts = Counter(filter(None, map(judge, rows)))
    tally = ", ".join(
        f"{counts[outcome]} {outcome}" for outcome in ("met", "missed", "unclear")
    )
    run.report.say(
        "The targets are to be within 3% of the builtin, and on one address for the aggregated add "
        f"to be {AGGREGATED_OVER_BUILTIN:g} times the plain builtin: {tally}.",
        markdown.table(
            ["Cell", "Addresses", "Millions a second", *PEERS.values(), "Target"], lines
        ),
    )


def alone(run: Run, rows: list[Any]) -> None:
    rates: dict[str, list[str]] = {}
    for row in rows:
        rates.setdefault(row["cell"], []).append(markdown.number(row["rate"]))
    levels = [f"{level:,}" for level in sorted({row["addresses"] for row in rows})]
    run.report.say(
        "Millions of operations a second, by how many addresses they share.",
        markdown.table(
            ["Cell", *levels], ([cell, *line] for cell, line in rates.items())
        ),
    )


def section(run: Run, device: Device) -> None:
    peers = build_peers(run, device) if device.is_cuda else None
    size = ["--samples", 1] if run.small else []

    def bench(part: str, *flags: object) -> list[Any]:
        return run.bench("cells", part, device, *flags, *size, limit=30)

    rows = []
    for cell in workloads.CELLS:
        found = []
        if peers:
            found = bench(f"{cell} and its peers", "--cell", cell, "--peers", peers)
        # A peer that fails does not cost us our own figures.
        rows += found or bench(cell, "--cell", cell)
    (beside_peers if any(row["peers"] for row in rows) else alone)(run, rows)
