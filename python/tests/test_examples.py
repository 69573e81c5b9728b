import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they read /proc")


def test_both_networks_learn_alike(tmp_path: Path) -> None:
    pytest.importorskip("matplotlib")
    # Just enough edges to be fused.
    for end, nodes in zip(
        ["src", "dst"], np.random.default_rng(0).integers(0, 1700, (2, 8500)), strict=True
    ):
        np.save(tmp_path / f"github-graph.{end}.npy", nodes)
    environment = os.environ | {"OMNATOMIC_DATA": str(tmp_path)}
    command = [sys.executable, EXAMPLES / "train.py", "--kind", "GIN"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    plain, fused = map(float, re.findall(r"loss ([\d.]+)", printed))
    assert fused == pytest.approx(plain, rel=0.02)
    assert fused < 0.8 * np.log(16)  # a guess among 16 classes gives the logarithm
    assert (tmp_path / "training.png").read_bytes().startswith(b"\x89PNG")
