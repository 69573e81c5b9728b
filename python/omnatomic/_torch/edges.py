"""Tensors as a `Runner` of expressions, with a backward pass that runs expressions too.

It saves the operands that it will read, and computes each edge's values again.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import _cache
from .._call import Call
from .._edges.backward import read_operands, schedule, with_slopes
from .._edges.expression import Expr, operand
from .._edges.graph import Edges
from .._edges.kernel import Launch, spmm_of
from .._edges.program import Output, Program, program_of
from . import edge_operator, seeds, unfused
from . import memory as memory
from .bins import Bins

#: Those of the operands that need a gradient, by their positions.
Shapes = dict[int, torch.Size]

where = torch.where
detach = Tensor.detach


def cast(tensor: Tensor, dtype: str) -> Tensor:
    return tensor.to(getattr(torch, dtype))


def bins_of(edges: Edges) -> Bins:
    return Bins(Call(edges.index, edges.index, ignore=edges.ignore), edges.size)


def counts(edges: Edges) -> Tensor:
    return bins_of(edges).counts().view(-1, 1, 1)


def run(edges: Edges, outputs: Sequence[Output], dtype: str, correction: float = 0.0) -> list[Any]:
    program, operands = program_of(outputs)
    return run_launch(Launch(program, edges, dtype, correction), operands)


def _is_unobserved(tensors: Sequence[Tensor]) -> bool:
    """Whether nothing traces or transforms them. On a small graph, an operator's dispatch would
    then cost more than the work."""
    state = torch._C
    return not (
        state._len_torch_dispatch_stack()
        or state._len_torch_function_stack()
        or state._are_functorch_transforms_active()
        or state._get_tracing_state()
        or forward_ad._current_level >= 0
        or torch.compiler.is_compiling()
    ) and all(
        type(each) in (Tensor, torch.nn.Parameter)
        and not each.is_meta
        and not state._functorch.is_legacy_batchedtensor(each)
        for each in tensors
    )


def _is_native(launch: Launch, operands: Sequence[Tensor]) -> bool:
    """On a GPU that is only a weighted sum or mean, whose gradients have kernels too."""
    program = launch.program
    if not memory.is_on_gpu(launch.edges.index):
        return not program.is_void
    is_linear = program.hows in (["sum"], ["mean"])
    return is_linear and spmm_of(program, operands) is not None


def run_launch(launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    program, edges, dtype, correction = launch
    if not _is_native(launch, operands):
        return unfused.run(edges, program.bound(operands)[1], dtype, correction)
    if _is_unobserved([launch.edges.index, *operands]):
        return _recorded(edge_operator.compute, launch, operands)
    return edge_operator.dispatch(launch, operands)


def autograd_kernel(keyset: Any, *arguments: Any) -> list[Tensor]:
    def below(launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
        with torch._C._AutoDispatchBelowAutograd():
            rest = keyset & torch._C._after_autograd_keyset
            own = edge_operator.arguments_of(launch, operands)
            return list(torch.ops.omnatomic.edges.default.redispatch(rest, *own))

    return _recorded(below, *edge_operator.launch_of(arguments))


def _recorded(compute: Any, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    wanted = tuple([nth for nth, each in enumerate(operands) if each.requires_grad])
    if not wanted or not torch.is_grad_enabled():
        return list(compute(launch, operands))
    program, sloped = with_slopes(launch.program, wanted)
    results = _Edges.apply(compute, launch._replace(program=program), sloped, *operands)
    return list(results[: len(launch.program.outputs)])


@functools.lru_cache
def _read_results(program: Program) -> list[bool]:
    """Which results the backward pass uses. The others may be freed, or changed in place."""
    reads = {(node, name) for node, how in program.outputs for name in seeds.READS.get(how, [])}
    return [output in reads for output in program.outputs]


class _Edges(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, compute: Any, launch: Launch, sloped: list[int], *operands: Tensor
    ) -> tuple[Tensor, ...]:
        results = compute(launch, operands)
        ctx.set_materialize_grads(False)
        ends = list(launch.edges[:2])
        # A checkpoint would hand back other tensors for frozen ones, and so lose their plans.
        if _cache.entry_of(launch.edges.index):
            ends = [None, None]
        else:
            launch = launch._replace(edges=launch.edges._replace(index=None, source=None))
        ctx.launch = launch
        ctx.sloped = sloped
        ctx.shapes = {nth: each.shape for nth, each in enumerate(operands) if each.requires_grad}
        reads = [False, *[True] * len(sloped)] if sloped else _read_results(launch.program)
        reads = read_operands(launch.program, tuple(ctx.shapes)) + reads
        kept = zip([*operands, *results], reads, strict=True)
        ctx.save_for_backward(*ends, *[each if read else None for each, read in kept])
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        program, edges, dtype, correction = ctx.launch
        index, source, *saved = ctx.saved_tensors
        if index is not None:
            edges = edges._replace(index=index, source=source)
        operands = saved[: len(program.sides)]
        results = saved[len(operands) :]
        leaves, outputs = program.bound(operands)
        known: dict[Expr, dict[str, Tensor]] = {items: {} for items, _ in outputs}
        for (items, how), result in zip(outputs, results, strict=True):
            if result is not None:
                known[items][how] = result
        bins = bins_of(edges)
        steps = [
            seeds.Step(bins, how, node, node, grad.contiguous(), known[node], correction, dtype)
            for (node, how), grad in zip(outputs, grads, strict=True)
            if grad is not None
        ]
        # A slope has a gradient of its own only in a derivative of higher order.
        sloped = ctx.sloped if len(steps) == 1 and grads[0] is not None else []
        rest = {nth: shape for nth, shape in ctx.shapes.items() if nth not in sloped}
        found = pull_back(edges, leaves, rest, steps) if rest else {}
        if sloped:
            # That of a node with no edges may be anything.
            grad = steps[0].grad.where(counts(edges) > 0, 0)
            for nth, slope in zip(sloped, results[1:], strict=True):
                found[nth] = (grad * slope).reshape(ctx.shapes[nth])
        return None, None, None, *map(found.get, range(len(operands)))


def pull_back(
    edges: Edges, leaves: Sequence[Expr], shapes: Shapes, steps: Sequence[seeds.Step]
) -> dict[int, Tensor]:
    """The gradients of the leaves that have `shapes`."""
    by_dtype: dict[str, list[seeds.Step]] = {}
    for step in steps:
        dtype = "float64" if step.rule in seeds.IN_DOUBLE else step.dtype
        by_dtype.setdefault(dtype, []).append(step)
    found: dict[int, Tensor] = {}
    for dtype, group in by_dtype.items():
        for nth, gradient in _gradients(edges, leaves, shapes, group, dtype).items():
            found[nth] = found[nth] + gradient if nth in found else gradient
    return found


def _gradients(
    edges: Edges, leaves: Sequence[Expr], shapes: Shapes, steps: Sequence[seeds.Step], dtype: str
) -> dict[int, Tensor]:
    seeded, arrays = program_of(_seeded(edges, steps, dtype), leaves)
    passes, gradients = schedule(seeded, tuple(shapes))
    graphs = {"target": edges}
    for nth, shape in shapes.items():
        if leaves[nth].side == "source":
            graphs["source"] = edges.transposed(shape[0])
    for end, program, slots in passes:
        arrays += run_launch(Launch(program, graphs[end], dtype), [arrays[slot] for slot in slots])
    found = {}
    taken = set()
    for (nth, shape), slot in zip(shapes.items(), gradients, strict=True):
        if slot is None:
            found[nth] = edges.index.new_zeros(shape, dtype=getattr(torch, dtype))
        else:
            # Autograd may keep a gradient as it is, and add to it in place.
            found[nth] = (arrays[slot].clone() if slot in taken else arrays[slot]).reshape(shape)
            taken.add(slot)
    return found


def _seeded(edges: Edges, steps: Sequence[seeds.Step], dtype: str) -> list[Output]:
    """Each node and its gradient, in turn. Terms that are by bin are added up on the nodes."""
    ask = functools.partial(run, edges, dtype=dtype, correction=steps[0].correction)
    by_bin: dict[Expr, Tensor] = {}
    pairs = []
    for step, terms in zip(steps, seeds.terms_of(steps, ask), strict=True):
        for term in terms:
            if isinstance(term, Expr):
                pairs.append((step.node, term))
            else:
                by_bin[step.node] = by_bin[step.node] + term if step.node in by_bin else term
    pairs += [(node, operand(term, "target")) for node, term in by_bin.items()]
    return [output for node, seed in pairs for output in [(node, "node"), (seed, "gradient")]]
