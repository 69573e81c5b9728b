"""A layer as `torch.compile` must see it: its tensors, and the settings to compile again for.

The compiler cannot trace the recorder, so it does not see what a recorded step reads. A snapshot
lists all of that. A step that reads or writes anything else is not recorded under the compiler.
"""

import dis
import inspect
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.nn import MessagePassing

from . import _changes

_METHODS = {
    "propagate": ["propagate", "message", "aggregate", "update"],
    "edge_updater": ["edge_updater", "edge_update"],
}
_CODE = (types.FunctionType, types.BuiltinFunctionType, types.ModuleType, type)
_SIMPLE = (bool, int, float, str, type(None), torch.dtype, torch.device)
#: The names from the layer down to an attribute. Those of a global start with its module's name.
Path = tuple[str, ...]


class Unseen(Exception):
    """The step depends on something that the compiler could not watch."""


class Reads(NamedTuple):
    tensors: tuple[Path, ...]
    settings: tuple[tuple[Path, Any], ...]
    globals: tuple[tuple[Path, Any], ...]
    #: The attributes that hold a module or a function.
    parts: tuple[Path, ...]
    #: The layer's own attributes to which the step assigns, as `self._alpha = alpha` does.
    stored: tuple[str, ...]


def is_constant(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        # An empty list is there to be filled.
        return value != [] and all(is_constant(each) for each in value)
    return isinstance(value, _SIMPLE)


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _codes(each)


class _Survey:
    """Follows the code that a step can reach, by the names in it."""

    def __init__(self, layer: MessagePassing, step: str) -> None:
        self.layer = layer
        #: Those that the user's code mentions.
        self.names: set[str] = set()
        self.globals: dict[Path, Any] = {}
        self.stored: set[str] = set()
        self._seen: set[tuple[Any, int]] = set()
        for name in _METHODS[step]:
            self._method(layer, name)
        for part in layer.modules():
            if part is not layer:
                self._method(part, "forward")

    def _method(self, owner: Module, name: str) -> None:
        if name in vars(owner):
            self._function(owner, vars(owner)[name])
        for kind in type(owner).__mro__:
            if kind not in (Module, MessagePassing) and name in vars(kind):
                method = vars(kind)[name]
                self._function(owner, getattr(method, "fget", method))

    def _function(self, owner: Module | None, function: Any) -> None:
        if isinstance(function, types.MethodType):
            if not _changes.is_stock(function):
                raise Unseen(f"its {function.__name__} is bound to an object")
            return
        function = function.__func__ if isinstance(function, staticmethod) else function
        if not isinstance(function, types.FunctionType) or (function, id(owner)) in self._seen:
            return
        self._seen.add((function, id(owner)))
        is_own = not _changes.is_stock(function)
        if not is_own and owner is not self.layer:
            return
        for code in _codes(function.__code__):
            for each in dis.get_instructions(code):
                if each.opname == "STORE_ATTR" and owner is self.layer:
                    self.stored.add(each.argval)
                elif each.opname in ("STORE_ATTR", "STORE_GLOBAL") and is_own:
                    raise Unseen(f"{function.__qualname__} assigns to {each.argval}")
                elif each.opname == "LOAD_GLOBAL" and is_own:
                    self._global(function, each.argval)
            self.names.update(code.co_names if is_own else [])
            if owner is not None:
                for name in code.co_names:
                    self._method(owner, name)
        if is_own:
            for name, value in inspect.getclosurevars(function).nonlocals.items():
                if not (isinstance(value, _CODE) or isinstance(value, _SIMPLE)):
                    raise Unseen(f"{function.__qualname__} reads {name} from a closure")
                self._function(None, value)

    def _global(self, function: types.FunctionType, name: str) -> None:
        value = function.__globals__.get(name, type)
        home = function.__globals__["__name__"]
        if isinstance(value, _CODE):
            self._function(None, value)
        elif is_constant(value) and getattr(sys.modules.get(home), name, None) is value:
            self.globals[home, name] = value
        else:
            raise Unseen(f"{function.__qualname__} reads the global {name}")


def _attributes(module: Module) -> dict[str, Any]:
    """But for those of every module, of which only one matters."""
    own = {name: value for name, value in vars(module).items() if name not in _OF_EVERY_MODULE}
    return own | dict(module._parameters) | dict(module._buffers) | dict(module._modules)


_OF_EVERY_MODULE = frozenset(vars(Module())) - {"training"}


class Snapshot:
    """A layer without its tensors. Raises `Unseen` if they and its settings are not all."""

    def __init__(self, layer: MessagePassing, step: str) -> None:
        survey = _Survey(layer, step)
        self._tensors: list[Path] = []
        self._settings: list[tuple[Path, Any]] = []
        self._parts: list[Path] = []
        self._shell = self._empty(layer, (), survey.names)
        for name in survey.stored:
            if not isinstance(getattr(layer, name, None), (Tensor, type(None))):
                raise Unseen(f"it assigns to {name}")
        self.reads = Reads(
            tensors=tuple(self._tensors),
            settings=tuple(self._settings),
            globals=tuple(survey.globals.items()),
            parts=tuple(self._parts),
            stored=tuple(sorted(survey.stored)),
        )

    def _empty(self, module: Module, path: Path, names: set[str]) -> Module:
        if path and _changes.has_hooks(module):
            raise Unseen(f"it has a hook on its {type(module).__name__}")
        shell = _shallow(module)
        for name, value in _attributes(module).items():
            if isinstance(value, Module):
                self._parts.append((*path, name))
                _put(shell, name, self._empty(value, (*path, name), names))
            elif type(value) in (Tensor, torch.nn.Parameter):
                self._tensors.append((*path, name))
                _put(shell, name, None)
            elif is_constant(value):
                self._settings.append(((*path, name), value))
                _put(shell, name, list(value) if isinstance(value, list) else value)
            elif isinstance(value, _CODE):
                self._parts.append((*path, name))
            elif isinstance(value, Tensor) or name in names:
                raise Unseen(f"it reads {'.'.join([*path, name])}, a {type(value).__name__}")
            elif name.startswith("_cached"):
                _put(shell, name, None)  # The snapshot must not keep a graph alive.
        return shell

    def filled(self, tensors: Sequence[Tensor]) -> Any:
        """A layer of its own, with these tensors in the order of `reads.tensors`."""
        layer = _copied(self._shell)
        for (*path, name), tensor in zip(self.reads.tensors, tensors, strict=True):
            _put(layer.get_submodule(".".join(path)), name, tensor)
        return layer


def _shallow(module: Module) -> Module:
    copy = object.__new__(type(module))
    vars(copy).update(
        {
            name: each.copy() if isinstance(each, dict) else each
            for name, each in vars(module).items()
        }
    )
    return copy


def _copied(shell: Module) -> Module:
    copy = _shallow(shell)
    copy._modules.update(
        {name: _copied(part) for name, part in shell._modules.items() if part is not None}
    )
    return copy


def _put(module: Module, name: str, value: Any) -> None:
    """Past `Module.__setattr__`, which takes only a `Parameter` for a parameter."""
    tables: list[dict[str, Any]] = [module._parameters, module._buffers, module._modules]
    next((table for table in tables if name in table), vars(module))[name] = value
