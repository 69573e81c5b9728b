"""Group-by on data with gaps, beside numbagg, flox and Polars."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import flox
import numbagg
import numpy as np
import omnatomic
import polars as pl
from harness import timing
from harness.context import Bench, Results
from harness.report import Row

REDUCTIONS = ("nansum", "nanmean", "nanvar", "nanmax", "first")
# The share of the values that are NaN. `first` gets none, since numbagg's would skip them.
GAPS = 0.1
# A peer that is this many times slower than the best, after its warm-up, gets no more turns.
HOPELESS = 2


def layouts(tiny: bool) -> Iterator[tuple[str, tuple[int, ...], int, Any]]:
    """Each one's name, its shape, the axis of its items, and their bins."""
    rng = np.random.default_rng(0)
    items = 10_000 if tiny else 8_000_000
    for bins in (1_000, 100_000):
        yield (
            f"1-D, {bins:,} bins",
            (items,),
            0,
            rng.integers(0, 100 if tiny else bins, items),
        )
    days = np.arange("2000", "2004", dtype="datetime64[D]")
    months = days.astype("datetime64[M]").astype(np.int64) % 12
    grid = (4, 8) if tiny else (60, 120)
    yield "grid, time first", (len(days), *grid), 0, months
    yield "grid, time last", (*grid, len(days)), 2, months


def peers(name: str, values: Any, index: Any, dim: int) -> dict[str, timing.Work]:
    """Each gives its result with the bins along the last axis, or as a frame."""
    bins = int(index.max()) + 1
    plain = name.removeprefix("nan")
    sample = {"ddof": 1} if plain == "var" else {}
    by_numbagg = getattr(numbagg, f"group_nan{plain}")
    time_last = np.moveaxis(values, dim, -1)
    by_flox = partial(
        flox.groupby_reduce,
        func=name,
        expected_groups=np.arange(bins),
        finalize_kwargs=sample,
    )
    found: dict[str, timing.Work] = {
        "numbagg": lambda: by_numbagg(values, index, axis=dim, num_labels=bins),
        "flox": lambda: by_flox(time_last, index)[0],
    }
    if values.ndim == 1:
        # Polars skips nulls, so it gets those in place of NaN.
        frame = pl.DataFrame({"bin": index, "x": values}, nan_to_null=True)
        found["Polars"] = lambda: frame.group_by("bin").agg(
            getattr(pl.col("x"), plain)()
        )
    return found


def row(
    bench: Bench, workload: str, name: str, values: Any, index: Any, dim: int
) -> Row:
    size = int(index.max()) + 1
    ours = partial(
        omnatomic.scatter, values, index, dim, dim_size=size, reduce=name, correction=1
    )
    got = np.moveaxis(ours(), dim, -1)
    contenders = peers(name, values, index, dim)
    times = {}
    for peer, work in contenders.items():
        # The check is also the warm-up.
        result: Any = work()
        if isinstance(result, pl.DataFrame):
            result = result.sort("bin")["x"].to_numpy()
        # Some add in `float32`.
        np.testing.assert_allclose(got, result, rtol=1e-2)
        start = time.perf_counter()
        work()
        times[peer] = (time.perf_counter() - start) * 1e3
    close = [peer for peer in times if times[peer] < HOPELESS * min(times.values())]
    own, *others = bench.race([ours, *(contenders[peer] for peer in close)], turns=7)
    times.update(zip(close, others))
    return Row("Group-by with NaN, in milliseconds", f"{name}, {workload}", own, times)


def measure(bench: Bench) -> Results:
    yield f"numbagg {numbagg.__version__}, flox {flox.__version__}, Polars {pl.__version__}"
    rng = np.random.default_rng(1)
    for layout, shape, dim, index in layouts(bench.tiny):
        for dtype in ("f32", "f64")[: 1 if bench.tiny else 2]:
            whole = rng.normal(10, 5, shape).astype(f"float{dtype[1:]}")
            gapped = np.where(rng.random(shape) < GAPS, np.nan, whole)
            for name in REDUCTIONS:
                values = gapped if name.startswith("nan") else whole
                yield row(bench, f"{layout}, {dtype}", name, values, index, dim)
