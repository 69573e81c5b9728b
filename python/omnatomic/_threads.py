"""The number of threads."""

import operator
import os

from . import _native

MOST_THREADS = 4096

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.after_fork)


def set_num_threads(count: int | None) -> None:
    """Sets the threads that a call may use, for arrays and tensors alike.

    `None` restores the default. Tensors then follow `torch.get_num_threads()`, and arrays use
    every core, or `OMP_NUM_THREADS` of them.
    """
    if count is not None and not 1 <= operator.index(count) <= MOST_THREADS:
        raise ValueError(f"the thread count is {count}: expected 1 to {MOST_THREADS}")
    _native.set_num_threads(count or 0)


def get_num_threads() -> int:
    """The count that was set, or else the default for NumPy arrays."""
    return _native.get_num_threads()
