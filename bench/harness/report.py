"""The one format of results, and its tables.

A suite prints one JSON object a line: a `Row`, or `{"setting": TEXT}` for what its figures depend on.
"""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import markdown


@dataclass
class Row:
    """One workload's times, ours beside the peers'. `src/report.rs` has the same fields."""

    # The title of the table that it belongs to, which names the unit.
    table: str
    workload: str
    # None if the device cannot do it.
    ours: float | None
    peers: dict[str, float] = field(default_factory=dict)
    # Further columns.
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def speed_up(self) -> float | None:
        return (
            min(self.peers.values()) / self.ours if self.peers and self.ours else None
        )


def best(records: Iterable[Any]) -> list[Row]:
    """The rows among `records`. One that several rounds gave has the least of each figure."""

    def least(old: Any, new: Any) -> Any:
        if isinstance(new, dict):
            return {
                key: least(old.get(key, value), value) for key, value in new.items()
            }
        return (
            min(old, new) if isinstance(old, float) and isinstance(new, float) else old
        )

    rows: dict[tuple[str, str], Any] = {}
    for record in records:
        if "table" in record:
            key = record["table"], record["workload"]
            rows[key] = least(rows.get(key, record), record)
    return [Row(**row) for row in rows.values()]


def table(rows: list[Row]) -> str:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else markdown.number(value)

    def times(ratio: float | None) -> str:
        return f"{markdown.number(ratio)}×" if ratio else "-"

    peers = list(dict.fromkeys(name for row in rows for name in row.peers))
    notes = list(dict.fromkeys(name for row in rows for name in row.notes))
    ratio = ["Over the best peer" if len(peers) > 1 else "Speed-up"] if peers else []
    lines = [
        [
            row.workload,
            *(cell(row.peers.get(name)) for name in peers),
            cell(row.ours),
            *(times(row.speed_up) for _ in ratio),
            *(cell(row.notes.get(name)) for name in notes),
        ]
        for row in rows
    ]
    ratios = [row.speed_up for row in rows if row.speed_up]
    if len(ratios) > 1:
        mean = times(statistics.geometric_mean(ratios))
        before = [""] * (len(peers) + 1)
        lines.append(
            [f"geometric mean of {len(ratios)}", *before, mean, *[""] * len(notes)]
        )
    return markdown.table(["Workload", *peers, "omnatomic", *ratio, *notes], lines)


def blocks(records: list[Any]) -> list[str]:
    """The paragraphs and tables of one suite, in Markdown."""
    rows = best(records)
    settings = dict.fromkeys(each["setting"] for each in records if "setting" in each)
    found = (
        [f"Measured with {markdown.text('; '.join(settings))}."]
        if rows and settings
        else []
    )
    for title in dict.fromkeys(row.table for row in rows):
        found += [f"{title}:", table([row for row in rows if row.table == title])]
    return found
