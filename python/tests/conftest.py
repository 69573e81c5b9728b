import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest

import omnatomic as oa


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def default_state() -> Iterator[None]:
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    yield
    oa.set_num_threads(None)


@pytest.fixture
def run_script(tmp_path: Path) -> Callable[[str], str]:
    """Runs a script in a new interpreter, and returns what it printed."""

    def run(script: str) -> str:
        (path := tmp_path / "script.py").write_text(textwrap.dedent(script))
        return subprocess.check_output([sys.executable, path], text=True, timeout=300).strip()

    return run
