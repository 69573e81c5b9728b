"""Tensors, and the operators under PyTorch's own machinery."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import oracle
import pytest
import torch
from numpy.random import Generator
from torch import Tensor
from torch.testing import assert_close

import omnatomic as oa
from omnatomic import _native
from omnatomic._call import Call
from omnatomic._torch.operators import ops

INDEX, SOURCE = torch.tensor([2, 0, 2, 3, 0, 2]), torch.tensor([1, 1, 0, 4, 3, 2])


@pytest.mark.parametrize("name", oracle.RULES)
def test_tensors_equal_the_oracle(rng: Generator, name: str) -> None:
    src, index = torch.randn(7, 20, 6).permute(2, 1, 0)[::2], rng.integers(1, 5, 20)
    expected = oracle.scatter(src.numpy(), index, 1, 5, name)
    for result in [
        oa.scatter(src, torch.tensor(index).int(), 1, reduce=name),
        oa.Plan(index).reduce(src, name, dim=1),
        oa.Plan(torch.tensor(index)).reduce(src, name, dim=-2),
    ]:
        assert type(result) is Tensor
        oracle.assert_same(result, expected)
    oracle.assert_same(oa.Plan(torch.tensor(index)).reduce(src.numpy(), name, dim=1), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_accumulate_in_float32(dtype: torch.dtype) -> None:
    src = torch.ones(8192, dtype=dtype, requires_grad=True)
    result = oa.scatter(src, torch.arange(8192) % 2 * 2)
    assert_close(result, torch.tensor([4096, 0, 4096], dtype=dtype))
    result.backward(torch.tensor([2, 5, 3], dtype=dtype))
    assert_close(src.grad, torch.tensor([2, 3], dtype=dtype).repeat(4096))


def test_lazy_views_are_resolved() -> None:
    conjugate = torch.tensor([1 + 2j, 3j]).conj()
    assert oa.scatter(conjugate, [0, 0]).tolist() == [1 - 5j]
    assert oa.scatter(conjugate.imag, [0, 0]).tolist() == [-5]
    assert oa.scatter(conjugate, [0, 0], out=torch.tensor([1j])).tolist() == [1 - 4j]
    assert oa.Plan([0, 0]).gather_reduce(np.ones(2, "f4"), conjugate.imag).tolist() == [-5]


@pytest.mark.parametrize("learns", [False, True])
def test_out_may_be_a_lazy_view(learns: bool) -> None:
    src, stored = torch.tensor([1 + 2j, 3j], requires_grad=learns), torch.tensor([1 + 1j, 2j])
    assert oa.scatter(src, [0, 0], out=stored.conj()).tolist() == [2 + 4j, -2j]
    assert oa.scatter(src.real, [1, 1], out=stored.conj().imag).tolist() == [4, -1]
    assert stored.tolist() == [2 - 4j, 1j]


def test_out_is_an_in_place_change() -> None:
    weight, out = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (weight * out).sum()
    assert oa.scatter(torch.ones(1), [1], out=out).tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_plan_from_inference_mode_can_train() -> None:
    with torch.inference_mode():
        plan = oa.Plan(INDEX.clone(), source=SOURCE.clone())
        assert plan.gather_reduce(torch.ones(5), out=torch.ones(4)).tolist() == [3, 1, 4, 2]
    x = torch.ones(5, requires_grad=True)
    plan.gather_reduce(x).sum().backward()
    assert_close(x.grad, torch.tensor([1.0, 2, 1, 1, 1]))


def test_autocast_promotes_mixed_dtypes() -> None:
    plan, linear = oa.Plan(INDEX, source=SOURCE), torch.nn.Linear(3, 3)
    weight = torch.rand(6, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        x = linear(torch.randn(5, 3))
        assert plan.gather_reduce(x).dtype == torch.bfloat16
        got = plan.gather_reduce(x, weight)
        expected = torch.zeros(4, 3).index_add(0, INDEX, x[SOURCE] * weight[:, None])
    assert_close(got, expected)
    assert_close(
        *[torch.autograd.grad(y.sum(), weight, retain_graph=True) for y in (got, expected)]
    )


def learned(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("reduce", lambda: Call(learned(6, 2), INDEX, size=5, reduce="mean", ignore=3)),
        ("reduce", lambda: Call(learned(2, 6), INDEX, dim=1, reduce="argmax")),
        ("reduce", lambda: Call(learned(6), torch.tensor([1, 3, 5]), by_offsets=True)),
        (
            "reduce",
            lambda: Call(learned(5, 2, 3), INDEX, source=SOURCE, weight=learned(6, 2), size=4),
        ),
        ("reduce_many", lambda: Call(learned(6), INDEX, size=4, reduce="max,std,count")),
        (
            "reduce_into",
            lambda: (torch.ones(4), True, *Call(torch.rand(6), INDEX, size=4)),
        ),
        ("edge_dot", lambda: (learned(4, 3), learned(5, 3), INDEX, SOURCE, 1, None)),
        ("gather", lambda: (learned(3, 2), INDEX, 0, 3)),
        ("bin_totals", lambda: (learned(6, 2), INDEX, None, 0, 3)),
        ("expand_offsets", lambda: (torch.tensor([1, 3, 5]), 6)),
    ],
)
def test_opcheck(name: str, arguments: Callable[[], tuple[Any, ...]]) -> None:
    results = torch.library.opcheck(getattr(ops, name).default, tuple(arguments()))
    assert set(results.values()) == {"SUCCESS"}


def everything(plan: oa.Plan, x: Tensor, items: Tensor, index: Tensor) -> Tensor:
    attention = plan.softmax(plan.edge_dot(x[:4], x))
    terms = [
        plan.gather_reduce(x, attention),
        *plan.reduce(items, ["mean", "max", "std", "last"]),
        oa.scatter(items, index, dim_size=4, reduce="logsumexp", fill=0),
        oa.scatter(items, index, out=x[:4].clone(), exact=True),
        oa.scatter(items.detach(), index, out=torch.ones(4, 3), reduce="prod"),
        oa.segment(oa.softmax(items, index, dim_size=4), torch.tensor([0, 1, 1, 4, 6])),
        oa.Plan(index, 4, source=index).gather_reduce(x),
    ]
    return torch.stack(terms)


@pytest.mark.parametrize(
    ("backend", "dynamic"),
    [("aot_eager", True), pytest.param("inductor", False, marks=pytest.mark.slow)],
)
def test_compile_makes_one_graph(backend: str, dynamic: bool) -> None:
    torch.compiler.reset()
    compiled = torch.compile(everything, fullgraph=True, backend=backend, dynamic=dynamic)
    inputs = torch.randn(5, 3, requires_grad=True), torch.randn(6, 3, requires_grad=True)
    for index in [INDEX, INDEX.flip(0)]:
        plan = oa.Plan(index, source=SOURCE)
        got, expected = compiled(plan, *inputs, index), everything(plan, *inputs, index)
        assert_close(got, expected)
        grad = torch.randn_like(got)
        assert_close(*[torch.autograd.grad(result, inputs, grad) for result in (got, expected)])


@pytest.mark.parametrize("compiled", [False, True])
def test_training_does_not_plan_again(monkeypatch: pytest.MonkeyPatch, compiled: bool) -> None:
    plan, x = oa.Plan(INDEX, source=SOURCE), learned(5, 2)
    step = plan.gather_reduce
    if compiled:
        step = torch.compile(lambda x: plan.gather_reduce(x), fullgraph=True, backend="aot_eager")
    step(x).sum().backward()
    monkeypatch.delattr(_native, "Plan")
    step(x).sum().backward()
    assert_close(x.grad[:, 0], torch.tensor([2.0, 4, 2, 2, 2]).double())
    with pytest.raises(AttributeError):
        oa.Plan(INDEX)


def test_the_first_call_may_be_compiled(run_script: Callable[[str], str]) -> None:
    script = """
        import torch, omnatomic as oa
        total = lambda x, index: oa.scatter(x, index, dim_size=2)
        compiled = torch.compile(total, fullgraph=True, backend="eager")
        print(compiled(torch.tensor([1, 2, 4]), torch.tensor([0, 1, 0])).tolist())
    """
    assert run_script(script) == "[5, 2]"


@pytest.mark.parametrize("imports", ["torch, omnatomic", "omnatomic, torch"])
def test_an_exported_program_loads_in_a_new_process(
    run_script: Callable[[str], str], tmp_path: Path, imports: str
) -> None:
    class Model(torch.nn.Module):
        def forward(self, x: Tensor, index: Tensor) -> Tensor:
            return oa.scatter(x, index, dim_size=4, reduce="mean")

    path = tmp_path / "model.pt2"
    torch.export.save(torch.export.export(Model(), (torch.ones(6), INDEX)), path)
    script = f"""
        import {imports}
        model = torch.export.load({str(path)!r}).module()
        print(model(torch.arange(6.0), torch.arange(6) % 2).tolist())
    """
    assert run_script(script) == "[2.0, 3.0, 0.0, 0.0]"


def test_meta_tensors_give_shapes() -> None:
    src, index = torch.empty(6, 3, device="meta"), INDEX.to("meta")
    assert oa.scatter(src, index, dim_size=9).shape == (9, 3)
    assert oa.Plan(index, 9).reduce(src).shape == (9, 3)


def test_arrays_and_tensors_have_the_same_bits(rng: Generator) -> None:
    src, plan = rng.normal(size=(50_000, 8)), oa.Plan(rng.zipf(1.5, 50_000) % 100)
    assert np.array_equal(plan.reduce(src), plan.reduce(torch.tensor(src)).numpy())
