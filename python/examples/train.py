"""Trains a graph network with PyG and with omnatomic, and plots the loss, the time and the memory.

It needs Linux, PyG and Matplotlib.
"""

import argparse
import copy

import matplotlib.pyplot as plt
import numpy as np
import torch
from networks import KINDS, Network, peak_mib, social_graph, task, trainer

import omnatomic.pyg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=KINDS, default="GAT")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--out", default="training.png")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")

    torch.manual_seed(0)
    graph, edges = social_graph()
    data, plain = task(edges), Network(options.kind, edges)
    fused = omnatomic.pyg.accelerate(copy.deepcopy(plain))

    figure, (curves, times, peaks) = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
    for name, model, colour in [("PyG", plain, "#858585"), ("omnatomic", fused, "#1769c2")]:
        step = trainer(model, [data])
        memory = peak_mib(step)
        losses, milliseconds = np.array([step() for _ in range(options.steps)]).T
        median = np.median(milliseconds)
        print(
            f"{name}: loss {losses[-1]:.4f}, {median:.0f} ms a step, {memory:.0f} MiB at the peak"
        )
        curves.plot(milliseconds.cumsum() / 1e3, losses, color=colour, label=name)
        times.bar_label(times.bar(name, median, color=colour), fmt="%.0f")
        peaks.bar_label(peaks.bar(name, memory, color=colour), fmt="%.0f")
    curves.set(xlabel="seconds", title="loss")
    curves.legend(frameon=False)
    times.set_title("milliseconds a step")
    peaks.set_title("peak memory, MiB")
    figure.suptitle(f"Two {options.kind} layers on the {graph} graph, {edges.shape[1]:,} edges")
    figure.savefig(options.out)
    print(f"wrote {options.out}")


if __name__ == "__main__":
    main()
