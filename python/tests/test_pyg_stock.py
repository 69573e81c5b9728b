"""Each of PyG's stock layers, accelerated, against itself as PyG runs it."""

import pytest
import torch
from pyg_layers import NODES, compare, graph, learned, pair
from stock_layers import LAYERS, NEEDS_EXTENSION, output_of
from torch.profiler import ProfilerActivity, profile
from torch_geometric import nn

from omnatomic._lazy import blocks
from omnatomic.pyg import _sizes, accelerate, unfused

QUICK = {"GATv2Conv", "TransformerConv", "GINEConv", "GENConv", "EdgeConv", "EGConv"}
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in LAYERS]
#: The layers that make a wide row for each edge, as the manual lists them.
UNFUSED = {"MeshCNNConv"}


def test_the_list_has_every_layer() -> None:
    kinds = [getattr(nn.conv, name) for name in nn.conv.__all__]
    stock = {kind.__name__ for kind in kinds if issubclass(kind, nn.MessagePassing)}
    assert stock == {*LAYERS, *NEEDS_EXTENSION, "MessagePassing"}
    assert len(LAYERS.keys() - UNFUSED) >= 45


@pytest.fixture
def in_double():
    """Some layers make tensors of the default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("in_double")
@pytest.mark.parametrize("name", NAMES)
def test_outputs_and_both_orders_of_gradients(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)
    case = LAYERS[name]
    layers = pair(lambda: case.make(8))
    arguments = case.arguments(learned(NODES, 8), graph())
    # The second call finds what the first has kept.
    for _ in range(2):
        compare(layers, *arguments, twice=True)


@pytest.mark.parametrize("name", ["GINEConv", "EdgeConv", "GENConv", "SimpleConv", "LGConv"])
def test_the_input_may_take_the_result_in_place(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)
    x, *rest = LAYERS[name].arguments(learned(NODES, 8), graph())
    gradients = []
    for layer in pair(lambda: LAYERS[name].make(8)):
        hidden = x * 1
        hidden += layer(hidden, *rest)
        gradients.append(torch.autograd.grad(hidden.sin().sum(), x))
    torch.testing.assert_close(*gradients)


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYERS)
def test_no_tensor_has_a_wide_row_for_each_edge(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    """PyTorch's profiler is the judge, and `unfused` must agree with it."""
    # A block of edges must be far smaller than this graph.
    monkeypatch.setattr(blocks, "NUMBERS", 1 << 21)
    nodes, edges, width = 200, 100_000, 32
    case = LAYERS[name]
    layer = accelerate(case.make(width))
    x = torch.rand(nodes, width, requires_grad=True)
    arguments = case.arguments(x, torch.randint(nodes, (2, edges)))
    for each in arguments[1:]:
        if isinstance(each, torch.Tensor):
            each.requires_grad_(False)  # The gradient of wide attributes is as wide as they are.
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        output_of(layer(*arguments)).sum().backward()
    largest = max(event.nbytes() for event in run.profiler.kineto_results.events())
    is_wide = largest >= edges * width * 4 * 0.9
    assert (is_wide, bool(unfused(layer))) == (name in UNFUSED,) * 2, unfused(layer)
