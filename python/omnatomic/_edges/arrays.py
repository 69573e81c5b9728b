"""NumPy's arrays as a `Runner`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _engine
from .._call import Call
from . import kernel
from .graph import Edges
from .program import Output, program_of

memory = _engine.NUMPY
where = np.where


def run(edges: Edges, outputs: Sequence[Output], dtype: str, correction: float = 0.0) -> list[Any]:
    program, arrays = program_of(outputs)
    arrays = [np.require(a, None if a.dtype.kind == "f" else dtype, ["C", "A"]) for a in arrays]
    return kernel.run(kernel.Launch(program, edges, dtype, correction), arrays, memory)


def counts(edges: Edges) -> Any:
    call = Call(edges.index, edges.index, size=edges.size, reduce="count", ignore=edges.ignore)
    return _engine.reduce(call)[0][:, None, None]


def cast(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    return array.astype(dtype, copy=False)


def detach(array: NDArray[Any]) -> NDArray[Any]:
    return array
