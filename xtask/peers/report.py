"""Prints the best of DIR/rounds.jsonl as Markdown, and draws it as DIR/scatter.svg."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib.pyplot as plt  # type: ignore[import-not-found, unused-ignore]

Row = dict[str, Any]
Column = tuple[str, Callable[[Row], float]]

PEERS = {
    "serial loop": "serial_ms",
    "rayon fold": "rayon_ms",
    "atomic_float": "atomic_float_ms",
    "OpenMP atomic": "openmp_atomic_ms",
    "OpenMP reduction": "openmp_reduction_ms",
    "PyTorch": "torch_ms",
    "NumPy": "numpy_ms",
}


def best_peer(row: Row) -> float:
    return float(min(row[key] for key in PEERS.values()))


def time(title: str, key: str) -> Column:
    return title, lambda row: row[key]


def ratio(title: str, theirs: str, ours: str) -> Column:
    return title, lambda row: row[theirs] / row[ours]


def table(rows: list[Row], times: list[Column], ratios: list[Column]) -> None:
    def line(cells: list[str]) -> None:
        print("| " + " | ".join(cells) + " |")

    line(["workload", *(title for title, _ in times + ratios)])
    line(["---", *["---:"] * len(times + ratios)])
    for row in rows:
        figures = [f"{of(row):.1f}" for _, of in times] + [
            f"{of(row):.2f}×" for _, of in ratios
        ]
        line([row["workload"], *figures])
    means = [f"**{geometric_mean(map(of, rows)):.2f}×**" for _, of in ratios]
    line(["geometric mean", *[""] * len(times), *means])
    print()


def chart(rows: list[Row], setting: str, path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    series: list[tuple[str, str, Callable[[Row], float]]] = [
        ("PyTorch", "#c8c8c8", lambda row: row["torch_ms"]),
        ("the best peer", "#858585", best_peer),
        ("omnatomic", "#1769c2", lambda row: row["sum_ms"]),
    ]
    for place, (label, colour, of) in enumerate(series):
        places = [nth + (place - 1) * 0.28 for nth in range(len(rows))]
        speeds = [row["serial_ms"] / of(row) for row in rows]
        bars = axes.bar(places, speeds, 0.27, label=label, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set_xticks(range(len(rows)), [row["workload"] for row in rows])
    axes.set_ylabel("speed-up over the serial loop")
    axes.set_title(f"Scatter-add of f32, on {setting.partition(';')[0]}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(work: Path) -> None:
    rounds = [
        json.loads(line) for line in (work / "rounds.jsonl").read_text().splitlines()
    ]
    setting = rounds[0]["setting"]
    rows = [
        same[0]
        | {key: min(row[key] for row in same) for key in same[0] if key.endswith("_ms")}
        for same in zip(*(each["rows"] for each in rounds), strict=True)
    ]
    print(f"Milliseconds, the best median of {len(rounds)} rounds, on {setting}.\n")
    table(
        rows,
        [time(*peer) for peer in PEERS.items()]
        + [time("reading the input", "read_ms"), time("**omnatomic**", "sum_ms")],
        [("over the best peer", lambda row: best_peer(row) / row["sum_ms"])],
    )
    chosen = ", ".join(f"{row['strategy']} for {row['workload']}" for row in rows)
    print(f"The planner chose {chosen}.\n")
    table(
        rows,
        [
            time("PyTorch amax", "torch_amax_ms"),
            time("max", "max_ms"),
            time("argmax", "argmax_ms"),
            time("exact sum", "exact_ms"),
        ],
        [
            ratio("max over amax", "torch_amax_ms", "max_ms"),
            ratio("argmax over amax", "torch_amax_ms", "argmax_ms"),
            ratio("exact over PyTorch's inexact sum", "torch_ms", "exact_ms"),
        ],
    )
    chart(rows, setting, work / "scatter.svg")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
