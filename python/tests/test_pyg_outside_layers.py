"""Layers as researchers write them. Their author had read the manual, and not the recorder."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from pyg_layers import compare, learned
from torch import nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter, softmax

from omnatomic._lazy import blocks
from omnatomic.pyg import _sizes, accelerate, unfused

NODES, EDGES, WIDTH = 50, 600, 48


@pytest.fixture(autouse=True)
def small_graphs_run_as_large_ones(monkeypatch):
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)
    monkeypatch.setattr(blocks, "NUMBERS", 2000 * WIDTH)


def mlp(inputs, width):
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.LayerNorm(width)
    )


class MeshGraphNetBlock(MessagePassing):
    def __init__(self, width):
        super().__init__(aggr="sum")
        self.edge_mlp = mlp(3 * width, width)
        self.node_mlp = mlp(2 * width, width)

    def forward(self, x, edge_index, edge_attr):
        edge_attr = self.edge_updater(edge_index, x=x, edge_attr=edge_attr)
        received = self.propagate(edge_index, edge_attr=edge_attr, size=(x.size(0), x.size(0)))
        return x + self.node_mlp(torch.cat([x, received], dim=-1)), edge_attr

    def edge_update(self, x_i, x_j, edge_attr):
        return edge_attr + self.edge_mlp(torch.cat([x_i, x_j, edge_attr], dim=-1))

    def message(self, edge_attr):
        return edge_attr


class EGNNLayer(MessagePassing):
    def __init__(self, width):
        super().__init__()
        self.phi_e = nn.Sequential(
            nn.Linear(2 * width + 1, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.phi_inf = nn.Sequential(nn.Linear(width, 1), nn.Sigmoid())
        self.phi_x = nn.Sequential(
            nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 1, bias=False)
        )
        self.phi_h = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, h, pos, edge_index):
        return self.propagate(edge_index, h=h, pos=pos)

    def message(self, h_i, h_j, pos_i, pos_j):
        offset = pos_i - pos_j
        squared = (offset**2).sum(dim=-1, keepdim=True)
        m = self.phi_e(torch.cat([h_i, h_j, squared], dim=-1))
        shift = offset / (torch.sqrt(squared + 1e-8) + 1) * self.phi_x(m)
        return m * self.phi_inf(m), shift

    def aggregate(self, inputs, index, dim_size=None):
        m, shift = inputs
        return scatter(m, index, 0, dim_size, reduce="sum"), scatter(
            shift, index, 0, dim_size, reduce="mean"
        )

    def update(self, aggregated, h, pos):
        m, shift = aggregated
        return h + self.phi_h(torch.cat([h, m], dim=-1)), pos + shift


class SchNetFilter(MessagePassing):
    def __init__(self, width, gaussians=32, cutoff=5.0):
        super().__init__(aggr="add")
        self.cutoff = cutoff
        self.gamma = 0.5 / (cutoff / (gaussians - 1)) ** 2
        self.register_buffer("centres", torch.linspace(0, cutoff, gaussians))
        self.filter1 = nn.Linear(gaussians, width)
        self.filter2 = nn.Linear(width, width)
        self.lin_in = nn.Linear(width, width, bias=False)
        self.lin_out = nn.Linear(width, width)

    def forward(self, h, pos, edge_index):
        return h + self.lin_out(self.propagate(edge_index, h=self.lin_in(h), pos=pos))

    def message(self, h_j, pos_i, pos_j):
        distance = (pos_i - pos_j).norm(dim=-1)
        basis = torch.exp(-self.gamma * (distance.unsqueeze(-1) - self.centres).pow(2))
        weight = self.filter2(F.softplus(self.filter1(basis)) - math.log(2))
        envelope = (
            0.5
            * (torch.cos(distance * math.pi / self.cutoff) + 1)
            * (distance < self.cutoff).to(h_j.dtype)
        )
        return h_j * weight * envelope.view(-1, 1)


class GraphTransformerLayer(MessagePassing):
    def __init__(self, width, edge_width, heads=4, dropout=0.1):
        super().__init__(aggr="add", node_dim=0)
        self.heads, self.head_width, self.dropout = heads, width // heads, dropout
        self.qkv = nn.Linear(width, 3 * width)
        self.edge_key = nn.Linear(edge_width, width, bias=False)
        self.edge_bias = nn.Linear(edge_width, heads)
        self.out = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x, edge_index, edge_attr):
        q, k, v = self.qkv(x).view(-1, 3, self.heads, self.head_width).unbind(dim=1)
        out = self.propagate(edge_index, q=q, k=k, v=v, edge_attr=edge_attr)
        return self.norm(x + self.out(out.flatten(1)))

    def message(self, q_i, k_j, v_j, edge_attr, index, ptr, size_i):
        e = self.edge_key(edge_attr).view(-1, self.heads, self.head_width)
        score = torch.einsum("ehd,ehd->eh", q_i, k_j + e) / math.sqrt(
            self.head_width
        ) + self.edge_bias(edge_attr)
        attention = softmax(score, index, ptr, size_i)
        attention = F.dropout(attention, p=self.dropout, training=self.training)
        return attention.unsqueeze(-1) * (v_j + e)


class Forces(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.filter = SchNetFilter(width)

    def forward(self, h, pos, edge_index):
        energies = self.filter(h, pos, edge_index).tanh().sum(dim=-1)
        (gradient,) = torch.autograd.grad(energies.sum(), pos, create_graph=True)
        return energies, -gradient


class EdgeProducts(MessagePassing):
    def forward(self, x, edge_index):
        return self.edge_updater(edge_index, x=x)

    def edge_update(self, x_i, x_j):
        return x_i * x_j


def pair(layer):
    return layer.double(), accelerate(copy.deepcopy(layer))


def graph():
    """With no loops, at which a distance has no second derivative, and one node with no edges."""
    source = torch.randint(NODES - 1, (EDGES,))
    return torch.stack([source, (source + torch.randint(1, NODES - 1, (EDGES,))) % (NODES - 1)])


#: What `unfused` says of a layer that returns a row for each edge.
RETURNED = {"": f"a result made a tensor of shape [edges, {WIDTH}]"}


def test_a_meshgraphnet_block_makes_only_the_rows_that_it_returns():
    layers = pair(MeshGraphNetBlock(WIDTH))
    compare(layers, learned(NODES, WIDTH), graph(), learned(EDGES, WIDTH), twice=True)
    assert unfused(layers[1]) == RETURNED


def test_returned_rows_are_named_though_no_step_is_given_them():
    layers = pair(EdgeProducts())
    compare(layers, learned(NODES, WIDTH), graph())
    assert unfused(layers[1]) == RETURNED


def test_an_egnn_layer():
    layers = pair(EGNNLayer(WIDTH))
    compare(layers, learned(NODES, WIDTH), learned(NODES, 3), graph(), twice=True)
    assert unfused(layers[1]) == {}


def test_a_schnet_filter_that_learns_from_forces():
    layers = pair(Forces(WIDTH))
    compare(layers, learned(NODES, WIDTH), learned(NODES, 3), graph())
    assert unfused(layers[1]) == {}


def test_a_graph_transformer_with_edge_features_and_dropout():
    layers = pair(GraphTransformerLayer(WIDTH, 16))
    compare(layers, learned(NODES, WIDTH), graph(), learned(EDGES, 16), twice=True)
    assert unfused(layers[1]) == {}
