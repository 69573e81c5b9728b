"""What could tell a lazy tensor from a real one. Each message runs both ways, and must agree."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
import torch.nn.functional as F
from messages import (
    EDGES,
    SOURCES,
    TARGETS,
    WIDTH,
    compare,
    derivatives,
    eagerly,
    graph,
    lazily,
    learned,
    softmax,
)
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import omnatomic as oa
from omnatomic import _lazy
from omnatomic._edges import Edges
from omnatomic._lazy import blocks

W = WIDTH
torch.manual_seed(0)
MATRIX = learned(W, W)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "NUMBERS", 200 * W)
    monkeypatch.setattr(blocks, "_ROWS", 16)


def operands(dtype=torch.float64, edges=EDGES):
    return [learned(rows, W, dtype=dtype) for rows in (SOURCES, TARGETS, edges)]


def network(a, b, e):
    return (F.linear(torch.cat([a, b], 1), MATRIX.repeat(1, 2)).relu() @ MATRIX).tanh() * e


def both_ways(observe):
    """`observe(run, inputs)` gives the same with either way to run a message."""
    edges = graph()
    inputs = operands()
    seen = [
        observe(
            lambda message, *given, way=way: way(edges, message, *given),
            [each.detach().clone().requires_grad_() for each in inputs],
        )
        for way in (lazily, eagerly)
    ]
    torch.testing.assert_close(*seen)


@pytest.mark.parametrize("is_reduced", [False, True])
def test_an_escaped_tensor_keeps_its_values_and_gradient(is_reduced):
    def observe(run, inputs):
        kept = []
        weight = MATRIX.detach().clone()

        def message(a, b, e):
            kept.append((a * b + e).sin() + a.detach() @ weight)
            return kept[0] if is_reduced else a

        tables = [each * 1 for each in inputs]
        run(message, *tables)
        for table in [weight, *tables]:
            table.mul_(3)
        return derivatives(kept[0] * 2, inputs, orders=1)

    both_ways(observe)


def test_an_escaped_tensor_can_be_stored_and_used_in_any_mode():
    kept = []
    x, y, e = operands()
    edges = graph()
    lazily(edges, lambda a, b, e: kept.extend([a * b, (a + b).detach()]) or a, x, y, e)
    with torch.inference_mode():
        total = kept[0].sum()
    torch.testing.assert_close(total, (x[edges.source] * y[edges.index]).sum())
    assert torch.autograd.grad(kept[0].sum(), x)[0].any()
    for stored in (pickle.loads(pickle.dumps(kept[1])), copy.deepcopy(kept[1])):
        assert type(stored) is torch.Tensor
        torch.testing.assert_close(stored, x[edges.source] + y[edges.index])


def changed_after_use(a, b, e):
    scale = MATRIX[0] * 2
    early = a + scale + e.detach()
    scale[:5].zero_()
    return early * b + scale


def edge_changed_after_use(a, b, e):
    own = torch.ones(EDGES, W, dtype=a.dtype)
    early = (a + own) * b
    torch.add(own, 2, out=own)
    return early + own


def changed_through_view(a, b, e):
    total = a + b
    early = total + e
    total[:, :3].mul_(2)
    total[:, 5] = 1
    return total * early


def base_changed_under_view(a, b, e):
    total = a * b
    left, right = total[:, :6], total[:, 6:]
    total += e
    return left * right


def sibling_changed(a, b, e):
    whole, part = (lambda total: (total.view(-1, 3, 4), total[:, 2:]))(a + b)
    part.neg_()
    return whole


def changed_through_unknown_view(a, b, e):
    total = a + b
    early = total + 1
    total.t()[3].zero_()
    return total * early


def clone_is_not_an_alias(a, b, e):
    total = a + b
    twin = total.clone()
    again = a + b
    for each in (total, twin, again, e.clone(), torch.cat([a, e], 1)[:, W:]):
        each[::2] += 1
    return total * twin * again * e


def changed_through_detach(a, b, e):
    total = a + b
    total.detach().mul_(2)
    return total * e


def changed_without_grad(a, b, e):
    total = a + b
    with torch.no_grad():
        total += e
        scale = a * b
    return total * scale


def real_changed_by_lazy(a, b, e):
    total = torch.zeros(EDGES, W, dtype=a.dtype)
    total += a * b
    return total * e


def argument_changed(a, b, e):
    early = a + e
    a += b
    a.sigmoid_()
    return a * early


def base_changed_under_copies(a, b, e):
    total = a + b
    left = total[:, :6].contiguous()
    turned = total.view(-1, 3, 4).transpose(1, 2).flatten(1)
    still_a_view = total[:, 6:].reshape(-1, 2, 3)
    total.mul_(2)
    return torch.cat([left, still_a_view.flatten(1)], 1) * turned + total


def copy_changed_through_view(a, b, e):
    total = a + b
    left = total[:, :6].contiguous()
    left[:, :2].neg_()
    return left * total[:, :6]


def changed_through_einsum(a, b, e):
    total = (a + b).view(-1, 3, 4)
    torch.einsum("ehd->edh", total).mul_(2)
    return total.flatten(1)


def one_repeat_changed(a, b, e):
    twice = (e * 2).unsqueeze(1).repeat(1, 2, 1)
    twice[:, 0] = a
    return twice.flatten(1)


@pytest.mark.parametrize(
    "message",
    [
        base_changed_under_copies,
        copy_changed_through_view,
        changed_through_einsum,
        one_repeat_changed,
        changed_after_use,
        edge_changed_after_use,
        changed_through_view,
        base_changed_under_view,
        sibling_changed,
        changed_through_unknown_view,
        clone_is_not_an_alias,
        changed_through_detach,
        changed_without_grad,
        real_changed_by_lazy,
        argument_changed,
    ],
)
def test_changes_in_place(message):
    compare(message, MATRIX)


def test_a_residual_may_be_added_to_the_edges_in_place():
    def message(a, b, e):
        e += torch.cat([a, b, e], 1) @ MATRIX.repeat(3, 1)
        return e

    def observe(run, inputs):
        return derivatives(run(message, *(each * 1 for each in inputs)), [*inputs, MATRIX])

    both_ways(observe)


def test_a_sum_of_halves_overflows_only_if_its_messages_do():
    rows = torch.full((EDGES, W), 6e4, dtype=torch.float16)
    weight = torch.eye(W, dtype=torch.float16) / 1024
    tables = [torch.ones(count, W, dtype=torch.float16) for count in (SOURCES, TARGETS)]
    edges = graph()
    found = lazily(edges, lambda a, b, e: F.linear(a * e, weight), *tables, rows)
    counts = torch.bincount(edges.index, minlength=TARGETS)
    torch.testing.assert_close(found, (counts * 6e4 / 1024).half()[:, None].expand(-1, W))


def test_a_table_or_a_result_may_be_changed():
    def observe(run, inputs):
        x, y, e = (each * 1 for each in inputs)

        def message(a, b, own):
            x.add_(1)
            own.mul_(2)
            return a * b + own

        result = run(message, x, y, e)
        result += y
        return [e, *derivatives(result, inputs)]

    both_ways(observe)


@pytest.mark.parametrize("name", ["sum", "max", None])
@pytest.mark.parametrize(
    "message",
    [
        lambda a, b, e: a,
        lambda a, b, e: a * e[:, :1].detach(),
        lambda a, b, e: a * b,
        lambda a, b, e: a.sin() @ MATRIX + b.detach().cos() * e,
        lambda a, b, e: (a * b).sum(1, keepdim=True).tanh() * a,
        lambda a, b, e: ((a * b) @ MATRIX).tanh(),
    ],
)
def test_a_table_may_be_changed_before_the_backward_pass(message, name):
    def observe(run, inputs):
        x, y = (each * 1 for each in inputs[:2])
        result = run(message, x, y, inputs[2], name)
        x.zero_()
        y.zero_()
        return derivatives(result, inputs)

    both_ways(observe)


def test_a_change_that_pytorch_does_not_report_is_refused():
    x, y, e = (each.detach() for each in operands())

    def message(a, b, e):
        with torch._C.DisableTorchFunction():
            x.add_(1)
        return a

    with pytest.raises(RuntimeError, match="changed in place"):
        lazily(graph(), message, x, y, e)


def test_a_value_is_made_real_once():
    def message(a, b, e):
        hidden = network(a, b, e)
        return hidden.roll(1, 0) * hidden.flip(0) * hidden

    assert compare(message, MATRIX) == [f"roll made a tensor of shape [edges, {W}]"]


def test_wide_rows_that_pytorch_makes_unrecorded_are_named():
    kinds = torch.randint(2, [EDGES])
    table = learned(2, W, W)
    reasons = compare(lambda a, b, e: a[:, None] @ table[kinds], table)
    assert reasons == [f"__getitem__ made a tensor of shape [edges, {W}, {W}]"]


@pytest.mark.parametrize("scores", ["added", "dot"])
def test_a_second_step_goes_on_with_the_attention_of_the_first(scores):
    edges = graph()
    inputs = operands()[:2]

    def attend(a, b):
        return softmax(a[:, :1] + b[:, :1] if scores == "added" else (a * b).sum(1, True), edges)

    x, y = (each * 1 for each in inputs)
    with _lazy.recording():
        weights = attend(_lazy.gather(x, edges, "source"), _lazy.gather(y, edges, "target"))
    # Between the steps nothing watches.
    x.data.mul_(2)
    y.zero_()
    with _lazy.recording([weights]):
        result = _lazy.reduce(weights * _lazy.gather(x, edges, "source"), edges, "sum")
    assert not weights.state.is_real
    a = inputs[0][edges.source]
    rows = attend(a, inputs[1][edges.index]) * (a + a.detach())
    expected = oa.scatter(rows, edges.index, dim_size=TARGETS)
    torch.testing.assert_close(*[derivatives(each, inputs, 1) for each in (result, expected)])


def test_a_large_mask_of_dropout_is_the_same_each_time(monkeypatch):
    monkeypatch.setattr(_lazy.rules.layers, "_DRAWN", 7 * W)
    edges = graph()
    e = learned(EDGES, W)
    with _lazy.recording():
        dropped = F.dropout(_lazy.gather(torch.ones(SOURCES, W), edges, "source") * e, 0.25)
        sums = _lazy.reduce(dropped, edges, "sum")
        rows = _lazy.real(dropped)
    assert 0.2 < (rows == 0).double().mean() < 0.3
    torch.testing.assert_close(sums, oa.scatter(rows, edges.index, dim_size=TARGETS))
    torch.testing.assert_close(torch.autograd.grad(sums.sum(), e)[0], rows / e)


MIXING = {
    "batch norm": lambda a, b, e: F.batch_norm(a * b, None, None, training=True) * e,
    "mean of all": lambda a, b, e: a - (a * b).mean(),
    "sum over edges": lambda a, b, e: a * b.sum(0) * e.sum((0, 1)),
    "softmax over edges": lambda a, b, e: (a * b).softmax(-2),
    "layer norm of all": lambda a, b, e: F.layer_norm(a * b, (EDGES, W)),
    "rows regrouped": lambda a, b, e: (a * b).view(-1, 2 * W).cumsum(1).view(EDGES, W),
    "rows reshaped": lambda a, b, e: (a * b).reshape(W, -1).t(),
    "edges joined": lambda a, b, e: torch.cat([a, b])[::2] + torch.stack([a, e]).sum(0),
    "edges contracted": lambda a, b, e: a @ (b.t() @ e) + torch.einsum("ei,fi->ef", a, b)[:, :W],
    "weights from edges": lambda a, b, e: F.linear(a, b),
    "all pairs": lambda a, b, e: a[:, :1] * b[:, 0],
    "rank raised": lambda a, b, e: (a * MATRIX[:2, None]).sum(0),
    "some edges": lambda a, b, e: a * b[3] + e[torch.arange(EDGES).flip(0)],
}


@pytest.mark.parametrize("name", MIXING)
def test_what_mixes_edges_gets_real_tensors(name):
    compare(MIXING[name], MATRIX)


@pytest.mark.parametrize(
    "message",
    [
        lambda a, b, e: a * MATRIX[0] + b,
        lambda a, b, e: a * MATRIX + b * MATRIX[:, :1],
        lambda a, b, e: (a * b) @ MATRIX + MATRIX @ (a * b),
        lambda a, b, e: F.linear(a * b, e) + a @ e + a * e[:, 0],
        lambda a, b, e: (a * b).sum(1) * MATRIX[0],
        lambda a, b, e: (a * b).sum(1) @ MATRIX + (a * b).sum(1) * MATRIX,
        lambda a, b, e: torch.einsum("ei,ij->ej", a, MATRIX) * torch.einsum("ei,ej->ej", a, MATRIX),
        lambda a, b, e: a[:, None] * MATRIX,
    ],
)
def test_a_length_may_happen_to_be_that_of_the_edges(message):
    compare(message, MATRIX, edges=graph(W))


@pytest.mark.parametrize("when", ["at once", "afterwards"])
@pytest.mark.parametrize("which", range(4))
def test_hooks_and_gradients_of_intermediate_values(when, which):
    def observe(run, inputs):
        kept = []

        def watch():
            kept[which].register_hook(lambda grad: grad * 2)
            kept[which].retain_grad()

        def message(a, b, e):
            kept.extend([a, hidden := (a + b) @ MATRIX, hidden.view(-1, 3, 4), hidden.tanh() * a])
            result = kept[3] * kept[2].flatten(1) * e
            if when == "at once":
                watch()
            return result + hidden.roll(1, 0) if which == 1 else result

        loss = run(message, *inputs).square().sum()
        if when == "afterwards":
            watch()
        direct = torch.autograd.grad(loss, kept[which], retain_graph=True)
        loss.backward()
        return [direct, kept[which].grad, [each.grad for each in inputs]]

    both_ways(observe)


def test_a_message_may_take_gradients():
    def force(a, b, e):
        distance = (a - b).norm(dim=1, keepdim=True)
        energy = (distance * e).sin().sum()
        by_distance, by_edge = torch.autograd.grad(energy, [distance, e], create_graph=True)
        return by_distance * a + by_edge

    compare(force)


def test_a_message_may_ask_for_a_gradient_that_nothing_needed():
    def force(a, b, e):
        offset = (a - b).detach().requires_grad_()
        return torch.autograd.grad(offset.sin().sum(), offset)[0] * e

    compare(force)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, how):
        ctx.save_for_backward(x)
        if how == "in place":
            ctx.mark_dirty(x)
            return x.mul_(2)
        return {"itself": lambda: x, "view": lambda: x.view_as(x), "new": lambda: x * 2}[how]()

    @staticmethod
    def backward(ctx, grad):
        return -grad * ctx.saved_tensors[0], None


@pytest.mark.parametrize("how", ["itself", "view", "new", "in place"])
def test_a_custom_function_keeps_its_own_gradient(how):
    compare(lambda a, b, e: Reversed.apply((a * b).relu_() + 1, how) * Reversed.apply(e + a, how))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_takes_a_lazy_tensor():
    unit = torch.jit.CompilationUnit(
        "def pure(x, y):\n return x.sin() * y\ndef writes(x):\n return x.mul_(3.0)\n"
    )

    def message(a, b, e):
        total = a + b
        unit.writes(total)
        return unit.pure(total * a, e) * total

    compare(message)


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize("where", ["inside", "around", "both"])
def test_checkpoints(use_reentrant, where):
    def observe(run, inputs):
        def message(a, b, e):
            if where == "around":
                return F.dropout(network(a, b, e))
            return checkpoint(network, a * b, b, e, use_reentrant=use_reentrant) * a

        torch.manual_seed(1)
        MATRIX.grad = None
        if where == "inside":
            result = run(message, *inputs)
        else:
            result = checkpoint(run, message, *inputs, use_reentrant=use_reentrant)
        result.square().sum().backward()
        return [result, *(each.grad for each in [*inputs, MATRIX])]

    both_ways(observe)


def test_nothing_is_held_that_a_checkpoint_would_free():
    edges = graph()
    tables = []

    def layer(x, y, e):
        tables.append(weakref.ref(hidden := x * 2))
        return lazily(edges, lambda a, b, e: (a * b).tanh(), hidden, y, e)

    gc.disable()
    try:
        result = checkpoint(layer, *operands(), use_reentrant=False)
        assert result.requires_grad and tables[0]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "message",
    [
        lambda a, b, e: a.abs().log() * b.abs().sqrt() * e,
        lambda a, b, e: a / a.square().sum(1, keepdim=True) + MATRIX[0] / b,
        lambda a, b, e: F.linear(torch.cat([a, b], 1), MATRIX.repeat(1, 2)).tanh(),
    ],
)
@pytest.mark.parametrize("junk", [0.0, torch.inf, torch.nan])
def test_nodes_without_edges_may_hold_anything(message, junk):
    x, y, e = operands()
    with torch.no_grad():
        x[-2:] = junk
        y[:2] = junk
    compare(message, MATRIX, inputs=[x, y, e])


def test_integers_and_booleans():
    x = torch.randint(2**60, (SOURCES, W))
    y = torch.rand(TARGETS, W) > 0.5
    kinds = torch.randint(W, (SOURCES,))
    kinds[-1] = 99
    e = learned(EDGES, W)
    compare(lambda a, b, e: (a % 7 + (a // 3 & 5)) * b - 1, inputs=[x, y, e], name="sum")
    compare(lambda a, b, e: (a - 1 == a) | (b & (e > 0)), inputs=[x, y, e], name=None)
    compare(lambda a, b, e: ((a + b) % 3) * e + (a + 1 > a), inputs=[x, y, e])
    compare(lambda a, b, e: MATRIX[a] * b, MATRIX, inputs=[kinds, y, e])


def test_a_difference_of_far_coordinates_keeps_its_digits():
    x, y = (torch.randn(rows, 3) + 1e6 for rows in (SOURCES, TARGETS))
    matrix = torch.randn(W, 3 + W)

    def message(a, b, e):
        return F.linear(torch.cat([a - b, e], 1), matrix).tanh()

    compare(message, inputs=[x, y, learned(EDGES, W, dtype=torch.float32)], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize("name", ["sum", "max", None])
def test_few_edges(count, name):
    compare(network, MATRIX, edges=graph(count), name=name)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode):
    edges = graph()
    inputs = operands()
    with mode():
        result = lazily(edges, network, *inputs, "max")
        torch.testing.assert_close(result, eagerly(edges, network, *inputs, "max"))
    assert not result.requires_grad
    # What was kept of the graph serves in training.
    compare(network, MATRIX, edges=edges, name="max")


def test_gradients_turned_on_inside_a_message():
    def message(a, b, e):
        with torch.enable_grad():
            offset = (a - b).detach().requires_grad_()
            return torch.autograd.grad((offset @ MATRIX).sin().sum(), offset)[0]

    with torch.no_grad():
        compare(message, orders=0)


@pytest.mark.parametrize("where", ["around", "inside", "off inside"])
def test_autocast_is_that_of_the_time_of_recording(where):
    net = nn.Sequential(nn.Linear(2 * W, W), nn.Tanh(), nn.Linear(W, W))
    dtypes = []

    def message(a, b, e):
        with torch.autocast("cpu", enabled=where != "off inside"):
            hidden = net(torch.cat([a, b], 1))
        dtypes.append(hidden.dtype)
        return hidden.sigmoid() * e

    edges, inputs = graph(), operands(torch.float32)
    with torch.autocast("cpu", enabled=where != "inside"):
        results = [way(edges, message, *inputs) for way in (lazily, eagerly)]
    both = [derivatives(each, [*inputs, *net.parameters()], orders=1) for each in results]
    tolerance = 1e-4 if where == "off inside" else 0.06
    torch.testing.assert_close(*both, atol=tolerance, rtol=tolerance)
    assert dtypes == [torch.float32 if where == "off inside" else torch.bfloat16] * 2


@pytest.mark.parametrize("name", ["sum", "max"])
@pytest.mark.parametrize("message", [network, lambda a, b, e: (a + b).sigmoid() * e])
def test_a_vectorised_jacobian(message, name):
    def observe(run, inputs):
        def totals(*given):
            return run(message, *given, name).sum(0)[:3]

        return torch.autograd.functional.jacobian(totals, tuple(inputs), vectorize=True)

    both_ways(observe)


def test_errors_are_pytorchs():
    for message in (lambda a, b, e: a + b[:, :5], lambda a, b, e: a @ MATRIX.float()):
        with pytest.raises(RuntimeError) as expected:
            eagerly(graph(), message, *operands())
        with pytest.raises(RuntimeError) as raised:
            lazily(graph(), message, *operands())
        assert str(raised.value) == str(expected.value)


def attention(index, source, x, y, e, matrix, name="sum", run=lazily):
    edges = Edges(index, source, y.shape[0])

    def message(a, b, e):
        hidden = (F.linear(torch.cat([a, b], 1), matrix.repeat(1, 2)).relu_() @ matrix).tanh()
        weights = softmax((a * b).sum(-1), edges)
        return (hidden * e + a.log1p().nan_to_num()) * weights.view(a.size(0), 1)

    return run(edges, message, x, y, e, name)


def test_a_trace_with_symbolic_lengths_fits_another_graph():
    def arguments(count):
        x, y, e = operands(edges=count)
        return [*graph(count)[:2], x.detach().abs().requires_grad_(), y, e, MATRIX]

    def step(*given, run=lazily):
        return derivatives(attention(*given, run=run), given[2:], orders=0) + list(
            torch.autograd.grad(attention(*given, "max", run).square().sum(), given[2:])
        )

    traced = make_fx(step, tracing_mode="symbolic")(*arguments(50))
    assert "edge_blocks" in traced.code
    other = arguments(70)
    torch.testing.assert_close(traced(*other), step(*other, run=eagerly))


@pytest.mark.slow
@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_the_compiler_takes_a_recording_whose_edges_it_cannot_count():
    allowed = torch.compiler.allow_in_graph(lambda *given: attention(*given))

    def layer(index, source, x, y, e, matrix, run=allowed):
        kept = (index != source).nonzero()[:, 0]
        return run(index[kept], source[kept], x.abs(), y, e[kept], matrix)

    inputs = [*operands(), MATRIX]
    given = [*graph()[:2], *inputs]
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True)
    expected = layer(*given, run=lambda *each: attention(*each, run=eagerly))
    results = compiled(*given), expected
    torch.testing.assert_close(*[[y, *torch.autograd.grad(y.sin().sum(), inputs)] for y in results])


def test_off_the_cpu_nothing_is_computed_twice():
    """On PyTorch's device without values, which takes the path of a GPU."""

    def step(index, source, x, y, e, matrix):
        edges = Edges(index, source, TARGETS)

        def message(a, b, e):
            hidden = (a * b) @ matrix
            return (hidden + e) * softmax(hidden.tanh().sum(-1, keepdim=True), edges)

        return lazily(edges, message, x, y, e, reasons=reasons)

    reasons = []
    given = [each.detach().to("meta") for each in [*graph()[:2], *operands(), MATRIX]]
    code = make_fx(step)(*given).code
    assert code.count("aten.mm.") == 1 and code.count("aten.index_select.") == 2
    assert "edge_blocks" not in code and "GPU" in reasons[0]


@pytest.mark.parametrize("name", ["sum", "max"])
def test_a_map_of_a_difference_is_accurate_far_from_zero(name):
    offsets = torch.tensor([1e6, -1e6, 0]).repeat(W // 3)
    x, y, e = (torch.randn(count, W) + offsets for count in (SOURCES, TARGETS, EDGES))
    weight = torch.randn(W, W)
    edges = graph()

    def message(a, b, _):
        return F.linear(a - b, weight).relu()

    found = lazily(edges, message, x, y, e, name)
    torch.testing.assert_close(found, eagerly(edges, message, x, y, e, name), atol=1e-4, rtol=1e-5)
