"""Installs and builds what the suites need, each at most once."""

from __future__ import annotations

import functools
import os
import platform
import subprocess
import zipfile
from pathlib import Path

from .workloads import BENCH

ROOT = BENCH.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")


def output(*command: object, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(
        words, cwd=ROOT, env=os.environ | (env or {}), text=True
    )


def profile(tiny: bool) -> str:
    return "--profile=dev" if tiny else "--profile=release"


@functools.cache
def binary(package: str, name: str, tiny: bool) -> Path:
    output("cargo", "build", "--quiet", profile(tiny), f"--package={package}")
    return TARGET / ("debug" if tiny else "release") / name


def program(tiny: bool) -> Path:
    return binary("omnatomic-cli", "omnatomic", tiny)


def simulation(tiny: bool) -> Path:
    return binary("omnatomic-mpm", "mpm", tiny)


@functools.cache
def peers_python() -> Path:
    """With conda-forge's PyTorch, the other peers, and Matplotlib."""
    return Path(output(ROOT / "tools/install-peers").strip())


@functools.cache
def taichi_python() -> Path:
    return Path(output(ROOT / "tools/install-peers", "taichi").strip())


@functools.cache
def package_python() -> Path:
    """The one that the package is tested in, with PyPI's PyTorch."""
    script = 'pythons=$(tools/install-python) && eval "$pythons" && echo "$PYTHON_NEW"'
    return Path(output("bash", "-c", script).strip(), "python")


@functools.cache
def package(tiny: bool, folder: Path) -> Path:
    """The wheel, unpacked in `folder`."""
    maturin = package_python().with_name("maturin")
    output(maturin, "build", "--quiet", profile(tiny), "--out", folder)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


def cargo_bench(name: str, with_scatter: bool, tiny: bool) -> str:
    """What a suite in `benches/` prints."""
    command = [
        "cargo",
        "bench",
        "--quiet",
        profile(tiny),
        "--package=omnatomic-benches",
    ]
    command += [] if with_scatter else ["--no-default-features"]
    env = {}
    if not with_scatter and not tiny and platform.machine() == "x86_64":
        # For 128-bit cells. Other flags need another folder, or each build would undo the last.
        flags = os.environ.get("RUSTFLAGS", "") + " -Ctarget-feature=+cmpxchg16b"
        env = {"RUSTFLAGS": flags, "CARGO_TARGET_DIR": str(TARGET / "wide-bench")}
    return output(
        *command, f"--bench={name}", "--", "--json", *["--tiny"] * tiny, env=env
    )
