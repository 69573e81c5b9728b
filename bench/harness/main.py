"""Builds what the suites need, runs them, and prints their tables in Markdown."""

from __future__ import annotations

import argparse
import json
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import build, report, timing, workloads
from .catalog import COMPILED, SUITES

PAGE = build.ROOT / "docs/reference/performance.md"


def arguments() -> argparse.Namespace:
    listing = [f"  {name:12}{suite.about}" for name, suite in SUITES.items()]
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog="\n".join(["suites:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="[default: those up to shapes]")
    add(
        "--rounds",
        type=int,
        help="keep the best of so many [default: 3 for scatter, planned and avx2, else 1]",
    )
    add("--tiny", action="store_true", help="only see that they run, in a debug build")
    add("--write", action="store_true", help="refresh the figures of the manual")
    add("--i64", action="store_true", help="give one-shot calls i64 indices, not i32")
    add(
        "--only",
        metavar="A,B",
        default="",
        help="time only these layers or models, in the suites of PyG",
    )
    add(
        "--compiled",
        metavar="A,B",
        help="the layers that stock also compiles, or all, or none [default: twelve of them]",
    )
    add("--device", default="cpu", help="as the program names it [default: cpu]")
    add("--program", type=Path, help="the program [default: build it]")
    add(
        "--wheel", type=Path, help="the folder of an unpacked wheel [default: build it]"
    )
    add(
        "--python",
        help="a Python with the peers [default: install one with micromamba]",
    )
    args = parser.parse_args()
    able = [name for name in SUITES if args.device == "cpu" or SUITES[name].any_device]
    if others := [name for name in args.suites if name not in able]:
        parser.error(
            f"there is no suite {others[0]} on {args.device}: choose from {', '.join(able)}"
        )
    args.suites = args.suites or [name for name in able if SUITES[name].by_default]
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if args.write and (args.tiny or args.i64 or args.device != "cpu"):
        parser.error(
            "the manual's figures are at full size, with i32 indices, on the CPU"
        )
    if args.write and args.only:
        parser.error("--write would leave the manual with only those rows")
    args.compiled = args.compiled or ("none" if args.tiny else COMPILED)
    return args


def measure(name: str, args: argparse.Namespace, scratch: Path) -> str:
    """One round of a suite, as lines of JSON."""
    suite = SUITES[name]
    if "simulation" in suite.needs:
        return build.output(
            args.python or build.taichi_python(),
            *["-m", f"suites.{name}", build.simulation(args.tiny)],
            *["--tiny"] * args.tiny,
            # Taichi would otherwise ask its makers' server for a newer version.
            env={"PYTHONPATH": str(workloads.BENCH), "TI_SKIP_VERSION_CHECK": "ON"},
        )
    if not suite.function:
        return build.cargo_bench(name, "scatter" in suite.needs, args.tiny)
    flags = [f"--device={args.device}", *["--tiny"] * args.tiny, *["--i64"] * args.i64]
    flags += [f"--only={args.only}", f"--compiled={args.compiled}"]
    env = dict(suite.environment)
    python = build.peers_python
    if "program" in suite.needs:
        flags.append(
            f"--program={(args.program or build.program(args.tiny)).resolve()}"
        )
    if "package" in suite.needs:
        env["PYTHONPATH"] = str(
            (args.wheel or build.package(args.tiny, scratch)).resolve()
        )
        python = build.peers_python if "peers" in suite.needs else build.package_python
    script = workloads.BENCH / "measure.py"
    return build.output(args.python or python(), script, name, *flags, env=env)


def machine() -> str:
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text() if cpus.exists() else "")
    return f"{timing.threads()} threads of {model[1] if model else platform.machine()}"


def refresh(name: str, text: str) -> None:
    """Replaces the page's block of that name, if it has one."""
    block = re.compile(rf"(?s)(<!-- bench/run: {name} -->\n).*?(<!-- end -->)")
    page = PAGE.read_text(encoding="utf-8")
    page = block.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page)
    PAGE.write_text(page, encoding="utf-8")


def run(name: str, args: argparse.Namespace, scratch: Path) -> None:
    rounds = args.rounds or (1 if args.tiny else SUITES[name].rounds)
    records: list[Any] = [{"setting": machine()}]
    for nth in range(1, rounds + 1):
        print(f"{name}, round {nth} of {rounds}", file=sys.stderr)
        printed = measure(name, args, scratch).splitlines()
        records += [json.loads(line) for line in printed if line.startswith("{")]
    if absent := [record["absent"] for record in records if "absent" in record]:
        print(f"{name} is skipped: {absent[0]}", file=sys.stderr)
        return
    if rounds > 1:
        records.append({"setting": f"the best of {rounds} rounds"})
    text = "\n\n".join(report.blocks(records))
    print(f"## {name}\n\n{text}\n", flush=True)
    saved = build.TARGET / f"bench/{name}.json"
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(json.dumps(records, indent=1))
    if args.write:
        refresh(name, text)
        refresh("workloads", workloads.table())
        if name == "scatter":
            python = args.python or build.peers_python()
            build.output(
                python,
                workloads.BENCH / "chart.py",
                saved,
                PAGE.with_name("scatter.svg"),
            )


def main() -> None:
    args = arguments()
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.suites:
            try:
                run(name, args, Path(scratch))
            except (OSError, subprocess.CalledProcessError) as error:
                failed.append(f"error: {name}: {error}")
    if failed:
        sys.exit("\n".join(failed))
