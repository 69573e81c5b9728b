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


def table(
    rows: list[Row], times: list[Column], ratios: list[Column], name: str = "workload"
) -> None:
    def line(cells: list[str]) -> None:
        print("| " + " | ".join(cells) + " |")

    line([name, *(title for title, _ in times + ratios)])
    line(["---", *["---:"] * len(times + ratios)])
    for row in rows:
        figures = [f"{of(row):.{2 if of(row) < 2 else 1}f}" for _, of in times] + [
            f"{of(row):.2f}×" for _, of in ratios
        ]
        line([row[name], *figures])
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


def best(rounds: list[Row], part: str) -> list[Row]:
    """Each row of a part, with the least of each time."""
    return [
        same[0]
        | {key: min(row[key] for row in same) for key in same[0] if key.endswith("_ms")}
        for same in zip(*(each[part] for each in rounds), strict=True)
    ]


def planned(rounds: list[Row]) -> None:
    layers = [
        row | {"graph, width": f"{row['graph']}, {row['width']}"}
        for row in best(rounds, "layers")
    ]
    print(f"Planned gather, scale and reduce, with {layers[0]['simd']} vectors:\n")
    peers = {
        "`embedding_bag`": "bag_ms",
        "PyTorch's CSR product": "csr_ms",
        "SciPy": "scipy_ms",
    }
    table(
        layers,
        [time(*peer) for peer in peers.items()] + [time("**sum**", "sum_ms")],
        [
            (
                "over the best peer",
                lambda row: min(row[key] for key in peers.values()) / row["sum_ms"],
            ),
            ratio("mean over `sparse.mm`", "torch_mean_ms", "mean_ms"),
            ratio("max over `sparse.mm`", "torch_max_ms", "max_ms"),
            ratio("time of exact over inexact", "exact_ms", "sum_ms"),
        ],
        "graph, width",
    )
    builds = {
        row["graph"]: {
            "job": f"planning {row['graph']}",
            "peer": "SciPy's `tocsr`",
            "peer_ms": row["tocsr_ms"],
            "ours_ms": row["plan_ms"],
        }
        for row in layers
    }
    others = [
        row | {"job": f"{row['job']}; {row['peer']}"}
        for row in [*best(rounds, "others"), *builds.values()]
    ]
    table(
        others,
        [time("peer", "peer_ms"), time("**omnatomic**", "ours_ms")],
        [ratio("speed-up", "peer_ms", "ours_ms")],
        "job",
    )


def main(work: Path) -> None:
    rounds = [
        json.loads(line) for line in (work / "rounds.jsonl").read_text().splitlines()
    ]
    setting, rows = rounds[0]["setting"], best(rounds[0::2], "rows")
    print(
        f"Milliseconds, the best median of {len(rounds) // 2} rounds, on {setting}.\n"
    )
    planned(rounds[1::2])
    print("One-shot sums:\n")
    table(
        rows,
        [time(*peer) for peer in PEERS.items()]
        + [time("reading the input", "read_ms"), time("**omnatomic**", "sum_ms")],
        [("over the best peer", lambda row: best_peer(row) / row["sum_ms"])],
    )
    chosen = ", ".join(f"{row['strategy']} for {row['workload']}" for row in rows)
    print(f"omnatomic chose {chosen}.\n")
    table(
        rows,
        [
            time("PyTorch amax", "torch_amax_ms"),
            time("max", "max_ms"),
            time("argmax", "argmax_ms"),
            time("exact sum", "exact_ms"),
            time("with an odd value", "exact_odd_ms"),
        ],
        [
            ratio("max over amax", "torch_amax_ms", "max_ms"),
            ratio("argmax over amax", "torch_amax_ms", "argmax_ms"),
            ratio("exact over PyTorch's inexact sum", "torch_ms", "exact_ms"),
            ratio("with an odd value", "torch_ms", "exact_odd_ms"),
        ],
    )
    chart(rows, setting, work / "scatter.svg")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
