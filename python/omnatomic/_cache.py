"""Where the engine's plans are kept between calls.

An operator takes only tensors, so it cannot be handed a plan. A `Plan` therefore *freezes* its
index and its source: it makes private copies, which never change, and enters them here. A call that
meets a frozen array runs on the plans of its entry.

An entry holds at most `MOST_PLANS`, beside those that a CUDA graph has captured. It goes when its
array does: with the `Plan`, or after the last backward pass that needs it. Where PyTorch hands over
a copy of the array, the call does without, so no result depends on an entry.
"""

import contextlib
import weakref
from collections import OrderedDict
from collections.abc import Callable

from . import _native

#: Enough for both directions of three numbers of rows.
MOST_PLANS = 6


class Entry:
    """The plans of one frozen array. A frozen index only ever meets its own source."""

    def __init__(self) -> None:
        self._recent: OrderedDict[object, _native.Plan] = OrderedDict()
        #: A CUDA graph reads the memory of these whenever it is replayed.
        self._captured: dict[object, _native.Plan] = {}

    def get(self, key: object, make: Callable[[], _native.Plan], captured: bool) -> _native.Plan:
        """The plan of `key`, made if it is not kept. The one unused for longest makes room."""
        plan = self._captured.get(key) or self._recent.get(key) or make()
        if captured:
            self._captured[key] = plan
        self._recent[key] = plan
        # Another thread may be making room too.
        with contextlib.suppress(KeyError):
            self._recent.move_to_end(key)
            if len(self._recent) > MOST_PLANS:
                self._recent.popitem(last=False)
        return plan


#: By the `id` of a frozen array, with the reference that removes it before that `id` is used again.
_ENTRIES: dict[int, tuple[Entry, weakref.ref[object]]] = {}


def entry_of(array: object) -> Entry | None:
    """`None` unless it is frozen."""
    found = _ENTRIES.get(id(array))
    return None if found is None else found[0]


def freeze(array: object, entry: Entry | None = None) -> None:
    """Enters an array that will not change. A view of a frozen one shares its `entry`."""
    key = id(array)
    remove = _ENTRIES.pop  # The module's names may be gone by the time the array is.
    reference = weakref.ref(array, lambda _: remove(key, None))
    _ENTRIES.setdefault(key, (entry or Entry(), reference))
