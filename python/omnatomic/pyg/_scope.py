"""Which accelerated module is running, and the redirection of PyG's functions while one is.

A function such as `scatter` is bound under many names, in PyG's modules and the user's, so it is
the function's code that is exchanged, and not a name. Outside an accelerated module the new code
calls the old.
"""

import functools
import threading
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.variables import functions as traced
from torch.compiler import is_dynamo_compiling
from torch.nn import Module

Function = Callable[..., Any]

_saving_hooks = torch._C._autograd._top_saved_tensors_default_hooks


class Scope:
    """One call of an accelerated module."""

    __slots__ = (
        "arguments",
        "given",
        "graphs",
        "has_passed",
        "hooks",
        "listed",
        "module",
        "passing",
        "reason",
    )

    def __init__(self, module: Module, arguments: Any = ()) -> None:
        self.module = module
        self.arguments = arguments
        #: A checkpoint that starts within the call has other hooks. Its second pass will run
        #: outside the call, so its first must not be redirected either.
        self.hooks = _saving_hooks(False)
        #: The `propagate` or `edge_updater` that is being recorded.
        self.passing: Any = None
        #: The tensors with a row for each edge that recordings were given. `None` before the first.
        self.given: dict[str, Tensor] | None = None
        #: What the call has found out about its edge indices.
        self.graphs: dict[Any, Any] = {}
        #: The edges of the last sparse matrix that a step was given.
        self.listed: Tensor | None = None
        #: Whether a step has come through our code.
        self.has_passed = False
        #: Why it made a tensor with a wide row for each edge.
        self.reason: str | None = None


class _State(threading.local):
    scope: Scope | None = None


state = _State()


def scope_of(module: Module) -> Scope | None:
    """`None` unless it is this module that is running."""
    scope = state.scope
    is_own = scope is not None and scope.module is module and scope.hooks == _saving_hooks(False)
    return scope if is_own else None


def twin(function: Any) -> Any:
    """The same function with code of its own. `torch.compile` counts recompilations by code."""
    code = function.__code__.replace()
    copy = types.FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(copy, function)
    del vars(copy)["__wrapped__"]
    return copy


def _trampoline(*args: Any, _omnatomic: Function, **kwargs: Any) -> Any:
    # It runs with PyG's globals.
    return _omnatomic(*args, **kwargs)


def redirect(function: Any, anywhere: Function | None, in_message: Function | None) -> None:
    """Has a function of PyG's call one of these while an accelerated module runs.

    `anywhere` gets the module and PyG's function before the arguments. While a layer is being
    recorded `in_message` goes first, and gets that recording and the function to pass the call to.
    """
    # Another library has replaced it with something whose code cannot be exchanged.
    if not isinstance(function, types.FunctionType) or function.__closure__:
        return
    if "_omnatomic" in (function.__kwdefaults__ or {}):
        return
    original = twin(function)

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        scope = None if is_dynamo_compiling() else state.scope
        if scope is None or scope.hooks != _saving_hooks(False):
            return original(*args, **kwargs)
        if scope.passing is not None and in_message is not None:
            onward = functools.partial(anywhere, scope.module, original) if anywhere else original
            return in_message(scope.passing, onward, *args, **kwargs)
        if anywhere is None:
            return original(*args, **kwargs)
        return anywhere(scope.module, original, *args, **kwargs)

    # `inspect`, and so TorchScript and `torch.fx`, follow this to the source and the signature.
    vars(function)["__wrapped__"] = original
    function.__kwdefaults__ = {"_omnatomic": twin(dispatch), **(function.__kwdefaults__ or {})}
    function.__code__ = _trampoline.__code__.replace()
    function.__defaults__ = None
    # The compiler remembers the signature of each function that it has met.
    getattr(traced, "_spec_cache", {}).pop(function, None)
