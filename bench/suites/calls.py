"""What Python adds to a one-shot call."""

from __future__ import annotations

from functools import partial

import numpy as np
import omnatomic
from harness import workloads
from harness.context import Bench, Results
from harness.report import Row

TURNS = 15


def measure(bench: Bench) -> Results:
    for name in workloads.indices("calls", bench.tiny):
        bins = bench.workload(name)["bins"]
        files = [f"--{part}={name}.{part}.npy" for part in ("index", "values")]
        peers = {
            "The program": bench.scatter(TURNS, *files, f"--bins={bins}")["median_ms"]
        }
        arrays = bench.load(f"{name}.values"), bench.load(f"{name}.index")
        ours = bench.best_ms(
            partial(omnatomic.scatter, *arrays, dim_size=bins), turns=TURNS
        )
        yield Row("A sum of NumPy arrays, in milliseconds", name, ours, peers)

    values = np.ones(10)
    index = np.arange(10) % 3

    def thousand_calls() -> None:
        for _ in range(1000):
            omnatomic.scatter(values, index)

    yield Row(
        "A tiny call, in microseconds",
        "ten items",
        bench.best_ms(thousand_calls, turns=TURNS),
    )
