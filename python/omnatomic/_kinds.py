"""The choice between NumPy and PyTorch, made without importing PyTorch."""

import sys
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from . import _numpy
from ._call import Call
from ._engine import Memory

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from torch import Tensor

    Indices = ArrayLike | Tensor

#: A result is of the same kind as the values.
Array = TypeVar("Array", "NDArray[Any]", "Tensor")


class Runner(Protocol):
    """What takes a call next: the module `_engine`, or for tensors first `_torch.runner`."""

    def reduce(self, call: Call, /) -> list[Any]: ...

    def reduce_into(self, call: Call, out: Any, include_self: bool, /) -> None: ...

    def edge_dot(
        self, a: Any, b: Any, index: Any, source: Any, heads: int, ignore: int | None, /
    ) -> Any: ...


class Kind(Protocol):
    """How arguments become arrays of one kind: the modules `_numpy` and `_torch.kind`."""

    @property
    def runner(self) -> Runner: ...

    @property
    def memory(self) -> Memory: ...

    def convert(self, value: Any, what: str, beside: Any = None, /) -> Any:
        """An argument as this kind, copied only if it must be.

        One that was not of this kind goes to the device of `beside`.
        """

    def check_out(self, out: Any, /) -> None: ...

    def own_copy(self, index: Any, /) -> Any:
        """A copy as `int64`."""

    def has_values(self, array: Any, /) -> bool:
        """False for what only stands for a tensor, as while PyTorch is tracing."""

    def to_numpy(self, array: Any, /) -> "NDArray[Any]":
        """Its values in the host's memory, copied only if they must be."""

    def promote(self, a: Any, b: Any, /) -> tuple[Any, Any]:
        """Both with the wider dtype under autocast, and otherwise as they are."""


def kind_of(array: object) -> Kind:
    if type(array) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(array, torch.Tensor):
            # Not at the top, since it imports PyTorch.
            from ._torch import kind

            return kind
    return _numpy
