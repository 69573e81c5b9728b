"""Gives each lazy tensor the place in autograd's graph that the real one would have had.

Fused work goes straight from the leaves to the result, so no gradient normally reaches these nodes.
One does when a lazy tensor goes to code that we cannot see, such as an `autograd.Function`, or when
someone asks for its gradient. Each node then computes its step again, in PyTorch, and pulls the
gradient back through it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Grads = Sequence[Tensor | None]
#: From the gradients of a step's results to those of its parents.
Replay = Callable[[Grads], Grads]


class _Link:
    """What a node knows. It holds no tensor until it must, so that a checkpoint can free them."""

    __slots__ = ("replay", "is_watched")

    def __init__(self) -> None:
        self.replay: Replay | None = None
        self.is_watched = False


class _Shadow(torch.autograd.Function):
    """Makes a lazy tensor the result of its parents."""

    @staticmethod
    def forward(ctx: Any, link: _Link, box: list[Tensor], is_again: bool, *_: Tensor) -> Tensor:
        ctx.link = link
        ctx.set_materialize_grads(False)
        if is_again:
            ctx.mark_dirty(box[0])
        return box[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        if ctx.link.replay is None:
            raise RuntimeError("a gradient reached a tensor of edges whose values were never read")
        return None, None, None, *ctx.link.replay([grad])


class _Switch(torch.autograd.Function):
    """Passes fused results on. Their gradients go back the same way, or else to the lazy tensor."""

    @staticmethod
    def forward(ctx: Any, link: _Link, lazy: Tensor, *results: Tensor) -> tuple[Tensor, ...]:
        ctx.link = link
        ctx.set_materialize_grads(False)
        # An input that is returned as it is could not be changed in place.
        return tuple(result.detach() for result in results)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if ctx.link.is_watched:
            return None, *ctx.link.replay(grads), *[None] * len(grads)
        return None, None, *grads


class Shadows:
    """Those of one recording. They live as long as any of its lazy tensors does."""

    def __init__(self) -> None:
        self._links: list[tuple[_Link, Replay]] = []
        self._are_kept = False
        self._are_watched = False

    def _link(self, replay: Replay) -> _Link:
        link = _Link()
        link.replay = replay if self._are_kept else None
        link.is_watched = self._are_watched
        self._links.append((link, replay))
        return link

    def keep(self, watch: bool = False) -> None:
        """A gradient may reach a lazy tensor. With `watch`, all of them must go that way."""
        self._are_kept = True
        self._are_watched |= watch
        for link, replay in self._links:
            link.replay = replay
            link.is_watched = self._are_watched

    def attach(
        self, lazy: Tensor, parents: Sequence[Tensor], replay: Replay, is_again: bool = False
    ) -> None:
        """`is_again` after a change in place, which autograd allows only of a parent."""
        if is_again and not any(parent is lazy for parent in parents):
            return self.attach(lazy, [*parents, lazy], lambda grads: [*replay(grads), None], True)
        with torch._C.DisableTorchFunction():
            _Shadow.apply(self._link(replay), [lazy], is_again, *parents)

    def follow(self, lazy: Tensor, rows: Tensor) -> Tensor:
        """The same rows, whose gradient goes to the lazy tensor alone."""
        link = _Link()
        link.replay = lambda grads: grads
        link.is_watched = True
        self.keep()
        followed: Tensor = _Switch.apply(link, lazy, rows.detach())[0]
        return followed

    def switch(self, lazy: Tensor, results: Sequence[Tensor], replay: Replay) -> list[Tensor]:
        return list(_Switch.apply(self._link(replay), lazy, *results))
