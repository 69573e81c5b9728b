"""What the recorder knows, and where it puts the work."""

import math
import random

import pytest
import torch
import torch.nn.functional as F
from messages import (
    EDGES,
    SOURCES,
    TARGETS,
    WIDTH,
    compare,
    graph,
    lazily,
    learned,
    softmax,
)
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from omnatomic._lazy import blocks

W = WIDTH


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "NUMBERS", 200 * W)
    monkeypatch.setattr(blocks, "_ROWS", 16)


torch.manual_seed(0)
VECTOR = learned(W)
MATRIX = learned(W, W)
TALL = learned(10, 3 * W)
BY_HEAD = learned(3, 4, 5)
TABLE = learned(2, W)
PARAMETERS = VECTOR, MATRIX, TALL, BY_HEAD, TABLE


def heads(x):
    return x.view(-1, 3, 4)


def in_place(a, b, e):
    total = a + b
    total *= e
    total.add_(a, alpha=2).clamp_(min=-1)
    return F.leaky_relu_(F.relu(total.view(-1, 2, 6) - 0.5, inplace=True) - 1)


# Each has `a` from the source, `b` from the target and `e` from the edge.
KNOWN = {
    "arithmetic": lambda a, b, e: (2 - a) * b / (3 + e * e) - 1 / (2 + (a - b).abs()) + (-e),
    "powers": lambda a, b, e: (a * b) ** 2 + 2 ** (a - b) + ((a + b).square() + 1).rsqrt(),
    "power of a tensor": lambda a, b, e: ((a * b).abs() + 1).pow(VECTOR),
    "logarithms": lambda a, b, e: ((a * b).abs() + 1).log2() + (a * e).tanh().expm1().log1p(),
    "trigonometry": lambda a, b, e: (a + b).sin() * (a - e).cos() + torch.atan2(a, b),
    "where": lambda a, b, e: torch.where((a > b) & ~(e <= 0) | (a == 0), a * e, 0.5),
    "masks": lambda a, b, e: (a + b).masked_fill(e < 0, 2.0) * (a >= e) + (a != b).double(),
    "clamps": lambda a, b, e: (a + b).clamp(-1, 1) + (a - e).clamp_min(0) + a.clamp(max=b),
    "extremes": lambda a, b, e: torch.maximum(a, b) + torch.min(a, e) + (a * b).amax(1, True),
    "max along": lambda a, b, e: heads(a * b).max(dim=-1).values + heads(a + e).min(2)[1],
    "lerp": lambda a, b, e: torch.lerp(a, b, e.sigmoid()) + torch.addcmul(a, b, e, value=2),
    "in place": in_place,
    "dots": lambda a, b, e: heads(a) * (heads(a) * heads(b)).sum(-1, keepdim=True),
    "sum of heads": lambda a, b, e: heads(a * b).mean(1).repeat(1, 3) + e,
    "middle axis": lambda a, b, e: (a * b).view(-1, 2, 3, 2).sum(2),
    "norms": lambda a, b, e: a * (a - b).norm(dim=-1, keepdim=True) * (b - e).norm(1, 1)[:, None],
    "norm at zero": lambda a, b, e: a * torch.linalg.norm((a - b).relu() * 0, dim=1).unsqueeze(1),
    "normalize": lambda a, b, e: F.normalize(a + b) * F.cosine_similarity(a, b).view(-1, 1),
    "distances": lambda a, b, e: a * F.pairwise_distance(a, b, keepdim=True),
    "spreads": lambda a, b, e: a * (a + b).var(1, keepdim=True) / (a * e).std(-1)[..., None],
    "softmax of a row": lambda a, b, e: F.softmax(a + b, dim=1) + (a * e).log_softmax(-1),
    "slices": lambda a, b, e: (a + b)[:, 1:11] * e[:, 0, None] + heads(a * e)[:, 1, 2:3],
    "chunks": lambda a, b, e: math.prod((a * b).chunk(2, -1)) + (a + e).split([6, 6], 1)[1],
    "unbind": lambda a, b, e: torch.stack(heads(a * b).unbind(1)[::-1], dim=2).flatten(1),
    "joins": lambda a, b, e: torch.cat([a, e, a * b], dim=-1)[:, 5:30].unflatten(1, (5, -1)),
    "permute": lambda a, b, e: heads(a * b).transpose(1, 2).reshape(a.size(0), -1) + e.flip([1]),
    "expand": lambda a, b, e: (a * b)[:, None].expand(-1, 2, -1) * TABLE,
    "interleave": lambda a, b, e: (a + b)[:, :4].repeat_interleave(3, dim=1) * e.clone(),
    "outer": lambda a, b, e: a.unsqueeze(2) * b.unsqueeze(1),
    "three axes": lambda a, b, e: a.view(-1, 2, 3, 2) * b[:, :3].reshape(-1, 1, 3, 1),
    "likes": lambda a, b, e: torch.ones_like(a * b) * a + a.new_ones(W) * VECTOR.expand_as(b),
    "detach": lambda a, b, e: (a * b).detach() * a + b.detach(),
    "casts": lambda a, b, e: (a * b).float().to(a.dtype) + (a * 3).long() * b.type_as(e),
    "linear of a join": lambda a, b, e: F.linear(torch.cat([b, a - b, e], 1), TALL).tanh(),
    "two linears": lambda a, b, e: F.linear(F.linear(a + e, MATRIX, VECTOR), MATRIX, VECTOR).sin(),
    "linear last": lambda a, b, e: F.linear((a * b).relu(), MATRIX, VECTOR) - a,
    "scaled linear": lambda a, b, e: heads(a + F.linear(e, MATRIX, VECTOR)) * heads(b)[:, :, :1],
    "dot with a map": lambda a, b, e: (heads(b) * heads(a - F.linear(e, MATRIX, VECTOR))).sum(-1),
    "matrix by type": lambda a, b, e: heads(a)[:, :1] @ BY_HEAD[(e[:, 0] > 0).long() - 1],
    "thin linears": lambda a, b, e: ((a * b) @ MATRIX[:, :2]).tanh() @ MATRIX[:2] * e,
    "vector": lambda a, b, e: a * ((a * b) @ VECTOR).sigmoid().unsqueeze(-1),
    "from the left": lambda a, b, e: MATRIX[:5, :3] @ heads(a * b),
    "own matrix": lambda a, b, e: (
        torch.bmm(a[:, None, :3], heads(b * e)) + heads(a) @ b[:, :4, None]
    ),
    "two matrices": lambda a, b, e: heads(a) @ heads(b).transpose(1, 2),
    "filter": lambda a, b, e: (
        a[:, None, :1] @ F.linear(e[:, :2].tanh(), MATRIX[:, :2], VECTOR).view(-1, 1, W)
    ),
    "einsum dot": lambda a, b, e: torch.einsum("ehd,ehd->eh", heads(a), heads(b)),
    "einsum map": lambda a, b, e: torch.einsum("...i,ij->...j", a * b, MATRIX).tanh(),
    "einsum heads": lambda a, b, e: torch.einsum("ehd,hdk->ehk", heads(a * e), BY_HEAD),
    "cross": lambda a, b, e: torch.cross(a[:, :3], b[:, :3], dim=1),
    "layer norm": lambda a, b, e: F.layer_norm(a * b, (W,), VECTOR, VECTOR),
    "batch norm": lambda a, b, e: F.batch_norm(a * b, *TABLE.detach().abs(), VECTOR, VECTOR),
    "glu": lambda a, b, e: F.glu(torch.cat([a * b, e], 1)),
    "prelu": lambda a, b, e: F.prelu(a + b, VECTOR) + F.prelu(a - e, VECTOR[:1]),
    "lookups": lambda a, b, e: (
        TABLE[(e[:, 0] > 0).long()] * a + F.embedding((b[:, 0] > 0).long(), TABLE)
    ),
    "dropout": lambda a, b, e: F.dropout(a * b, 0.3) * F.dropout(e[:, :1].clone(), 0.5),
}
ACTIVATIONS = [
    *(nn.ReLU(), nn.LeakyReLU(0.3, inplace=True), nn.ELU(0.7), nn.SELU(), nn.CELU(0.5), nn.SiLU()),
    *(nn.GELU(), nn.GELU("tanh"), nn.Mish(), nn.Softplus(2, 3), nn.LogSigmoid(), nn.Hardtanh()),
    *(nn.ReLU6(), nn.Hardswish(), nn.Softsign(), nn.Tanh(), nn.Sigmoid(), nn.Softshrink()),
]


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_function_makes_no_wide_tensor(name):
    # PyTorch's own second derivative of a norm at 0 is NaN.
    orders = 1 if name == "norm at zero" else 2
    assert compare(KNOWN[name], *PARAMETERS, orders=orders) == []


@pytest.mark.parametrize("act", ACTIVATIONS, ids=repr)
def test_an_activation_is_recorded_with_its_corner(act):
    assert compare(lambda a, b, e: act(3 * (a + b) * (e > -1))) == []


@pytest.mark.parametrize("name", ["mean", "max", "min", "var", "prod", None])
def test_a_network_under_each_reduction(name):
    net = nn.Sequential(nn.Linear(3 * W, W), nn.Tanh(), nn.Linear(W, W), nn.LayerNorm(W)).double()

    def message(a, b, e):
        return net(torch.cat([a, b, e], 1))

    reasons = compare(message, *net.parameters(), name=name)
    assert len(reasons) == (name is None)


@pytest.mark.parametrize("name", ["sum", "max"])
def test_a_network_of_floats_runs_as_convolutions(monkeypatch, name):
    monkeypatch.setattr(blocks, "_WIDEST_FOR_ONEDNN", math.inf)
    net = nn.Sequential(nn.Linear(W, W), nn.Tanh(), nn.Linear(W, W), nn.Tanh())
    inputs = [learned(rows, W, dtype=torch.float32) for rows in (SOURCES, TARGETS, EDGES)]
    options = {"name": name, "inputs": inputs, "atol": 1e-3, "rtol": 1e-4}
    with torch.profiler.profile() as profile:
        compare(lambda a, b, e: net(torch.stack([a * b, e], 1)), *net.parameters(), **options)
    assert "aten::convolution_backward" in {event.name for event in profile.events()}


@pytest.mark.parametrize("name", ["scaled linear", "linear last", "filter"])
def test_a_map_moves_after_a_mean(name):
    assert compare(KNOWN[name], *PARAMETERS, name="mean") == []


@pytest.mark.parametrize("logits", ["dot", "network", "wide network", "each channel"])
def test_attention(logits):
    edges = graph()

    def message(a, b, e):
        hidden = F.linear((a * b).tanh(), MATRIX).tanh()
        scores = {
            "dot": heads(a * b).sum(-1, keepdim=True),
            "network": heads(hidden).sum(-1, keepdim=True),
            "wide network": heads(hidden),
            "each channel": heads(a - b),
        }[logits]
        return heads(a + e) * F.dropout(softmax(scores, edges), 0.25)

    assert compare(message, MATRIX, edges=edges) == []


class Products(TorchDispatchMode):
    """The rows of each product of matrices, and each operator of blocks."""

    def __init__(self):
        super().__init__()
        self.rows = []
        self.blocks = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if func.__name__.startswith(("mm", "addmm", "bmm")):
            self.rows.append(result.shape[-2])
        self.blocks += "edge_blocks" in func.__name__
        return result


def towers(a, b, e):
    joined = torch.cat([a.view(-1, 2, 6), b.view(-1, 2, 6)], -1)
    return torch.stack([joined[:, at] @ MATRIX for at in range(2)], dim=1)


@pytest.mark.parametrize(
    ("message", "name", "rows"),
    [
        (lambda a, b, e: (a @ MATRIX).relu() @ MATRIX * b, "max", [SOURCES] * 2),
        (lambda a, b, e: F.linear(torch.cat([b, a + b, a], 1), TALL), "max", [TARGETS, SOURCES]),
        (lambda a, b, e: (a - b) @ MATRIX, "max", [TARGETS, SOURCES]),
        (lambda a, b, e: (a * b).relu() @ MATRIX, "sum", [TARGETS]),
        (lambda a, b, e: (e @ MATRIX) * b[:, :1], "mean", [TARGETS]),
        (KNOWN["dot with a map"], "max", [TARGETS]),
        (KNOWN["matrix by type"], "max", [SOURCES]),
        (towers, "max", [TARGETS, SOURCES] * 2),
    ],
)
def test_linear_maps_run_on_the_nodes(message, name, rows):
    inputs = [learned(count, W) for count in (SOURCES, TARGETS, EDGES)]
    with Products() as products:
        lazily(graph(), message, *inputs, name)
    assert (products.rows, products.blocks) == (rows, 0)
    compare(message, *PARAMETERS, name=name)


def test_a_network_saves_no_row_for_each_edge():
    saved = []
    inputs = [learned(count, W) for count in (SOURCES, TARGETS)]

    def message(a, b, e):
        return (F.dropout((a + b).relu()) @ MATRIX).tanh()

    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        result = lazily(graph(), message, *inputs, torch.ones(EDGES), "max")
        torch.autograd.grad(result.square().sum(), inputs, create_graph=True)
    assert max(t[0].numel() * t.element_size() for t in saved if t.ndim and len(t) == EDGES) == 8


def random_message(seed, edges):
    """Steps from rows of `W` to rows of `W`, each on any two values made so far."""
    steps = [
        lambda p, q: p + q,
        lambda p, q: p - q,
        lambda p, q: p * q.tanh(),
        lambda p, q: p / (q * q + 1),
        lambda p, q: F.leaky_relu(p) * 0.7 + 0.1,
        lambda p, q: F.silu(p + VECTOR),
        lambda p, q: torch.where(p > 0.2, q, -p),
        lambda p, q: F.linear(p, MATRIX, VECTOR) / 3,
        lambda p, q: F.linear(torch.cat([p, q - p], -1), torch.cat([MATRIX, MATRIX.t()], 1)) / 4,
        lambda p, q: (heads(p) * heads(q).mean(-1, keepdim=True)).flatten(1),
        lambda p, q: torch.cat([p[:, 5:], q[:, :5]], 1),
        lambda p, q: torch.stack([p, q], 1)[:, 1],
        lambda p, q: F.layer_norm(p + VECTOR, (W,)),
        lambda p, q: p * (q @ VECTOR).sigmoid()[:, None],
        lambda p, q: heads(p).transpose(1, 2).reshape(-1, W),
        lambda p, q: p.clone().mul_(q.sin()),
        lambda p, q: F.dropout(p, 0.2),
        lambda p, q: p - q.mean(0),
        lambda p, q: p.roll(1, 1),
        lambda p, q: softmax(p, edges) * q,
        lambda p, q: (softmax(heads(p * q).sum(-1), edges)[..., None] * heads(q)).flatten(1),
        lambda p, q: (heads(p) * heads(q + q @ MATRIX)).mean(-1).tanh().repeat(1, 4),
        lambda p, q: (
            (p[:, None] @ torch.stack([MATRIX, -MATRIX])[(q[:, 0] > 0.1).long()])[:, 0] / 3
        ),
    ]

    def message(*values):
        chooser = random.Random(seed)
        values = list(values)
        for _ in range(chooser.randint(2, 9)):
            pair = chooser.choice(values[-3:]), chooser.choice(values)
            values.append(chooser.choice(steps)(*pair))
        return values[-1]

    return message


@pytest.mark.parametrize(
    "seed", [*range(40), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(40, 600))]
)
def test_a_random_message_agrees_with_its_eager_form(seed):
    name = ["sum", "mean", "var", None, "sum"][seed % 5]
    edges = graph()
    compare(random_message(seed, edges), VECTOR, MATRIX, name=name, edges=edges)
