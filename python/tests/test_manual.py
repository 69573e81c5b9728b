import re
from pathlib import Path

import numpy as np


def examples(page: str) -> list[str]:
    text = (Path(__file__).parents[2] / page).read_text()
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def test_the_examples_of_the_manual_run() -> None:
    assert len(found := examples("docs/python.md")) >= 2
    exec("".join(found), {})


def test_the_example_of_the_readme_gives_what_its_comments_say() -> None:
    lines = "".join(examples("README.md"))
    checked, claims = re.subn(r"(?m)^(\S.*?) +# (array\(.*)$", r"check(\1, \2)", lines)
    assert claims
    exec(checked, {"array": np.array, "check": np.testing.assert_array_equal})
