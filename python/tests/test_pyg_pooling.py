"""Pooling, aggregations and norms in an accelerated model, against PyG's."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import pytest
import torch
from pyg_running import running
from torch import Tensor
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn, utils

from omnatomic import _native
from omnatomic.pyg import _sizes, accelerate

ITEMS, GRAPHS = 30, 7


@pytest.fixture(autouse=True)
def no_threshold(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 0)


@contextlib.contextmanager
def uses_engine(expected: bool) -> Iterator[None]:
    """Lest PyG be held against itself unawares."""
    with (
        mock.patch.object(_native, "run", wraps=_native.run) as run,
        mock.patch.object(_native, "edges", wraps=_native.edges) as edges,
    ):
        yield
    assert (run.called or edges.called) == expected


def batch() -> Tensor:
    """Out of order. Graph 1 is empty and graph 2 has one node."""
    index = torch.tensor([0, 3, 4, 5])[torch.randint(4, (ITEMS,))]
    index[:2] = torch.tensor([5, 2])
    return index


def derivatives(function: Callable[[Tensor], Tensor], x: Tensor, *others: Tensor) -> Any:
    """The result, and gradients of both orders."""
    x = x.clone().requires_grad_()
    out = function(x)
    weights = torch.linspace(-1, 2, out.numel()).view_as(out)
    first = torch.autograd.grad((out.sin() * weights).sum(), [x, *others], create_graph=True)
    second = torch.autograd.grad(first[0].square().sum(), [x, *others], materialize_grads=True)
    return out, first, second


FUNCTIONS: list[Callable[[Tensor, Tensor], Tensor]] = [
    *(
        lambda x, index, name=name: utils.scatter(x, index, dim_size=GRAPHS, reduce=name)
        for name in ["sum", "add", "mean", "max", "min", "amax"]
    ),
    utils.softmax,
    lambda x, index: utils.softmax(src=x, index=index, num_nodes=GRAPHS),
]


@pytest.mark.parametrize("shape", [(), (3,), (2, 9)])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_scatter_and_softmax(function: Any, shape: tuple[int, ...]) -> None:
    # With ties, and with extremes of zero, which PyG shares with the zero that it starts from.
    x = torch.randint(-1, 2, (ITEMS, *shape)).double()
    index = batch()
    with uses_engine(False):
        expected = derivatives(lambda x: function(x, index), x)
    with uses_engine(True):
        got = derivatives(lambda x: running()(function, x, index), x)
    assert_close(got, expected)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_nan_stays_in_its_bin(function: Any) -> None:
    x = torch.randn(ITEMS, 3, dtype=torch.float64)
    x[0, 1] = torch.nan
    index = batch()
    got = derivatives(lambda x: running()(function, x, index), x)[:2]
    assert_close(got, derivatives(lambda x: function(x, index), x)[:2], equal_nan=True)


@pytest.mark.parametrize("pool", [nn.global_add_pool, nn.global_mean_pool, nn.global_max_pool])
def test_global_pooling(pool: Any) -> None:
    model = running()
    x = torch.randn(ITEMS, 20, dtype=torch.float64)
    index = batch()
    for _ in range(2):
        with uses_engine(True):
            got = derivatives(lambda x: model(pool, x, index), x)
        assert_close(got, derivatives(lambda x: pool(x, index), x))
        index.numpy()[7:12] = 1
    jacobians = [
        torch.autograd.functional.jacobian(function, x, vectorize=True)
        for function in [lambda x: model(pool, x, index), lambda x: pool(x, index)]
    ]
    assert_close(*jacobians)


def test_what_the_engine_does_not_take_is_pygs(monkeypatch: pytest.MonkeyPatch) -> None:
    model = running()
    x = torch.randn(ITEMS, ITEMS)
    index = batch()
    for arguments in [
        (x, index, 1),
        (x.long(), index),
        (x[:0], index[:0]),
        (x, index, 0, 9, "mul"),
    ]:
        with uses_engine(False):
            assert_close(model(utils.scatter, *arguments), utils.scatter(*arguments))
    with uses_engine(False):
        torch.func.grad(lambda x: model(utils.scatter, x, index).sum())(x)
    for function in [utils.scatter, utils.softmax]:
        for bad in [index - 1, index[1:]]:
            with pytest.raises(RuntimeError):
                model(function, x, bad)
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1 << 17)
    with uses_engine(False):
        model(utils.scatter, x, index)


@pytest.mark.parametrize("dtype", [None, torch.int64, torch.float64])
def test_degree(dtype: Any) -> None:
    index = batch()
    for nodes in [None, GRAPHS]:
        with uses_engine(True):
            got = running()(utils.degree, index, nodes, dtype)
        assert_close(got, utils.degree(index, nodes, dtype))


@pytest.mark.parametrize("fewest", [0, 1 << 30])
def test_halves_count_in_float32_at_any_size(fewest: int, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", fewest)
    index = torch.zeros(1024, dtype=torch.int64)
    x = torch.full((1024, 2), 3, dtype=torch.bfloat16, requires_grad=True)
    mean = running()(nn.global_mean_pool, x, index)
    assert mean.dtype == x.dtype and mean.tolist() == [[3, 3]]
    assert torch.autograd.grad(mean.sum(), x)[0].unique().tolist() == [1 / 1024]
    assert running()(utils.degree, index, dtype=x.dtype).tolist() == [1024]


NORMS: list[Callable[[int], torch.nn.Module]] = [
    nn.GraphNorm,
    nn.InstanceNorm,
    lambda width: nn.InstanceNorm(width, affine=True, track_running_stats=True),
    nn.LayerNorm,
    lambda width: nn.LayerNorm(width, affine=False),
    lambda width: nn.PairNorm(2.0),
    lambda width: nn.PairNorm(2.0, scale_individually=True),
    lambda width: nn.MeanSubtractionNorm(),
]
AGGREGATIONS: list[Callable[[int], torch.nn.Module]] = [
    lambda width: nn.MultiAggregation(["sum", "mean", "min", "max", "std"]),
    lambda width: nn.SoftmaxAggregation(learn=True),
    lambda width: nn.AttentionalAggregation(torch.nn.Linear(width, 1)),
]


def pair(make: Any, width: int = 5) -> tuple[Any, Any]:
    plain = make(width).double()
    for parameter in plain.parameters():
        parameter.data.add_(torch.rand_like(parameter) / 2)
    return plain, accelerate(copy.deepcopy(plain))


@pytest.mark.parametrize("make", NORMS + AGGREGATIONS)
def test_a_module(make: Any) -> None:
    modules = pair(make)
    x = torch.randn(ITEMS, 5, dtype=torch.float64) + 3
    index = batch()
    seen = []
    for module in modules:
        with uses_engine(module is modules[1]):
            found = derivatives(lambda x, f=module: f(x, index), x, *module.parameters())
        seen.append((found, module.state_dict(), module.eval()(x, index)))
    assert_close(seen[1], seen[0], rtol=1e-6, atol=1e-6, equal_nan=True)


@pytest.mark.parametrize("make", NORMS)
def test_a_norms_other_arguments(make: Any) -> None:
    plain, fused = pair(make)
    x = torch.randn(ITEMS, 5, dtype=torch.float64)
    index = batch()
    for arguments in [(x,), (x, index, GRAPHS)]:
        assert_close(fused(*arguments), plain(*arguments))
    assert_close(fused.state_dict(), plain.state_dict())
    for arguments in [(x, index, 3), (x, index - 1), (x, index[1:])]:
        with pytest.raises(RuntimeError):
            fused(*arguments)


def test_a_norms_result_can_be_changed_and_has_a_vectorised_jacobian() -> None:
    x = torch.randn(ITEMS, 2, dtype=torch.float64)
    index = batch()
    jacobians = [
        torch.autograd.functional.jacobian(lambda x, f=norm: f(x, index).relu_(), x, vectorize=True)
        for norm in pair(nn.GraphNorm, 2)
    ]
    assert_close(*jacobians)


@pytest.mark.parametrize("make", NORMS[:4])
def test_a_norm_far_from_zero_of_halves_and_under_a_checkpoint(make: Any) -> None:
    plain, fused = pair(make)
    fused.float()
    for module in (plain, fused):
        getattr(module, "mean_scale", torch.ones(1)).data.fill_(1)
    x = torch.randn(ITEMS, 5) + 1000
    index = batch()
    got = derivatives(lambda x: checkpoint(fused, x, index, use_reentrant=False), x)[:2]
    expected = derivatives(lambda x: plain(x, index), x.double())[:2]
    assert_close(got, expected, rtol=0.01, atol=0.01, check_dtype=False)
    x = torch.randn(ITEMS, 5).bfloat16()
    expected = plain(x.double(), index)
    assert fused(x, index).dtype == plain.float()(x, index).dtype
    assert_close(fused(x, index).double(), expected, rtol=0.01, atol=0.01)
