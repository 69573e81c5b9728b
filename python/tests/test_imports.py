"""The package's modules import in one direction."""

import ast
import graphlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

import omnatomic

PACKAGE = Path(omnatomic.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(module: str) -> Iterator[str]:
    """Within functions too."""
    path = FILES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{origin}.{alias.name}" for alias in node.names):
                yield name if name in FILES or name == "omnatomic._native" else origin


def test_there_is_no_circle() -> None:
    graph = {module: set(imported(module)) for module in FILES}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    path = ["_functions", "_kinds", "_torch.kind", "_torch.runner", "_torch.operators", "_engine"]
    assert sorted(path, key=lambda name: -order.index(f"omnatomic.{name}")) == path
