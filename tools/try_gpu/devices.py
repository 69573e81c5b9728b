"""Reads `omnatomic devices`, and chooses among them."""

from __future__ import annotations

import re
from dataclasses import dataclass

# In the order in which they are tried.
KINDS = ("cuda", "hip", "vulkan")


@dataclass(frozen=True)
class Device:
    id: str
    emulated: bool
    # For CUDA: the compute capability, such as 90, and the newest PTX that the driver reads.
    sm: int = 0
    ptx: tuple[int, int] = (0, 0)
    # For HIP: why the program has no kernels for it, and how to build them.
    lacks: str = ""

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]

    @property
    def is_cuda(self) -> bool:
        return self.kind == "cuda"


def parse(listing: str) -> list[Device]:
    found = []
    # A device has one line at the margin, and its details are indented.
    for name, rest in re.findall(r"(?m)^([a-z]+:\d+) (.*(?:\n .*)*)", listing):
        chip = re.search(r"sm_(\d+), PTX up to (\d+)\.(\d+)", rest)
        sm, major, minor = map(int, chip.groups()) if chip else (0, 0, 0)
        note = re.search(r"note: (.*cargo xtask hip.*)", rest)
        emulated, lacks = "emulated on the CPU" in rest, note[1] if note else ""
        found.append(Device(name, emulated, sm, (major, minor), lacks))
    return found


def choose(found: list[Device], names: list[str]) -> list[Device]:
    """Those named, or else the first real device of each kind."""
    if not names:
        real = [device for device in found if not device.emulated]
        if not real:
            raise LookupError("no GPU was found; name an emulated one with --device")
        first = {device.kind: device for device in reversed(real)}
        return [first[kind] for kind in KINDS if kind in first]
    by_id = {device.id: device for device in found}
    ids = dict.fromkeys(name if ":" in name else f"{name}:0" for name in names)
    if missing := [name for name in ids if name not in by_id]:
        raise LookupError(f"there is no GPU named {', '.join(missing)}")
    return [by_id[name] for name in ids]
