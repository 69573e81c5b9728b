import math
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import oracle
import pytest
from numpy.random import Generator
from oracle import Array, assert_same

import omnatomic as oa
from omnatomic import _native
from omnatomic._reductions import REDUCTIONS

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
CASES = [
    *[(name, dtype) for name in oracle.RULES for dtype in ["float16", "float32", "float64"]],
    *[
        (name, dtype)
        for name in oracle.RULES
        if name not in oracle.FLOATS_ONLY
        for dtype in INTEGERS
    ],
    *[(name, "bool") for name in ["min", "max", "any", "all", "argmax", "count", "last"]],
    *[(name, "bool") for name in ["sum", "prod", "mean"]],
    *[
        (name, dtype)
        for name in ["sum", "mean", "first", "arglast"]
        for dtype in ["complex64", "complex128"]
    ],
]


def values(rng: Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """With ties, zeros and, among floats, a few NaNs."""
    kind = np.dtype(dtype).kind
    if kind in "iub":
        return (rng.integers(-3, 4, shape) * 41).astype(dtype)
    parts = rng.integers(-6, 7, (2, *shape)) / 4
    parts[0][rng.random(shape) < 0.05] = math.nan
    return (parts[0] + 1j * parts[1] if kind == "c" else parts[0]).astype(dtype)


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_every_way_in_equals_the_oracle(rng: Generator, name: str, dtype: str) -> None:
    src, index = values(rng, (30, 3), dtype), rng.choice([-1, 0, 1, 2, 4, 5, 6], 30)
    expected = oracle.scatter(src, index, 0, 8, name)
    assert_same(oa.scatter(src, index, dim_size=8, reduce=name, ignore_index=-1), expected)
    assert_same(oa.Plan(index, 8, ignore_index=-1).reduce(src, name), expected)

    source = rng.integers(0, 30, 30)
    plan = oa.Plan(index, 8, source=source, ignore_index=-1)
    assert_same(plan.gather_reduce(src, None, name), oracle.scatter(src[source], index, 0, 8, name))

    index.sort()
    offsets = np.searchsorted(index, range(9))
    assert_same(oa.segment(src, offsets, reduce=name), oracle.scatter(src, index, 0, 8, name))


@pytest.mark.parametrize("name", ["sum", "mean", "argmax", "var", "last"])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_any_rank_strides_and_index_shape(rng: Generator, name: str, dim: int) -> None:
    whole = rng.normal(size=(8, 5, 12))
    records = np.zeros((4, 5, 6), "u1,f8")
    records["f1"] = whole[:4, :, :6]
    layouts = [
        whole[::2, ::-1, 3:9],
        np.asfortranarray(whole[:4, :, :6]),
        np.broadcast_to(whole[:1, :, :6], (4, 5, 6)),
        whole[:4, :, :6].astype(">f8"),
        records["f1"],
    ]
    for src in layouts:
        for shape in [(src.shape[dim],), (4, 5, 6), (4, 1, 6), (4, 5)]:
            index = rng.integers(0, 3, shape, np.uint8)[::-1]
            expected = oracle.scatter(src.astype(float), index, dim % 3, 3, name)
            assert_same(oa.scatter(src, index, dim, dim_size=3, reduce=name), expected)


def test_the_oracle_has_every_reduction() -> None:
    assert {REDUCTIONS[name].operation for name in [*oracle.RULES, "softmax"]} == {
        row["operation"] for row in _native.operations()
    }


@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax"])
def test_the_engines_longer_names_are_synonyms(rng: Generator, name: str) -> None:
    src, index = values(rng, (60, 3), "float32"), rng.integers(0, 4, 60)
    expected = oracle.scatter(src, index, 0, 4, name)
    assert_same(oa.scatter(src, index, reduce=f"{name}imum"), expected)


def test_complex_field_of_a_record() -> None:
    records = np.array([(0, 1j), (0, 2), (0, 4j)], "f4,c8")
    assert oa.scatter(records["f1"], [0, 1, 0]).tolist() == [5j, 2]


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("width", [1, 17])
def test_large_inputs(rng: Generator, threads: int, width: int) -> None:
    oa.set_num_threads(threads)
    items = 400_000 // width
    src, index = rng.integers(-99, 99, (items, width)).astype("f4"), rng.integers(0, 5000, items)
    index[-1] = 6000
    expected = np.zeros((6001, width), "f4")
    np.add.at(expected, index, src)
    assert_same(oa.scatter(src, index), expected)
    assert_same(oa.Plan(index).reduce(src), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exact_sums_are_the_true_ones(rng: Generator, dtype: str) -> None:
    src = (rng.normal(size=200_000) * 2.0 ** rng.integers(-30, 30, 200_000)).astype(dtype)
    index = rng.integers(0, 7, len(src))
    # These cancel, and take the rest of an inexact sum with them.
    src[[0, -1]], index[[0, -1]] = [1e30, -1e30], 0
    expected = np.array([math.fsum(src[index == bin]) for bin in range(7)], dtype).tobytes()
    assert oa.scatter(src, index).tobytes() != expected
    for threads in [1, 3]:
        oa.set_num_threads(threads)
        order = rng.permutation(len(src))
        assert oa.scatter(src[order], index[order], exact=True).tobytes() == expected
        assert oa.Plan(index[order]).reduce(src[order], exact=True).tobytes() == expected


def test_the_number_of_bins() -> None:
    assert oa.scatter(np.ones(3), [0, 9, 1], ignore_index=9).tolist() == [1, 1]
    assert oa.scatter(np.ones(1), [9], ignore_index=9).shape == (0,)
    assert oa.scatter(np.ones((0, 2)), []).shape == (0, 2)
    assert oa.scatter(np.ones((2, 0)), [0, 3]).shape == (4, 0)
    assert oa.segment(np.ones(2), [0]).shape == (0,)
    assert (oa.Plan([4, 1]).dim_size, len(oa.Plan([4, 1]))) == (5, 2)


def test_a_huge_empty_array(run_script: Callable[[str], str]) -> None:
    """In another process, which the fixture gives up on if it hangs."""
    script = """
        import numpy as np, torch, omnatomic as oa
        index = [0, 1, 0, 2, 1]
        for src in [np.empty([2**31, 5, 0]), torch.empty(2**31, 5, 0, requires_grad=True)]:
            for name in ["sum", "mean", "max", "std"]:
                planned = oa.Plan(index).reduce(src, name, dim=1)
                for result in [oa.scatter(src, index, 1, reduce=name), planned]:
                    assert result.shape == (2**31, 3, 0)
                    if torch.is_tensor(result):
                        result.backward(torch.empty_like(result))
        print(list(src.grad.shape))
    """
    assert run_script(script) == str([2**31, 5, 0])


def test_fill_and_correction() -> None:
    src = np.array([10001, 10002, 10003], "f4")
    assert oa.scatter(src, [1, 1, 1], reduce="var", correction=1, fill=-2).tolist() == [-2, 1]
    assert oa.scatter(src, [1, 1, 1], reduce="argmax", fill=3).tolist() == [3, 2]
    assert oa.scatter(np.array([3]), [1], reduce="prod", fill=np.int8(7)).tolist() == [7, 3]
    assert oa.scatter(np.array([3], "u8"), [1], fill=2**64 - 1).tolist() == [2**64 - 1, 3]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [15, 20, 32]),
        ({"include_self": False}, [5, 20, 2]),
        ({"include_self": False, "fill": -1}, [5, -1, 2]),
        ({"reduce": "mean"}, [5, 20, 16]),
        ({"reduce": "prod"}, [40, 20, 60]),
        ({"reduce": "prod", "include_self": False}, [4, 20, 2]),
        ({"reduce": "first"}, [10, 20, 30]),
        ({"reduce": "first", "include_self": False}, [1, 20, 2]),
        ({"reduce": "last"}, [4, 20, 2]),
    ],
)
def test_out(options: dict[str, Any], expected: list[int]) -> None:
    src, index = np.array([1.0, 2, 4]), [0, 2, 0]
    whole = np.array([10.0, -1, 20, -1, 30])
    out = whole[::2]
    assert oa.scatter(src, index, out=out, **options) is out
    assert whole.tolist() == [expected[0], -1, expected[1], -1, expected[2]]
    out = np.array([10.0, 20, 30])
    assert oa.Plan(index).reduce(src, out=out, **options).tolist() == expected


def test_out_may_overlap_the_inputs() -> None:
    both = np.array([1, 2, 0])
    assert oa.scatter(both, both, out=both).tolist() == [1, 3, 2]


def test_softmax_shifts_each_bin() -> None:
    src = np.array([900, 900, -200, -200, -math.inf, 5], "f4")
    index, expected = [0, 0, 1, 1, 2, -1], [0.5, 0.5, 0.5, 0.5, 0, 0]
    assert oa.softmax(src, index, ignore_index=-1).tolist() == expected
    assert oa.Plan(index, ignore_index=-1).softmax(src).tolist() == expected
    assert_same(oa.softmax(np.log([[1.0, 3, 2]]), [0, 0, 1], -1), np.array([[0.25, 0.75, 1]]))


def test_several_reductions(rng: Generator) -> None:
    src, index = values(rng, (40, 2), "float64"), rng.integers(1, 6, 40)
    results = oa.Plan(index).reduce(src, list(oracle.RULES))
    for name, result in zip(oracle.RULES, results, strict=True):
        assert_same(result, oracle.scatter(src, index, 0, 6, name))


def test_weights_and_dot_products(rng: Generator) -> None:
    index, source = rng.integers(0, 4, 20), rng.integers(0, 6, 20)
    plan, x, a = oa.Plan(index, 4, source=source), *[rng.normal(size=(n, 2, 3)) for n in (6, 4)]
    for weight in [rng.normal(size=20), rng.normal(size=(20, 2))]:
        items = x[source] * weight.reshape(20, -1, 1)
        for name in ["sum", "max", "first", "last"]:
            assert_same(
                plan.gather_reduce(x, weight, name), oracle.scatter(items, index, 0, 4, name)
            )
    assert_same(plan.edge_dot(a, x), (a[index] * x[source]).sum(-1))
    assert_same(plan.edge_dot(a[:, 0], x[:, 0]), (a[index, 0] * x[source, 0]).sum(-1))


def test_a_plan_keeps_its_own_index() -> None:
    index, source = np.array([0, 1]), np.array([1, 0])
    plan = oa.Plan(index, source=source)
    index[:] = source[:] = 0
    assert plan.gather_reduce(np.array([3, 5])).tolist() == [5, 3]


def test_contiguous_arrays_are_not_copied() -> None:
    src, index = np.ones(100_000), np.zeros(100_000, "i4")

    def peak(values: Array) -> int:
        tracemalloc.start()
        oa.scatter(values, index)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(src) < index.nbytes // 10
    assert peak(src.astype(">f8")) >= src.nbytes
