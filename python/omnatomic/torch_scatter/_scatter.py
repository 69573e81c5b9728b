"""`torch_scatter.scatter`, and its forms for each reduction."""

from collections.abc import Callable

from torch import Tensor

from ._groups import Groups


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Each bin's sum, added to `out` if there is one."""
    return Groups.of_index(src, index, dim, out, dim_size).total(src, "sum", out)


scatter_add = scatter_sum


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Each bin's product, multiplied into `out` if there is one."""
    return Groups.of_index(src, index, dim, out, dim_size).total(src, "prod", out)


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Each bin's sum, with `out`, over its number of items. Integers round down."""
    return Groups.of_index(src, index, dim, out, dim_size).mean(src, out, "floor")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each bin's least value, with `out`, and its position."""
    return Groups.of_index(src, index, dim, out, dim_size).extreme(src, "min", out)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each bin's greatest value, with `out`, and its position."""
    return Groups.of_index(src, index, dim, out, dim_size).extreme(src, "max", out)


_FORMS: dict[str, Callable[..., Tensor | tuple[Tensor, Tensor]]] = {
    "sum": scatter_sum,
    "add": scatter_sum,
    "mul": scatter_mul,
    "mean": scatter_mean,
    "min": scatter_min,
    "max": scatter_max,
}


def values_of(
    forms: dict[str, Callable[..., Tensor | tuple[Tensor, Tensor]]], reduce: str, *arguments: object
) -> Tensor:
    """Calls the form that `reduce` names, and drops any positions."""
    if reduce not in forms:
        raise ValueError(f"reduce is {reduce!r}: expected one of {', '.join(forms)}")
    result = forms[reduce](*arguments)
    return result[0] if isinstance(result, tuple) else result


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces along `dim` by `sum` or `add`, `mul`, `mean`, `min` or `max`."""
    return values_of(_FORMS, reduce, src, index, dim, out, dim_size)
