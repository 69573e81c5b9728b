"""Small layers, as PyG has them and accelerated, and the comparison of the two."""

import copy
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.testing import assert_close
from torch_geometric import nn

from omnatomic import _native
from omnatomic.pyg import accelerate

NODES, EDGES, WIDTH = 12, 40, 6
Make = Callable[[], torch.nn.Module]


def graph() -> Tensor:
    """With repeated edges, repeated loops, and a node that has no edges."""
    edges = torch.randint(NODES - 1, (EDGES, 2))
    edges[:4] = torch.tensor([[1, 1], [1, 1], [2, 3], [2, 3]])
    return edges.T


def learned(*shape: int) -> Tensor:
    return torch.rand(shape, dtype=torch.float64, requires_grad=True)


def pna(**options: Any) -> torch.nn.Module:
    scalers = ["identity", "amplification", "attenuation", "linear", "inverse_linear"]
    defaults = {"aggregators": ["mean", "min", "max", "std", "sum", "var"], "scalers": scalers}
    return nn.PNAConv(WIDTH, 4, deg=torch.tensor([1, 2, 5, 3]), **(defaults | options))


def pair(make: Make) -> tuple[torch.nn.Module, torch.nn.Module]:
    plain = make().double()
    for parameter in plain.parameters():
        if not torch.nn.parameter.is_lazy(parameter):
            parameter.data.add_(torch.rand_like(parameter) / 4)  # a bias starts at 0
    return plain, accelerate(copy.deepcopy(plain))


def engine() -> Any:
    """Within it, `.called` says whether anything has run fused."""
    return mock.patch.object(_native, "run", wraps=_native.run)


def compare(layers: tuple[Any, ...], *arguments: Any, fused: bool = True, **options: Any) -> None:
    """`fused` is the path that the second must take, lest PyG be held against itself unawares."""
    flat = torch.utils._pytree.tree_leaves((arguments, options))
    inputs = [each for each in flat if isinstance(each, Tensor) and each.requires_grad]
    seen = []
    for layer in layers:
        torch.manual_seed(1)
        with engine() as run:
            result = layer(*arguments, **options)
        assert run.called == (fused and layer is layers[1])
        run.reset_mock()
        out = result[0] if isinstance(result, tuple) else result
        sources = [*inputs, *layer.parameters()]
        grad = torch.randn_like(out)
        seen.append((result, torch.autograd.grad(out, sources, grad, allow_unused=True)))
    assert_close(seen[1], seen[0])


MLP = lambda: torch.nn.Sequential(torch.nn.Linear(WIDTH, 4), torch.nn.Tanh())  # noqa: E731
FIVE: list[Make] = [
    lambda: nn.GCNConv(WIDTH, 4),
    lambda: nn.SAGEConv(WIDTH, 4),
    lambda: nn.GINConv(MLP(), eps=0.3, train_eps=True),
    lambda: nn.GATConv(WIDTH, 4, heads=3),
    pna,
]
