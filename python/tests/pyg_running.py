"""An accelerated model that runs any function, for the tests of what PyG's functions then do."""

from collections.abc import Callable
from typing import Any

import torch

from omnatomic.pyg import accelerate


class Caller(torch.nn.Module):
    def forward(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)


def running() -> torch.nn.Module:
    return accelerate(Caller())
