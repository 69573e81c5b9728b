"""Registers the operators as soon as both this package and PyTorch have been imported.

`torch.export.load` looks them up by name, before any call of ours could register them.
"""

import contextlib
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register_with_torch() -> None:
    if "torch" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _AfterTorch())


def _register() -> None:
    # A PyTorch that is too old must not stop a program that uses only arrays. The first call with
    # a tensor imports the module again, and raises.
    with contextlib.suppress(Exception):
        importlib.import_module("._torch", __package__)
        importlib.import_module("._lazy", __package__)


class _AfterTorch:
    """An import hook. It lets the other finders find PyTorch, and acts once that has been run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch" or self not in sys.meta_path:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            # One loader may serve many modules.
            if module.__name__ == name and self in sys.meta_path:
                sys.meta_path.remove(self)
                _register()

        loader.exec_module = exec_module
        return spec
