"""The gradient that each output of a program gives to an edge's value, as an expression.

A rule that needs reductions of its own yields them, and is sent their results, so that all rules
share those passes. It is made of differentiable steps, so it has a derivative of its own.
"""

import math
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._edges.expression import Expr, binary, operand, select, unary
from .._edges.program import Output
from .bins import Bins
from .derivatives import divisors


class Step(NamedTuple):
    """One output that has a gradient. Tensors are `[rows, heads, width]`."""

    bins: Bins
    rule: str
    #: What is reduced, and an expression of the same values for the rule to read.
    node: Expr
    items: Expr
    grad: Tensor
    #: The results at hand for these items, by the name of their reduction.
    known: dict[str, Tensor]
    correction: float
    #: That of the forward pass.
    dtype: str


#: Terms of a gradient. A tensor has a row for each target, and all its edges get that.
Terms = list[Expr | Tensor]
Asking = Generator[list[Output], list[Tensor], Any]


def _at(by_bin: Tensor) -> Expr:
    return operand(by_bin, "target")


def _counts(step: Step) -> Tensor:
    counts = step.known.get("count")
    return step.bins.counts().view(-1, 1, 1) if counts is None else counts


def _results(step: Step, *names: str) -> Asking:
    missing = [name for name in names if name not in step.known]
    made = (yield [(step.items, name) for name in missing]) if missing else []
    known = step.known | dict(zip(missing, made, strict=True))
    return [known[name] for name in names]


def _extreme(step: Step, name: str) -> Asking:
    """Ties share evenly. No item equals a NaN, so all then get 0 times ∞, as in `torch.amax`."""
    [result] = yield from _results(step, name)
    wins = binary("eq", step.items, _at(result.detach()))
    [ties] = yield [(wins, "sum")]
    return [wins * _at(step.grad / (ties.detach() + (_counts(step) == 0)))]


def _picked(step: Step, position: str) -> Terms:
    return [select(operand(step.bins.is_picked(position), "edge"), _at(step.grad), 0)]


def _product(step: Step) -> Asking:
    """The product of the others. Zeros and infinities are set aside, and never divided by."""
    items = step.items
    is_zero = binary("eq", items, 0)
    is_infinite = binary("eq", unary("abs", items), math.inf)
    factors = select(is_infinite, unary("sign", items), select(is_zero, 1, items))
    # A single other zero stays a factor, for the second derivative.
    own_zero = select(is_zero, items, 0)
    whole, zeros, infinities, zero = yield [
        (factors, "prod"),
        (is_zero, "sum"),
        (is_infinite, "sum"),
        (own_zero, "sum"),
    ]
    product = _at(whole) / factors
    product = select(
        _at(infinities.detach()) - is_infinite, unary("sign", product) * math.inf, product
    )
    other_zeros = _at(zeros.detach()) - is_zero
    other_zero = select(binary("gt", other_zeros, 1), 0, _at(zero) - own_zero)
    return [product * select(other_zeros, other_zero, 1) * _at(step.grad)]


def _centred(step: Step, offsets: Expr, slope: Tensor) -> Asking:
    """The slope times each offset from their own mean, which a rounded mean has left over."""
    [residue] = yield [(offsets, "mean")]
    if "count" in step.known:
        residue = residue * (step.bins.counts().view(-1, 1, 1) / _counts(step).clamp(min=1))
    return [offsets * _at(slope), -residue * slope]


def _divisors(step: Step) -> Tensor:
    return divisors(_counts(step), step.correction, step.grad.dtype)


def _variance(step: Step) -> Asking:
    [mean] = yield from _results(step, "mean")
    offsets = step.items - _at(mean.detach())
    return (yield from _centred(step, offsets, step.grad * (2 / _divisors(step))))


def _deviation(step: Step) -> Asking:
    """A deviation of 0 has a gradient of 0, as in `torch.std`. Halving keeps offsets in range."""
    mean, deviation = yield from _results(step, "mean", "std")
    is_flat = deviation == 0
    deviation = deviation.masked_fill(is_flat, 1)
    unit = deviation.detach()
    offsets = (step.items * 0.5 - _at(mean.detach() / 2)) / _at(unit)
    slope = step.grad * (2 / _divisors(step)) * (unit / deviation)
    return (yield from _centred(step, offsets, slope.masked_fill(is_flat, 0)))


def _logsumexp(step: Step) -> Asking:
    [greatest] = yield from _results(step, "max")
    least = torch.finfo(greatest.dtype).min
    powers = unary("exp", step.items - _at(greatest.detach().clamp(min=least)))
    [sums] = yield [(powers, "sum")]
    # A sum is at least 1, unless all its powers are 0.
    return [powers * _at(step.grad / sums.clamp(min=0.5))]


def _without_nan(step: Step) -> Asking:
    """The rule of the plain form, on the numbers. A NaN stands in as what changes nothing."""
    rule = step.rule.removeprefix("nan")
    is_number = binary("eq", step.items, step.items)
    [counts] = yield [(is_number, "sum")]
    known = {name: result.masked_fill(counts == 0, 0) for name, result in step.known.items()}
    items = step.items
    if rule in ("prod", "var", "std"):
        items = select(is_number, items, 1 if rule == "prod" else _at(known["mean"].detach()))
    terms = RULES[rule](step._replace(items=items, known=known | {"count": counts.detach()}))
    terms = terms if isinstance(terms, list) else (yield from terms)
    return [select(is_number, term if isinstance(term, Expr) else _at(term), 0) for term in terms]


def _picked_number(step: Step, direction: int) -> Asking:
    """All goes to the number that lies furthest in a direction."""
    index = step.bins.index
    places = torch.arange(index.shape[0], dtype=torch.float64, device=index.device) * direction
    place = operand(places, "edge")
    is_number = binary("eq", step.items, step.items)
    [furthest] = yield [(select(is_number, place, -math.inf), "max")]
    return [select(binary("eq", place, _at(furthest.detach())), _at(step.grad), 0)]


RULES: dict[str, Callable[[Step], Terms | Asking]] = {
    "map": lambda step: [operand(step.grad, "edge")],
    "total": lambda step: [operand(step.grad, "shared")],
    "sum": lambda step: [step.grad],
    "mean": lambda step: [step.grad / _counts(step).clamp(min=1)],
    "max": lambda step: _extreme(step, "max"),
    "min": lambda step: _extreme(step, "min"),
    "first": lambda step: _picked(step, "argfirst"),
    "last": lambda step: _picked(step, "arglast"),
    "prod": _product,
    "var": _variance,
    "std": _deviation,
    "logsumexp": _logsumexp,
    "nanfirst": lambda step: _picked_number(step, -1),
    "nanlast": lambda step: _picked_number(step, 1),
    **{f"nan{name}": _without_nan for name in "sum mean max min prod var std".split()},
}
#: These run in `float64`: a whole product may overflow where the others' does not, and a place
#: needs more than 24 bits.
IN_DOUBLE = ("prod", "nanprod", "nanfirst", "nanlast")
#: The results that a rule would use, if they were at hand.
READS = {"max": ["max"], "min": ["min"], "var": ["mean"], "std": ["mean", "std"]}


def terms_of(steps: Sequence[Step], run: Callable[[list[Output]], list[Tensor]]) -> list[Terms]:
    """Applies each step's rule. `run` makes one pass for all that they ask for at a time."""
    found: list[Any] = [RULES[step.rule](step) for step in steps]
    answers: dict[int, Any] = {n: None for n, each in enumerate(found) if type(each) is not list}
    while answers:
        asked: dict[int, list[Output]] = {}
        for nth, answer in answers.items():
            try:
                asked[nth] = found[nth].send(answer)
            except StopIteration as end:
                found[nth] = end.value
        outputs = list(dict.fromkeys(output for each in asked.values() for output in each))
        results = dict(zip(outputs, run(outputs), strict=True)) if outputs else {}
        answers = {nth: [results[output] for output in each] for nth, each in asked.items()}
    return found
