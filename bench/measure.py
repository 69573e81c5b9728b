"""Runs one Python suite in this process, and prints its results as lines of JSON.

`bench/run` and `tools/try-gpu` start it. A suite that the machine cannot run prints `{"absent": WHY}`.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import shutil
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

import torch
from harness.catalog import COMPILED, SUITES
from harness.context import Absent, Bench, open_torch


def emit(record: dict[str, object]) -> None:
    print(json.dumps(record), flush=True)


def torch_name(device: str) -> str:
    # ROCm's PyTorch calls its device cuda too.
    return "cuda" if device.startswith("vulkan") else device.replace("hip", "cuda")


def names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suite", choices=[name for name in SUITES if SUITES[name].function]
    )
    parser.add_argument("--program", default="omnatomic")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--torch-device")
    parser.add_argument("--scratch", help="where its temporary folder goes")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--i64", action="store_true")
    parser.add_argument("--only", type=names, default=[])
    parser.add_argument("--compiled", type=names, default=COMPILED)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse")
    torch.manual_seed(0)
    module, function = SUITES[args.suite].function.split(".")
    suite = getattr(importlib.import_module(f"suites.{module}"), function)
    program = os.path.abspath(shutil.which(args.program) or args.program)
    try:
        torch_device, setting = open_torch(args.torch_device or torch_name(args.device))
        emit({"setting": setting})
        with tempfile.TemporaryDirectory(dir=args.scratch) as work:
            bench = Bench(
                program,
                args.device,
                torch_device,
                Path(work),
                args.tiny,
                args.i64,
                args.only,
                args.compiled,
            )
            for result in suite(bench):
                emit({"setting": result} if isinstance(result, str) else asdict(result))
    except Absent as why:
        emit({"absent": str(why)})


if __name__ == "__main__":
    main()
