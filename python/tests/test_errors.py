"""Bad input, as arrays and as tensors."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import omnatomic as oa

Make = Callable[[Any], Any]
Bad = Callable[[Make, Any], object]

#: Each is given the maker of a kind, and `[3, 2]` floats of it.
CASES: list[tuple[Bad, type[Exception], str]] = [
    (lambda a, x: oa.scatter(x, a([0, 5, 1]), dim_size=2), IndexError, "index 5 at position 1"),
    (lambda a, x: oa.scatter(x, a([0, 1, -2])), IndexError, "index -2 at position 2"),
    (lambda a, x: oa.Plan(a([0, 5]), 2), IndexError, "index 5 at position 1"),
    (lambda a, x: oa.Plan(a([0, 0]), source=a([0, 3])).gather_reduce(x), IndexError, "source 3 at"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), 2), IndexError, "dim 2 is out of range"),
    (lambda a, x: oa.scatter(x[0, 0], a([0])), IndexError, "for the shape []"),
    (lambda a, x: oa.scatter(x, a([0, 0])), ValueError, "[3, 2]"),
    (lambda a, x: oa.scatter(x, a([[0, 0, 0]])), ValueError, "[1, 3]"),
    (lambda a, x: oa.segment(x, a([0, 9])), ValueError, "offset 9 at position 1"),
    (lambda a, x: oa.segment(x, a([2, 1])), ValueError, "offset 1 at position 1"),
    (lambda a, x: oa.segment(x, a([0])[:0]), ValueError, "offset"),
    (lambda a, x: oa.segment(x, a([[0, 1]])), ValueError, "[1, 2]"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), reduce="median"), ValueError, "'median'"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), dim_size=-1), ValueError, "dim_size is -1"),
    (lambda a, x: oa.scatter(x, a([0, 0, 2**63 - 1])), ValueError, "bins"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), dim_size=2**62), ValueError, "bins"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), reduce="max", exact=True), ValueError, "exact"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), out=a([[0.0] * 3])), ValueError, "[1, 3]"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), out=a([0.0])), ValueError, "[1]"),
    (lambda a, x: oa.Plan(a([[0]])), ValueError, "[1, 1]"),
    (lambda a, x: oa.Plan(a([0]), source=a([0, 0])), ValueError, "[2]"),
    (lambda a, x: oa.Plan(a([0]), 2**40), ValueError, "a plan holds at most"),
    (lambda a, x: oa.Plan(a([0, 0, 0])).gather_reduce(x, a([1.0])), ValueError, "[1]"),
    (lambda a, x: oa.Plan(a([0, 0, 0])).edge_dot(x, x), ValueError, "[3, 2]"),
    (lambda a, x: oa.Plan(a([0, 0, 0])).reduce(x, []), ValueError, "at least one"),
    (lambda a, x: oa.scatter(x, a([0.0, 0.0, 0.0])), TypeError, "float64"),
    (lambda a, x: oa.scatter(x, a([True, False, True])), TypeError, "bool"),
    (lambda a, x: oa.Plan(a([0.0])), TypeError, "float64"),
    (lambda a, x: oa.scatter(a([1]), a([0]), reduce="var"), TypeError, "int64"),
    (lambda a, x: oa.scatter(a([1j]), a([0]), reduce="max"), TypeError, "complex128"),
    (lambda a, x: oa.scatter(a([1]), a([0]), fill=0.5), TypeError, "0.5"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), out=a([[0, 0]])), TypeError, "int64"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), out=[[0.0, 0.0]]), TypeError, "list"),
    (lambda a, x: oa.scatter(x, a([0, 0, 0]), dim_size=1.5), TypeError, "float"),
    (lambda a, x: oa.scatter(x, None), TypeError, "object"),
    (lambda a, x: oa.Plan(a([0, 0, 0])).gather_reduce(x, a([1, 1, 1])), TypeError, "int64"),
]
PLAN = oa.Plan(torch.tensor([0]))
KINDS = pytest.mark.parametrize("make", [np.array, lambda data: torch.tensor(np.array(data))])


@KINDS
@pytest.mark.parametrize(("call", "error", "words"), CASES)
def test_bad_input(make: Make, call: Bad, error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=re.escape(words)):
        call(make, make(np.ones((3, 2))))


@KINDS
@pytest.mark.parametrize("bins", [2, 500])
@pytest.mark.parametrize("options", [{}, {"reduce": "max", "include_self": False, "fill": 9}])
def test_an_error_leaves_out_as_it_was(make: Make, bins: int, options: dict[str, Any]) -> None:
    out = make(np.arange(bins, dtype=float))
    with pytest.raises(IndexError, match="position 100 "):
        oa.scatter(make(np.ones(101)), make([0, 1] * 50 + [bins]), out=out, **options)
    assert out.tolist() == list(range(bins))


@pytest.mark.parametrize(
    ("src", "words"),
    [
        (np.array(["a"]), "<U1"),
        (np.array([None]), "object"),
        (np.array([0], "M8[s]"), "datetime64"),
        (np.ma.masked_array([1.0], [True]), "masked"),
        (torch.ones(1).to_sparse(), "sparse"),
        (torch.ones(1).to(torch.float8_e5m2), "float8"),
    ],
)
def test_values_that_cannot_be_read(src: Any, words: str) -> None:
    with pytest.raises(TypeError, match=words):
        oa.scatter(src, [0])


def test_outputs_that_cannot_be_written() -> None:
    with pytest.raises(ValueError, match="read-only"):
        oa.scatter(np.ones(1), [0], out=np.frombuffer(bytes(8)))
    with pytest.raises(ValueError, match="share memory"):
        oa.scatter(torch.ones(1), [0], out=torch.zeros(1).expand(2))


def test_a_tensor_on_another_kind_of_device_is_refused() -> None:
    class Elsewhere(torch.Tensor):
        is_cpu, device = False, torch.device("mps:0")

    with pytest.raises(TypeError, match="on mps:0: expected the CPU or CUDA"):
        oa.scatter(torch.ones(1).as_subclass(Elsewhere), [0])


def test_a_gradient_is_not_dropped() -> None:
    with pytest.raises(TypeError, match="weight needs a gradient"):
        oa.Plan([0]).gather_reduce(np.ones(1), torch.ones(1, requires_grad=True))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: oa.scatter(x, torch.tensor([0])),
        lambda x: oa.scatter(x, torch.tensor([0]), out=torch.zeros(1)),
        lambda x: oa.scatter(torch.ones(1), torch.tensor([0]), out=x.clone()),
        lambda x: oa.scatter(x, torch.tensor([0]), reduce="first"),
        lambda x: PLAN.reduce(x, ["sum", "max"])[0],
        lambda x: PLAN.gather_reduce(torch.ones(1), x),
        lambda x: PLAN.edge_dot(torch.ones(1, 1), x[None]),
    ],
)
def test_a_tangent_is_not_dropped(call: Callable[[Any], Any]) -> None:
    def jvp(function: Callable[[Any], Any]) -> Any:
        return torch.func.jvp(function, (torch.ones(1),), (torch.ones(1),))[1]

    with pytest.raises(TypeError, match="has a tangent"):
        jvp(call)
    with pytest.raises(TypeError, match="has a tangent"):
        jvp(lambda x: jvp(lambda y: call(x) * y))


@pytest.mark.parametrize("into", [False, True])
def test_an_outer_transforms_gradient_is_not_dropped(into: bool) -> None:
    def inner(y: Any, x: Any) -> Any:
        return (oa.scatter(x * 1, torch.tensor([0]), out=torch.zeros(1) if into else None) * y)[0]

    with pytest.raises((TypeError, RuntimeError), match="no gradient|functorch"):
        torch.func.grad(lambda x: torch.func.grad(inner)(torch.ones(1), x)[0])(torch.ones(1))


def test_a_tangent_is_not_dropped_by_a_backward_pass() -> None:
    x = torch.ones(1, requires_grad=True)
    with forward_ad.dual_level(), pytest.raises(TypeError, match="has a tangent"):
        grad = forward_ad.make_dual(torch.ones(1), torch.ones(1))
        torch.autograd.grad(oa.scatter(x, [0]), x, grad)


def test_values_with_no_tangent_may_be_scattered_under_jvp() -> None:
    def scaled(y: Any) -> Any:
        return oa.scatter(torch.ones(2), torch.tensor([0, 0])) * y

    assert torch.func.jvp(scaled, (torch.ones(1),), (torch.ones(1),))[1].tolist() == [2]


@KINDS
@pytest.mark.parametrize(
    ("index", "dtype", "ignored"),
    [(-(2**63), "i8", -1), (-(2**63), "i8", 1), (2**64 - 1, "u8", -1), (-1, "i8", 2**64 - 1)],
)
def test_only_the_ignored_index_is_ignored(
    make: Make, index: int, dtype: str, ignored: int
) -> None:
    with pytest.raises(IndexError, match="at position 1"):
        oa.Plan(make(np.array([0, index], dtype)), 2, ignore_index=ignored)


def test_a_traced_plan_ignores_only_the_ignored_index() -> None:
    def total(index: Any) -> Any:
        return oa.Plan(index, 1, ignore_index=-1).reduce(torch.ones(2))

    compiled = torch.compile(total, fullgraph=True, backend="eager")
    assert compiled(torch.tensor([0, -1])).tolist() == [1]
    with pytest.raises(IndexError, match="at position 1"):
        compiled(torch.tensor([0, -(2**63)]))


def test_an_ignored_index_beyond_int64() -> None:
    index = np.array([0, 2**64 - 1], "u8")
    assert oa.scatter(np.ones(2), index, ignore_index=2**64 - 1).tolist() == [1]
    with pytest.raises(ValueError, match=f"ignore_index is {2**64 - 1}"):
        oa.scatter(torch.ones(2), index, ignore_index=2**64 - 1)


def test_a_gather_checks_its_index():
    from omnatomic import torch_scatter

    src = torch.ones(2)
    with pytest.raises(IndexError, match=r"index 2 at position \[1\] is out of range for 2 bins"):
        torch_scatter.gather_coo(src, torch.tensor([0, 2]))
    for gather in [torch_scatter.gather_coo, torch_scatter.gather_csr]:
        with pytest.raises(TypeError, match="expected an integer type"):
            gather(src, torch.tensor([0, 1.5, 1.7]))
