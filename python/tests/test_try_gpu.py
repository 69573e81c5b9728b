"""The sections of `tools/try-gpu` that need the package, rehearsed with the CPU as the card."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import omnatomic

TRY_GPU = Path(__file__).parents[2] / "tools/try-gpu"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="try-gpu needs a shell")
def test_it_takes_an_unpacked_wheel_and_lists_what_it_skips(tmp_path: Path) -> None:
    program = tmp_path / "omnatomic"
    program.write_text("#!/bin/sh\necho 'cuda:0 A card'\n")
    program.chmod(0o755)
    wheel = Path(omnatomic.__file__).parents[1]
    paths = [f"--out={tmp_path}", f"--program={program}", f"--wheel={wheel}"]
    flags = "--small --torch-device=cpu --minutes=30 --only tests pyg training".split()
    environment = os.environ | {"PYTHONPATH": "", "CUDA_VISIBLE_DEVICES": ""}
    environment.pop("OMNATOMIC_STAND_IN", None)
    process = subprocess.run([sys.executable, TRY_GPU, *paths, *flags], env=environment)
    summary = next(tmp_path.glob("*.md")).read_text(encoding="utf-8")
    assert process.returncode == 0, summary
    top = summary.partition("## Machine")[0]
    assert "not everything was tried" in top
    assert "test_a_reduction" in top
    assert "gave no reason" not in top
    assert "| captured models on cuda:0 | skipped |" in summary
    assert "captured models on cuda:0: the cpu has no CUDA graphs" in top
    assert summary.count(", torch.float32 |") == summary.count(", torch.float64 |") == 5
    assert "| LightGCN |" in summary
    assert "| PNA, molecules × 1 |" in summary
