"""A recorded message on a card: its results, and which forms make no row for each edge."""

import pytest
import torch
import torch.nn.functional as F
from messages import derivatives, softmax
from random_expressions import edges_of
from test_cuda import on_card, pytestmark, stand_in  # noqa: F401

from omnatomic import _lazy

NODES, EDGES, HEADS, WIDTH = 7, 150, 2, 16
W = HEADS * WIDTH


def heads(x):
    return x.view(-1, HEADS, WIDTH)


def added(edges, a, b, matrix):
    scores = (heads(a) * heads(matrix[0])).sum(-1) + (heads(b) * heads(matrix[1])).sum(-1)
    return softmax(F.leaky_relu(scores, 0.2), edges).unsqueeze(-1) * heads(a)


def dot(edges, a, b, matrix):
    scores = (heads(b @ matrix) * heads(a)).sum(-1) / WIDTH
    return heads(a @ matrix) * softmax(scores, edges).view(-1, HEADS, 1)


def joined(edges, a, b, matrix):
    return torch.cat([b, a], 1) @ torch.cat([matrix, matrix.t()])


#: Each message, its reductions, and whether the kernels of a plan cover it.
FORMS = {
    "copy": (lambda edges, a, b, matrix: a, ["mean"], True),
    "gate": (lambda edges, a, b, matrix: (a[:, :1] + b[:, :1]).tanh() * a, ["sum"], True),
    "added": (added, ["sum"], True),
    "dot": (dot, ["sum"], True),
    "linear": (joined, ["mean", "min", "max", "var"], True),
    "elementwise": (lambda edges, a, b, matrix: (a + b).sigmoid() * a, ["sum"], False),
    "network": (lambda edges, a, b, matrix: ((a * b) @ matrix).tanh(), ["max"], False),
    "wide scores": (
        lambda edges, a, b, matrix: softmax((a + b).relu().sum(1, keepdim=True), edges) * a,
        ["sum"],
        False,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_message_is_fused_if_it_fits_a_kernel(on_card, form):  # noqa: F811
    message, names, fits = FORMS[form]
    ends = torch.randint(NODES, [2, EDGES])
    tensors = [torch.randn(rows, W, dtype=torch.float64) / 3 for rows in (NODES, W)]
    saved = []

    def step(device):
        edges = edges_of(*ends.to(device), NODES)
        inputs = x, matrix = [each.detach().to(device).requires_grad_() for each in tensors]
        saved.clear()
        hooks = (lambda tensor: saved.append(tensor.numel()) or tensor), (lambda tensor: tensor)
        with torch.autograd.graph.saved_tensors_hooks(*hooks), _lazy.recording() as reasons:
            rows = [_lazy.gather(x, edges, side) for side in ("source", "target")]
            result = sum(_lazy.reduce(message(edges, *rows, matrix), edges, names))
        return [each.cpu() for each in derivatives(result, inputs)], reasons

    expected = step("cpu")[0]
    with on_card() as device:
        got, reasons = step(device)
    torch.testing.assert_close(got, expected)
    assert (max(saved, default=0) < EDGES * W) == (not reasons) == fits, reasons
