"""Every Python example of the README and the manual."""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def examples(page: Path) -> str:
    """A page's examples are one program."""
    blocks = re.findall(r"(?ms)^ *```(?:python|py)\b.*?\n(.*?)^ *```", page.read_text())
    return "".join(map(textwrap.dedent, blocks))


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if examples(page)
]


@pytest.fixture(autouse=True)
def real_torch_scatter() -> Iterator[None]:
    """An example puts ours in its place, and other tests compare the two."""

    def modules() -> list[str]:
        return [name for name in sys.modules if name.partition(".")[0] == "torch_scatter"]

    real = {name: sys.modules[name] for name in modules()}
    yield
    for name in modules():
        del sys.modules[name]
    sys.modules.update(real)


def test_there_are_examples() -> None:
    assert ROOT / "README.md" in PAGES and len(PAGES) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """A line that ends in a comment such as `# array([1, 2])` must give that."""
    monkeypatch.chdir(tmp_path)
    checked = re.sub(r"(?m)^(\S.*?) +# (array\(.*)$", r"check(\1, \2)", examples(page))
    names = {"__name__": "__main__", "array": np.array, "check": np.testing.assert_array_equal}
    exec(compile(checked, f"the examples of {page.name}", "exec"), names)
