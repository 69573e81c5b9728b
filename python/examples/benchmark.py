"""Prints, as Markdown, the package's speed beside PyG's, NumPy's and the Rust library's.

`tools/bench-python` builds the package and runs this.
"""

import argparse
import copy
import json
import statistics
import subprocess
import tempfile
import timeit
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from networks import KINDS, Data, Network, peak_mib, skewed_graph, social_graph, task, trainer
from torch import Tensor
from torch_geometric.utils import to_torch_csr_tensor

import omnatomic as oa
from omnatomic.pyg import accelerate, unfused

Step = Callable[[], tuple[float, float]]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


def medians(steps: Sequence[Step], rounds: int) -> list[float]:
    """The contenders take turns, so that a busy moment slows them all."""
    times = [[step()[1] for step in steps] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def models(kind: str, data: Data) -> tuple[Network, Network]:
    plain = Network(kind, data.edges)
    fused = accelerate(copy.deepcopy(plain))
    with torch.no_grad():
        # Of the mean, since rounding can move a deviation across PNA's cut-off.
        error = (fused(data.features, data.edges.clone()) - plain(*data[:2])).abs().mean()
    if not error < 1e-4:
        raise SystemExit(f"{kind}: the outputs differ by {error}")
    return plain, fused


def with_csr(kind: str, data: Data) -> Step:
    """PyG at its best: an SpMM, and for GCN a normalisation that is kept."""
    model = Network(kind, data.edges)
    model.first.cached = model.second.cached = True
    adjacency = to_torch_csr_tensor(data.edges.flip(0), size=len(data.features))
    return trainer(model, [data._replace(edges=adjacency)])


def whole_graphs(graphs: list[tuple[str, Tensor]], rounds: int) -> None:
    header("step", "PyG", "with CSR", "omnatomic", "over PyG", "over CSR", "PyG, MiB", "ours, MiB")
    for name, edges in graphs:
        for kind in KINDS:
            data = task(edges.clone())
            plain, fused = models(kind, data)
            steps = [trainer(plain, [data]), trainer(fused, [data])]
            # PyG has no SpMM for the other two.
            steps += [with_csr(kind, data)] if kind not in ("GAT", "PNA") else []
            peaks = [f"{peak_mib(step):.0f}" for step in steps]
            if reasons := unfused(fused):
                raise SystemExit(f"{kind} is not fused: {reasons}")
            theirs, ours, *csr = medians(steps, rounds)
            time, ratio = (f"{csr[0]:.0f}", f"{csr[0] / ours:.1f}×") if csr else ("", "")
            times = f"{theirs:.0f}", time, f"{ours:.0f}"
            row(f"{kind}, {name}", *times, f"{theirs / ours:.1f}×", ratio, *peaks[:2])


def molecules(count: int) -> Tensor:
    """A batch of random trees of 25 atoms, with each bond in both directions."""
    atoms = torch.arange(25 * count).view(count, 25)
    parents = atoms.gather(1, (torch.rand(count, 24) * torch.arange(1, 25)).long())
    bonds = torch.stack([atoms[:, 1:].flatten(), parents.flatten()])
    return torch.cat([bonds, bonds.flip(0)], 1)


def mini_batches(sizes: list[int], rounds: int) -> None:
    header("molecules in a new batch each step", *KINDS)
    for size in sizes:
        batches, ratios = [task(molecules(size)) for _ in range(4)], []
        for kind in KINDS:
            steps = [trainer(model, batches) for model in models(kind, batches[0])]
            theirs, ours = medians(steps, 8 * rounds)
            ratios.append(f"{theirs / ours:.2f}×")
        row(size, *ratios)


def seconds(call: Callable[[], object], number: int, rounds: int) -> float:
    return statistics.median(timeit.repeat(call, number=number, repeat=rounds)) / number


def one_shot(program: str, items: int, rounds: int) -> None:
    header("one call", "the Rust program", "Python", "ratio")
    rng = np.random.default_rng(0)
    for bins, width in [(256, 1), (items // 16, 1), (items // 256, 32)]:
        src = rng.random((items // width, width), np.float32)
        index = rng.integers(0, bins, len(src), np.int32)
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/i.npy", index)
            np.save(f"{folder}/v.npy", src)
            flags = f"--index i.npy --values v.npy --out o.npy --bins {bins} --repeat {rounds}"
            printed = subprocess.check_output(
                [program, "scatter", "--json", *flags.split()], cwd=folder
            )
        rust = json.loads(printed)["median_ms"]
        ours = 1e3 * seconds(lambda s=src, i=index, n=bins: oa.scatter(s, i, dim_size=n), 1, rounds)
        name = f"{len(src):,} × {width} into {bins:,}"
        row(name, f"{rust:.1f}", f"{ours:.1f}", f"{ours / rust:.2f}")
    src, index = np.ones(10), np.arange(10) % 3
    microseconds = 1e6 * seconds(lambda: oa.scatter(src, index), 1000, rounds)
    print(f"\nA call on ten items with NumPy takes {microseconds:.1f} µs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", help="the path of the omnatomic program, for one-shot calls")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse")
    torch.manual_seed(0)
    print(
        f"Median milliseconds, on {torch.get_num_threads()} threads of PyTorch {torch.__version__}."
    )
    if options.tiny:
        graphs, sizes, items = [("tiny", skewed_graph(1000, 10_000))], [2], 1 << 12
    else:
        graphs = [social_graph(), ("skewed", skewed_graph(60_000, 900_000))]
        sizes, items = [1, 8, 32, 128, 512], 1 << 24
    whole_graphs(graphs, options.rounds)
    mini_batches(sizes, options.rounds)
    if options.program:
        one_shot(options.program, items, 3 * options.rounds)


if __name__ == "__main__":
    main()
