"""Tensors on a card give the CPU's results and gradients. With no card, the stand-in plays one."""

import contextlib
import os

import pytest
import torch
from stand_in import Card

import omnatomic as oa
from omnatomic import torch_scatter

STAND_IN = "OMNATOMIC_STAND_IN" in os.environ
pytestmark = pytest.mark.skipif(not (STAND_IN or torch.cuda.is_available()), reason="no card")
needs_stand_in = pytest.mark.skipif(not STAND_IN, reason="it counts the driver's calls")

ITEMS, BINS, ROWS = 200, 9, 11


@pytest.fixture(scope="module")
def stand_in():
    return Card() if STAND_IN else None


@pytest.fixture
def on_card(stand_in, monkeypatch):
    if stand_in is None:
        return lambda: contextlib.nullcontext(torch.device("cuda"))
    return lambda **options: stand_in.holding(monkeypatch, **options)


@pytest.fixture
def agree(on_card):
    """Holds a function's results and gradients on the card against those on the CPU."""

    def outcome(function, arguments, device):
        arguments = [each.detach().to(device) for each in arguments]
        leaves = [each.requires_grad_() for each in arguments if each.is_floating_point()]
        results = function(*arguments)
        results = list(results) if isinstance(results, tuple) else [results]
        assert all(result.device == arguments[0].device for result in results)
        losses = [result.float().sin().sum() for result in results if result.requires_grad]
        gradients = torch.autograd.grad(losses, leaves, allow_unused=True) if losses else []
        return [each if each is None else each.detach().cpu() for each in [*results, *gradients]]

    def check(function, *arguments, **tolerances):
        expected = outcome(function, arguments, "cpu")
        with on_card() as device:
            got = outcome(function, arguments, device)
        torch.testing.assert_close(got, expected, **({"rtol": 1e-4, "atol": 1e-4} | tolerances))

    return check


def index():
    """One bin is cut into segments, and the last is empty."""
    return torch.where(torch.rand(ITEMS) < 0.5, 2, torch.randint(BINS - 1, [ITEMS]))


@pytest.mark.parametrize(
    "reduce", ["sum", "mean", "max", "nanmin", "argmax", "count", "var", "logsumexp", "softmax"]
)
def test_a_reduction(agree, reduce):
    def both(src, index):
        return oa.scatter(src, index, reduce=reduce), oa.Plan(index).reduce(src, reduce)

    agree(both, torch.randn(ITEMS, 3), index())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_an_exact_sum_has_the_cpus_bits(agree, dtype):
    def both(src, index):
        src = src.detach()
        return oa.scatter(src, index, exact=True), oa.Plan(index).reduce(src, exact=True)

    agree(both, (torch.randn(ITEMS) * 5 ** torch.randn(ITEMS)).to(dtype), index(), rtol=0, atol=0)


def test_attention_on_a_plan(agree):
    def layer(x, target, source):
        plan = oa.Plan(target, BINS, source=source, ignore_index=0)
        return plan.gather_reduce(x, plan.softmax(plan.edge_dot(x[:BINS], x)))

    agree(layer, torch.randn(ROWS, 2, 4), index(), torch.randint(ROWS, [ITEMS]))


def test_any_layout(agree):
    def calls(src, index):
        out = torch.ones(BINS, 4, device=src.device).t()
        return (
            oa.scatter(src.t(), index, 1),
            oa.scatter(src.flatten()[1 : 1 + ITEMS], index.int()),
            oa.scatter(src, index[:, None].expand(-1, 4), reduce="argmin"),
            oa.scatter(src.detach().t(), index, 1, out=out),
            oa.scatter(src > 2, index, reduce="any"),
            oa.segment(src, index.new_tensor([3, 3, 150, 190]), reduce="mean"),
            *torch_scatter.scatter_max(src.view(4, -1), torch.stack([index, index.flip(0)] * 2)),
        )

    agree(calls, torch.randn(ITEMS, 4), index())


@pytest.mark.parametrize("name", ["GCN", "GraphSAGE", "GAT"])
def test_an_accelerated_model(agree, monkeypatch, name):
    import torch_geometric.nn

    import omnatomic.pyg

    monkeypatch.setattr(omnatomic.pyg._layers, "FEWEST_VALUES", 0)
    model = omnatomic.pyg.accelerate(getattr(torch_geometric.nn, name)(4, 4, num_layers=1))
    edges = torch.stack([torch.randint(ROWS, [ITEMS]), index()])
    agree(lambda x, edges: model.to(x.device)(x, edges), torch.randn(ROWS, 4), edges)
    assert omnatomic.pyg.unfused(model) == {}


def test_bad_input_raises_and_leaves_out_alone(on_card):
    with on_card() as device:
        src, out = torch.ones(3, device=device), torch.full([2], 7.0, device=device)
        bad = torch.tensor([1, 0, 2], device=device)
        with pytest.raises(IndexError, match="index 2 at position 2 is out of range for 2 bins"):
            oa.scatter(src, bad, out=out)
        assert out.tolist() == [7, 7]
        with pytest.raises(IndexError, match="source 2 at position 2"):
            oa.Plan(bad, source=bad).gather_reduce(out)
        with pytest.raises(ValueError, match="offset 0 at position 1 is below the one before, 1"):
            oa.segment(src, bad)
        with pytest.raises(ValueError, match="one that broadcasts"):
            oa.scatter(src[:, None], bad[:, None].expand(3, 7))
        with pytest.raises(TypeError, match="float32: expected an integer type"):
            oa.scatter(src, src)


def test_devices_do_not_mix(on_card):
    bins, plan = torch.tensor([0, 1]), oa.Plan([0, 1])
    with on_card(**({"holds": torch.is_floating_point} if STAND_IN else {})) as device:
        src = torch.ones(2, device=device)
        with pytest.raises(TypeError, match="a tensor is on the CPU: expected cuda:0"):
            oa.scatter(src, bins)
        with pytest.raises(TypeError, match="the plan is on the CPU: expected cuda:0"):
            plan.reduce(src)


def test_deterministic_mode_takes_a_plan(on_card, request):
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    with on_card() as device:
        src, bins = torch.randn(ITEMS, 3, device=device), index().to(device)
        torch.use_deterministic_algorithms(True)
        assert torch.equal(oa.scatter(src, bins), oa.Plan(bins).reduce(src))


@needs_stand_in
def test_all_memory_is_pytorchs_and_only_an_unchecked_index_waits(on_card, stand_in, monkeypatch):
    def asked():
        counts = stand_in.counts
        assert counts.launches and stand_in.allocated and not counts.allocations
        return counts.waits

    src = torch.randn(ITEMS, 4)
    with on_card():
        plan = oa.Plan(index())
        plan.reduce(src)
        assert asked() == 0 and not stand_in.shared
        oa.scatter(src, index(), dim_size=BINS, reduce="max")
        assert asked() == 1
        oa.softmax(src, index())
        assert asked() == 2

        monkeypatch.setattr(stand_in, "stream", stand_in.new_stream())
        monkeypatch.setattr(stand_in, "is_capturing", True)
        plan.reduce(src)
        assert asked() == 0 and len(stand_in.shared) == 3
        oa.scatter(src, index(), dim_size=BINS)
        assert asked() == 0
        with pytest.raises(RuntimeError, match="make a Plan first"):
            oa.softmax(src, index(), dim_size=BINS)

        def refuse(size):
            raise torch.OutOfMemoryError("no room")

        monkeypatch.setattr(stand_in, "allocate", refuse)
        with pytest.raises(torch.OutOfMemoryError, match="no room"):
            plan.reduce(src)
