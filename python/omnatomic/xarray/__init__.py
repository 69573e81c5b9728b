"""Group-by reductions of xarray objects, lazy over dask's chunks.

xarray finds the groups, flox and dask deal out the chunks and merge their results, and omnatomic
reduces each chunk. This module needs xarray and flox.
"""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from flox.xarray import xarray_reduce
from xarray.groupers import Grouper, UniqueGrouper

from ._aggregation import Job, Request, takes

__all__ = ["groupby_reduce"]

_Object = TypeVar("_Object", xr.DataArray, xr.Dataset)


def groupby_reduce(
    obj: _Object,
    by: Any,
    func: str,
    *,
    dim: Any = None,
    skipna: bool | None = None,
    ddof: float = 0,
    exact: bool = False,
) -> _Object:
    """What `obj.groupby(by).func()` gives. If `obj` has dask's chunks, so has the result.

    Args:
        obj: A `DataArray` or a `Dataset`. Variables that are not real numbers are left to xarray.
        by: As for `groupby`: a name such as `"time.month"`, a `DataArray`, a list of those, or a
            dictionary of names and `Grouper`s, for bins or for resampling.
        func: `sum`, `prod`, `mean`, `var`, `std`, `min`, `max`, `first`, `last`, `count`, `any` or
            `all`. With `nan` before it, it skips NaN.
        dim: The dimensions to reduce, or `...` for all. They include those of `by`, the default.
        skipna: Whether NaN takes no part. As in xarray, by default it takes none.
        ddof: Is subtracted from the count by which `var` and `std` divide.
        exact: Gives the true sum or mean, rounded once: the same bits for any chunks.
    """
    if not isinstance(obj, (xr.DataArray, xr.Dataset)):
        raise TypeError(f"obj is a {type(obj).__name__}: expected a DataArray or a Dataset")
    request = Request.of(func, skipna, ddof, exact)
    groups = _Groups.of(obj, by, dim)

    def is_ours(variable: xr.DataArray) -> bool:
        if exact and variable.dtype.kind in "fc" and not takes(variable.dtype):
            raise TypeError(f"exact takes real numbers of up to 64 bits, and not {variable.dtype}")
        return takes(variable.dtype) and set(groups.own_dims) <= set(variable.dims)

    def by_xarray(part: _Object) -> _Object:
        options = request.options_for_xarray() | ({} if dim is None else {"dim": dim})
        result: _Object = getattr(part.groupby(by), request.name)(**options)
        return result

    if isinstance(obj, xr.DataArray):
        if not is_ours(obj):
            return by_xarray(obj)
        return xr.DataArray(groups.reduce(obj.variable, request), groups.kept(obj), name=obj.name)

    # A data set's groups go first, if they have one axis.
    first = [groups.axes[0].name] if len(groups.axes) == 1 else []
    results = {
        name: groups.reduce(each.variable, request).transpose(*first, ...)
        for name, each in obj.items()
        if is_ours(each)
    }
    if len(results) < len(obj.data_vars):
        # Ours stay as coordinates, since `by` may name one.
        others = by_xarray(obj.set_coords(list(results)))
        results |= {name: each.variable for name, each in others.items()}
    # xarray does not reduce a variable by itself.
    wanted = [name for name in obj.data_vars if name in results and name not in groups.named]
    return xr.Dataset({name: results[name] for name in wanted}, groups.kept(obj), obj.attrs)


class _Axis(NamedTuple):
    """One of the things that are grouped by."""

    name: Hashable
    #: Each item's place in `labels`, or -1.
    codes: xr.DataArray
    labels: pd.Index
    attrs: dict[Any, Any]

    @staticmethod
    def of(obj: _Object, by: Any, grouper: Grouper) -> "_Axis":
        group = by if isinstance(by, xr.DataArray) else obj[by]
        xr.align(obj, group, join="exact", copy=False)
        if not group.dims or not set(group.dims) <= set(obj.dims):
            raise ValueError(f"by has the dimensions {group.dims}: expected some of the object's")
        group = group.rename("group") if group.name is None else group
        encoded = copy.deepcopy(grouper).factorize(group)
        name = encoded.unique_coord.dims[0] if isinstance(grouper, UniqueGrouper) else None
        codes = xr.DataArray(encoded.codes.variable.to_base_variable())
        return _Axis(name or encoded.codes.name, codes, encoded.full_index, group.attrs)


class _Groups(NamedTuple):
    axes: list[_Axis]
    #: The variables that `by` names.
    named: list[Hashable]
    #: The dimensions of the axes, and all that are reduced.
    own_dims: list[Hashable]
    dims: list[Hashable]
    #: Whether a group may have no items, and so be NaN.
    has_gaps: bool

    @staticmethod
    def of(obj: _Object, by: Any, dim: Any) -> "_Groups":
        if isinstance(by, Mapping):
            pairs = list(by.items())
        else:
            pairs = [(each, UniqueGrouper()) for each in _listed(by)]
        if not pairs:
            raise ValueError("by is empty: expected something to group by")
        axes = [_Axis.of(obj, *pair) for pair in pairs]
        own = list(dict.fromkeys(name for axis in axes for name in axis.codes.dims))
        own = [name for name in own if name in obj.dims]
        if dim is None or dim is ...:
            dims = own if dim is None else list(obj.dims)
        else:
            dims = _listed(dim)
        if not set(own) <= set(dims) <= set(obj.dims):
            raise ValueError(f"dim is {dims}: expected the object's dimensions, with all of {own}")
        named = [each.name if isinstance(each, xr.DataArray) else each for each, _ in pairs]
        return _Groups(axes, named, own, dims, _has_gaps(axes))

    def kept(self, obj: _Object) -> dict[Hashable, Any]:
        """The coordinates of a result."""
        coords: dict[Hashable, Any] = dict(obj.coords.variables)
        old = {name: each for name, each in coords.items() if set(each.dims).isdisjoint(self.dims)}
        return old | {axis.name: (axis.name, axis.labels, axis.attrs) for axis in self.axes}

    def reduce(
        self, variable: "xr.Variable[Any, Any]", request: Request
    ) -> "xr.Variable[Any, Any]":
        """As in xarray, a vector's groups take the place of its dimension, and others go last."""
        # Overlapping seasons have a dimension of their own.
        sizes = {name: size for axis in self.axes for name, size in axis.codes.sizes.items()}
        array = xr.DataArray(variable.set_dims(sizes | dict(variable.sizes)))
        dims = [name for name in dict.fromkeys([*sizes, *self.dims]) if name in array.dims]
        if request.goes_by_position and array.chunks:
            # Chunks are merged in their own order, which is then that of the items.
            others = [name for name in dims if name in variable.dims][1:]
            array = array.chunk(dict.fromkeys(others, -1))
        items = math.prod(array.sizes[name] for name in dims)
        # An axis may have the name of a dimension that it replaces.
        names = [f"__axis_{nth}__" for nth in range(len(self.axes))]
        result = xarray_reduce(
            array,
            *(axis.codes.rename(name) for name, axis in zip(names, self.axes, strict=True)),
            func=Job(request, array.dtype, items, self.has_gaps).aggregation(),
            expected_groups=tuple(pd.RangeIndex(len(axis.labels)) for axis in self.axes),
            dim=dims,
            fill_value=np.nan if self.has_gaps else None,
            min_count=0,
            # flox may otherwise choose "blockwise", which fails for three dimensions.
            method="map-reduce" if len(dims) > 1 else None,
            # The one that hands us a chunk as it is.
            engine="numpy",
        ).transpose(..., *names)
        order = [name for name in variable.dims if name not in dims]
        order += [axis.name for axis in self.axes]
        reduced = xr.Variable(order, result.data, variable.attrs)
        if len(self.axes) == len(sizes) == 1:
            kept = (name for name in variable.dims if name not in dims or name in self.own_dims)
            return reduced.transpose(*(order[-1] if name in dims else name for name in kept))
        return reduced


def _listed(names: Any) -> list[Any]:
    is_one = isinstance(names, (str, xr.DataArray)) or not isinstance(names, Iterable)
    return [names] if is_one else list(names)


def _has_gaps(axes: list[_Axis]) -> bool:
    if any(axis.codes.chunks for axis in axes):
        return True
    flat, is_labelled, count = xr.DataArray(0), xr.DataArray(True), 1
    for axis in axes:
        flat = flat * len(axis.labels) + axis.codes
        is_labelled = is_labelled & (axis.codes >= 0)
        count *= len(axis.labels)
    return not np.bincount(flat.values[is_labelled.values], minlength=count).all()
