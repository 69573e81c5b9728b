"""What happens when a function of PyTorch meets a lazy tensor: it is recorded, or else run."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from .._rows.value import Unknown, Value, leaf
from .._torch.dtypes import name_of
from .recording import Modes, Tape, name_of_function, tensors_in, written_by
from .rules import IN_PLACE, RULES, VIEWING, Scribe
from .steps import RUN, dtype_of, step
from .tensor import Lazy, View, anchor, make_real, own_node, shadow

Args = Sequence[Any]
Kwargs = dict[str, Any]


def _members(properties: str, methods: str) -> set[Any]:
    found = {getattr(Tensor, name).__get__ for name in properties.split()}
    spaces = (Tensor, torch)
    return found | {
        getattr(s, name) for name in methods.split() for s in spaces if hasattr(s, name)
    }


#: These need no rows.
_DESCRIBING = _members(
    "shape dtype device ndim layout requires_grad itemsize is_cpu is_cuda is_meta is_mps is_xpu "
    "is_sparse is_quantized is_nested is_mkldnn is_leaf",
    "size dim ndimension numel nelement __len__ is_floating_point is_complex element_size "
    "get_device is_inference",
)
#: These need only the shape, dtype and device of the arguments from this position on.
_LIKE = {
    **dict.fromkeys(_members("", "new_zeros new_ones new_full new_empty new_tensor"), 0),
    **dict.fromkeys(_members("", "expand_as view_as reshape_as type_as to"), 1),
}
#: These are about its gradient.
_WATCHING = _members("grad grad_fn retains_grad", "register_hook retain_grad")
#: These give a view if they can, and otherwise a copy.
_RESHAPING = _members("", "reshape reshape_as flatten contiguous")


class EdgeTensor(Lazy):
    """Stands for a tensor with a row for each edge, and records what is done to it."""

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _DESCRIBING and args and args[0].state.real is None:
            with torch._C.DisableTorchFunction():
                return func(*args, **kwargs)
        if func in _WATCHING:
            return _with_watched(func, [_watched(args[0]), *args[1:]], kwargs)
        if func is torch.autograd.grad:
            outputs, inputs = args
            args = [real(outputs, "grad"), replaced(inputs, _watched)]
            return _with_watched(func, args, real(kwargs, "grad"))
        if func in _LIKE:
            args = [*args[: _LIKE[func]], *replaced(args[_LIKE[func] :], _stand_in)]
        lazies = [each for each in tensors_in([args, kwargs]) if isinstance(each, Lazy)]
        if func in RULES and lazies:
            try:
                return _record(func, lazies, args, kwargs)
            except (Unknown, TypeError):
                pass
        return _run(func, lazies, args, kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        """From C++, as in TorchScript. Autograd has already seen the lazy tensor."""
        given: dict[int, Tensor] = {}

        def rows(lazy: Lazy) -> Tensor:
            recording = lazy.state.tape.recording
            recording.shadows.keep()
            with torch.overrides.enable_reentrant_dispatch():
                tensor = make_real(lazy, name_of_function(func))
                if func._schema.is_mutable:
                    recording.protect([tensor])
                # Autograd has counted a change of the lazy tensor, and must not count it twice.
                tensor = tensor.detach()
            given[id(tensor)] = lazy
            return tensor

        result = func(*replaced(args, rows), **replaced(kwargs or {}, rows))
        return given.get(id(result), result) if func._schema.is_mutable else result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return make_real(self, "pickle").__reduce_ex__(protocol)


def replaced(item: Any, replace: Callable[[Lazy], Any]) -> Any:
    """With each lazy tensor in it replaced. What holds none stays the same object."""
    if isinstance(item, Lazy):
        return replace(item)
    if type(item) is dict:
        values = replaced(old := list(item.values()), replace)
        return item if values is old else dict(zip(item, values, strict=True))
    if not isinstance(item, (list, tuple)):
        return item
    items = [replaced(each, replace) for each in item]
    if all(new is old for new, old in zip(items, item, strict=True)):
        return item
    return getattr(type(item), "_make", type(item))(items)


def real(item: Any, why: str = "a result") -> Any:
    """A tensor, or tuples, lists and dicts of them, with no lazy one."""
    return replaced(item, lambda lazy: make_real(lazy, why))


def _stand_in(lazy: Lazy) -> Tensor:
    return torch.empty((), dtype=lazy.dtype, device=lazy.device).expand(lazy.shape)


def _watched(lazy: Lazy) -> Tensor:
    """The tensor through which all of its gradient will go."""
    state = lazy.state
    if state.node is None or state.is_direct:
        return make_real(lazy, "a gradient")
    state.is_watched = True
    state.tape.recording.shadows.keep(watch=True)
    if state.tape.recording.is_open:
        state.tape.note("a gradient", state.value)
    return lazy


def _with_watched(func: Any, args: Args, kwargs: Kwargs) -> Any:
    with torch._C.DisableTorchFunctionSubclass():
        return func(*args, **kwargs)


def can_record(tape: Tape) -> bool:
    """Whether a step that is computed later, in the recording's modes, would be the same.

    Under `no_grad` it would be, once it is detached.
    """
    recording = tape.recording
    now = Modes.now()
    return (
        recording.is_open and now._replace(grad=now.grad or recording.modes.grad) == recording.modes
    )


def value_of(lazy: Lazy, inputs: dict[Value, Lazy]) -> Value:
    """What it holds now. Enters it in `inputs`, unless that is a real tensor."""
    state = lazy.state
    if state.is_real:
        return state.tape.leaf(make_real(lazy, "a view"), "edge")
    inputs[state.value] = lazy
    return state.value


def result_of(tape: Tape, value: Value, inputs: dict[Value, Lazy]) -> Lazy:
    if tape.recording.modes.grad and not torch.is_grad_enabled():
        value = step("detach", value)
    lazy = EdgeTensor.of(tape, value)
    shadow(lazy, inputs)
    return lazy


def of_tensor(tape: Tape, tensor: Tensor, side: str, is_private: bool = False) -> Lazy:
    known = tape.leaf(tensor, side)
    known.held.is_private |= is_private
    # Its own value, since its gradient may be asked for.
    lazy = result_of(tape, leaf(known.held, side, known.shape, known.dtype), {})
    if side == "edge":
        lazy.state.settle(tensor, is_direct=True)
    return lazy


def _record(func: Any, lazies: list[Lazy], args: Args, kwargs: Kwargs) -> Any:
    tape = lazies[0].state.tape
    if func is Tensor.detach and tape.recording.modes.grad and not torch.is_grad_enabled():
        # Only the second pass of a checkpoint detaches what it saves, so that must make no rows.
        with torch.enable_grad():
            return _record(func, lazies, args, kwargs)
    if not can_record(tape) or any(each.state.tape is not tape for each in lazies):
        raise Unknown
    first = args[0] if args else None
    is_in_place = func in IN_PLACE or kwargs.get("inplace")
    is_view = func in VIEWING and first is lazies[0]
    if (is_in_place or is_view) and torch.is_grad_enabled() != tape.recording.modes.grad:
        raise Unknown
    if func in VIEWING and not args:
        raise Unknown
    inputs: dict[Value, Lazy] = {}
    own_args, own_kwargs = replaced([args, kwargs], lambda lazy: value_of(lazy, inputs))
    if is_in_place and not _may_rebind(first):
        # Dropout that is turned off changes nothing.
        if func is not torch.nn.functional.dropout or (kwargs["training"] and kwargs["p"]):
            raise Unknown
    result = RULES[func](Scribe(tape), *own_args, **own_kwargs)
    if args and result is own_args[0]:
        return first
    if is_in_place:
        return _rebind(lazies[0], result, inputs)
    if is_view and not _is_copy(func, lazies[0], result):
        return _views(lazies[0], result, inputs, func, args[1:], kwargs)
    if isinstance(result, Value):
        return result_of(tape, result, inputs)
    return type(result)([result_of(tape, value, inputs) for value in result])


def _is_copy(func: Any, base: Lazy, result: Any) -> bool:
    """Whether PyTorch would copy, as it does to reshape a view whose strides do not allow it."""
    state = base.state
    if func not in _RESHAPING or state.view is None or state.is_real:
        return False

    def laid_out(value: Value) -> Tensor:
        if value is state.family.root:
            return torch.empty(2, *value.shape, device="cpu")
        return RUN[value.op](laid_out(value.args[0]), *value.args[1:])

    with _disable_current_modes():
        rows = laid_out(state.value)
        made = rows.contiguous() if func is Tensor.contiguous else rows.reshape(2, *result.shape)
        return made.data_ptr() != rows.data_ptr()


def _may_rebind(target: Any) -> bool:
    return isinstance(target, Lazy) and target.state.is_alone and not target.state.is_real


def _rebind(lazy: Lazy, value: Value, inputs: dict[Value, Lazy]) -> Lazy:
    """A change in place that no other tensor can see."""
    old = lazy.state.value
    if value.shape != old.shape or not torch.can_cast(dtype_of(value.dtype), dtype_of(old.dtype)):
        raise Unknown
    lazy.state.become(value if value.dtype == old.dtype else step("cast", value, old.dtype))
    shadow(lazy, inputs, is_again=True)
    return lazy


def _views(
    base: Lazy, result: Any, inputs: dict[Value, Lazy], func: Any, rest: Args, kwargs: Kwargs
) -> Any:
    state = base.state
    is_one = isinstance(result, Value)
    if state.is_real:
        made = func(make_real(base, "a view"), *rest, **kwargs)
        views = [of_tensor(state.tape, each, "edge") for each in ([made] if is_one else made)]
        return views[0] if is_one else tuple(views)
    anchor(base)
    before = state.view

    def view_at(position: int) -> View:
        def view(root: Tensor) -> Tensor:
            tensor = root if before is None else before(root)
            # The rows that were made for us may have other strides than PyTorch's would.
            made = (Tensor.reshape if func is Tensor.view else func)(tensor, *rest, **kwargs)
            return made if is_one else made[position]

        return view

    views = [result_of(state.tape, value, inputs) for value in ([result] if is_one else result)]
    for position, each in enumerate(views):
        each.state.become(each.state.value, state.family, view_at(position))
    return views[0] if is_one else tuple(views)


def _run(func: Any, lazies: list[Lazy], args: Args, kwargs: Kwargs) -> Any:
    """On real tensors, as if nothing had been recorded."""
    name = name_of_function(func)
    for lazy in lazies:
        recording = lazy.state.tape.recording
        if not recording.is_open or Modes.now() != recording.modes:
            recording.shadows.keep()
    # In `e += f(e)`, what is about to be computed must not save the `e` that will change.
    for each in written_by(func, args, kwargs):
        if isinstance(each, Lazy) and each.state.real is not None:
            each.state.tape.recording.protect([each.state.real])
    own_args = args[:1] if func is Tensor.__deepcopy__ else args
    real_args, real_kwargs = real([own_args, kwargs], name)
    written = written_by(func, real_args, real_kwargs)
    for recording in {lazy.state.tape.recording for lazy in lazies} if written else ():
        recording.protect(written)
    result = func(*real_args, *args[len(own_args) :], **real_kwargs)
    for lazy in lazies:
        if any(lazy.state.real is each for each in written):
            _after_change(lazy)
        # Whoever gets back the tensor they gave may rely on that, as autograd does.
        result = lazy if result is lazy.state.real else result
    return result


def _after_change(lazy: Lazy) -> None:
    """Its real tensor has a new history, which code that we cannot see must find too."""
    state = lazy.state
    tensor = state.real
    assert tensor is not None
    state.is_direct = True
    with torch._C.DisableTorchFunction():
        is_alike = tensor.shape == lazy.shape and name_of(tensor.dtype) == state.value.dtype
    if is_alike and tensor.requires_grad and torch.is_grad_enabled():
        state.tape.recording.shadows.attach(lazy, [tensor], lambda grads: grads, is_again=True)
        state.node = own_node(lazy)
