"""Accelerated layers against PyG's own."""

import copy
import gc
import pickle
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.testing import assert_close
from torch_geometric import nn

from omnatomic import _native
from omnatomic.pyg import _graph, _layers, accelerate, unfused

NODES, EDGES, WIDTH = 12, 40, 6
Make = Callable[[], torch.nn.Module]


@pytest.fixture(autouse=True)
def small_graphs_are_fused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_layers, "FEWEST_VALUES", 1)
    monkeypatch.setattr(_layers, "FEWEST_SORTED", 1)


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


def compare(layers: tuple[torch.nn.Module, ...], *arguments: Any, **options: Any) -> None:
    flat = torch.utils._pytree.tree_leaves((arguments, options))
    inputs = [each for each in flat if isinstance(each, Tensor) and each.requires_grad]
    seen = []
    for layer in layers:
        torch.manual_seed(1)
        result = layer(*arguments, **options)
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
OPTIONS: list[Make] = [
    lambda: nn.GCNConv(-1, 4, improved=True, bias=False, flow="target_to_source"),
    lambda: nn.GCNConv(WIDTH, 4, add_self_loops=False, aggr="mean"),
    lambda: nn.GCNConv(WIDTH, 4, normalize=False),
    lambda: nn.GCNConv(WIDTH, 4, cached=True),
    lambda: nn.SAGEConv(WIDTH, 2, "max", normalize=True, flow="target_to_source"),
    lambda: nn.SAGEConv(-1, 2, root_weight=False),
    lambda: nn.SAGEConv(WIDTH, 2, "sum", bias=False),
    lambda: nn.SAGEConv(WIDTH, 4, ["mean", "min", "std"], project=True),
    lambda: nn.SAGEConv(WIDTH, 4, ["sum", "var"], aggr_kwargs={"mode": "max"}),
    lambda: nn.GINConv(MLP(), aggr="max"),
    lambda: nn.GATConv(WIDTH, 4, 2, concat=False, dropout=0.4, residual=True, negative_slope=0.5),
    lambda: nn.GATConv((WIDTH, WIDTH), 4, add_self_loops=False, bias=False),
    lambda: pna(towers=2, train_norm=True),
    lambda: pna(towers=2, divide_input=True, pre_layers=2, post_layers=2),
    lambda: pna(aggregators=["max"], scalers=["linear"], flow="target_to_source"),
]


@pytest.mark.parametrize("make", FIVE + OPTIONS)
def test_outputs_and_gradients(make: Make) -> None:
    layers, edges = pair(make), graph()
    for edge_index in [edges, edges, graph().int() if make in FIVE[:1] else graph()]:
        compare(layers, learned(NODES, WIDTH), edge_index)
    assert unfused(layers[1]) == {}
    assert (repr(layers[1]), list(layers[1].state_dict())) == (
        repr(layers[0]),
        list(layers[0].state_dict()),
    )


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.GCNConv(WIDTH, 4, improved=True), ()),
        (lambda: nn.GCNConv(WIDTH, 4, normalize=False), (1,)),
        (lambda: nn.GATConv(WIDTH, 4, 2, edge_dim=3), (3,)),
        (lambda: nn.GATConv(WIDTH, 4, 2, edge_dim=1, fill_value=2.0), ()),
        (lambda: pna(edge_dim=3, towers=2), (3,)),
        (lambda: pna(edge_dim=3, pre_layers=2), (3,)),
    ],
)
def test_values_on_the_edges(make: Make, shape: tuple[int, ...]) -> None:
    layers, edges = pair(make), graph()
    for _ in range(2):
        compare(layers, learned(NODES, WIDTH), edges, learned(EDGES, *shape))
    assert unfused(layers[1]) == {}


@pytest.mark.parametrize("make", FIVE[1:4])
def test_bipartite_graphs(make: Make) -> None:
    layers, sources = pair(make), learned(NODES, WIDTH)
    edges = torch.stack([torch.randint(NODES, (EDGES,)), torch.randint(5, (EDGES,))])
    for x, size in [
        ((sources, learned(5, WIDTH)), None),
        ((sources, learned(20, WIDTH)), (NODES, 20)),
        ((sources, None), (NODES, 7)),
        ((sources, None), None),
    ]:
        compare(layers, x, edges, size=size)
        assert unfused(layers[1]) == {}


def test_attention_weights() -> None:
    layers, edges = pair(FIVE[3]), graph()
    compare(layers, learned(NODES, WIDTH), edges, return_attention_weights=True)


@pytest.mark.parametrize("make", FIVE)
def test_a_plan_is_kept_until_the_edges_change(make: Make, monkeypatch: pytest.MonkeyPatch) -> None:
    layers, x, edges = pair(make), learned(NODES, WIDTH), graph().contiguous()
    with torch.inference_mode():
        layers[1](x, edges)
    compare(layers, x, edges)
    with monkeypatch.context() as patch:
        patch.delattr(_native, "Plan")
        compare(layers, x, edges)
    edges[1, 9] = NODES - 1
    compare(layers, x, edges)
    edges.numpy()[0, 9] = NODES - 1  # which PyTorch does not see
    compare(layers, x, edges)
    compare(layers, learned(NODES + 3, WIDTH), edges)

    name = id(edges)
    assert name in _graph._KEPT
    del edges
    gc.collect()
    assert name not in _graph._KEPT


@pytest.mark.parametrize("make", FIVE)
def test_second_derivatives_and_autocast(make: Make) -> None:
    layers, x, edges = pair(make), learned(NODES, WIDTH), graph()
    seen = []
    for layer in layers:
        (grad,) = torch.autograd.grad(layer(x, edges).sin().sum(), x, create_graph=True)
        seen.append(torch.autograd.grad(grad.square().sum(), x))
    assert_close(*seen)
    with torch.autocast("cpu", torch.bfloat16):
        expected, got = (layer.float()(x.float(), edges) for layer in layers)
    assert_close(got, expected, atol=0.1, rtol=0.05)
    got.sum().backward()


@pytest.mark.parametrize("make", FIVE)
def test_a_bad_edge_is_an_error(make: Make) -> None:
    for side in [0, 1]:
        edges = graph()
        edges[side, 7] = NODES
        with pytest.raises((IndexError, RuntimeError), match="out of (range|bounds)"):
            pair(make)[1](learned(NODES, WIDTH), edges)


def test_what_is_not_known_stays_and_is_named() -> None:
    class Own(nn.GCNConv):
        def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
            return -x_j

    x, edges = learned(NODES, WIDTH), graph()
    for make, words in [
        (lambda: Own(WIDTH, 4), "Own has no fused form"),
        (lambda: nn.GraphConv(WIDTH, 4), "GraphConv has no fused form"),
        (lambda: nn.SAGEConv(WIDTH, 4, ["sum", "median"]), "MedianAggregation"),
        (lambda: nn.SAGEConv(WIDTH, 4, nn.aggr.StdAggregation(semi_grad=True)), "semi_grad"),
    ]:
        compare(layers := pair(make), x, edges)
        assert words in unfused(torch.nn.ModuleDict({"conv": layers[1]}))["conv"]

    layers = pair(FIVE[1])
    assert "not been accelerated" in unfused(layers[0])[""]
    compare(layers, learned(2, NODES, WIDTH), edges)
    assert "not a matrix" in unfused(layers[1])[""]
    compare(layers, x, (torch.rand(NODES, NODES) < 0.3).double().to_sparse())
    assert "not a plain dense" in unfused(layers[1])[""]
    compare(layers, x, edges[:, :0])
    assert "too small" in unfused(layers[1])[""]
    assert_close(*[torch.func.grad(lambda x, f=f: f(x, edges).sum())(x) for f in layers])
    assert "transformed" in unfused(layers[1])[""]
    for layer in layers:
        layer.register_message_forward_hook(lambda _layer, _inputs, out: 2 * out)
    compare(layers, x, edges)
    assert "hook" in unfused(layers[1])[""]


def test_a_whole_model_is_pickled_compiled_and_explained() -> None:
    plain, fused = pair(lambda: nn.GAT(WIDTH, 4, num_layers=2, heads=2))
    x, edges = learned(NODES, WIDTH), graph()
    fused = pickle.loads(pickle.dumps(fused))
    compare((plain, fused), x, edges)
    assert unfused(fused) == {}
    compare((plain, torch.compile(fused, backend="eager")), x, edges)

    from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

    for model in (plain, fused):
        set_masks(model, torch.linspace(-1, 1, EDGES).double(), edges)
    compare((plain, fused), x, edges)
    assert set(unfused(fused)) == {"convs.0", "convs.1"}
    for model in (plain, fused):
        clear_masks(model)
    compare((plain, fused), x, edges)
    assert unfused(fused) == {}


def test_a_small_graph_is_fused_once_it_has_a_plan(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_layers, "FEWEST_VALUES", EDGES * WIDTH)
    narrow, wide = (pair(lambda out=out: nn.GCNConv(WIDTH, out)) for out in (1, WIDTH))
    x, edges = learned(NODES, WIDTH), graph()
    for layers, is_fused in [(narrow, False), (wide, True), (narrow, True)]:
        compare(layers, x, edges)
        assert (unfused(layers[1]) == {}) == is_fused
