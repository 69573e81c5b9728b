"""The suites."""

from __future__ import annotations

from dataclasses import dataclass, field

# Peers allocate their results. With these, glibc makes that cost them no page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "100000000000"}
# And with these they get huge pages, as the program's arrays do.
HUGE_PAGES = KEEP_MEMORY | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
# These rule out AVX-512: for omnatomic, for PyTorch's own loops, and for those that FBGEMM generates.
AVX2 = {
    "OMNATOMIC_SIMD": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
}

# The layers for which `stock` also times torch.compile, unless it is told others.
COMPILED = (
    "GCNConv,SAGEConv,GINConv,GATConv,PNAConv,"
    "GATv2Conv,TransformerConv,GINEConv,ResGatedGraphConv,GENConv,AGNNConv,EdgeConv"
)


@dataclass(frozen=True)
class Suite:
    about: str
    # MODULE.FUNCTION in `suites/`. With none, it is the file of its name in `benches/`,
    # or in `suites/` if it needs the simulation.
    function: str = ""
    # What it uses of ours: "program", "package", "simulation", and in Rust "scatter".
    # With "peers", the package runs in the Python of `tools/install-peers`, and not in its own.
    needs: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    rounds: int = 1
    # It also runs on a GPU. Those that are there for a GPU's sake run only when they are named.
    any_device: bool = False
    by_default: bool = True


# fmt: off
SUITES = {
    "scatter": Suite("one-shot calls beside Rust's usual ways, OpenMP, PyTorch and NumPy", "scatter.measure", ("program",), HUGE_PAGES, rounds=3, any_device=True),
    "planned": Suite("plans beside PyTorch, SciPy and PyG", "planned.measure", ("program",), HUGE_PAGES, rounds=3),
    "avx2": Suite("a plan's sum beside embedding_bag, both with AVX2", "planned.with_avx2", ("program",), HUGE_PAGES | AVX2, rounds=3),
    "stock": Suite("a step of each of PyG's layers, in time and memory", "stock.measure", ("package",), KEEP_MEMORY),
    "growth": Suite("some of those layers with ten times the edges", "stock.growth", ("package",), KEEP_MEMORY),
    "training": Suite("training steps of whole models beside PyG's", "training.measure", ("package",), KEEP_MEMORY, any_device=True),
    "batches": Suite("the same on a new batch of small graphs each step", "training.batches", ("package",), KEEP_MEMORY, any_device=True),
    "calls": Suite("calls from Python beside the program's", "calls.measure", ("program", "package"), KEEP_MEMORY),
    "groupby": Suite("reductions that skip NaN beside numbagg, flox and Polars", "groupby.measure", ("package", "peers"), KEEP_MEMORY),
    "histogram": Suite("histograms beside boost-histogram and fast-histogram", "histogram.measure", ("package", "peers"), KEEP_MEMORY),
    "mpm": Suite("the simulation of examples/mpm beside Taichi", needs=("simulation",)),
    "atomics": Suite("single atomics beside core, portable-atomic and atomic_float"),
    "waiting": Suite("wait and notify_one beside C++"),
    "workgroups": Suite("the CPU device beside plain threads"),
    "shapes": Suite("the CPU planner's choice beside every strategy", needs=("scatter",)),
    "layer": Suite("a planned layer through the program, checked exactly", "layer.by_program", ("program",), any_device=True, by_default=False),
    "package": Suite("the same through Python, with its gradient", "layer.by_package", ("package",), any_device=True, by_default=False),
    "agreement": Suite("accelerated models against PyG's results", "agreement.called", ("package",), any_device=True, by_default=False),
    "capture": Suite("the same, captured in a CUDA graph", "agreement.captured", ("package",), any_device=True, by_default=False),
}
# fmt: on
