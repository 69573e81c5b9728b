"""What a Python suite works with: the program, PyTorch's device, and a folder for files."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

import numpy as np
import torch

from . import graphs, timing
from .catalog import HUGE_PAGES
from .report import Row

# What a suite yields. Text is a part of its setting.
Results = Iterator[Union[Row, str]]  # noqa: UP007 - Python 3.9 evaluates this


class Absent(Exception):
    """The machine lacks what a suite needs, which is no failure."""


@dataclass
class Bench:
    program: str
    # As the program names it, and as PyTorch does.
    device: str
    torch_device: Any
    work: Path
    tiny: bool
    i64: bool
    # Names of layers or models: those to time, if not all, and those to time compiled too.
    only: Sequence[str] = ()
    compiled: Sequence[str] = ()

    def chosen(self, names: Collection[str]) -> list[str]:
        if unknown := [name for name in self.only if name not in names]:
            sys.exit(f"there is no {unknown[0]}: choose from {', '.join(names)}")
        return list(self.only or names)

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    def wait(self) -> None:
        if self.torch_device.type != "cpu":
            getattr(torch, self.torch_device.type).synchronize()

    def turns(self, full: int) -> int:
        return 1 if self.tiny else full

    def race(
        self,
        contenders: Sequence[timing.Work],
        turns: int = 5,
        patience_ms: float = math.inf,
    ) -> list[float]:
        return timing.race(contenders, self.turns(turns), self.wait, patience_ms)

    def best_ms(
        self, *ways: timing.Work, turns: int = 5, patience_ms: float = math.inf
    ) -> float:
        """The fastest way's median. Each runs alone as the program does, with its data in the cache."""
        return min(
            timing.race([way], self.turns(turns), self.wait, patience_ms)[0]
            for way in ways
        )

    def run(self, *words: object, env: dict[str, str] | None = None) -> Any:
        """The report of the program, run in the folder."""
        # A peer's threads spin for a while after their last call.
        time.sleep(0 if self.tiny else 0.25)
        command = [self.program, *map(str, words), "--json", f"--device={self.device}"]
        return json.loads(subprocess.check_output(command, cwd=self.work, env=env))

    def scatter(self, turns: int, *flags: object) -> Any:
        """Times `omnatomic scatter`, which leaves its result in out.npy."""
        return self.run(
            "scatter", "--out=out.npy", f"--repeat={self.turns(turns)}", *flags
        )

    def workload(self, name: str, turns: int = 1, rust_peers: bool = False) -> Any:
        """Has the program make and time a workload, and save it as NAME.index and NAME.values."""
        flags = [f"--workload={name}", "--save=.", f"--repeat={self.turns(turns)}"]
        flags += [] if rust_peers else ["--no-cpu-peers"]
        flags += ["--items=1000"] if self.tiny else []
        flags += ["--i64"] if self.i64 else []
        flags += [f"--graph={targets}" for targets in graphs.real_files()[1:]]
        # As a user runs it.
        env = {key: value for key, value in os.environ.items() if key not in HUGE_PAGES}
        return self.run("bench", *flags, env=env)["scatter"][0]

    def load(self, name: str) -> Any:
        return np.load(self.work / f"{name}.npy")

    def save(self, name: str, array: Any) -> None:
        np.save(self.work / f"{name}.npy", array)


def open_torch(name: str) -> tuple[Any, str]:
    """PyTorch's device of that name, and a description of it."""
    device = torch.device(name)
    version = f"PyTorch {torch.__version__}"
    if device.type != "cuda":
        torch.set_num_threads(timing.threads())
        return device, f"{version} on the {name.upper()}"
    if not torch.cuda.is_available():
        raise Absent(f"{version} finds no GPU")
    if device.index is not None:
        torch.cuda.set_device(device)
    return device, f"{version} on {torch.cuda.get_device_name(device)}"
