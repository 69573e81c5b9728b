"""Runs the program of examples/mpm, and reads the particles that it saves."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from pathlib import Path

# A `Particle` is this many words, of which the first three are its position.
WORDS = 36


def command(
    program: object, device: str, size: int, frames: int, save: Iterable[int], out: Path
) -> list[str]:
    """It prints one line of JSON, and saves the particles of those frames beside `out`."""
    flags = {
        "device": device,
        "size": size,
        "frames": frames,
        "save": ",".join(map(str, save)),
        "out": out,
    }
    return [str(program), "--json", *(f"--{k}={v}" for k, v in flags.items())]


def saved(out: Path, frame: int) -> Path:
    return out.with_suffix(f".{frame}.bin")


def positions(out: Path, frame: int) -> array[float]:
    """Every particle's x, then every y, then every z."""
    words = array("f", saved(out, frame).read_bytes())
    return words[0::WORDS] + words[1::WORDS] + words[2::WORDS]
