"""The functions of torch_scatter, with its conventions: changing the import is the whole port.

`dim` defaults to the last axis. Of tied extremes the first takes the whole gradient. `min` and
`max` skip NaN, and the position of an empty bin is the number of items.

For code that cannot be edited, `install` makes `import torch_scatter` find this module.
"""

import sys

from . import _scatter, _segment, composite, utils
from ._scatter import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_sum,
)
from ._segment import (
    gather_coo,
    gather_csr,
    segment_add_coo,
    segment_add_csr,
    segment_coo,
    segment_csr,
    segment_max_coo,
    segment_max_csr,
    segment_mean_coo,
    segment_mean_csr,
    segment_min_coo,
    segment_min_csr,
    segment_sum_coo,
    segment_sum_csr,
)
from .composite import scatter_log_softmax, scatter_logsumexp, scatter_softmax, scatter_std

#: The release of torch_scatter whose functions these are.
__version__ = "2.1.2"

__all__ = [
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]


def install() -> None:
    """Makes `import torch_scatter` give this module, in this process and those forked from it.

    Call it before importing the code that uses torch_scatter. It takes the place of an installed
    torch_scatter too, but names that were imported from that one earlier stay as they are.
    """
    modules = {
        "": sys.modules[__name__],
        ".scatter": _scatter,
        ".segment_coo": _segment,
        ".segment_csr": _segment,
        ".utils": utils,
        ".composite": composite,
        ".composite.logsumexp": composite,
        ".composite.softmax": composite,
        ".composite.std": composite,
    }
    sys.modules.update({f"torch_scatter{name}": module for name, module in modules.items()})
