"""`omnatomic.xarray` beside xarray's own groupby, which is told not to use flox."""

import math
from fractions import Fraction

import dask
import distributed
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.groupers import BinGrouper, SeasonGrouper, TimeResampler, UniqueGrouper

from omnatomic.xarray import groupby_reduce

FUNCS = ["sum", "prod", "mean", "var", "std", "min", "max", "first", "last", "count", "any", "all"]


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def field(rng, dtype="f8"):
    """Every fifth day of two years. One place has no data, and another none in February."""
    time = pd.date_range("2001-01-01", periods=146, freq="5D")
    values = rng.uniform(0, 2.7, (3, len(time), 4))
    if np.dtype(dtype).kind == "f":
        values[rng.random(values.shape) < 0.03] = np.nan
        values[0, :, 0] = values[1, time.month == 2, 1] = np.nan
    zone = np.array([[np.nan, np.nan, 5, 7], [np.nan, np.nan, 7, 1], [7, 1, 1, 5]])
    return xr.DataArray(
        (values > 0.3 if dtype == "?" else values).astype(dtype),
        dims=["y", "time", "x"],
        coords={"time": time, "y": [10, 20, 30], "zone": (("y", "x"), zone), "run": 1},
        name="heat",
        attrs={"units": "K"},
    )


def series(values):
    """All are of one kind."""
    return xr.DataArray(values, dims="time", coords={"kind": ("time", [0] * len(values))})


def chunked(obj, chunks):
    """Its coordinates stay in memory, since xarray finds no groups in lazy ones."""
    return obj if chunks is None else obj.chunk(chunks).assign_coords(obj.coords)


def agrees(obj, by, func, chunkings=({"time": 50, "y": 2, "x": 2},), **options):
    with xr.set_options(use_flox=False):
        expected = getattr(obj.groupby(by), func)(**options)
    for chunks in [None, *chunkings]:
        result = groupby_reduce(chunked(obj, chunks), by, func, **options)
        assert bool(result.chunksizes) == (chunks is not None)
        computed = result.compute()
        if isinstance(obj, xr.DataArray):
            assert result.dtype == computed.dtype == expected.dtype
            assert result.name == expected.name
        is_single = getattr(obj, "dtype", None) == "f4"
        xr.testing.assert_allclose(computed, expected, rtol=1e-5 if is_single else 1e-11)
        assert result.attrs == obj.attrs


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "u8", "?"])
@pytest.mark.parametrize("func", FUNCS)
def test_each_reduction(func, dtype, rng):
    agrees(field(rng, dtype), "time.month", func, [{"time": 50}])


@pytest.mark.parametrize("func", FUNCS[:9])
def test_nan_may_take_part(func, rng):
    agrees(field(rng), "time.month", func, skipna=False)


@pytest.mark.parametrize("func", ["sum", "std", "min", "last"])
def test_each_way_that_flox_merges(func, rng):
    """Small chunks make cohorts of months, and chunks of whole years need no merging."""
    agrees(field(rng), "time.month", func, [{"time": 6}])
    agrees(field(rng), "time.year", func, [{"time": 73}])


@pytest.mark.parametrize("func", ["mean", "sum", "count", "first"])
def test_other_ways_to_group(func, rng):
    obj = field(rng)
    # One chunk has no label at all.
    agrees(obj, "zone", func)
    agrees(obj, obj.zone.T.rename("turned"), func)
    agrees(obj, "time.season", func)
    agrees(obj, xr.DataArray(rng.integers(0, 3, 4), dims="x"), func)
    # An older xarray loses these coordinates.
    agrees(obj.drop_vars(["y", "zone"]), {"time": TimeResampler("QS")}, func)
    agrees(obj, {"time": SeasonGrouper(["DJFM", "MAMJ", "JJAS", "SOND"])}, func)
    # The second bin has no items.
    agrees(obj, {"y": BinGrouper([0, 12, 15, 25])}, func)


def test_several_groupers_and_more_dimensions(rng):
    obj = field(rng)
    agrees(obj, ("time.year", "time.season"), "mean")
    agrees(obj, ["zone", "time.year"], "first")
    agrees(obj.isel(time=slice(100)), ["time.year", "time.month"], "sum")
    agrees(obj, "time.month", "var", [{}, {"time": 50}], dim=..., ddof=1)
    agrees(obj, "time.month", "max", dim=["time", "x"])


@pytest.mark.parametrize("func", ["mean", "max"])
def test_a_dataset(func, rng):
    rain = field(rng, "i4").isel(x=0).drop_vars("zone")
    obj = xr.Dataset({"heat": field(rng), "rain": rain}, attrs={"by": "us"})
    agrees(obj, "time.month", func)
    agrees(obj[["heat"]], "zone", func)
    obj["wave"] = obj.rain * 1j if func == "mean" else obj.time + np.timedelta64(1, "h")
    obj["height"] = "x", np.arange(4.0)
    obj["kind"] = "time", np.arange(146) % 3
    agrees(obj, "time.month", func, [])
    agrees(obj, "kind", func, [])


def test_nothing_is_computed_early(rng):
    obj = field(rng).chunk(time=50, x=2)

    def refuse(*_, **__):
        raise AssertionError("it was computed")

    with dask.config.set(scheduler=refuse):
        groupby_reduce(obj, "time.month", "mean", exact=True)
        result = groupby_reduce(obj, {"zone": UniqueGrouper(labels=np.array([1, 2, 7]))}, "mean")
    expected = obj.compute().groupby("zone").mean().reindex(zone=[1, 2, 7])
    xr.testing.assert_allclose(result.compute(), expected)


def test_results_with_other_options_are_kept_apart(rng):
    obj = field(rng).chunk(time=50)
    a, b = dask.compute(*(groupby_reduce(obj, "time.month", "var", ddof=ddof) for ddof in (0, 1)))
    assert a[2, 0, 2] < b[2, 0, 2]


@pytest.mark.parametrize("func", ["mean", "std"])
def test_infinities(func, rng):
    obj = field(rng)
    agrees(obj.where(obj < 2.6, np.inf), "time.month", func)


@pytest.mark.parametrize("far", [1e5, 1e15])
def test_a_variance_far_from_zero(far, rng):
    obj = field(rng) + far
    result = groupby_reduce(obj.chunk(time=20), "time.month", "var")
    expected = (obj - far).groupby("time.month").var()
    xr.testing.assert_allclose(result, expected, rtol=1e-12, atol=0)


def test_a_mean_whose_sum_would_overflow():
    obj = series([1.5e308, 1.5e308, -1.5e308, -1.5e308, 1.5e308, np.nan, 1.5e308])
    for each in [obj, chunked(obj, 1), chunked(obj, 2)]:
        np.testing.assert_allclose(groupby_reduce(each, "kind", "mean"), [5e307], rtol=1e-14)


@pytest.mark.parametrize("huge", [1e200, 1.7e308])
def test_a_deviation_whose_square_would_overflow(huge):
    obj = series([huge, -huge] * 3)
    for each in [obj, chunked(obj, 1), chunked(obj, 4)]:
        np.testing.assert_allclose(groupby_reduce(each, "kind", "std"), [huge], rtol=1e-14)


def wild(rng, dtype, items=120):
    """Magnitudes that drift over the whole range, and then cancel. The last columns are special."""
    limits = np.finfo(dtype)
    scales = np.linspace(limits.minexp - 8, limits.maxexp - 2, items // 3).astype(int)
    drifting = np.ldexp(rng.uniform(-1, 1, (items // 3, 5)), scales[:, None])
    values = np.concatenate([drifting, rng.normal(size=drifting.shape), -drifting]).astype(dtype)
    values[::9, 1] = np.nan
    values[7, 2], values[[7, 111], 3], values[:, 4] = np.inf, [np.inf, -np.inf], 0
    return xr.DataArray(values, dims=["time", "x"], coords={"kind": ("time", np.arange(items) % 4)})


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize("func", ["sum", "mean"])
def test_exact_results_have_the_same_bits_for_any_chunks(func, dtype, rng):
    obj = wild(rng, dtype)
    whole = groupby_reduce(obj, "kind", func, exact=True).values
    for kind in range(4):
        column = obj.values[kind::4, 0]
        true = sum(map(Fraction, column.tolist())) / (len(column) if func == "mean" else 1)
        assert whole[kind, 0] == np.array(float(true), dtype)
    for chunks in [{"time": 3}, {"time": 37, "x": 1}, {"time": (1, 118, 1)}]:
        result = groupby_reduce(chunked(obj, chunks), "kind", func, exact=True).values
        assert result.dtype == dtype
        np.testing.assert_array_equal(result, whole)


def test_an_exact_sum_may_overflow_on_its_way():
    obj = series([1e308, 1e308, 1, -1e308, -1e308])
    assert groupby_reduce(chunked(obj, 2), "kind", "sum", exact=True).values.tolist() == [1]


def test_an_exact_mean_of_integers(rng):
    values = rng.integers(-(2**63), 2**63, 50)
    obj = series(values)
    for each in [obj, chunked(obj, 7)]:
        result = groupby_reduce(each, "kind", "mean", exact=True)
        assert result.values.tolist() == [sum(values.tolist()) / 50]


@pytest.mark.parametrize(
    ("by", "func", "options", "words"),
    [
        ("time.month", "median", {}, "expected one of"),
        ("time.month", "nanany", {}, "expected one of"),
        ("time.month", "max", {"exact": True}, "can be exact"),
        ("time.month", "mean", {"ddof": 1}, "ddof"),
        ("time.month", "nanmean", {"skipna": False}, "skipna"),
        ("time.month", "mean", {"dim": "x"}, "dim is"),
        (xr.DataArray([1, 2], dims="x"), "mean", {}, "x"),
        (xr.DataArray([1, 2], dims="z"), "mean", {}, "dimensions"),
        ([], "mean", {}, "empty"),
    ],
)
def test_bad_input(by, func, options, words, rng):
    with pytest.raises(ValueError, match=words):
        groupby_reduce(field(rng), by, func, **options)


@pytest.mark.slow
def test_on_a_cluster(rng):
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        obj = field(rng)
        for func in ["mean", "std", "last"]:
            lazy = groupby_reduce(obj.chunk(time=20), "time.month", func)
            xr.testing.assert_allclose(
                lazy.compute(scheduler=client), getattr(obj.groupby("time.month"), func)()
            )
        obj = wild(rng, "f8")
        expected = [math.fsum(obj.values[kind::4, 0]) for kind in range(4)]
        for chunk in [5, 31]:
            lazy = groupby_reduce(chunked(obj, {"time": chunk}), "kind", "sum", exact=True)
            assert lazy.compute(scheduler=client).values[:, 0].tolist() == expected
