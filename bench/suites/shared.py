"""What the suites of PyG share with the package's example and its tests."""

import sys

import torch
import torch_geometric
from harness import workloads
from harness.context import Bench
from omnatomic.pyg import _sizes

sys.path += [
    str(workloads.BENCH.parent / "python" / part) for part in ("examples", "tests")
]
from networks import CLASSES, KINDS, WIDTH, Network, peak_mib, task
from stock_layers import LAYERS, output_of

__all__ = [
    "CLASSES",
    "KINDS",
    "LAYERS",
    "WIDTH",
    "Network",
    "output_of",
    "peak_mib",
    "set_up",
    "task",
    "touch_heap",
]


def touch_heap(mib: float) -> None:
    """Measuring a peak gives the free pages back, and a step's heap grows again over its first
    few runs. This takes those page faults, which would flatter us, before anything is timed."""
    torch.ones(int(1.5 * mib) << 20, dtype=torch.uint8)


def set_up(bench: Bench) -> str:
    """Returns the setting. A rehearsal fuses its graphs, which are too small to gain."""
    if bench.tiny:
        _sizes.FEWEST_VALUES = 1 << 12
    return f"PyG {torch_geometric.__version__}"
