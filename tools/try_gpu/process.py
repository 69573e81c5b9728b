"""Runs one step: a process of its own, which cannot outlast its time."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PASSED = "passed"
HEARTBEAT_SECONDS = 5


@dataclass(frozen=True)
class Step:
    name: str
    # PASSED, or what went wrong.
    outcome: str
    seconds: float = 0.0
    stdout: str = ""
    stderr: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome == PASSED

    def records(self) -> list[Any]:
        """The JSON objects that it printed, one a line, even if it failed later."""
        records = []
        for line in self.stdout.splitlines():
            # A driver may print too, and a time-out may cut the last line short.
            with contextlib.suppress(ValueError):
                if line.startswith("{"):
                    records.append(json.loads(line))
        return records


def execute(
    name: str,
    command: Sequence[str],
    limit: float,
    log: Path,
    heartbeat: Callable[[], None],
) -> Step:
    """Leaves the command and all that it printed in files that start with `log`."""
    Path(f"{log}.command").write_text(shlex.join(command) + "\n", encoding="utf-8")
    files = Path(f"{log}.out"), Path(f"{log}.err")
    started = time.monotonic()
    # Files and not pipes, which a process that is stuck in a driver would hold open.
    with files[0].open("wb") as stdout, files[1].open("wb") as stderr:
        try:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            return Step(name, f"did not start: {error}")
    outcome = wait(child, limit, heartbeat)
    printed = (file.read_text(encoding="utf-8", errors="replace") for file in files)
    return Step(name, outcome, time.monotonic() - started, *printed)


def wait(
    child: subprocess.Popen[bytes], limit: float, heartbeat: Callable[[], None]
) -> str:
    end = time.monotonic() + limit
    try:
        while (status := child.poll()) is None:
            if (left := end - time.monotonic()) <= 0:
                return f"timed out after {limit:.0f} s"
            try:
                child.wait(min(left, HEARTBEAT_SECONDS))
            except subprocess.TimeoutExpired:
                heartbeat()
    finally:
        if child.returncode is None:
            # The whole group, since nvcc and the sanitizer have children.
            os.killpg(child.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(3)
    if status < 0:
        return f"was ended by signal {-status}"
    return f"failed with status {status}" if status else PASSED
