"""Tensors on a card give the CPU's results and gradients. With no card, the stand-in plays one."""

import contextlib
import os

import pytest
import torch
from random_expressions import REDUCTIONS, check_seed, edges_of
from stand_in import Card

import omnatomic as oa
from omnatomic import _edges as E
from omnatomic import torch_scatter

STAND_IN = "OMNATOMIC_STAND_IN" in os.environ
pytestmark = pytest.mark.skipif(not (STAND_IN or torch.cuda.is_available()), reason="no card")
needs_stand_in = pytest.mark.skipif(not STAND_IN, reason="it counts the driver's calls")
needs_card = pytest.mark.skipif(STAND_IN, reason="it needs a real card, and PyTorch's CUDA")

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
    "reduce", "sum mean max nanmin argmax count var logsumexp softmax first last arglast".split()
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


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod"])
@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32])
def test_integers_are_widened(agree, dtype, reduce):
    def both(src, index):
        return oa.scatter(src, index, reduce=reduce), oa.Plan(index).reduce(src, reduce)

    agree(both, torch.randint(256, [ITEMS]).to(dtype), index())


def test_a_wider_out(agree):
    def mean(src, index):
        return oa.scatter(src, index, reduce="mean", out=torch.ones(BINS, device=src.device))

    agree(mean, torch.randn(ITEMS).bfloat16(), index(), rtol=1e-2)


@pytest.mark.parametrize("reduce", ["var", "std"])
def test_a_spread_far_from_zero(agree, reduce):
    src = torch.randn(ITEMS) + 1e6
    agree(lambda src, index: oa.scatter(src, index, reduce=reduce), src, index())

    def weighted(src, weight, index):
        return oa.Plan(index).gather_reduce(src, weight, reduce)

    agree(weighted, src, torch.full([ITEMS], 0.7), index())


def test_a_softmax_of_few_items_in_many_bins(agree):
    agree(oa.softmax, torch.randn(ITEMS), index() * 2**28)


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

    monkeypatch.setattr(omnatomic.pyg._sizes, "FEWEST_VALUES", 0)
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
        narrow = torch.tensor([200, 100, 7], dtype=torch.uint8, device=device)
        totals = narrow.roll(1)
        with pytest.raises(OverflowError, match="uint8"):
            oa.scatter(narrow, bad, out=totals)
        with pytest.raises(OverflowError, match="uint8"):
            oa.Plan(bad).reduce(narrow, out=totals)
        assert totals.tolist() == [7, 200, 100]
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
        plan.reduce(src, "any")
        assert asked() == 0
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


def step(function, src, index):
    """A result and its gradient."""
    result = function(src, index)
    return result.detach(), torch.autograd.grad(result.sin().sum(), src)[0]


def one_shot(reduce, dim):
    return lambda src, index: oa.scatter(
        src.movedim(0, dim), index, dim, dim_size=BINS, reduce=reduce
    )


#: What the manual says that a CUDA graph captures with no plan.
CAPTURED = pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "max"])


@needs_stand_in
@CAPTURED
@pytest.mark.parametrize("dim", [0, 1])
def test_a_one_shot_step_under_capture_makes_no_plan(on_card, stand_in, monkeypatch, reduce, dim):
    arguments = one_shot(reduce, dim), (torch.rand(ITEMS, 3) + 0.5).requires_grad_(), index()
    expected = step(*arguments)
    with on_card():
        step(*arguments)
        monkeypatch.setattr(stand_in, "is_capturing", True)
        torch.testing.assert_close(step(*arguments), expected, rtol=1e-4, atol=1e-4)


@needs_stand_in
def test_a_plan_keeps_what_a_capture_has_used(on_card, stand_in, monkeypatch):
    with on_card():
        plan = oa.Plan(torch.tensor([0, 0]), source=torch.tensor([1, 0]))
        # The last call would have to make a plan, which raises, if that of two rows had gone.
        calls = [(2, False), (2, True), *[(rows, False) for rows in range(3, 12)], (2, True)]
        for rows, is_capturing in calls:
            monkeypatch.setattr(stand_in, "is_capturing", is_capturing)
            assert plan.gather_reduce(torch.arange(float(rows))).tolist() == [1]


def captured(work):
    """A graph of `work`, after a warm-up on a side stream, and the results that a replay writes."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work()
    return graph, results


def assert_same_step(got, function, src, index):
    expected = step(function, src.detach().cpu().requires_grad_(), index.cpu())
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4, check_device=False)


@needs_card
@CAPTURED
@pytest.mark.parametrize("dim", [0, 1])
def test_a_replay_of_a_one_shot_step_reads_the_new_inputs(reduce, dim):
    src, bins = torch.ones(ITEMS, 3, device="cuda", requires_grad=True), index().cuda()
    graph, results = captured(lambda: step(one_shot(reduce, dim), src, bins))
    for _ in range(2):
        src.detach().uniform_(0.5, 1.5)
        bins.copy_(index())
        graph.replay()
        assert_same_step(results, one_shot(reduce, dim), src, bins)


def attention(plan, x):
    return plan.gather_reduce(x, plan.softmax(plan.edge_dot(x[:BINS], x)), "mean")


def plan_of(edges):
    return oa.Plan(edges[0], BINS, source=edges[1])


def planned_attention(x, edges):
    return attention(plan_of(edges), x)


def edges():
    return torch.stack([index(), torch.randint(ROWS, [ITEMS])])


@needs_card
def test_a_replay_of_a_planned_step_reads_the_new_values():
    x, ends = torch.randn(ROWS, 4, device="cuda", requires_grad=True), edges().cuda()
    plan = plan_of(ends)
    graph, results = captured(lambda: step(lambda x, _: attention(plan, x), x, ends))
    for rows in range(ROWS + 1, ROWS + 9):
        plan.gather_reduce(torch.ones(rows, 4, device="cuda"))
        x.detach().normal_()
        graph.replay()
        assert_same_step(results, planned_attention, x, ends)


@needs_card
def test_a_bad_index_fails_a_replay(run_script):
    """In another process, since the failure ends the CUDA context, as one of PyTorch's own does."""
    script = """
        import os, torch, omnatomic as oa
        src, index = torch.ones(3, device="cuda"), torch.tensor([0, 1, 1], device="cuda")
        oa.scatter(src, index, dim_size=2)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = oa.scatter(src, index, dim_size=2)
        graph.replay()
        print(result.tolist(), flush=True)
        index[2] = 2
        try:
            graph.replay()
            torch.cuda.synchronize()
        except RuntimeError:
            print("failed", flush=True)
        os._exit(0)
    """
    lines = run_script(script).splitlines()
    assert (lines[0], lines[-1]) == ("[1.0, 2.0]", "failed")


@needs_card
def test_a_call_on_a_side_stream_comes_after_that_streams_work():
    x, ends = torch.randn(ROWS, 4, device="cuda"), edges().cuda()
    plan, late = plan_of(ends), torch.zeros_like(x, requires_grad=True)
    step(lambda x, _: attention(plan, x), late, ends)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # On any other stream, the calls would read zeros.
        torch.cuda._sleep(200_000_000)
        late.detach().copy_(x)
        planned = step(lambda x, _: attention(plan, x), late, ends)
        unplanned = oa.scatter(late.detach(), ends[0, :ROWS], dim_size=BINS)
    torch.cuda.synchronize()
    assert_same_step(planned, planned_attention, x, ends)
    expected = x.new_zeros(BINS, 4).index_add(0, ends[0, :ROWS], x)
    torch.testing.assert_close(unplanned, expected)


@needs_card
def test_a_second_card():
    if torch.cuda.device_count() < 2:
        pytest.skip("it needs two cards")
    x, ends = torch.randn(ROWS, 4, device="cuda:1", requires_grad=True), edges().to("cuda:1")
    results = step(planned_attention, x, ends)
    assert {each.device for each in results} == {x.device} and torch.cuda.current_device() == 0
    assert_same_step(results, planned_attention, x, ends)
    with pytest.raises(TypeError, match=r"is on \w+:1: expected \w+:0"):
        plan_of(ends).gather_reduce(x.to("cuda:0"))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_expression(on_card, seed):
    with on_card() as device:
        check_seed(seed, device)


@pytest.mark.parametrize("reduce", [*REDUCTIONS, "logsumexp", "last"])
def test_the_gradients_of_a_weighted_reduction(agree, reduce):
    def weighted(x, weight, target, source):
        plan = oa.Plan(target, BINS - 1, source=source, ignore_index=2)
        return plan.gather_reduce(x, weight, reduce)

    agree(weighted, torch.randn(ROWS, 2, 3), torch.randn(ITEMS, 2), *edges())


WIDTH = 32


def features(**options):
    return torch.randn(ROWS, 2, WIDTH, dtype=torch.float64, **options)


def message(form, graph, x):
    """An expression of `[ROWS, 2, WIDTH]` features, and its reductions."""
    own, other = E.operand(x, "target"), E.operand(x, "source")
    if form == "copy":
        return other, ["mean"]
    if form == "several":
        return own + other, ["mean", "min", "max", "sum"]
    if form == "elementwise":
        return E.relu(own - other), ["sum"]
    if form == "dot":
        logits = E.sum_over(own * other, 1) / WIDTH
    else:
        logits = E.leaky_relu(E.operand(x[..., :1], "target") + E.operand(x[..., 1:2], "source"))
    return other * E.edge_softmax(graph, logits) * 0.5, ["sum"]


def passed(form, graph, x):
    return sum(E.edge_reduce(graph, *message(form, graph, x)))


FORMS = pytest.mark.parametrize("form", ["copy", "several", "dot", "added", "elementwise"])


@FORMS
def test_an_expression_that_fits_a_kernel_makes_no_row_for_each_edge(agree, on_card, form):
    x, ends = features(), edges()
    agree(lambda x, ends: passed(form, edges_of(*ends, ROWS), x), x, ends)
    saved = []
    hooks = (lambda tensor: saved.append(tensor.numel()) or tensor), (lambda tensor: tensor)
    with on_card() as device, torch.autograd.graph.saved_tensors_hooks(*hooks):
        x, graph = x.to(device).requires_grad_(), edges_of(*ends.to(device), ROWS)
        passed(form, graph, x)
    assert (max(saved, default=0) < ITEMS * WIDTH) == (form != "elementwise")


@needs_stand_in
@FORMS
def test_a_step_of_an_expression_can_be_captured(on_card, stand_in, monkeypatch, form):
    x, ends = features(requires_grad=True), edges()
    expected = step(lambda x, graph: passed(form, graph, x), x, edges_of(*ends, ROWS))
    with on_card():
        arguments = (lambda x, graph: passed(form, graph, x)), x, edges_of(*ends, ROWS)
        step(*arguments)
        monkeypatch.setattr(stand_in, "is_capturing", True)
        # No step may wait for a value, as these two operators would on a card.
        with torch.profiler.profile() as profile:
            got = step(*arguments)
    assert not {"aten::item", "aten::nonzero"} & {event.name for event in profile.events()}
    torch.testing.assert_close(got, expected)


@needs_card
@FORMS
def test_a_replay_of_an_expression_reads_the_new_values(form):
    x, ends = features(device="cuda", requires_grad=True), edges().cuda()
    graph = edges_of(*ends, ROWS)
    replayed, results = captured(lambda: step(lambda x, _: passed(form, graph, x), x, ends))
    x.detach().normal_()
    replayed.replay()
    assert_same_step(results, lambda x, ends: passed(form, edges_of(*ends, ROWS), x), x, ends)
