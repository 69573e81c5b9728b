"""The dtype of a result, by default and in a given output."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import omnatomic as oa

Make = Callable[[Any], Any]
KINDS = pytest.mark.parametrize("make", [np.asarray, torch.from_numpy])


def ways(src: Any, index: list[int], **options: Any) -> list[Any]:
    """The result by each way in. The index is sorted."""
    offsets = np.searchsorted(index, range(index[-1] + 2))
    return [
        oa.scatter(src, index, **options),
        oa.segment(src, offsets, **options),
        oa.Plan(index).reduce(src, **options),
        oa.Plan(index, source=range(len(index))).gather_reduce(src, **options),
    ]


@KINDS
@pytest.mark.parametrize(
    ("values", "dtype", "name", "expected", "wide"),
    [
        ([200, 100, 7], "uint8", "sum", [300, 7], "uint64"),
        ([200, 100, 7], "uint8", "prod", [20_000, 7], "uint64"),
        ([-100, -100, 7], "int8", "sum", [-200, 7], "int64"),
        ([2**31 - 1, 1, 7], "int32", "sum", [2**31, 7], "int64"),
        ([2**63 - 1, 1, 7], "int64", "sum", [-(2**63), 7], "int64"),
        ([1, 2, 7], "int16", "mean", [1.5, 7], "float64"),
        ([2**62, 2**62, 7], "int64", "mean", [2**62, 7], "float64"),
        ([1, 1, 0], "bool", "sum", [2, 0], "int64"),
        ([1, 0, 1], "bool", "prod", [0, 1], "int64"),
        ([1, 0, 1], "bool", "mean", [0.5, 1], "float64"),
        ([200, 100, 7], "uint8", "max", [200, 7], "uint8"),
    ],
)
def test_the_default(
    make: Make, values: list[int], dtype: str, name: str, expected: list[float], wide: str
) -> None:
    src = make(np.array(values, dtype))
    results = ways(src, [0, 0, 1], reduce=name)
    if name in ("sum", "mean"):
        results += ways(src, [0, 0, 1], reduce=name, exact=True)
    for result in results:
        assert (result.tolist(), np.asarray(result).dtype) == (expected, wide)


def test_no_items_are_widened() -> None:
    assert oa.segment(np.zeros(0, "int32"), [0, 0], reduce="prod").tolist() == [1]


def test_tracing_gives_the_same_dtypes() -> None:
    src = torch.empty(2, dtype=torch.uint8, device="meta")
    results = oa.Plan(src, 1).reduce(src, ["sum", "mean", "max"])
    assert [result.dtype for result in results] == [torch.uint64, torch.float64, torch.uint8]


@KINDS
def test_integer_weights_are_widened_with_the_values(make: Make) -> None:
    both = make(np.array([100, 100], "int8"))
    assert oa.Plan([0, 0]).gather_reduce(both, both).tolist() == [20_000]


@KINDS
@pytest.mark.parametrize(
    ("dtype", "name", "wide", "expected"),
    [
        ("uint8", "sum", "int16", 301),
        ("uint8", "mean", "uint8", 150),
        ("uint8", "mean", "float32", 150.5),
        ("float16", "prod", "float64", 20_200),
        ("float32", "max", "float64", 200),
        ("complex64", "sum", "complex128", 301),
    ],
)
def test_out_sets_the_dtype(make: Make, dtype: str, name: str, wide: str, expected: float) -> None:
    src, out = make(np.array([200, 101], dtype)), make(np.full(2, 9, wide))
    oa.scatter(src, [0, 0], reduce=name, out=out, include_self=False)
    assert out.tolist() == [expected, 9]


@KINDS
@pytest.mark.parametrize("options", [{}, {"exact": True}, {"reduce": "prod"}])
def test_a_result_that_does_not_fit_raises(make: Make, options: dict[str, Any]) -> None:
    src, out = make(np.array([7, 200, 100], "uint8")), make(np.array([2, 3], "uint8"))
    with pytest.raises(OverflowError, match="uint8"):
        oa.scatter(src, [0, 1, 1], out=out, **options)
    with pytest.raises(OverflowError, match="uint8"):
        oa.Plan([0, 1, 1]).reduce(src, out=out, **options)
    assert out.tolist() == [2, 3]


@pytest.mark.parametrize("learns", [False, True])
def test_a_narrower_out_is_refused(learns: bool) -> None:
    src = torch.ones(1, requires_grad=learns)
    with pytest.raises(TypeError, match="float16"):
        oa.scatter(src, [0], out=torch.zeros(1, dtype=torch.float16))


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("name", ["sum", "mean", "prod", "max", "std", "logsumexp"])
def test_a_wider_out_has_gradients(name: str, include_self: bool) -> None:
    plan = oa.Plan([2, 0, 2, 2, 0], source=[1, 1, 0, 2, 3])
    inputs = torch.randn(4, 2).bfloat16(), torch.randn(5).bfloat16(), torch.randn(3, 2)

    def outcome(dtype: torch.dtype) -> list[torch.Tensor]:
        x, weight, own = (each.clone().requires_grad_() for each in inputs)
        options = {"out": own.clone(), "include_self": include_self}
        out = plan.gather_reduce(x.to(dtype), weight.to(dtype), name, **options)
        return [out, *torch.autograd.grad(out.sin().sum(), (x, weight, own))]

    assert_close(outcome(torch.bfloat16), outcome(torch.float32))


def test_values_that_learn_may_give_their_positions_to_out() -> None:
    src, out = torch.tensor([1.0, 2], requires_grad=True), torch.tensor([7, 7])
    assert oa.scatter(src, [0, 0], reduce="argmax", out=out, include_self=False).tolist() == [1, 7]


def test_autocast_may_narrow_the_values_alone() -> None:
    x = torch.tensor([[1.0], [3]], requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        src = x @ torch.tensor([[2.0]])
        out = oa.scatter(src, [1, 1], reduce="mean", out=torch.zeros(2, 1), include_self=False)
    assert (src.dtype, out.dtype, out.tolist()) == (torch.bfloat16, torch.float32, [[0], [4]])
    assert torch.autograd.grad(out.sum(), x)[0].tolist() == [[1], [1]]


@pytest.mark.parametrize("learns", [False, True])
def test_out_joins_a_sum_of_halves_before_it_is_rounded(learns: bool) -> None:
    src = torch.tensor([60_000, 60_000], dtype=torch.float16, requires_grad=learns)
    out = torch.tensor([-60_000], dtype=torch.float16)
    assert oa.scatter(src, [0, 0], out=out).tolist() == [60_000]
