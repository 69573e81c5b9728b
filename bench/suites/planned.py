"""Planned runs on the CPU beside PyTorch, SciPy and PyG. Each result is checked against PyTorch's."""

from __future__ import annotations

import mmap
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import torch
from harness import graphs, workloads
from harness.context import Absent, Bench, Results
from harness.report import Row
from torch_geometric.utils import softmax

from .layer import Layer

TURNS = 15


def on_huge_pages(tensor: Any) -> Any:
    """A copy in memory like that of the program's arrays."""
    memory = mmap.mmap(-1, tensor.nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(memory, dtype=tensor.dtype).view(tensor.shape).copy_(tensor)


def checked(bench: Bench, expected: Any, *flags: str) -> Any:
    """The report of a run whose result is `expected`, but for rounding."""
    report = bench.scatter(TURNS, *flags)
    error = np.linalg.norm(bench.load("out") - expected.numpy())
    if not error <= 1e-4 * np.linalg.norm(expected.numpy()):
        sys.exit(f"omnatomic differs from PyTorch by {error}, with {flags}")
    return report


def layers(bench: Bench) -> Iterator[tuple[workloads.Graph, Layer]]:
    """Each graph at each of its widths."""
    for listed in workloads.graphs("planned"):
        graph = graphs.resized(listed, 1000) if bench.tiny else listed
        source, index = torch.from_numpy(graphs.make(graph)).int()
        for width in graph.widths[:1] if bench.tiny else graph.widths:
            values = on_huge_pages(torch.randn(graph.nodes, width))
            yield graph, Layer(index, source, torch.rand(len(index)), values)


def sorted_edges(layer: Layer) -> list[list[Any]]:
    """The peers are given edges that are sorted already, with the better type of index."""
    dtypes = torch.int32, torch.int64
    return [list(map(on_huge_pages, layer.csr(dtype))) for dtype in dtypes]


def bag(x: Any, offsets: Any, sources: Any, weights: Any) -> Any:
    return torch.nn.functional.embedding_bag(
        sources,
        x,
        offsets,
        mode="sum",
        per_sample_weights=weights,
        include_last_offset=True,
    )


def bag_ms(bench: Bench, x: Any, csr: list[list[Any]]) -> float:
    return bench.best_ms(*(partial(bag, x, *parts) for parts in csr), turns=TURNS)


def gather(bench: Bench, graph: str, layer: Layer) -> Results:
    flags = layer.save(bench)
    x = layer.values
    square = (len(x), len(x))
    name = f"{graph} × {x.shape[1]}"
    csr = sorted_edges(layer)
    matrices = [torch.sparse_csr_tensor(*parts, square) for parts in csr]
    in_scipy = scipy.sparse.csr_array(
        tuple(part.numpy() for part in reversed(csr[0])), square
    )

    def product_ms(*reduce: str) -> float:
        return bench.best_ms(
            *(partial(torch.sparse.mm, each, x, *reduce) for each in matrices)
        )

    expected = bag(x, *csr[0])
    sums = checked(bench, expected, *flags)
    yield f"{sums['simd']} vectors"
    peers = {
        "embedding_bag": bag_ms(bench, x, csr),
        "PyTorch's CSR product": min(product_ms(), product_ms("sum")),
        "SciPy": bench.best_ms(lambda: in_scipy @ x.numpy(), turns=3),
    }
    exact = {"Our exact sum": checked(bench, expected, *flags, "--exact")["median_ms"]}
    yield Row(
        "Gather, scale and sum, in milliseconds", name, sums["median_ms"], peers, exact
    )

    for ours, theirs in [("mean", "mean"), ("maximum", "amax")]:
        report = checked(
            bench, torch.sparse.mm(matrices[0], x, theirs), *flags, f"--reduce={ours}"
        )
        title = f"The {ours} in place of the sum, in milliseconds"
        yield Row(
            title, name, report["median_ms"], {"torch.sparse.mm": product_ms(theirs)}
        )

    # Each width gives this row again, and the best is kept.
    ends = layer.index.numpy(), layer.source.numpy()
    unsorted = scipy.sparse.coo_array((layer.weights.numpy(), ends), square)
    peers = {"SciPy's tocsr": bench.best_ms(unsorted.tocsr, turns=3)}
    yield Row("Making a plan, in milliseconds", graph, sums["plan_ms"], peers)


def attention(bench: Bench, graph: workloads.Graph, targets: Any, heads: int) -> Row:
    scores = on_huge_pages(torch.randn(len(targets), heads).squeeze())
    bench.save("index", targets.numpy())
    bench.save("values", scores.numpy())
    peer = partial(
        softmax, scores, on_huge_pages(targets.long()), num_nodes=graph.nodes
    )
    report = checked(
        bench,
        peer(),
        "--plan",
        "--index=index.npy",
        "--values=values.npy",
        "--reduce=softmax",
    )
    title = "A softmax over the edges of each node, by heads, in milliseconds"
    return Row(
        title,
        f"{graph.name} × {heads}",
        report["median_ms"],
        {"PyG": bench.best_ms(peer)},
    )


def segments(bench: Bench, name: str) -> Row:
    bins = bench.workload(name)["bins"]
    counts = np.bincount(bench.load(f"{name}.index"), minlength=bins)
    offsets = on_huge_pages(torch.from_numpy(np.r_[0, counts.cumsum()]))
    values = on_huge_pages(torch.from_numpy(bench.load(f"{name}.values")))
    bench.save("offsets", offsets.numpy())
    peer = partial(torch.segment_reduce, values, "sum", offsets=offsets, unsafe=True)
    report = checked(
        bench, peer(), "--plan", "--offsets=offsets.npy", f"--values={name}.values.npy"
    )
    peers = {"torch.segment_reduce": bench.best_ms(peer)}
    return Row("A sum over offsets, in milliseconds", name, report["median_ms"], peers)


def measure(bench: Bench) -> Results:
    yield graphs.provenance()
    for graph, layer in layers(bench):
        yield from gather(bench, graph.name, layer)
        if layer.values.shape[1] == graph.widths[0]:
            for heads in graph.heads:
                yield attention(bench, graph, layer.index, heads)
    for name in workloads.indices("planned"):
        yield segments(bench, name)


def with_avx2(bench: Bench) -> Results:
    """The plain sums again. The suite's environment keeps both contenders from AVX-512."""
    if torch.backends.cpu.get_cpu_capability() != "AVX2":
        raise Absent("PyTorch does not use AVX2 here")
    yield graphs.provenance()
    for graph, layer in layers(bench):
        x = layer.values
        csr = sorted_edges(layer)
        sums = checked(bench, bag(x, *csr[0]), *layer.save(bench))
        yield f"{sums['simd']} vectors"
        yield Row(
            "Gather, scale and sum, in milliseconds",
            f"{graph.name} × {x.shape[1]}",
            sums["median_ms"],
            {"embedding_bag": bag_ms(bench, x, csr)},
        )
