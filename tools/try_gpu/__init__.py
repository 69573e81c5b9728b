"""The parts of `tools/try-gpu`. They need only Python 3.9, and the harness in `bench/`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
