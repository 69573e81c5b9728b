"""Checks and times omnatomic on this machine's GPU, and writes a summary and an archive.

It needs only the built program: no Rust, and no network. It also uses the Python package, PyTorch,
PyG, pytest, nvcc and compute-sanitizer, and lists what it skips for want of one. The exit status is
1 if a step failed or a result was wrong; a missed speed target is only reported.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from harness import markdown

from . import devices
from .report import Report
from .run import Run
from .schedule import run_sections
from .sections import SECTIONS


def arguments() -> argparse.Namespace:
    built = Path(__file__).resolve().parents[2] / "target/release/omnatomic"
    names = [section.name for section in SECTIONS]
    parser = argparse.ArgumentParser(prog="try-gpu", description=__doc__)
    add = parser.add_argument
    add(
        "--program",
        default=str(built) if built.exists() else "omnatomic",
        help="the omnatomic program [default: the release build, or the one on the path]",
    )
    add(
        "--simulation",
        help="the program of examples/mpm [default: the mpm beside --program]",
    )
    add(
        "--wheel",
        type=Path,
        help="the folder of the unpacked wheel [default: the installed package]",
    )
    add(
        "--device",
        action="append",
        default=[],
        help="cuda[:N], hip[:N] or vulkan[:N]; may be repeated [default: the first GPU of each]",
    )
    add("--only", nargs="+", choices=names, default=names, help="the sections to run")
    add("--minutes", type=float, default=9, help="the time for everything [default: 9]")
    add(
        "--out",
        type=Path,
        default=Path(),
        help="the folder for both files [default: .]",
    )
    add(
        "--python",
        default=sys.executable,
        help="a Python with PyTorch [default: this one]",
    )
    add(
        "--torch-device",
        help="PyTorch's name for the first device [default: by its number]",
    )
    add(
        "--small",
        action="store_true",
        help="tiny sizes, to rehearse on an emulated device",
    )
    args = parser.parse_args()
    if not shutil.which(args.program):
        parser.error(
            f"{args.program} is not there, or not executable: "
            "run `cargo build --release`, or see --program"
        )
    if args.simulation and not shutil.which(args.simulation):
        parser.error(f"{args.simulation} is not there, or not executable")
    beside = Path(shutil.which(args.program) or "").absolute().with_name("mpm")
    args.simulation = args.simulation or shutil.which(beside)
    if args.wheel and not any(args.wheel.glob("omnatomic/_native*.so")):
        parser.error(
            f"{args.wheel} has no omnatomic/_native*.so: unzip the wheel into it"
        )
    if not 0 < args.minutes < float("inf"):
        parser.error("--minutes must be a positive number")
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=args.out).close()
    except OSError as error:
        parser.error(f"cannot write to {args.out}: {error.strerror}")
    return args


def set_up_python(wheel: Path | None) -> None:
    """The environment of the steps that are Python."""
    if wheel:
        paths = [str(wheel.resolve()), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    # What a step has printed must outlive its time-out.
    os.environ["PYTHONUNBUFFERED"] = "1"
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    # pytest wraps a skip's reason at this width.
    os.environ["COLUMNS"] = "1000"


def survey(run: Run, names: list[str]) -> None:
    """Describes the machine, and chooses the devices."""
    version = run.step("version", [run.program, "--version"], limit=10).stdout.strip()
    listing = run.step("devices", [run.program, "devices"], limit=40).stdout
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
    setting = f"{version} on {platform.platform()}, with {os.cpu_count()} CPU threads, {when}."
    run.report.say("## Machine", markdown.text(setting), markdown.block(listing))
    if run.small:
        run.report.say("**This is a rehearsal at tiny sizes: its times mean nothing.**")
    if smi := shutil.which("nvidia-smi"):
        # Whether the card is busy with other work.
        query = "--query-gpu=name,driver_version,utilization.gpu,memory.used"
        state = run.step("nvidia-smi", [smi, query, "--format=csv"], limit=10)
        run.report.say(markdown.block(state.stdout))
    run.find_modules()
    found = devices.parse(listing)
    try:
        chosen = devices.choose(found, names)
    except LookupError as error:
        run.report.problem(str(error))
        return
    if others := [each.id for each in found if not (each.emulated or each in chosen)]:
        run.report.skip(", ".join(others), "not chosen (see --device)")
    for device in chosen:
        if device.lacks:
            run.report.problem(f"{device.id} is left out: {device.lacks}")
        else:
            run.devices.append(device)


def main() -> int:
    args = arguments()
    set_up_python(args.wheel)
    for request in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(request, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="try-gpu-") as folder:
        logs = Path(folder, "logs")
        logs.mkdir()
        report = Report(args.out / time.strftime("try-gpu-%Y%m%d-%H%M%S"), logs)
        run = Run(
            program=args.program,
            simulation=args.simulation,
            python=args.python,
            torch_device=args.torch_device,
            small=args.small,
            sections=args.only,
            report=report,
            scratch=Path(folder),
            deadline=time.monotonic() + 60 * args.minutes,
        )
        try:
            survey(run, args.device)
            run_sections(run)
            report.finished = True
        except KeyboardInterrupt:
            report.problem("the run was interrupted")
        finally:
            report.save()
    print(report.summary, report.archive, sep="\n", flush=True)
    for label, lines in [
        ("skipped", report.skipped),
        ("not finished", report.pending),
        ("error", report.problems),
    ]:
        for line in lines:
            print(f"{label}: {line}", file=sys.stderr)
    return 1 if report.problems else 0
