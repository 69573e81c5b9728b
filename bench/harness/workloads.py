"""The list in `workloads.json`. The program makes its indices, and `graphs.py` its graphs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import markdown

BENCH = Path(__file__).resolve().parents[1]
LIST = json.loads((BENCH / "workloads.json").read_text(encoding="utf-8"))
CELLS: list[str] = LIST["cells"]
BINS: dict[str, int] = {each["name"]: each["bins"] for each in LIST["indices"]}


@dataclass(frozen=True)
class Graph:
    name: str
    about: str
    suites: Sequence[str]
    pattern: str
    nodes: int
    edges: int
    # Of the rows that are gathered along it.
    widths: Sequence[int] = ()
    # Of a softmax over its edges.
    heads: Sequence[int] = ()
    # If it is one small graph among many: how many make up a batch.
    batches: Sequence[int] = ()


def indices(suite: str, tiny: bool = False) -> list[str]:
    """The names of a suite's one-shot workloads."""
    names = [each["name"] for each in LIST["indices"] if suite in each["suites"]]
    return names[:2] if tiny else names


def graphs(suite: str) -> list[Graph]:
    return [Graph(**each) for each in LIST["graphs"] if suite in each["suites"]]


def table() -> str:
    rows = [
        (each["name"], each["about"], ", ".join(each["suites"]))
        for each in LIST["indices"] + LIST["graphs"]
    ]
    return markdown.table(["Workload", "What it is", "Suites"], rows)
