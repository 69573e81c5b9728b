"""The class of an accelerated module, and what a pickle of one holds.

It is a subclass of the module's own, with the same name and no state, so that the model prints,
copies and saves as it did. A pickle names the module's own class, and has a version. Version 1
named a class in `_layers.py`.
"""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, SupportsIndex

import torch_geometric
from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.nn import Module
from torch.nn.utils import parametrize
from torch_geometric.nn import MessagePassing

from . import _aggregations, _capture, _changes, _choice, _compiled, _passing, _rest, _sizes
from ._passing import REASONS
from ._scope import Scope, redirect, state, twin

VERSION = 2
#: The recorder relies on private parts of `MessagePassing`, and has been tested with these.
KNOWN_RELEASES = ("2.8",)
_INDEX_SELECT = MessagePassing._index_select
_LIFT = MessagePassing._lift


class Accelerated(Module):
    """While it is called, PyG's functions are redirected."""

    _unaccelerated: ClassVar[Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return super().__call__(*args, **kwargs)
        outer = state.scope
        state.scope = Scope(self)
        try:
            return super().__call__(*args, **kwargs)
        finally:
            state.scope = outer

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced: Any = super().__reduce_ex__(max(int(protocol), 2))
        make, arguments, *rest = reduced
        parts = [self._unaccelerated if each is type(self) else each for each in (make, *arguments)]
        return rebuild, (VERSION, *parts), *rest

    def __setstate__(self, state: dict[str, Any]) -> None:
        with _as_unaccelerated(self):
            self.__setstate__(state)


class Layer(Accelerated, MessagePassing):
    """Its message passing is recorded."""

    node_dim: int

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        with _as_unaccelerated(self):
            type(self).__init__(self, *args, **kwargs)

    # A step on one molecule takes 150 µs, and each call on the way to PyG's code takes one more.
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call = super(Accelerated, self).__call__
        if is_dynamo_compiling():
            return call(*args, **kwargs)
        outer = state.scope
        is_plain = _choice.is_tiny_call(args) or is_compiling()
        if is_plain and outer is None:
            return call(*args, **kwargs)
        scope = state.scope = None if is_plain else Scope(self, (args, kwargs))
        try:
            result = call(*args, **kwargs)
            if scope is None:
                return result
            if scope.given is not None:
                result = _passing.settle(scope, result)
                scope.reason = scope.reason or _passing.made_outside(scope)
        finally:
            state.scope = outer
        REASONS[self] = scope.reason or (None if scope.has_passed else _bypass(self))
        return result

    def propagate(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            return _compiled.run(self, "propagate", super().propagate, args, kwargs)
        if args and type(edges := args[0]) is Tensor and state.scope is None:
            if edges.numel() * _sizes.TINY_FACTOR < _sizes.FEWEST_VALUES:
                REASONS[self] = _choice.TOO_SMALL
                return super().propagate(*args, **kwargs)
        return _passing.run(self, "propagate", super().propagate, args, kwargs)

    def edge_updater(self, /, *args: Any, **kwargs: Any) -> Any:
        run = _compiled.run if is_dynamo_compiling() else _passing.run
        return run(self, "edge_updater", super().edge_updater, args, kwargs)

    def _index_select(self, src: Tensor, index: Tensor) -> Any:
        scope = None if is_dynamo_compiling() else state.scope
        if scope is not None and scope.passing is not None and scope.module is self:
            rows = scope.passing.gather(src, index)
            if rows is not None:
                return rows
        if self._unaccelerated._index_select is _INDEX_SELECT and not is_dynamo_compiling():
            # This is all that PyG's does, through six calls, unless it has an error to explain.
            try:
                return src.index_select(self.node_dim, index)
            except (IndexError, RuntimeError):
                pass
        return super()._index_select(src, index)

    def _lift(self, src: Tensor, edge_index: Any, dim: int) -> Any:
        # For a matrix, PyG's does not call `_index_select`.
        scope = None if is_dynamo_compiling() else state.scope
        passing = scope.passing if scope is not None and scope.module is self else None
        if passing and passing.matrix is edge_index and self._unaccelerated._lift is _LIFT:
            return self._index_select(src, passing.edge_index[dim])
        return super()._lift(src, edge_index, dim)

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        with _as_unaccelerated(self):
            self._set_jittable_templates(raise_on_error)


def _bypass(layer: Layer) -> str | None:
    """Why a call did not reach our steps. PyG's own layers may answer from a cache."""
    if "propagate" in vars(layer):
        return "its propagate has been replaced"
    return None if _changes.is_stock(layer.forward) else "its forward did not call propagate"


@contextlib.contextmanager
def _as_unaccelerated(module: Accelerated) -> Iterator[None]:
    """PyG generates code for the class of a module that it makes or copies, and sets it there. On
    a subclass it would take the base's generated code for the original."""
    own = type(module)
    module.__class__ = module._unaccelerated
    try:
        yield
    finally:
        module.__class__ = own


_CLASSES: weakref.WeakValueDictionary[type, type] = weakref.WeakValueDictionary()


def _class_for(stock: type) -> type:
    if known := _CLASSES.get(stock):
        return known
    base = Layer if issubclass(stock, MessagePassing) else Accelerated
    own = {name: getattr(stock, name) for name in ["__module__", "__qualname__", "__doc__"]}
    methods = [name for name in ["__call__", "propagate", "edge_updater"] if name in vars(base)]
    own |= {name: twin(vars(base)[name]) for name in methods}
    if base is Layer:
        # PyG binds this to a layer when an explanation ends.
        own["_jinja_propagate"] = own["propagate"]
    if stock in _capture.LAYERS:
        own["forward"] = _capture.forward_of(stock)
    made: type = type(stock)(stock.__name__, (base, stock), own | {"_unaccelerated": stock})
    return _CLASSES.setdefault(stock, made)


def is_known_release() -> bool:
    return ".".join(torch_geometric.__version__.split(".")[:2]) in KNOWN_RELEASES


def _for_exactly(kind: type, replacement: Callable[..., Any]) -> Callable[..., Any]:
    def forward(_: Module, original: Any, module: Module, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(module, "_unaccelerated", type(module)) is not kind:
            return original(module, *args, **kwargs)
        return replacement(module, original, *args, **kwargs)

    return forward


@functools.cache
def _redirect_pyg() -> None:
    anywhere = dict(_rest.FUNCTIONS)
    for kind, replacement in _rest.FORWARDS.items():
        anywhere[vars(kind)["forward"]] = _for_exactly(kind, replacement)
    for function in anywhere | _aggregations.FUNCTIONS:
        redirect(function, anywhere.get(function), _aggregations.FUNCTIONS.get(function))


def _change_class(module: Module) -> None:
    if isinstance(module, Accelerated) or not is_known_release():
        return
    _redirect_pyg()
    kind = type(module)
    # A class may refuse to have subclasses, and `unfused` then names its layers.
    with contextlib.suppress(TypeError):
        if kind.__module__ == parametrize.__name__:
            # PyTorch made this class for the module alone, and will put its base in its place.
            kind.__bases__ = (_class_for(kind.__bases__[0]),)
        else:
            module.__class__ = _class_for(kind)


def adopt(module: Module) -> None:
    """Accelerates this module alone."""
    _change_class(module)
    # An earlier explanation left PyG's own on the layer, which would hide ours.
    bound = vars(module).get("propagate")
    if isinstance(module, Layer) and not module.explain and module.decomposed_layers == 1:
        generated = getattr(module._unaccelerated, "_jinja_propagate", None)
        if generated and bound == generated.__get__(module):
            del module.propagate


def rebuild(version: int, make: Callable[..., Module], *arguments: Any) -> Module:
    """Pickles name this function. It makes a module that has no state yet."""
    if version != VERSION:
        raise ValueError(f"the pickled model has version {version}: expected 1 or {VERSION}")
    module = make(*arguments)
    _change_class(module)
    return module
