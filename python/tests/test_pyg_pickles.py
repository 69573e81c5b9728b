"""Copies of accelerated models, and those that release 0.1.0 pickled before a step and after."""

import copy
import io
import multiprocessing
import pickle
from pathlib import Path

import pytest
import torch
from pyg_layers import NODES, compare, engine, graph, learned, pair
from torch.testing import assert_close
from torch_geometric import nn

from omnatomic.pyg import _classes, _sizes, accelerate, unfused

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
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)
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
        with engine() as recorded:
            assert_close(outcome(fused[key]), outcome(plain[key]))
        assert recorded.called
        assert "last_obstacle" not in vars(fused[key])
    assert unfused(fused) == {}
    assert b"omnatomic.pyg._layers" not in pickle.dumps(fused)


def sequential() -> torch.nn.Module:
    steps = [(nn.GATv2Conv(WIDTH, 4), "x, e -> x"), (nn.TransformerConv(4, 4), "x, e -> x")]
    return nn.Sequential("x, e", steps)


def saved_and_loaded(model: torch.nn.Module) -> torch.nn.Module:
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("again", [copy.copy, copy.deepcopy, saved_and_loaded])
@pytest.mark.parametrize("make", [sequential, lambda: nn.GCN(WIDTH, 4, 2, jk="cat")])
def test_a_copy_is_accelerated(make, again, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)
    plain, fused = pair(make)
    for _ in range(2):
        compare((plain, fused), learned(NODES, WIDTH), graph())
        # PyG sets the `forward` of the latest `Sequential` on their class.
        nn.Sequential("x, e", [(nn.SimpleConv(), "x, e -> x")])
        fused = again(fused)
    assert repr(fused) == repr(plain)
    plain.load_state_dict(fused.state_dict())


def test_an_unknown_version_is_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    with monkeypatch.context() as patch:
        patch.setattr(_classes, "VERSION", 3)
        stored = pickle.dumps(accelerate(nn.GCNConv(2, 2)))
    with pytest.raises(ValueError, match="version 3"):
        pickle.loads(stored)


def test_an_unknown_release_of_pyg_is_left_alone(monkeypatch: pytest.MonkeyPatch) -> None:
    stored = pickle.dumps(accelerate(nn.GCNConv(2, 2)))
    old = (FIXTURES / "new.pickle").read_bytes()
    monkeypatch.setattr("torch_geometric.__version__", "2.80.0")
    for layer in [accelerate(nn.GCNConv(2, 2)), pickle.loads(stored), pickle.loads(old)["gcn"]]:
        assert type(layer) is nn.GCNConv
        assert "PyG 2.80.0" in unfused(layer)[""]


def step(model: torch.nn.Module, x: torch.Tensor, edges: torch.Tensor) -> tuple[list, dict]:
    return model(x, edges).tolist(), unfused(model)


@pytest.mark.slow
def test_a_model_crosses_to_a_spawned_process() -> None:
    plain, fused = pair(lambda: nn.GAT(64, 64, 1, v2=True))
    x = torch.rand(100, 64, dtype=torch.float64)
    edges = torch.randint(100, (2, 20_000))
    fused(x, edges)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        out, reasons = pool.apply(step, (fused, x, edges))
    assert_close(torch.tensor(out, dtype=torch.float64), plain(x, edges))
    assert reasons == {}
