"""Scatter-reduce for NumPy and PyTorch, exact to the bit on request.

>>> import numpy as np, omnatomic as oa
>>> oa.scatter(np.array([1.0, 2.0, 4.0]), np.array([0, 1, 0]))
array([5., 2.])

Importing this package does not import PyTorch. The modules `torch_scatter`, `pyg` and
`distributed` do, and are imported by name, as `xarray` is.
"""

from . import _registration
from ._functions import scatter, segment, softmax
from ._histogram import histogram, histogram_edges
from ._native import __version__, empty_cache
from ._plan import Plan
from ._threads import get_num_threads, set_num_threads

__all__ = [
    "Plan",
    "__version__",
    "empty_cache",
    "get_num_threads",
    "histogram",
    "histogram_edges",
    "scatter",
    "segment",
    "set_num_threads",
    "softmax",
]

_registration.register_with_torch()
