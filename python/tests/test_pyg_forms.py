"""The forms that message passing takes: aggregations, kinds of graph, and layers of one's own."""

import copy
import threading
from unittest import mock

import pytest
import torch
from pyg_layers import EDGES, FIVE, NODES, WIDTH, compare, engine, graph, learned, pair
from torch.nn import Linear
from torch.nn.utils import parametrizations, parametrize
from torch.testing import assert_close
from torch_geometric import EdgeIndex, nn
from torch_geometric.nn import aggr
from torch_geometric.utils import scatter, softmax

from omnatomic import _lazy
from omnatomic.pyg import _sizes, accelerate, unfused

#: Rows of this width count as wide.
WIDE = 20


@pytest.fixture(autouse=True)
def small_graphs_are_fused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)


class Difference(nn.MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return (x_j - x_i / 2).tanh() + 1


DEGREES = torch.tensor([1, 2, 5, 3])
AGGREGATIONS = {
    "mul": lambda: "mul",
    "var": lambda: "var",
    "std": lambda: "std",
    "half of std's gradient": lambda: aggr.StdAggregation(semi_grad=True),
    "softmax": lambda: aggr.SoftmaxAggregation(0.5, learn=True, channels=WIDE),
    "half of softmax's gradient": lambda: aggr.SoftmaxAggregation(semi_grad=True),
    "power mean": lambda: aggr.PowerMeanAggregation(1.5, learn=True),
    "several": lambda: ["sum", "std", "softmax", "max", "var"],
    "projected": lambda: aggr.MultiAggregation(
        ["mean", "min"], mode="proj", mode_kwargs={"in_channels": WIDE, "out_channels": 3}
    ),
    "scaled": lambda: aggr.DegreeScalerAggregation(["mean", "max"], ["attenuation"], DEGREES),
    "variance preserving": aggr.VariancePreservingAggregation,
    "attentional": lambda: aggr.AttentionalAggregation(Linear(WIDE, 1)),
}


@pytest.mark.parametrize("name", AGGREGATIONS)
def test_an_aggregation(name) -> None:
    layers = pair(lambda: Difference(AGGREGATIONS[name]()))
    compare(layers, learned(NODES, WIDE), graph(), twice=name != "mul")
    assert unfused(layers[1]) == {}


def test_an_aggregation_that_needs_the_rows_is_named() -> None:
    layers = pair(lambda: Difference(["sum", "median"]))
    compare(layers, learned(NODES, WIDE), graph())
    assert list(unfused(layers[1])) == [""]


class Attention(nn.MessagePassing):
    """It calls PyG's helpers by names of its own module, and keeps its weights."""

    def __init__(self, **options):
        super().__init__(node_dim=0, **options)
        self.edge = Linear(3, WIDE)
        self.weights = None

    def forward(self, x, edge_index, edge_attr):
        scores = self.edge_updater(edge_index, x=x, edge_attr=edge_attr)
        return self.propagate(edge_index, x=x, scores=scores), scores

    def edge_update(self, x_i, x_j, edge_attr):
        return (x_i * (x_j + self.edge(edge_attr))).sum(-1)

    def message(self, x_j, scores, index, size_i):
        self.weights = softmax(scores, index, num_nodes=size_i)
        dropped = torch.nn.functional.dropout(self.weights, 0.3, self.training)
        return x_j * dropped.unsqueeze(-1)

    def aggregate(self, inputs, index, dim_size):
        most = scatter(inputs, index, 0, dim_size, "max")
        return most + scatter(inputs, index, dim_size=dim_size)


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_a_layer_of_ones_own(flow) -> None:
    layers = pair(lambda: Attention(flow=flow))
    compare(layers, learned(NODES, WIDE), graph(), learned(EDGES, 3), twice=True)
    assert unfused(layers[1]) == {}
    assert type(layers[1].weights) is torch.Tensor
    assert_close(layers[1].weights, layers[0].weights)


def test_the_operator_that_needs_the_rows_is_named() -> None:
    class Sorted(Difference):
        def message(self, x_j):
            return x_j.cumsum(0)

    class BySource(Difference):
        def aggregate(self, inputs, edge_index_j, dim_size):
            return scatter(inputs, edge_index_j, 0, dim_size)

    class Unsized(Difference):
        def aggregate(self, inputs, index):
            return scatter(inputs, index, reduce="mean")

    class Widened(Difference):
        def message(self, x_j):
            return torch.copysign(x_j.sum(1, keepdim=True), x_j.new_ones(2 * WIDE))

    kinds = {Sorted: "cumsum", BySource: "scatter", Widened: "copysign", Unsized: ""}
    for kind, operator in kinds.items():
        layers = pair(kind)
        compare(layers, learned(NODES, WIDE), graph())
        assert unfused(layers[1]).get("", "").startswith(operator)
        assert bool(unfused(layers[1])) == bool(operator)


def test_rows_that_forward_makes_are_named() -> None:
    class Given(nn.MessagePassing):
        def forward(self, x, edge_index, rows=None):
            rows = x[edge_index[1]] if rows is None else rows.view(-1, WIDE)
            return self.propagate(edge_index, x=x, rows=rows)

        def message(self, x_j, rows):
            return x_j * rows

    layers = pair(Given)
    compare(layers, learned(NODES, WIDE), graph())
    assert unfused(layers[1]) == {"": "its forward made rows, a tensor of shape [edges, 20]"}
    compare(layers, learned(NODES, WIDE), graph(), rows=learned(EDGES, 2, WIDE // 2))
    assert unfused(layers[1]) == {}


class Weighted(nn.MessagePassing):
    def forward(self, h, edge_index, norm):
        return self.propagate(edge_index, h=h, norm=norm)

    def message(self, h_j, norm):
        return norm.view(-1, 1) * h_j


class Divided(Weighted):
    def message(self, h_j, norm):
        return norm.view(-1, 1) / h_j


class OfTarget(Weighted):
    def message(self, h_i, norm):
        return norm.view(-1, 1) * h_i


class Updated(Weighted):
    def update(self, inputs):
        return inputs + 1


@pytest.mark.parametrize("learns", [False, True])
@pytest.mark.parametrize(
    ("kind", "reduce"),
    [(Weighted, each) for each in ["sum", "mean", "min"]]
    + [(each, "sum") for each in [Divided, OfTarget, Updated]],
)
def test_only_a_scaled_row_goes_unrecorded(kind, reduce, learns) -> None:
    layers = pair(lambda: kind(reduce))
    norm = learned(EDGES).requires_grad_(learns)
    with mock.patch.object(_lazy, "gather", wraps=_lazy.gather) as recorded:
        compare(layers, learned(NODES, WIDE), graph(), norm, twice=True)
    assert recorded.called == (kind is not Weighted)


def test_a_size_that_disagrees_is_pygs_error() -> None:
    for layer in pair(FIVE[1]):
        with pytest.raises(ValueError, match="expected size 13"):
            layer(learned(NODES, WIDTH), graph(), size=(NODES, NODES + 1))


def test_what_a_layer_returns_has_rows() -> None:
    """The next step of an optimiser would otherwise change it."""
    for make in [nn.GATConv, nn.GATv2Conv, nn.TransformerConv]:
        layers = pair(lambda make=make: make(WIDTH, 4, heads=2, dropout=0.3))
        arguments = learned(NODES, WIDTH), graph()
        compare(layers, *arguments, return_attention_weights=True)
        _, (_, weights) = layers[1](*arguments, return_attention_weights=True)
        assert not _lazy.is_lazy(weights)


@pytest.mark.parametrize("order", [None, "row", "col"])
@pytest.mark.parametrize("make", [*FIVE[:2], FIVE[3]])
def test_an_edge_index(make, order) -> None:
    edges = EdgeIndex(graph().contiguous(), sparse_size=(NODES, NODES))
    edges = edges.sort_by(order)[0] if order else edges
    layers = pair(make)
    x = learned(NODES, WIDTH)
    with engine() as recorded:
        got = layers[1](x, edges)
    expected = layers[0](x, edges.as_tensor())
    assert recorded.called
    assert_close(got, expected)
    assert_close(*[torch.autograd.grad(out.sin().sum(), x) for out in (got, expected)])
    assert unfused(layers[1]) == {}


@pytest.mark.parametrize("make", [*FIVE[:2], Difference])
def test_batches_of_features(make) -> None:
    layers = pair(make)
    compare(layers, learned(3, NODES, WIDTH), graph())
    assert bool(unfused(layers[1])) == (make is Difference)


KINDS = [("user", "buys", "item"), ("item", "sells", "user"), ("user", "knows", "user")]


def shop():
    x = {"user": learned(NODES, WIDTH), "item": learned(5, WIDTH)}
    edges = {
        (a, name, b): torch.stack([torch.randint(len(x[end]), (EDGES,)) for end in (a, b)])
        for a, name, b in KINDS
    }
    return x, edges


def test_hetero_conv() -> None:
    convs = [nn.SAGEConv(WIDTH, 4), nn.GATv2Conv(WIDTH, 4, add_self_loops=False), FIVE[0]()]
    layers = pair(lambda: nn.HeteroConv(dict(zip(KINDS, convs, strict=True))))
    compare(layers, *shop())
    assert unfused(layers[1]) == {}


@pytest.mark.parametrize("is_first", [False, True])
def test_to_hetero(is_first) -> None:
    model = nn.GraphSAGE(WIDTH, 4, num_layers=2).double()
    metadata = ["user", "item"], KINDS
    plain = nn.to_hetero(model, metadata)
    fused = nn.to_hetero(accelerate(model), metadata) if is_first else copy.deepcopy(plain)
    fused.load_state_dict(plain.state_dict())
    compare((plain, fused if is_first else accelerate(fused)), *shop())
    assert unfused(fused) == {}


def test_a_parametrized_layer() -> None:
    layers = FIVE[3]().double(), FIVE[3]().double()
    layers[1].load_state_dict(layers[0].state_dict())
    for layer in layers:
        parametrizations.weight_norm(layer, "att_src")
    accelerate(layers[1])
    compare(layers, learned(NODES, WIDTH), graph())
    x, edges = learned(NODES, WIDTH), graph()
    parametrize.remove_parametrizations(layers[1], "att_src")
    with engine() as recorded:
        assert_close(layers[1](x, edges), layers[0](x, edges))
    assert recorded.called


def test_other_code_and_other_threads_get_pygs_functions() -> None:
    """PyG's count of so many halves overflows, and an accelerated model's does not."""
    ones = torch.ones(70_000, dtype=torch.float16)
    index = torch.zeros(70_000, dtype=torch.int64)
    totals = []

    def total():
        totals.append(scatter(ones, index, reduce="mean").item() == 1)

    class Model(torch.nn.Module):
        def forward(self):
            total()
            thread = threading.Thread(target=total)
            thread.start()
            thread.join()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        accelerate(Model())()
    total()
    assert totals == [True, False, False]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_plain_model_can_still_be_scripted() -> None:
    x, edges = learned(NODES, WIDTH), graph()
    for make in [*FIVE[:3], lambda: nn.AGNNConv()]:
        plain, _ = pair(make)
        assert_close(torch.jit.script(plain)(x, edges), plain(x, edges))
