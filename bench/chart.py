"""chart.py RECORDS.json CHART.svg: draws the first table of the scatter suite."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from harness import report


def main(saved: str, path: str) -> None:
    records = json.loads(Path(saved).read_text())
    rows = [row for row in report.best(records) if "serial loop" in row.peers]
    series = [
        ("PyTorch", "#c8c8c8", [row.peers["PyTorch"] for row in rows]),
        ("the best peer", "#858585", [min(row.peers.values()) for row in rows]),
        ("omnatomic", "#1769c2", [row.ours or float("inf") for row in rows]),
    ]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    for place, (label, colour, times) in enumerate(series):
        places = [nth + (place - 1) * 0.28 for nth in range(len(rows))]
        speeds = [row.peers["serial loop"] / ms for row, ms in zip(rows, times)]
        bars = axes.bar(places, speeds, 0.27, label=label, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set_xticks(range(len(rows)), [row.workload for row in rows])
    axes.set_ylabel("speed-up over the serial loop")
    axes.set_title(f"Scatter-add of f32, on {records[0]['setting']}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
