"""What a rehearsal on emulated devices cannot show: `python -m unittest try_gpu.tests`."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

from harness import markdown, report

from . import devices, schedule
from .sections import SECTIONS, cells

TRY_GPU = Path(__file__).parents[1] / "try-gpu"

LISTING = """\
cpu       x86_64 (16 threads)
vulkan:0  NVIDIA H100 (NVIDIA 550.54)
          subgroupBallot
vulkan:1  llvmpipe (Mesa, emulated on the CPU)
cuda:0    NVIDIA H100 (CUDA 12.4)
          79.11 GiB of memory
          sm_90, PTX up to 8.4
cuda:1    Tesla T4 (CUDA 12.4)
          sm_75, PTX up to 8.4
hip:0     AMD Instinct MI300X (HIP 6.4)
          gfx942, code objects up to version 6
hip:1     AMD Radeon RX 7900 XTX (HIP 6.4)
          note: there are none: run `cargo xtask hip gfx1100`
"""


class Tests(unittest.TestCase):
    def test_the_default_is_one_real_device_of_each_kind(self) -> None:
        found = devices.parse(LISTING)
        chosen = [(each.id, each.sm, each.ptx) for each in devices.choose(found, [])]
        others = [(name, 0, (0, 0)) for name in ("hip:0", "vulkan:0")]
        self.assertEqual(chosen, [("cuda:0", 90, (8, 4)), *others])
        self.assertEqual([each.id for each in found if each.lacks], ["hip:1"])
        self.assertEqual(devices.choose(found, ["cuda:1"])[0].sm, 75)
        self.assertRaises(LookupError, devices.choose, found[1:2], [])

    def test_results_come_before_speed_and_the_first_device_before_others(self) -> None:
        chosen = devices.choose(devices.parse(LISTING), ["cuda", "vulkan"])
        names = [job.name for job in schedule.jobs(SECTIONS, chosen)]
        urgent = ["check on cuda:0", "tests on cuda:0", "pyg on cuda:0"]
        self.assertEqual(names[:5], [*urgent, "check on vulkan:0", "scatter on cuda:0"])
        self.assertLess(
            names.index("sweep on cuda:0"), names.index("scatter on vulkan:0")
        )

    def test_a_verdict_needs_a_clear_majority_of_enough_samples(self) -> None:
        def judge(wins: int, losses: int, cell: str = "u32_add") -> str:
            ours = [98.0] * wins + [96.0] * losses
            samples = {"omnatomic": ours, "builtin": [100.0] * len(ours)}
            return cells.judge({"cell": cell, "addresses": 1, "samples": samples})

        verdicts = [judge(wins, 15 - wins) for wins in (12, 11, 4, 3)]
        self.assertEqual(verdicts, ["met", "unclear", "unclear", "missed"])
        self.assertEqual(judge(5, 0), "unclear")
        self.assertEqual(judge(15, 0, "f32_add_aggregated"), "missed")

    def test_a_drivers_words_cannot_break_a_table(self) -> None:
        row = markdown.table(["a"], [["x|y\n<f32>"]]).splitlines()[-1]
        self.assertEqual(row, r"| x\|y \<f32\> |")

    def test_a_table_has_the_best_of_the_rounds_beside_the_best_peer(self) -> None:
        def row(name: str, ours: float | None, **peers: float) -> dict[str, object]:
            return {"table": "T", "workload": name, "ours": ours, "peers": peers}

        rounds = [
            row("a", 3.0, x=4.0, y=9.0),
            row("b", 1.0, x=8.0),
            row("c", None, x=1.0),
        ]
        lines = report.blocks([*rounds, row("a", 2.0, x=5.0, y=7.0)])[-1].splitlines()
        expected = [
            "| a | 4.00 | 7.00 | 2.00 | 2.00× |",
            "| b | 8.00 | - | 1.00 | 8.00× |",
            "| c | 1.00 | - | - | - |",
            "| geometric mean of 2 |  |  |  | 4.00× |",
        ]
        self.assertEqual(lines[2:], expected)


class WholeRuns(unittest.TestCase):
    """With a script as the program, and a Python that has none of the packages."""

    def start(self, check: str, *flags: str) -> subprocess.Popen[str]:
        """`check` is the shell's code for `omnatomic check`."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.out = Path(folder.name)
        program = self.out / "omnatomic"
        cases = f"devices) echo 'cuda:0 A card';; check) {check};;"
        program.write_text(f"#!/bin/sh\ncase $1 in {cases} esac\n")
        program.chmod(0o755)
        python = self.out / "python"
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
        python.chmod(0o755)
        paths = [f"--out={self.out}", f"--program={program}", f"--python={python}"]
        return subprocess.Popen(
            [sys.executable, TRY_GPU, *paths, *flags],
            env=os.environ | {"TMPDIR": folder.name},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def summary(self) -> str:
        return next(self.out.glob("*.md")).read_text(encoding="utf-8")

    def archived(self, ending: str) -> bytes:
        for path in self.out.glob("*.tar.gz"):
            with tarfile.open(path) as archive:
                for name in archive.getnames():
                    if name.endswith(ending) and (file := archive.extractfile(name)):
                        return file.read()
        return b""

    def test_what_is_skipped_is_listed_at_the_top(self) -> None:
        rows = """echo '{"checks": [{"subject": "u8", "status": "unsupported"}]}'"""
        with self.start(rows, "--only", "check", "tests", "pyg", "python") as process:
            printed = process.communicate()[1]
        top = self.summary().partition("## Machine")[0]
        self.assertEqual(process.returncode, 0)
        self.assertIn("Nothing failed, but not everything was tried.", top)
        for line in [
            "2 rows of check on cuda:0: the device lacks a feature",
            "the package's tests on cuda:0: this Python does not have omnatomic",
            "captured models on cuda:0: this Python does not have omnatomic",
            "the Python package on cuda:0: ",
            "sweep: not named by --only",
        ]:
            self.assertIn(line, top)
            self.assertIn(line, printed)

    def test_a_kill_loses_nothing_that_was_printed(self) -> None:
        # The step outlives the kill, and ends when it sees its parent gone.
        hang = "echo so far; while kill -0 $PPID; do sleep 0.2; done"
        with self.start(hang, "--only", "check", "sweep") as process:
            while process.poll() is None and not self.archived("atomics.out"):
                time.sleep(0.2)
            process.send_signal(signal.SIGKILL)
        self.assertEqual(self.archived("atomics.out"), b"so far\n")
        self.assertIn("The run did not finish.", self.summary())
        self.assertIn("- check on cuda:0\n- sweep on cuda:0", self.summary())
