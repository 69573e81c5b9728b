"""When an accelerated layer runs on a plan, and when it runs PyG's own code."""

import copy
import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pytest
import torch
from pyg_layers import EDGES, FIVE, NODES, WIDTH, Make, compare, engine, graph, learned, pair
from torch import Tensor
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn

from omnatomic._torch import memory
from omnatomic.pyg import _choice, _sizes, accelerate, unfused

Change = Callable[[Any], object]


@pytest.fixture(autouse=True)
def small_graphs_are_fused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)


@pytest.fixture
def card(monkeypatch: pytest.MonkeyPatch) -> SimpleNamespace:
    """The layers choose as they would on a GPU, and then run on the CPU."""
    card = SimpleNamespace(is_capturing=False)
    monkeypatch.setattr(memory, "is_on_gpu", lambda _: True)
    monkeypatch.setattr(memory, "is_captured", lambda _: card.is_capturing)
    monkeypatch.setattr(_sizes, "GPU_FACTOR", 100 * EDGES)
    return card


def doubled(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return functools.wraps(method)(lambda *a, **k: 2 * method(*a, **k))


def replacing(name: str, part: Callable[[Any], Any] = lambda layer: layer) -> Change:
    return lambda layer: setattr(part(layer), name, doubled(getattr(part(layer), name)))


def double_output(_module: Any, _inputs: Any, out: Tensor) -> Tensor:
    return 2 * out


def double_first(_module: Any, tensors: Any, *_: Any) -> Any:
    return 2 * tensors[0], *tensors[1:]


METHODS = ["propagate", "message", "aggregate", "update"]
BACKWARD_HOOKS: list[Change] = [
    lambda layer: layer.aggr_module.register_full_backward_hook(double_first),
    lambda layer: layer.aggr_module.register_full_backward_pre_hook(double_first),
]
CHANGES: list[Change] = [
    *map(replacing, METHODS),
    replacing("forward", lambda layer: layer.aggr_module),
    lambda layer: layer.aggr_module.register_forward_hook(double_output),
    lambda layer: layer.aggr_module.register_forward_pre_hook(double_first),
    *BACKWARD_HOOKS,
]
OWN_CHANGES: list[tuple[Make, Change]] = [
    (FIVE[3], replacing("edge_updater")),
    (FIVE[3], replacing("edge_update")),
    (FIVE[4], lambda layer: layer.aggr_module.aggr.aggrs[1].register_forward_hook(double_output)),
    (FIVE[4], lambda layer: layer.pre_nns[0].register_forward_hook(double_output)),
    (FIVE[4], replacing("forward", lambda layer: layer.pre_nns[0][0])),
]


@pytest.mark.parametrize(("make", "change"), [(f, c) for f in FIVE for c in CHANGES] + OWN_CHANGES)
def test_a_changed_layer_keeps_its_meaning(make: Make, change: Change) -> None:
    layers = pair(make)
    for layer in layers:
        change(layer)
    compare(layers, learned(NODES, WIDTH), graph(), fused=change not in BACKWARD_HOOKS)
    assert list(unfused(layers[1])) == [""] * (change in BACKWARD_HOOKS)


def test_a_propagate_that_was_replaced_beforehand_is_named() -> None:
    layers = FIVE[1]().double(), FIVE[1]().double()
    layers[1].load_state_dict(layers[0].state_dict())
    for layer in layers:
        replacing("propagate")(layer)
    accelerate(layers[1])
    compare(layers, learned(NODES, WIDTH), graph(), fused=False)
    assert unfused(layers[1]) == {"": "its propagate has been replaced"}


@pytest.mark.parametrize(
    ("owner", "name"),
    [*((nn.SAGEConv, name) for name in [*METHODS, "forward"]), (nn.MeanAggregation, "forward")],
)
def test_a_changed_class_keeps_its_meaning(
    owner: type, name: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    layers = pair(FIVE[1])
    monkeypatch.setattr(owner, name, doubled(getattr(owner, name)))
    compare(layers, learned(NODES, WIDTH), graph())


def test_a_hook_on_all_modules_is_called() -> None:
    layers = pair(FIVE[1])
    with torch.nn.modules.module.register_module_forward_hook(double_output):
        compare(layers, learned(NODES, WIDTH), graph(), fused=False)
    compare(layers, learned(NODES, WIDTH), graph())


def test_a_pickled_model_falls_back_to_the_code_that_a_plain_one_runs(
    run_script: Callable[[str], str], tmp_path: Any
) -> None:
    """PyG generates it when a process first meets the class, and its general code differs."""
    layer = nn.SAGEConv(WIDTH, 4, flow="target_to_source")
    arguments = (torch.rand(NODES, WIDTH), torch.rand(NODES, WIDTH)), graph()
    saved = accelerate(copy.deepcopy(layer)), arguments, layer(*arguments)
    torch.save(saved, tmp_path / "saved.pt")
    script = f"""
        import torch
        layer, arguments, expected = torch.load({str(tmp_path / "saved.pt")!r}, weights_only=False)
        print(torch.allclose(layer(*arguments), expected))
    """
    assert run_script(script) == "True"


@pytest.mark.parametrize(
    ("make", "nodes", "fewest"),
    [
        (lambda: nn.SAGEConv(64, 4), 100, 1 << 12),
        (lambda: nn.SAGEConv(64, 4), 8000, 1 << 14),
        (lambda: nn.SAGEConv(64, 4, ["mean", "max"]), 4000, 1 << 13),
        (lambda: nn.GATConv(64, 16, 4, add_self_loops=False), 16000, 1 << 15),
        (lambda: nn.SAGEConv(64, 4, ["mean", "max"]), 100, 1 << 12),
        (lambda: nn.GATConv(64, 16, 4, add_self_loops=False), 100, 1 << 13),
        (lambda: nn.LEConv(64, 64), 100, 1 << 14),
    ],
)
def test_the_sizes_that_the_manual_gives(make: Make, nodes: int, fewest: int, monkeypatch) -> None:
    monkeypatch.undo()
    layers = pair(make)
    for edges in [fewest, fewest - 1, 5]:
        is_fused = edges == fewest
        compare(layers, learned(nodes, 64), torch.randint(nodes, (2, edges)), fused=is_fused)
        assert unfused(layers[1]) == ({} if is_fused else {"": _choice.TOO_SMALL})


class Checkpointed(torch.nn.Module):
    """The second layer's messages are eight times as wide as the first's."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.SAGEConv(WIDTH, 8 * WIDTH)
        self.second = nn.SAGEConv(8 * WIDTH, WIDTH)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        def both(x: Tensor) -> Tensor:
            return self.second(self.first(x, edges).tanh(), edges)

        return checkpoint(both, x, use_reentrant=False)


def test_a_checkpoint_takes_one_path_in_both_passes(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 8 * EDGES * WIDTH)
    layers = pair(Checkpointed)
    edges = graph()
    for _ in range(2):
        compare(layers, learned(NODES, WIDTH), edges)
        assert list(unfused(layers[1])) == ["first"]


def test_a_checkpoint_on_a_gpu(card: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    layers = pair(Checkpointed)
    edges = graph()
    for _ in range(2):
        compare(layers, learned(NODES, WIDTH), edges, fused=False)
    monkeypatch.setattr(_sizes, "GPU_FACTOR", 1)
    compare(layers, learned(NODES, WIDTH), graph())


def test_a_reentrant_checkpoint_is_not_a_return_of_the_edges(card: Any) -> None:
    layer = pair(FIVE[1])[1]
    edges = graph()
    for is_fused in [False, True]:
        with engine() as run:
            checkpoint(layer, learned(NODES, WIDTH), edges, use_reentrant=True).sum().backward()
        assert run.called == is_fused


@pytest.mark.parametrize("make", [*FIVE, lambda: nn.GraphSAGE(WIDTH, 4, num_layers=3)])
def test_a_gpu_plans_only_edges_that_come_back(card: Any, make: Make) -> None:
    layers = pair(make)
    x = learned(NODES, WIDTH)
    for _ in range(3):
        edges = graph()
        compare(layers, x, edges, fused=False)
    compare(layers, x, edges)
    for _ in range(2):
        edges.copy_(graph())  # the next mini-batch, in the same tensor
        compare(layers, x, edges, fused=False)
    compare(layers, x, edges)


def test_a_gpu_stops_planning_a_tensor_that_is_refilled_unseen(card: Any) -> None:
    plain, fused = pair(FIVE[1])
    x = learned(NODES, WIDTH)
    paths = []
    with torch.inference_mode():
        edges = graph()
        for _ in range(5):
            edges.copy_(graph())
            assert_close(fused(x, edges), plain(x, edges))
            paths.append(unfused(fused) == {})
    assert paths == [False, True, True, False, False]


@pytest.mark.parametrize("make", FIVE)
def test_a_capture_uses_no_plan(card: Any, make: Make, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "GPU_FACTOR", 1)
    layers = pair(make)
    edges = graph()
    compare(layers, learned(NODES, WIDTH), edges)
    card.is_capturing = True
    compare(layers, learned(NODES, WIDTH), edges, fused=False)
    assert "captured" in unfused(layers[1])[""]


class NoWaits(TorchDispatchMode):
    """Refuses what makes a host wait for its GPU: a number, or a shape, that the data decides."""

    def __torch_dispatch__(self, operator: Any, _types: Any, arguments: Any, options: Any = None):
        if operator.name().startswith(("aten::index.", "aten::index_put")):
            waits = any(each is not None and each.dtype == torch.bool for each in arguments[1])
        else:
            tags = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
            waits = not tags.isdisjoint(operator.tags)
        assert not waits, operator
        return operator(*arguments, **(options or {}))


@pytest.mark.parametrize("make", [*FIVE, lambda: nn.GCNConv(WIDTH, 4, improved=True, aggr="max")])
def test_a_capture_never_waits(card: Any, make: Make) -> None:
    card.is_capturing = True
    layer = pair(make)[1]
    x = learned(NODES, WIDTH)
    edges = graph()
    with NoWaits():
        layer(x, edges).sum().backward()
    compare(pair(make), x, edges, fused=False)
    edges[1, 7] = NODES
    with pytest.raises((IndexError, RuntimeError, ValueError), match="out of|invalid|Found ind"):
        layer(x, edges)


@pytest.mark.parametrize(
    ("make", "elements"), [(FIVE[1], NODES * WIDTH), (lambda: nn.GCNConv(WIDTH, 50), NODES * 50)]
)
def test_arrays_too_large_for_a_gpus_plan(
    card: Any, make: Make, elements: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(_sizes, "GPU_FACTOR", 1)
    layers = pair(make)
    for most in [elements, elements - 1]:
        monkeypatch.setattr(_sizes, "MOST_ELEMENTS", most)
        compare(layers, learned(NODES, WIDTH), graph(), fused=most == elements)
