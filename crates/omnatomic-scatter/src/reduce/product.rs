//! Products of floats, which overflow or underflow only if their result does.
//!
//! A cell is a significand in ±[1, 2) and an exponent of a whole word. Scaling by two is exact, so a
//! product rounds as a plain one would in a float of that range. Zero, the infinities and NaN are
//! their own significands.

use super::arithmetic::needs_with_identity;
use super::monoid::Monoid;
use super::recipe::{Needs, Recipe};
use crate::value::{Number, Value, Word};
use crate::{Dtype, Initial};
use std::marker::PhantomData;

/// The bits of a significand, and an exponent in two's complement.
type Factor<F> = [<F as Value>::Word; 2];

#[derive(Default)]
pub(crate) struct MultiplyScaled<F>(PhantomData<F>);

impl<F: Number> MultiplyScaled<F> {
    const FRACTION_BITS: u64 = Dtype::of::<F>().fraction_bits() as u64;
    const MAGNITUDE: u64 = u64::MAX >> (65 - F::BITS);
    /// The exponent field of the infinities and NaN.
    const SPECIAL: u64 = Self::MAGNITUDE >> Self::FRACTION_BITS;
    const BIAS: i64 = Self::SPECIAL as i64 / 2;

    #[inline(always)]
    fn field(value: F) -> u64 {
        (value.to_word().into() & Self::MAGNITUDE) >> Self::FRACTION_BITS
    }

    #[inline(always)]
    fn power_of_two(exponent: i64) -> F {
        let field = (Self::BIAS + exponent).cast_unsigned();
        F::from_word(Word::truncate(field << Self::FRACTION_BITS))
    }

    #[inline(always)]
    fn split(value: F) -> Factor<F> {
        // This makes a subnormal normal.
        let shift = i64::from(Self::field(value) == 0) * Self::FRACTION_BITS as i64;
        let value = value.times(Self::power_of_two(shift));
        let field = Self::field(value);
        let has_exponent = field != 0 && field != Self::SPECIAL;
        let exponent = i64::from(has_exponent) * (field as i64 - Self::BIAS);
        let scale = exponent.cast_unsigned() << Self::FRACTION_BITS;
        let significand = value.to_word().into().wrapping_sub(scale);
        [significand, (exponent - shift).cast_unsigned()].map(Word::truncate)
    }

    #[inline(always)]
    fn join([significand, exponent]: Factor<F>) -> F {
        let spare = 64 - F::BITS;
        let exponent = (exponent.into() << spare).cast_signed() >> spare;
        // Each half is then in range, and only the second can round.
        let most = 2 * (Self::BIAS - 1);
        let exponent = exponent.clamp(-most, most);
        let half = F::from_word(significand).times(Self::power_of_two(exponent / 2));
        half.times(Self::power_of_two(exponent - exponent / 2))
    }
}

impl<F: Number> Monoid for MultiplyScaled<F> {
    type Cell = Factor<F>;

    #[inline(always)]
    fn identity(&self) -> Factor<F> {
        [F::ONE.to_word(), Number::ZERO]
    }

    #[inline(always)]
    fn combine(&self, a: Factor<F>, b: Factor<F>) -> Factor<F> {
        let product = F::from_word(a[0]).times(F::from_word(b[0]));
        let carry = i64::from(Self::field(product) as i64 > Self::BIAS);
        let significand = product.times(Self::power_of_two(-carry));
        let [a, b] = [a[1], b[1]].map(|exponent| exponent.into().cast_signed());
        let exponent = match F::BITS {
            // A long bin can use up 32 bits, and must not then wrap from tiny to huge.
            32 => (i64::from(a as i32) + i64::from(b as i32) + carry)
                .clamp(i32::MIN.into(), i32::MAX.into()),
            _ => a.wrapping_add(b).wrapping_add(carry),
        };
        [significand.to_word(), Word::truncate(exponent as u64)]
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Product<T>(PhantomData<T>);

impl<T: Value> Recipe for Product<T> {
    type In = T;
    type Out = T;
    type Op = MultiplyScaled<T::Wide>;

    fn needs(&self, initial: Initial) -> Needs {
        needs_with_identity(initial)
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [Factor<T::Wide>]) {
        for (cell, value) in cells.iter_mut().zip(values) {
            *cell = Self::Op::split(value.widen());
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[Factor<T::Wide>], own: Option<T>, _: u64) -> Option<T> {
        let with = |own: T| Self::Op::default().combine(Self::Op::split(own.widen()), cells[0]);
        Some(T::narrow(Self::Op::join(own.map_or(cells[0], with))))
    }

    fn empty(&self) -> T {
        T::narrow(T::Wide::ONE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exponent_that_runs_out_keeps_its_sign() {
        let op = MultiplyScaled::<f32>::default();
        for (value, expected) in [(0.3, 0.0), (3.0, f32::INFINITY)] {
            let mut power = MultiplyScaled::<f32>::split(value);
            for squarings in 1..70 {
                power = op.combine(power, power);
                assert!(squarings < 8 || MultiplyScaled::<f32>::join(power) == expected);
            }
        }
    }
}
