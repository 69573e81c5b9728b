"""Opens the models that were pickled in version 1, which names a class here for five layers."""

from typing import Any, ClassVar

from torch.nn import Module
from torch_geometric import nn

from ._classes import adopt


class _Pickled(Module):
    """It becomes PyG's layer, accelerated, as soon as it is given its state."""

    stock: ClassVar[Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__class__ = self.stock
        self.__setstate__({name: each for name, each in state.items() if name != "last_obstacle"})
        adopt(self)

    def propagate(self, *args: Any, **kwargs: Any) -> Any:
        """The state of a layer that was explained looks this up before there is a layer."""
        return type(self).propagate(self, *args, **kwargs)


class GCNConv(_Pickled):
    stock = nn.GCNConv


class SAGEConv(_Pickled):
    stock = nn.SAGEConv


class GINConv(_Pickled):
    stock = nn.GINConv


class GATConv(_Pickled):
    stock = nn.GATConv


class PNAConv(_Pickled):
    stock = nn.PNAConv
