"""The edges that an expression runs over."""

from typing import Any, NamedTuple


class Edges(NamedTuple):
    """Two vectors of `int64`. Their plans are kept if they are frozen, as a `Plan`'s own are."""

    #: The target of each edge.
    index: Any
    #: The source of each edge. Without it, a source operand has a row for each edge.
    source: Any
    #: The number of targets.
    size: int
    #: An edge with this target takes no part. Its source is the same number.
    ignore: int | None = None

    def transposed(self, sources: int) -> "Edges":
        return Edges(self.source, self.index, sources, self.ignore)

    def rows(self, how: str) -> Any:
        """Those of an output."""
        return self.index.shape[0] if how == "map" else 1 if how == "total" else self.size
