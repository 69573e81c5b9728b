"""The summary and the archive. Both are rewritten as the run goes on, so a killed run leaves them."""

from __future__ import annotations

import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import markdown

from .process import Step


@dataclass
class Report:
    # The path of both files, with no extension.
    stem: Path
    logs: Path
    blocks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    # The section that is running, and those after it.
    pending: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    finished: bool = False

    @property
    def summary(self) -> Path:
        return Path(f"{self.stem}.md")

    @property
    def archive(self) -> Path:
        return Path(f"{self.stem}.tar.gz")

    def say(self, *blocks: str) -> None:
        self.blocks += blocks

    def problem(self, what: str, evidence: str = "") -> None:
        """Something went wrong. It is listed at the top too, and the exit status is 1."""
        self.problems.append(what)
        self.say(f"**Problem:** {markdown.text(what)}", markdown.block(evidence))

    def skip(self, what: str, why: str) -> None:
        """Something was not tried. It is listed at the top too, and is no failure."""
        self.skipped.append(f"{what}: {why}")
        self.say(f"**Skipped:** {markdown.text(self.skipped[-1])}")

    def verdict(self) -> list[str]:
        if not self.finished:
            headline = "The run did not finish."
        elif self.problems:
            headline = "Something failed."
        elif self.skipped:
            headline = "Nothing failed, but not everything was tried."
        else:
            headline = "Every step passed, and nothing was skipped."
        blocks = [f"**{headline}**"]
        for title, lines in [
            ("Problems", self.problems),
            ("Skipped", self.skipped),
            ("Not finished", self.pending),
        ]:
            blocks += [f"**{title}:**", markdown.items(lines)] if lines else []
        return blocks

    def render(self) -> str:
        steps = [
            (step.name, step.outcome, f"{step.seconds:.1f}") for step in self.steps
        ]
        blocks = [
            "# omnatomic on a GPU",
            *self.verdict(),
            *self.blocks,
            "## Steps",
            markdown.table(["Step", "Outcome", "Seconds"], steps),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def save(self) -> None:
        # Each is written aside first, so that being killed now loses nothing.
        partial = Path(f"{self.stem}.partial")
        partial.write_text(self.render(), encoding="utf-8")
        partial.replace(self.summary)
        with tarfile.open(partial, "w:gz", compresslevel=1) as archive:
            archive.add(self.logs, self.stem.name)
            archive.add(self.summary, f"{self.stem.name}/summary.md")
        partial.replace(self.archive)
