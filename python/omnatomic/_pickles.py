"""What a pickled plan holds.

Version 1 was the arguments of `Plan`, as they were. Version 2 has a checksum, and holds the index
and the source as bytes: PyTorch would send a tensor to another process as a handle to shared
memory, which is dead by the time a spawned worker opens it.
"""

import zlib
from typing import Any

import numpy as np

from ._kinds import kind_of

VERSION = 2
_WORD = "<i8"
#: The words in one `bytes`. The protocol that `torch.save` uses has none longer than 4 GiB.
_PIECE = 1 << 24


def state_of(index: Any, size: int | None, source: Any, ignore: int | None) -> dict[str, Any]:
    kind = kind_of(index)
    state = {
        "version": VERSION,
        "index": _pieces(kind.to_numpy(index)),
        "dim_size": size,
        "source": None if source is None else _pieces(kind.to_numpy(source)),
        "ignore_index": ignore,
        # An empty tensor carries the device, which `torch.load` may be told to change.
        "beside": None if isinstance(index, np.ndarray) else kind.memory.empty(index, [0], None),
    }
    return state | {"checksum": _checksum(state)}


def arguments_of(state: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `Plan` that make it again."""
    arguments = dict(state)
    version = arguments.pop("version", None)
    if version == 1:
        return arguments
    if version != VERSION:
        raise ValueError(f"the pickled plan has version {version}: expected 1 or {VERSION}")
    try:
        is_whole = arguments.pop("checksum") == _checksum(state)
    except (KeyError, TypeError):
        is_whole = False
    if not is_whole:
        raise ValueError("the pickled plan is damaged: its checksum does not match")
    beside = arguments.pop("beside")
    for name in ["index", "source"]:
        if arguments[name] is not None:
            words = np.frombuffer(b"".join(arguments[name]), _WORD)
            arguments[name] = kind_of(beside).convert(words, name, beside)
    return arguments


def _pieces(vector: Any) -> list[bytes]:
    words = vector.astype(_WORD, copy=False)
    return [words[start : start + _PIECE].tobytes() for start in range(0, len(words), _PIECE)]


def _checksum(state: dict[str, Any]) -> int:
    index = state["index"]
    source = state["source"]
    form = state["dim_size"], state["ignore_index"], source is None, state["beside"] is None
    checksum = zlib.crc32(repr(form).encode())
    for piece in [*index, *(source or [])]:
        checksum = zlib.crc32(piece, checksum)
    return checksum
