"""`histogram` beside `numpy.histogramdd` and pandas."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch

import omnatomic as oa

DTYPES = ["f8", "f4", "f2", "i8", "u8", "i4", "i2", "u1"]


def around(edges, dtype, rng):
    """Each edge and its neighbours in the dtype, the special values, and a few more."""
    finite = np.asarray(edges, "f8")
    finite = finite[np.isfinite(finite)]
    some = np.concatenate([finite, rng.uniform(finite[0] - 1, finite[-1] + 1, 50)])
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(dtype)
        near = [
            max(min(int(x) + step, limits.max), limits.min) for x in some for step in (-1, 0, 1)
        ]
        return np.array([*near, limits.min, limits.max], dtype)
    some = some.astype(dtype)
    below, above = (np.nextafter(some, np.array(to, dtype)) for to in (-np.inf, np.inf))
    special = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
    return np.concatenate([some, below, above, special])


def agrees(sample, bins, ranges=None):
    # NumPy 1 rounds the last edge to a narrow sample's dtype, in just one of its two comparisons.
    is_narrow = np.__version__ < "2" and np.result_type(*sample).kind == "f"
    theirs = np.array(sample, "f8").T if is_narrow else sample
    expected, edges = np.histogramdd(theirs, bins, ranges)
    result = oa.histogram(sample, bins, ranges)
    assert result.dtype == np.int64
    np.testing.assert_array_equal(result, expected)
    for pair in zip(oa.histogram_edges(sample, bins, ranges), edges, strict=True):
        np.testing.assert_array_equal(*pair)
    # Counts alone would not show two items that had changed places.
    labels = np.arange(len(sample[0]), dtype="f8")
    expected = np.histogramdd(theirs, bins, ranges, weights=labels)[0]
    np.testing.assert_array_equal(oa.histogram(sample, bins, ranges, weights=labels), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_even_edge(dtype, rng):
    for _ in range(20):
        low = rng.choice([0, 0.1, -3, rng.normal() * 100])
        ends = low, low + rng.choice([1, 0.7, 100, 10 ** rng.uniform(-13, 3)])
        count = int(rng.choice([1, 3, 10, 100, rng.integers(1, 500)]))
        agrees([around(np.linspace(*ends, count + 1), dtype, rng)], count, [ends])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "edges",
    [
        np.arange(0, 10, 0.1),
        np.linspace(0.1, 77.7, 101, dtype="f4"),
        np.linspace(0.1, 77.7, 101).astype("f4"),
        np.arange(0, 200, 7),
        np.geomspace(1e-9, 1e3, 200),
        np.sort(np.random.default_rng(1).normal(50, 30, 300)),
        [-np.inf, 0, 1, 5, np.inf],
        [-np.inf, -np.inf, 0, np.inf, np.inf],
        [0, 0, 1, 2, 2, 2, 5, 5],
        [3, 3],
        [0, 5e-324, 1e-323],
    ],
    ids=lambda edges: f"{len(edges)} from {edges[0]}",
)
def test_every_given_edge(dtype, edges, rng):
    agrees([around(edges, dtype, rng)], [edges])


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_integers_that_a_float_would_round(dtype, rng):
    start = np.iinfo(dtype).max - 1000
    edges = np.array([start + step for step in (0, 1, 7, 500, 999, 1000)], dtype)
    stamps = np.array([start + step for step in range(-5, 1001)], dtype)
    agrees([stamps], [edges])
    assert oa.histogram(stamps, edges).tolist() == [1, 6, 493, 499, 2]
    # Beside floats, NumPy rounds them.
    agrees([stamps, rng.random(len(stamps))], [edges, 3])


@pytest.mark.parametrize("dtypes", [*zip(DTYPES), ("f4", "f4"), ("f4", "f8"), ("i2", "f4"), ("?",)])
def test_an_omitted_range(dtypes, rng):
    for count in [1, 7, 100]:
        sample = []
        for dtype in dtypes:
            ends = np.sort(rng.uniform(1, 200, 2)).astype(dtype)
            column = ends
            if dtype != "?":
                column = around(np.linspace(*ends, count + 1), dtype, rng)
                column = column[(column >= ends[0]) & (column <= ends[1])]
            sample.append(np.resize(column, 700))
        agrees(sample, count)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize("value", [0, 3, 1e17])
def test_a_degenerate_range(dtype, value):
    sample = [np.full(5, value, dtype)]
    agrees(sample, 4)
    agrees(sample, 5, [(value, value)])


def test_no_items_and_no_bins():
    agrees([np.zeros(0), np.zeros(0)], [2, 3])
    agrees([np.ones(3), np.ones(3)], [[1], 3])


@pytest.mark.parametrize("axes", [1, 2, 3, 4])
def test_several_axes(axes, rng):
    for items in [1, 300, 150_000]:
        bins = [
            np.sort(rng.normal(size=rng.integers(2, 12))) if rng.random() < 0.4 else int(count)
            for count in rng.integers(1, 20, axes)
        ]
        ranges = [(-1.5, 2)] * axes
        sample = [rng.normal(size=items).round(1).astype(rng.choice(["f4", "f8"])) for _ in bins]
        sample[-1][::17] = np.nan
        agrees(sample, bins, ranges)
        points = np.stack(sample, axis=1)
        expected = np.histogramdd(points, bins, ranges)[0]
        for layout in [points, np.asfortranarray(points), points[::-1], points.astype(">f8")]:
            np.testing.assert_array_equal(oa.histogram(layout, bins, ranges), expected)


def test_a_single_axis_needs_no_lists():
    x = [0.5, 1.5, 1.7, 9]
    assert oa.histogram(x, 2, (0, 2)).tolist() == [1, 2]
    assert oa.histogram(np.array(x), [0, 1, 9]).tolist() == [1, 3]


@pytest.mark.parametrize("nan", ["", "nan"])
@pytest.mark.parametrize(
    "name", ["sum", "mean", "min", "max", "prod", "var", "std", "first", "last", "count"]
)
def test_values_are_reduced_as_pandas_does(name, nan, rng):
    x, y = rng.normal(size=(2, 5000))
    values = rng.uniform(0.5, 1.5, (5000, 2))
    if nan:
        values[rng.random(values.shape) < 0.3] = np.nan
    edges = [np.linspace(-2, 2, 9), np.array([-1, 0, 0.1, 0.11, 3])]
    keys = [pd.cut(*pair, right=False, labels=False) for pair in zip([x, y], edges, strict=True)]
    groups = pd.DataFrame(values).groupby(keys)
    grid = pd.MultiIndex.from_product([range(8), range(4)])
    options = {"ddof": 0} if name in ("var", "std") else {}
    expected = getattr(groups, name)(**options).reindex(grid, fill_value=-7).to_numpy()
    assert (expected == -7).any()
    result = oa.histogram((x, y), edges, values=values, reduce=nan + name, fill=-7)
    np.testing.assert_allclose(result, expected.reshape(8, 4, 2), rtol=1e-12)


def test_positions_truths_and_dtypes():
    x, values = [0.5, 5, 0.6, 2.5], np.array([3, 9, 4, 0], "i1")

    def result(name, values=values):
        table = oa.histogram(x, 3, (0, 3), values=values, reduce=name)
        return table.tolist(), table.dtype

    assert result("argmax") == ([2, -1, 3], "i8")
    assert result("sum") == ([7, 0, 0], "i8")
    assert result("mean") == ([3.5, 0, 0], "f8")
    assert result("all") == ([True, True, False], "?")
    assert result("min", values > 0) == ([True, False, False], "?")


@pytest.mark.parametrize(
    "dtypes", [("f8", "f8"), ("f4", "f8"), ("i4", "f4"), ("?", "?"), ("c8", "f8")]
)
def test_weights_scale_values(dtypes, rng):
    x = rng.normal(size=3000)
    values, weights = (rng.integers(0, 9, 3000).astype(dtype) for dtype in dtypes)
    expected = np.histogram(x, 7, (-1, 1), weights=values * 1.0 * weights)[0]
    result = oa.histogram(x, 7, (-1, 1), values=values, weights=weights)
    np.testing.assert_array_equal(result, expected)


def test_nansum_skips_a_weight_of_nan():
    x, weights = [0.5, 0.6, 1.5], [2, np.nan, np.nan]
    assert oa.histogram(x, 2, (0, 2), weights=weights, reduce="nansum").tolist() == [2, 0]
    assert np.isnan(oa.histogram(x, 2, (0, 2), weights=weights)).all()


def test_exact_sums(rng):
    x = rng.uniform(-0.2, 1.2, 100_000)
    weights = rng.normal(size=len(x))
    weights[::1000] *= 1e25
    weights[np.argmax(x)] = np.nan
    bins = np.digitize(x, np.linspace(0, 1, 6)) - 1
    expected = [math.fsum(weights[bins == nth]) for nth in range(5)]
    assert oa.histogram(x, 5, (0, 1), weights=weights, exact=True).tolist() == expected
    assert oa.histogram(x, 5, (0, 1), weights=weights).tolist() != expected


def test_tensors(rng):
    points = torch.from_numpy(rng.normal(size=(1000, 2)).astype("f4"))
    result = oa.histogram(points, [3, 4], weights=torch.ones(1000))
    assert isinstance(result, torch.Tensor)
    np.testing.assert_array_equal(result, np.histogramdd(points.numpy(), [3, 4])[0])
    with pytest.raises(TypeError, match="detach"):
        oa.histogram(points, 3, weights=torch.ones(1000, requires_grad=True))


def test_python_copies_no_coordinates(rng):
    points = rng.random((200_000, 2), "f4")
    tracemalloc.start()
    oa.histogram(points, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(points)


X = np.arange(4.0)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        (([X, X[1:]], 2), {}, ValueError, "like the first axis"),
        (([X, X], [2, 2, 2]), {}, ValueError, "bins has 3 entries"),
        (([X, X], 2, [(0, 1)]), {}, ValueError, "range has 1 entries"),
        (([X, X], 2, (0, 1)), {}, ValueError, "expected .low, high"),
        ((np.ones((2, 2, 2)), 2), {}, ValueError, "a vector for each axis"),
        ((X, 0), {}, ValueError, "at least 1"),
        ((X, 2.5), {}, TypeError, "integer"),
        ((X, "auto"), {}, TypeError, "a number of bins"),
        ((X, 2, 5), {}, ValueError, "expected .low, high"),
        (([X, X], 10**5), {}, ValueError, "too many"),
        ((X, [2, 1]), {}, ValueError, "must not decrease"),
        ((X, [0, np.nan, 1]), {}, ValueError, "NaN"),
        ((X, 2, (1, 0)), {}, ValueError, "the lower one first"),
        ((X, 2, (0, np.inf)), {}, ValueError, "finite"),
        ((X, 2, (-1e308, 1e308)), {}, ValueError, "length is not finite"),
        (([1, np.nan], 2), {}, ValueError, "range must be given"),
        (([1, np.inf], 2), {}, ValueError, "range must be given"),
        ((X * 1j, 2), {}, TypeError, "real"),
        ((np.ma.array(X), 2), {}, TypeError, "masked"),
        ((X, 2), {"weights": X[1:]}, ValueError, "the weights"),
        ((X, 2), {"values": X[1:]}, ValueError, "the values"),
        ((X, 2), {"reduce": "mean"}, ValueError, "no values"),
        ((X, 2), {"values": X, "weights": X, "reduce": "mean"}, ValueError, "weighted mean"),
        ((X, 2), {"values": X, "reduce": "softmax"}, ValueError, "for each item"),
        ((X, 2), {"values": X, "reduce": "max", "exact": True}, ValueError, "exact"),
    ],
)
def test_bad_input(arguments, options, error, words):
    with pytest.raises(error, match=words):
        oa.histogram(*arguments, **options)
