"""Markdown, in which what other programs print stays text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence


def text(value: object) -> str:
    """One line, with no markup."""
    return re.sub(r"([\\`*\[\]<>|]|(?<!\w)_)", r"\\\1", " ".join(str(value).split()))


def block(content: str) -> str:
    return "\n".join(f"    {line}" for line in content.strip("\n").splitlines())


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return f"| {' | '.join(map(text, cells))} |"

    return "\n".join([line(heading), "|" + "---|" * len(heading), *map(line, rows)])


def items(lines: Iterable[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in lines)


def tally(counts: Counter[str]) -> str:
    parts = (f"{count} {outcome}" for outcome, count in counts.most_common())
    return f"{', '.join(parts) or 'No results'}."


def number(value: float | None) -> str:
    """At least three significant digits."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
