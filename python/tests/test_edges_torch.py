"""Expressions over edges under PyTorch's compiler, transforms and modes."""

import io

import pytest
import torch
from random_expressions import dense, dense_softmax, edges_of
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from omnatomic import _edges as E
from omnatomic import _native
from omnatomic._edges.program import parsed, program_of

INDEX, SOURCE = torch.tensor([2, 0, 2, 3, 0, 2]), torch.tensor([1, 1, 0, 4, 3, 2])


def layer(x, vector, index, source):
    """Attention, and then several reductions."""
    edges = E.Edges(index, source, x.shape[0])
    own, other = E.operand(x, "target"), E.operand(x, "source")
    logits = E.sum_over(E.leaky_relu(own + other, 0.2) * E.operand(vector, "shared"), 1)
    attended = E.edge_reduce(edges, E.edge_softmax(edges, logits) * other)
    return sum(E.edge_reduce(edges, own * other, ["mean", "max", "var"]), attended)


def reference(x, vector, index, source):
    own, other = x[index], x[source]
    logits = (torch.nn.functional.leaky_relu(own + other, 0.2) * vector).sum(2, True)
    attended = dense(dense_softmax(logits, index) * other, index, len(x), "sum")
    return sum(
        (dense(own * other, index, len(x), name) for name in ["mean", "max", "var"]), attended
    )


def inputs(nodes=5, dtype=torch.float64):
    return tuple(torch.randn(rows, 2, 4, dtype=dtype, requires_grad=True) for rows in (nodes, 1))


def assert_same_step(function, *arguments):
    results = function(*arguments), reference(*arguments)
    assert_close(*[[y, *torch.autograd.grad(y.sin().sum(), arguments[:2])] for y in results])


def test_opcheck():
    x, vector = inputs()
    product = E.operand(x, "source") * E.operand(x, "target") * E.operand(vector, "shared")
    program, operands = program_of([(product, how) for how in ["sum", "max", "map", "total"]])
    arguments = operands, program.text, INDEX, SOURCE, 5, None, "float64", 0.0
    results = torch.library.opcheck(torch.ops.omnatomic.edges.default, arguments)
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_one_compiled_graph_serves_every_size(backend):
    torch.compiler.reset()
    torch.compiler.allow_in_graph(layer)
    compiled = torch.compile(lambda *a: layer(*a), fullgraph=True, backend=backend, dynamic=True)
    assert_same_step(compiled, *inputs(), INDEX, SOURCE)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_step(compiled, *inputs(11), torch.randint(11, [30]), torch.randint(11, [30]))


def test_an_exported_program_is_saved_and_has_gradients():
    class Model(torch.nn.Module):
        def forward(self, x, vector, index, source):
            return layer(x, vector, index, source)

    nodes, count = torch.export.Dim("nodes"), torch.export.Dim("edges")
    shapes = {0: nodes}, None, {0: count}, {0: count}
    exported = torch.export.export(Model(), (*inputs(), INDEX, SOURCE), dynamic_shapes=shapes)
    assert "omnatomic.edges" in str(exported.graph)
    torch.export.save(exported, file := io.BytesIO())
    model = torch.export.load(io.BytesIO(file.getvalue())).module()
    assert_same_step(model, *inputs(11), torch.randint(11, [30]), torch.randint(11, [30]))


def test_a_stored_program_of_version_1_runs():
    text = '[1,[["operand",[],["source",0],[1,1]],["neg",[0],[],[1,1]]],[[1,"sum"]]]'
    operands = [torch.arange(5.0)]
    [result] = torch.ops.omnatomic.edges(operands, text, INDEX, SOURCE, 4, None, "float32", 0.0)
    assert result.flatten().tolist() == [-4, 0, -3, -4]
    with pytest.raises(ValueError, match="version 2: expected 1"):
        parsed(text.replace("1", "2", 1))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_does_not_plan_again(monkeypatch, reentrant):
    index, source, *_ = edges_of(INDEX, SOURCE, 5)
    arguments = inputs()
    expected = torch.autograd.grad(layer(*arguments, index, source).sin().sum(), arguments)
    monkeypatch.delattr(_native, "Plan")
    result = checkpoint(lambda *a: layer(*a, index, source), *arguments, use_reentrant=reentrant)
    result.sin().sum().backward()
    assert_close([each.grad for each in arguments], list(expected))


def test_autocast_changes_nothing_and_dtypes_are_promoted():
    x, vector = inputs(dtype=torch.float32)
    half = x.detach().bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        assert_same_step(layer, x, vector, INDEX, SOURCE)
        result = layer(half, vector, INDEX, SOURCE)
    expected = reference(half.float(), vector, INDEX, SOURCE)
    both = [[y, *torch.autograd.grad(y.sum(), (half, vector))] for y in (result, expected)]
    assert_close(*both, rtol=0.02, atol=0.05)


def test_vectorised_jacobians_and_hessians():
    def of(function):
        return lambda *arguments: function(*arguments, INDEX, SOURCE)

    arguments = inputs()
    assert_close(jacobian(of(layer), arguments, vectorize=True), jacobian(of(reference), arguments))
    ours = hessian(lambda *a: of(layer)(*a).sin().sum(), arguments, vectorize=True)
    assert_close(ours, hessian(lambda *a: of(reference)(*a).sin().sum(), arguments))


def test_vmap():
    x = torch.randn(5, 3, 2, 4, dtype=torch.float64, requires_grad=True)
    vector = inputs()[1]
    ours = torch.vmap(lambda x: layer(x, vector, INDEX, SOURCE), in_dims=1)(x)
    expected = torch.stack([reference(each, vector, INDEX, SOURCE) for each in x.unbind(1)])
    assert_close(*[[y, *torch.autograd.grad(y.sin().sum(), (x, vector))] for y in (ours, expected)])


def test_a_derivative_that_is_not_supported_is_never_zero():
    x, vector = inputs()

    def total(x):
        return layer(x, vector.detach(), INDEX, SOURCE).sum()

    with pytest.raises(TypeError, match="has a tangent"):
        torch.func.jvp(total, (x.detach(),), (x.detach(),))
    with forward_ad.dual_level(), pytest.raises(TypeError, match="has a tangent"):
        total(forward_ad.make_dual(x.detach(), x.detach()))
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.grad(total)(x.detach())
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.grad(lambda x: torch.func.grad(lambda y: total(x) * y)(x.sum()))(x.detach())


def test_a_change_in_place_is_noticed_only_where_it_matters():
    edges = edges_of(INDEX, SOURCE, 5)
    x = inputs()[0]
    rows = x * 1
    result = E.edge_reduce(edges, E.unary("sin", E.operand(rows, "source")))
    result.mul_(2).sum().backward(retain_graph=True)
    assert_close(x.grad, torch.autograd.grad(2 * x[SOURCE].sin().sum(), x)[0])
    rows.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_meta_tensors_give_shapes():
    arguments = [each.to("meta") for each in (*inputs(), INDEX, SOURCE)]
    assert layer(*arguments).shape == (5, 2, 4)
