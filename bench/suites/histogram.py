"""Histograms from coordinates, beside boost-histogram and fast-histogram."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import boost_histogram as bh
import fast_histogram
import numpy as np
import omnatomic
from harness import timing
from harness.context import Bench, Results
from harness.report import Row

ITEMS = 10_000_000
TURNS = 5
# The coordinates are normal, so about 1% of them lie outside this.
RANGE = (-2.5, 2.5)
# The bins along each axis.
GRIDS = [(100,), (256, 256), (64, 64, 64)]


def by_boost(sample: list[Any], bins: Any, weights: Any, threads: int | None) -> Any:
    flow = {"underflow": False, "overflow": False}
    axes = [
        bh.axis.Regular(each, *RANGE, **flow)
        if isinstance(each, int)
        else bh.axis.Variable(each, **flow)
        for each in bins
    ]
    storage = bh.storage.Int64() if weights is None else bh.storage.Double()
    table = bh.Histogram(*axes, storage=storage)
    return table.fill(*sample, weight=weights, threads=threads).view()


def by_fast(sample: list[Any], bins: Any, weights: Any) -> Any:
    if len(sample) == 1:
        return fast_histogram.histogram1d(*sample, *bins, RANGE, weights)
    ranges = [RANGE] * len(sample)
    if len(sample) == 2:
        return fast_histogram.histogram2d(*sample, bins, ranges, weights)
    return fast_histogram.histogramdd(tuple(sample), bins, ranges, weights)


def by_fast_in_parts(
    pool: ThreadPoolExecutor, sample: list[Any], bins: Any, weights: Any
) -> Any:
    """It has no threads of its own, but releases the GIL."""
    count = timing.threads()

    def part(nth: int) -> Any:
        items = slice(nth * len(sample[0]) // count, (nth + 1) * len(sample[0]) // count)
        own = None if weights is None else weights[items]
        return by_fast([column[items] for column in sample], bins, own)

    return sum(pool.map(part, range(count)))


def measure(bench: Bench) -> Results:
    items = 1000 if bench.tiny else ITEMS
    yield f"{items:,} items; boost-histogram {bh.__version__}"
    yield f"fast-histogram {fast_histogram.__version__}"
    rng = np.random.default_rng(0)
    doubles = [*rng.standard_normal((3, items)), rng.random(items)]
    uneven = np.sort(np.append(rng.uniform(*RANGE, 99), RANGE))
    with ThreadPoolExecutor(timing.threads()) as pool:
        for dtype in ["float64", "float32"]:
            *columns, masses = (column.astype(dtype) for column in doubles)
            for bins in GRIDS:
                for weights in [None, masses]:
                    name = f"{' × '.join(map(str, bins))} of {dtype}"
                    name += "" if weights is None else ", weighted"
                    yield row(bench, pool, name, columns[: len(bins)], bins, weights)
        for axes in [1, 2]:
            name = f"{' × '.join(['100'] * axes)} of float64"
            yield row(bench, pool, name, doubles[:axes], [uneven] * axes, None)


def row(
    bench: Bench,
    pool: ThreadPoolExecutor,
    name: str,
    sample: list[Any],
    bins: Any,
    weights: Any,
) -> Row:
    is_even = isinstance(bins[0], int)
    ranges = [RANGE] * len(sample)
    ours = partial(omnatomic.histogram, sample, bins, ranges, weights=weights)
    ways: dict[str, list[Callable[[], Any]]] = {
        "boost-histogram": [
            partial(by_boost, sample, bins, weights, threads)
            for threads in (None, timing.threads())
        ]
    }
    if is_even:
        ways["fast-histogram"] = [
            partial(by_fast, sample, bins, weights),
            partial(by_fast_in_parts, pool, sample, bins, weights),
        ]

    expected = ours()
    for peer in ways.values():
        # A peer may put an item that is beside an edge on its other side.
        np.testing.assert_allclose(peer[-1](), expected, rtol=1e-5, atol=2)
    peers = {peer: bench.best_ms(*each, turns=TURNS) for peer, each in ways.items()}
    title = f"{'Even' if is_even else 'Uneven'} bins, in milliseconds"
    return Row(title, name, bench.best_ms(ours, turns=TURNS), peers)
