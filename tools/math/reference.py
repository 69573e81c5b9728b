"""Writes the correctly rounded results by which `omnatomic check` judges the float functions.

MPFR computes them, through gmpy2. Run it from the root of the checkout. A file is a list of records: a
function's name and a newline, its number of arguments and of cases as two `u32`s, and then each case's
arguments and result. All numbers are little-endian.
"""

import argparse
import itertools
import math
import random
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gmpy2 as mp  # type: ignore[import-not-found, import-untyped, unused-ignore]

Real = Any
Case = tuple[float, ...]
INF = math.inf
NAN = math.nan


def rem_euclid(x: Real, y: Real) -> Real:
    rest = mp.fmod(x, y)
    return rest + abs(y) if rest < 0 else rest


def div_euclid(x: Real, y: Real) -> Real:
    quotient = mp.rint_trunc(x / y)
    return quotient - mp.sign(y) if mp.fmod(x, y) < 0 else quotient


def log(x: Real, base: Real) -> Real:
    with mp.context(precision=200):
        quotient = mp.log(x) / mp.log(base)
    return mp.mpfr(quotient, 0)


class Cases:
    """The arguments for one width."""

    def __init__(self, bits: int) -> None:
        self.random = random.Random(bits)
        self.digits = 24 if bits == 32 else 53
        self.top = 128 if bits == 32 else 1024
        self.epsilon = math.ldexp(1, 1 - self.digits)
        self.largest = math.ldexp(2 - self.epsilon, self.top - 1)
        self.least_normal = math.ldexp(1, 2 - self.top)
        self.least = self.least_normal * self.epsilon
        # The floats that lie nearest to a multiple of π/2.
        self.near_axis = (
            math.ldexp(16367173, 72)
            if bits == 32
            else math.ldexp(6381956970095103, 797)
        )

    def edges(self, arity: int) -> list[Case]:
        sizes = [0, 1, INF]
        if arity <= 2:
            sizes += [0.5, 3, self.largest, self.least]
        if arity == 1:
            sizes += [
                2,
                2.5,
                27,
                1000,
                0.5 - self.epsilon / 4,
                1 - self.epsilon / 2,
                1 + self.epsilon,
            ]
            sizes += [
                self.least_normal,
                1 / self.epsilon + 1,
                math.pi,
                math.pi / 2,
                self.near_axis,
            ]
            sizes += [
                self.top * math.log(2) + more for more in (-0.001, 0.001, 0.69, 0.7)
            ]
        values = [
            NAN,
            *(math.copysign(size, sign) for size in sizes for sign in (1, -1)),
        ]
        return list(itertools.product(values, repeat=arity))

    def within(self, size: float) -> float:
        return self.random.uniform(-size, size)

    def spread(self, low: int, high: int) -> float:
        """Positive, with any exponent from `low` up to `high`."""
        return math.ldexp(self.random.uniform(1, 2), self.random.randrange(low, high))

    def signed(self, size: float) -> float:
        return math.copysign(size, self.within(1))

    def positive(self) -> float:
        near_one = 1 + self.signed(self.spread(-self.digits, -1))
        anywhere = self.spread(2 - self.top - self.digits, self.top)
        return self.random.choice(
            [
                near_one,
                anywhere,
                self.spread(-self.digits, self.digits),
                *[self.spread(-2, 2)] * 3,
            ]
        )

    def any(self) -> float:
        return self.signed(self.positive())

    def unit(self) -> float:
        x = self.any()
        return self.within(1) if abs(x) > 1 else x

    def exponent(self) -> float:
        return self.random.choice(
            [self.any(), self.within(3), self.within(self.top * 1.2)]
        )

    def angle(self) -> float:
        axis = round(self.spread(0, 32)) * math.pi / 2
        return self.random.choice(
            [self.any(), self.within(10), self.signed(self.spread(0, self.top)), axis]
        )

    def power(self) -> Case:
        x = self.positive()
        y = self.within(self.top * 1.1) / (math.log2(x) or 1)
        return self.random.choice(
            [(x, y), (x, y), (-x, round(y)), (self.any(), self.any())]
        )

    def product(self) -> Case:
        """Sums that cancel, and sums that are nearly ties."""
        x = self.any()
        y = self.any()
        below = math.ldexp(self.signed(x * y), -self.random.randrange(3 * self.digits))
        step = self.random.randrange(1, 1000) * self.epsilon
        tie = (
            1 + step,
            self.signed(1 - step),
            self.signed(2 / self.epsilon + 2 * self.random.randrange(9)),
        )
        return self.random.choice(
            [(x, y, self.any()), (x, y, -x * y), (x, y, below), tie]
        )


def functions(
    cases: Cases,
) -> dict[str, tuple[Callable[..., Real], Callable[[], Case], list[Case]]]:
    """Each function's reference, a source of random arguments, and its edge cases."""

    def of(reference: Callable[..., Real], *sources: Callable[[], float]) -> Any:
        return (
            reference,
            lambda: tuple(source() for source in sources),
            cases.edges(len(sources)),
        )

    def halves() -> float:
        return cases.random.choice([cases.any(), round(cases.within(99)) / 2])

    specials = [0.0, -0.0, 1, -1, INF, -INF, NAN]
    return {
        "floor": of(mp.rint_floor, halves),
        "ceil": of(mp.rint_ceil, halves),
        "round": of(mp.rint_round, halves),
        "round_ties_even": of(mp.rint, halves),
        "trunc": of(mp.rint_trunc, halves),
        "fract": of(lambda x: x - mp.rint_trunc(x), halves),
        "mul_add": (mp.fma, cases.product, cases.edges(3)),
        "div_euclid": of(div_euclid, halves, halves),
        "rem_euclid": of(rem_euclid, halves, halves),
        "sqrt": of(mp.sqrt, cases.positive),
        "cbrt": of(mp.cbrt, cases.any),
        "hypot": of(mp.hypot, cases.any, cases.any),
        "powi": (
            pow,
            lambda: (cases.signed(cases.spread(-9, 9)), round(cases.within(8))),
            list(itertools.product(specials, [0, 1, 2, 3, -1, -2, -3, -(2**31)])),
        ),
        "powf": (pow, cases.power, cases.edges(2)),
        "exp": of(mp.exp, cases.exponent),
        "exp2": of(mp.exp2, cases.exponent),
        "exp_m1": of(mp.expm1, cases.exponent),
        "ln": of(mp.log, cases.positive),
        "log": of(log, cases.positive, cases.positive),
        "log2": of(mp.log2, cases.positive),
        "log10": of(mp.log10, cases.positive),
        "ln_1p": of(
            mp.log1p, lambda: cases.random.choice([cases.positive(), cases.unit()])
        ),
        "sin": of(mp.sin, cases.angle),
        "cos": of(mp.cos, cases.angle),
        "tan": of(mp.tan, cases.angle),
        # The second argument chooses one of the pair.
        "sin_cos": (
            lambda x, which: mp.sin_cos(x)[int(which)],
            lambda: (cases.angle(), cases.random.randrange(2)),
            list(itertools.product(specials, [0, 1])),
        ),
        "asin": of(mp.asin, cases.unit),
        "acos": of(mp.acos, cases.unit),
        "atan": of(mp.atan, cases.any),
        "atan2": of(mp.atan2, cases.any, cases.any),
        "sinh": of(mp.sinh, cases.exponent),
        "cosh": of(mp.cosh, cases.exponent),
        "tanh": of(mp.tanh, cases.exponent),
        "asinh": of(mp.asinh, cases.any),
        "acosh": of(mp.acosh, lambda: 1 + cases.positive()),
        "atanh": of(mp.atanh, cases.unit),
    }


def records(bits: int, count: int) -> bytes:
    written = bytearray()
    with mp.ieee(bits):
        for name, (reference, draw, edges) in functions(Cases(bits)).items():
            cases = edges + [draw() for _ in range(count)]
            written += (
                name.encode() + b"\n" + struct.pack("<II", len(cases[0]), len(cases))
            )
            for case in cases:
                arguments = [mp.mpfr(float(argument), 0) for argument in case]
                numbers = [
                    float(number) for number in [*arguments, reference(*arguments)]
                ]
                written += struct.pack(
                    f"<{len(numbers)}{'f' if bits == 32 else 'd'}", *numbers
                )
    return bytes(written)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--count", type=int, default=200, help="random cases for each function"
    )
    parser.add_argument(
        "--folder", type=Path, default=Path("crates/omnatomic-check/src/math")
    )
    options = parser.parse_args()
    for width in (32, 64):
        (options.folder / f"f{width}.bin").write_bytes(records(width, options.count))
