"""Layers that are given a sparse adjacency matrix, against PyG on the same matrix."""

from unittest import mock

import pytest
import torch
from pyg_layers import FIVE, NODES, WIDTH, compare, learned, pair, pna
from torch.nn import Linear
from torch.testing import assert_close
from torch_geometric import nn
from torch_geometric.utils import scatter, to_edge_index

from omnatomic import _native
from omnatomic.pyg import _kept, _sizes, unfused

#: Rows of this width count as wide.
WIDE = 20
LAYOUTS = pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)


@pytest.fixture(autouse=True)
def small_graphs_are_fused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)


def matrix(layout, *values, targets=NODES):
    """It is not symmetric, and its last target has no edges."""
    is_edge = torch.rand(targets, NODES) < 0.3
    is_edge[-1] = False
    dense = (torch.rand(*values, targets, NODES).double() + 0.5) * is_edge
    return dense.movedim((-2, -1), (0, 1)).to_sparse(layout=layout, dense_dim=len(values))


@LAYOUTS
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GATConv(WIDE, WIDE, heads=2, dropout=0.3),
        lambda: nn.GATv2Conv(WIDE, WIDE, heads=2),
        lambda: nn.TransformerConv(WIDE, WIDE, heads=2),
        lambda: nn.GENConv(WIDE, WIDE),
        lambda: nn.LEConv(WIDE, WIDE),
        lambda: nn.EdgeConv(Linear(2 * WIDE, WIDE)),
    ],
)
def test_outputs_and_both_orders_of_gradients(make, layout) -> None:
    layers = pair(make)
    # On CSR, PyG's own softmax has no second derivative.
    compare(layers, learned(NODES, WIDE), matrix(layout), twice=layout == torch.sparse_coo)
    assert unfused(layers[1]) == {}


@LAYOUTS
def test_a_bipartite_matrix(layout) -> None:
    layers = pair(lambda: nn.GATConv(WIDE, WIDE, add_self_loops=False))
    for targets in [learned(5, WIDE), None]:
        compare(layers, (learned(NODES, WIDE), targets), matrix(layout, targets=5))
        assert unfused(layers[1]) == {}


@LAYOUTS
def test_the_attention_comes_back_as_a_matrix(layout) -> None:
    arguments = learned(NODES, WIDE), matrix(layout)
    layers = pair(lambda: nn.GATConv(WIDE, WIDE, heads=2))
    assert_close(*[layer(*arguments, return_attention_weights=True) for layer in layers])
    assert unfused(layers[1]) == {}


@pytest.mark.parametrize(
    "make", [lambda: nn.GINEConv(Linear(WIDE, 4), edge_dim=3), lambda: pna(edge_dim=3)]
)
def test_its_values_are_the_edge_features(make) -> None:
    layers = pair(make)
    x = learned(NODES, WIDTH if isinstance(layers[0], nn.PNAConv) else WIDE)
    pattern = matrix(torch.sparse_coo, 3)
    values = pattern.values().requires_grad_()
    seen = []
    for layer in layers:
        adjacency = torch.sparse_coo_tensor(pattern.indices(), values, pattern.shape).coalesce()
        out = layer(x, adjacency)
        seen.append((out, torch.autograd.grad(out.sin().sum(), [x, values])))
    assert_close(*seen)
    assert unfused(layers[1]) == {}


class Weighted(nn.MessagePassing):
    def forward(self, x, adjacency, edge_weight=None):
        return self.propagate(adjacency, x=x, edge_weight=edge_weight)

    def message(self, x_j, edge_weight):
        return edge_weight.view(-1, 1) * x_j


# On COO, the backward pass of PyG's general `propagate` fails.
@pytest.mark.parametrize(
    ("layout", "is_generated"),
    [(torch.sparse_coo, True), (torch.sparse_csr, True), (torch.sparse_csr, False)],
)
def test_its_values_are_the_weights_unless_others_are_given(layout, is_generated) -> None:
    # PyG generates `propagate` only for a class whose source it can read.
    methods = {name: vars(Weighted)[name] for name in ["forward", "message"]}
    kind = Weighted if is_generated else type("Unread", (nn.MessagePassing,), methods)
    layers = pair(kind)
    assert (kind.propagate is not nn.MessagePassing.propagate) == is_generated
    adjacency = matrix(layout)
    for weights in [None, learned(adjacency._nnz())]:
        compare(layers, learned(NODES, WIDE), adjacency, weights)
        assert unfused(layers[1]) == {}


class WithOnes(Weighted):
    def propagate(self, adjacency, x, edge_weight):
        weights = x.new_ones(adjacency._nnz()) if edge_weight is None else edge_weight
        return super().propagate(adjacency, x=x, edge_weight=weights)


class Scaled(Weighted):
    def propagate(self, adjacency, **kwargs):
        return super().propagate(adjacency * 0.1, **kwargs)


@pytest.mark.parametrize("kind", [WithOnes, Scaled])
def test_a_propagate_of_the_users_gets_the_arguments_that_were_given(kind) -> None:
    arguments = learned(NODES, WIDE), matrix(torch.sparse_csr)
    assert_close(*[layer(*arguments) for layer in pair(kind)])


@LAYOUTS
def test_wide_values_are_not_said_to_be_made_by_the_layer(layout) -> None:
    layers = pair(lambda: nn.GINEConv(Linear(64, 4)))
    arguments = learned(NODES, 64), matrix(layout, 64)
    assert_close(*[layer(*arguments) for layer in layers])
    assert unfused(layers[1]) == {}


@LAYOUTS
def test_a_matrix_that_came_once_is_not_kept(layout) -> None:
    layer = pair(lambda: nn.GATConv(WIDE, WIDE, add_self_loops=False))[1]
    layer(learned(NODES, WIDE), matrix(layout))
    assert list(_kept._MET[layer].values()) == [None]


@LAYOUTS
def test_it_gives_the_bits_of_its_edge_list(layout) -> None:
    layer = pair(lambda: nn.GENConv(WIDE, WIDE))[1].float()
    x, adjacency = torch.randn(NODES, WIDE), matrix(layout).float()
    assert torch.equal(layer(x, adjacency), layer(x, to_edge_index(adjacency)[0].flip(0)))


def test_its_plans_are_kept_until_it_changes() -> None:
    layers = pair(lambda: nn.TransformerConv(WIDE, WIDE))
    x, adjacency = learned(NODES, WIDE), matrix(torch.sparse_csr)
    for _ in range(2):
        compare(layers, x, adjacency)
    with mock.patch.object(_native, "Plan", side_effect=AssertionError):
        compare(layers, x, adjacency)
    adjacency.col_indices()[3] += 1 if adjacency.col_indices()[3] == 0 else -1
    compare(layers, x, adjacency)


def test_what_stays_with_pyg_is_named() -> None:
    x = learned(NODES, WIDTH)
    layers = pair(FIVE[1])
    compare(layers, x, matrix(torch.sparse_coo), fused=False)
    assert "message_and_aggregate" in unfused(layers[1])[""]
    layers = pair(lambda: nn.LEConv(WIDTH, 4))
    for layer in layers:
        with pytest.raises(RuntimeError, match="uncoalesced"):
            layer(x, matrix(torch.sparse_coo).t())
    for layer in pair(lambda: nn.LEConv(WIDTH, 4, flow="target_to_source")):
        with pytest.raises(ValueError, match="Flow direction"):
            layer(x, matrix(torch.sparse_csr))


class ByACopy(nn.MessagePassing):
    def __init__(self, edit):
        super().__init__()
        self.edit = edit

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return (x_i * x_j).tanh()

    def aggregate(self, inputs, index, dim_size):
        return scatter(inputs, self.edit(index), 0, dim_size)


@pytest.mark.parametrize("edit", [torch.clone, lambda index: index.roll(1)])
def test_only_an_index_with_the_values_of_the_targets_is_fused(edit) -> None:
    layers = pair(lambda: ByACopy(edit))
    compare(layers, learned(NODES, WIDE), torch.randint(NODES, (2, 40)))
    assert (unfused(layers[1]) == {}) == (edit is torch.clone)
