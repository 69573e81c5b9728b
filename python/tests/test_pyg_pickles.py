"""Accelerated models that release 0.1.0 pickled, before a training step and after one."""

import pickle
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch_geometric import nn

from omnatomic.pyg import _layers, unfused

FIXTURES = Path(__file__).parent / "fixtures/models-v1"
WIDTH = 8


def plain_layers() -> torch.nn.ModuleDict:
    degrees = torch.tensor([1, 2, 5, 3])
    layers = {
        "gcn": nn.GCNConv(WIDTH, WIDTH),
        "sage": nn.SAGEConv(WIDTH, WIDTH),
        "gin": nn.GINConv(torch.nn.Linear(WIDTH, WIDTH)),
        "gat": nn.GATConv(WIDTH, WIDTH // 2, heads=2),
        "pna": nn.PNAConv(WIDTH, WIDTH, ["mean", "max"], ["amplification"], degrees),
        "cached": nn.GCNConv(WIDTH, WIDTH, cached=True),
    }
    return torch.nn.ModuleDict(layers).double()


@pytest.mark.parametrize("name", ["new", "used"])
def test_an_old_model_is_still_accelerated(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_layers, "FEWEST_VALUES", 1)
    fused = pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())
    plain = plain_layers()
    plain.load_state_dict(fused.state_dict())
    # The graph that the used model has cached.
    numbers = torch.arange(40)
    edges = torch.stack([numbers * 7 % 11, numbers * numbers % 9])
    x = torch.randn(12, WIDTH, dtype=torch.float64, requires_grad=True)

    def outcome(layer: torch.nn.Module) -> list[torch.Tensor]:
        out = layer(x, edges)
        return [out, *torch.autograd.grad(out.sin().sum(), [x, *layer.parameters()])]

    for key in plain:
        assert_close(outcome(fused[key]), outcome(plain[key]))
    assert unfused(fused) == {}
