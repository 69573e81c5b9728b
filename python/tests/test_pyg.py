"""Accelerated layers against PyG's own."""

import gc
import pickle
import weakref
from typing import Any

import pytest
import torch
from pyg_layers import EDGES, FIVE, MLP, NODES, WIDTH, Make, compare, graph, learned, pair, pna
from torch import Tensor
from torch.testing import assert_close
from torch_geometric import nn
from torch_geometric.nn.models.dimenet import InteractionPPBlock

from omnatomic import _native
from omnatomic._edges import Edges
from omnatomic.pyg import _kept, _passing, _sizes, accelerate, unfused


@pytest.fixture(autouse=True)
def small_graphs_are_fused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)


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
    assert name in _kept._KEPT
    del edges
    gc.collect()
    assert name not in _kept._KEPT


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
    assert unfused(layers[1]) == {}
    got.sum().backward()


@pytest.mark.parametrize("make", FIVE)
def test_a_bad_edge_is_an_error(make: Make) -> None:
    # GCN's normalisation meets it first.
    message = "out of bounds" if make is FIVE[0] else "edge_index has 12"
    for side in [0, 1]:
        edges = graph()
        edges[side, 7] = NODES
        with pytest.raises((IndexError, RuntimeError), match=message):
            pair(make)[1](learned(NODES, WIDTH), edges)


def test_what_is_not_recorded_stays_and_is_named() -> None:
    x, edges = learned(NODES, WIDTH), graph()
    layers = pair(FIVE[1])
    assert "not been accelerated" in unfused(layers[0])[""]
    compare(layers, x, edges[:, :0], fused=False)
    assert "too small" in unfused(layers[1])[""]
    assert_close(*[torch.func.grad(lambda x, f=f: f(x, edges).sum())(x) for f in layers])
    assert "transformed" in unfused(layers[1])[""]
    for layer in layers:
        layer.register_message_forward_hook(lambda _layer, _inputs, out: 2 * out)
    compare(layers, x, edges, fused=False)
    assert "hook" in unfused(layers[1])[""]


def test_a_whole_model_is_pickled_and_explained() -> None:
    plain, fused = pair(lambda: nn.GAT(WIDTH, 4, num_layers=2, heads=2))
    x, edges = learned(NODES, WIDTH), graph()
    fused = pickle.loads(pickle.dumps(fused))
    compare((plain, fused), x, edges)
    assert unfused(fused) == {}

    from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

    for model in (plain, fused):
        set_masks(model, torch.linspace(-1, 1, EDGES).double(), edges)
    compare((plain, fused), x, edges, fused=False)
    assert set(unfused(fused)) == {"convs.0", "convs.1"}
    for model in (plain, fused):
        clear_masks(model)
    compare((plain, fused), x, edges)
    assert unfused(fused) == {}


def test_what_scatters_by_itself_is_named() -> None:
    block = InteractionPPBlock(4, 2, 2, 2, 2, 1, 1, torch.tanh)
    assert "no MessagePassing layer" in unfused(accelerate(block))[""]
    model = torch.nn.ModuleDict({"conv": FIVE[0](), "block": block, "mlp": MLP()})
    assert list(unfused(accelerate(model))) == ["block"]
    assert list(unfused(accelerate(MLP()))) == [""]


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_one_weight_for_all_edges(shape: tuple[int, ...]) -> None:
    layers = pair(lambda: nn.GCNConv(WIDTH, 4, normalize=False))
    compare(layers, learned(NODES, WIDTH), graph(), learned(*shape))


@pytest.mark.parametrize("targets", [NODES, NODES + 3])
@pytest.mark.parametrize("make", [lambda: nn.SAGEConv(WIDTH, 4, root_weight=False), FIVE[2]])
def test_a_bipartite_graph_that_flows_backwards(make: Make, targets: int) -> None:
    layers = pair(make)
    for layer in layers:
        layer.flow = "target_to_source"
    is_gin = isinstance(layers[0], nn.GINConv)
    x = learned(NODES, WIDTH), None if is_gin else learned(targets, WIDTH)
    compare(layers, x, graph(), size=(NODES, targets))


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("make", FIVE)
def test_a_vectorized_jacobian(make: Make, create_graph: bool) -> None:
    layers = pair(make)
    x = learned(NODES, WIDTH)
    edges = graph()
    seen = []
    for layer in layers:
        jacobian = torch.autograd.functional.jacobian(
            lambda x, layer=layer: layer(x, edges).sin()[:2], x, create_graph, vectorize=True
        )
        second = torch.autograd.grad(jacobian.square().sum(), x) if create_graph else None
        seen.append((jacobian, second))
    assert_close(seen[1], seen[0])
    assert unfused(layers[1]) == {}


def test_a_maximum_of_zero_has_its_true_gradient() -> None:
    """PyG lets the zero with which it fills the output take half."""
    layer = accelerate(nn.GINConv(torch.nn.Identity(), aggr="max")).double()
    x = torch.tensor([[0.0], [-1], [-2]], dtype=torch.float64, requires_grad=True)
    edges = torch.tensor([[0, 1], [2, 2]])
    assert torch.autograd.gradcheck(lambda x: layer(x, edges), x)


def star(edges: int) -> Tensor:
    """Nodes 1 and 2 take turns to send to node 0."""
    return torch.stack([1 + torch.arange(edges) % 2, torch.zeros(edges, dtype=torch.int64)])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "make", [*FIVE[:2], lambda: pna(aggregators=["mean"], scalers=["attenuation"])]
)
def test_halves_at_a_node_with_more_edges_than_they_can_count(
    make: Make, dtype: torch.dtype
) -> None:
    plain, fused = pair(make)
    edges = star(70_000)
    seen = []
    for layer, own in [(plain, torch.float64), (fused, dtype)]:
        x = torch.linspace(0.1, 0.2, 3 * WIDTH).view(3, WIDTH).to(own).requires_grad_()
        out = layer.to(own)(x, edges)[0]
        seen.append((out.double(), torch.autograd.grad(out.sum(), x)[0].double()))
    assert_close(seen[1], seen[0], rtol=0.04, atol=0.01)


def test_halves_count_in_float32_without_a_plan(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1 << 20)
    layer = accelerate(nn.GINConv(torch.nn.Identity(), aggr="mean")).half()
    x = torch.tensor([[0.0], [2], [4]], dtype=torch.float16)
    assert layer(x, star(70_000))[0].item() == 3
    assert "too small" in unfused(layer)[""]


def test_plans_do_not_pile_up(monkeypatch: pytest.MonkeyPatch) -> None:
    alive: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()

    def counted(*arguments: Any) -> Edges:
        edges = Edges(*arguments)
        alive[id(edges.index)] = edges.index
        return edges

    monkeypatch.setattr(_passing, "Edges", counted)
    model = accelerate(nn.GCN(WIDTH, 4, num_layers=2))
    data = [graph() for _ in range(40)]
    for edges in data:
        model(torch.rand(NODES, WIDTH), edges)
    assert 0 < len(alive) <= _kept.RECENT
    for nodes in range(NODES, NODES + 40):
        model(torch.rand(nodes, WIDTH), data[-1])
    assert 0 < len(alive) <= 2 * _kept.RECENT
    del model
    gc.collect()
    assert not alive
