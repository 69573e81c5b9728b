"""Small layers, as PyG has them and accelerated, and the comparison of the two."""

import copy
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves
from torch_geometric import nn

from omnatomic.pyg import _passing, accelerate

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
    """Within it, `.called` says whether any message passing has run on a plan."""
    return mock.patch.object(_passing, "edges_of", wraps=_passing.edges_of)


def compare(
    layers: tuple[Any, ...],
    *arguments: Any,
    fused: bool | None = True,
    twice: bool = False,
    **options: Any,
) -> None:
    """`fused` is the path that the second must take, lest PyG be held against itself unawares."""
    flat = tree_leaves((arguments, options))
    inputs = [each for each in flat if isinstance(each, Tensor) and each.requires_grad]
    seen = []
    for layer in layers:
        torch.manual_seed(1)
        with engine() as run:
            result = layer(*arguments, **options)
        assert fused is None or run.called == (fused and layer is layers[1])
        run.reset_mock()
        outs = [each for each in tree_leaves(result) if each.requires_grad]
        sources = [*inputs, *layer.parameters()]
        grads = [torch.randn(out.shape, dtype=out.dtype) for out in outs]
        found = torch.autograd.grad(
            outs, sources, grads, create_graph=twice, materialize_grads=True
        )
        total = sum(each.square().sum() for each in found)
        is_curved = twice and total.requires_grad
        second = [torch.zeros_like(each) for each in sources]
        if is_curved:
            second = list(torch.autograd.grad(total, sources, materialize_grads=True))
        seen.append((result, found, second))
    assert_close(seen[1], seen[0])


MLP = lambda: torch.nn.Sequential(torch.nn.Linear(WIDTH, 4), torch.nn.Tanh())  # noqa: E731
FIVE: list[Make] = [
    lambda: nn.GCNConv(WIDTH, 4),
    lambda: nn.SAGEConv(WIDTH, 4),
    lambda: nn.GINConv(MLP(), eps=0.3, train_eps=True),
    lambda: nn.GATConv(WIDTH, 4, heads=3),
    pna,
]
