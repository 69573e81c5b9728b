//! From cells to results: initial values, means, narrowing, and bins that received nothing.

use super::bits::SIGN;
use super::limbs::{Limbs, Stretch};
use super::mean::Mean;
use super::memory::Output;
use super::params::{Bits, Encoding, Finish, record};
use crate::Invocation;
use core::marker::PhantomData;

/// One way to read cells.
pub(super) trait Decode {
    /// The limbs, where the device chose them.
    #[inline(always)]
    fn limbs(_: &Finish, _header: &[u32]) -> Limbs {
        Limbs::WHOLE
    }

    #[inline(always)]
    fn stretch(finish: &Finish, _: Limbs) -> Stretch {
        Stretch::all(finish.window.len)
    }

    /// The stretch's `n`th result. `old` is what an empty bin holds, and so the result if the cells show
    /// one. `count` includes `old` if that takes part.
    fn decode(finish: &Finish, limbs: Limbs, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits;
}

#[inline(always)]
pub(super) fn window<D: Decode>(
    at: Invocation,
    finish: &Finish,
    cells: &[u32],
    counts: &[u32],
    output: &[Output],
    record: &[u32],
    header: &[u32],
) {
    if finish.only_if_valid != 0 && record[record::FIRST] != 0 {
        return;
    }
    let limbs = D::limbs(finish, header);
    let stretch = D::stretch(finish, limbs);
    let mut n = at.index();
    while n < stretch.len {
        let in_output = finish.first_output + stretch.first + n;
        let in_rows = finish.window.first_column + stretch.first + n;
        let received = if finish.counted == 0 {
            1
        } else {
            counts[(in_rows / finish.width) as usize]
        };
        let mut new = finish.empty;
        if finish.keep != 0 {
            new = finish.value.load_output(output, in_output);
        }
        if received != 0 {
            new = D::decode(finish, limbs, cells, n, new, received + finish.include);
        }
        finish.value.store(output, in_output, new);
        n += at.count();
    }
}

/// Sums, products and means.
pub(super) struct Arithmetic<T>(PhantomData<T>);

impl<T: Mean> Arithmetic<T> {
    /// Adding -0 or multiplying by 1 should change nothing, but a device may flush a subnormal.
    #[inline(always)]
    fn is_float_identity(finish: &Finish, cells: &[u32], n: u32) -> bool {
        let one = if T::BITS == 64 {
            const { (1f64.to_bits() >> 32) as u32 }
        } else {
            1f32.to_bits()
        };
        let identity = if finish.reduction == Finish::PRODUCT {
            one
        } else {
            SIGN
        };
        finish.value.fraction_bits != 0
            && Encoding::unsigned(T::BITS).load_cell(cells, n) == Bits::narrow(identity)
    }
}

impl<T: Mean> Decode for Arithmetic<T> {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits {
        if finish.reduction == Finish::MEAN {
            return T::mean(finish, cells, n, old, count);
        }
        let mut total = T::load(cells, n);
        if finish.include != 0 {
            if Self::is_float_identity(finish, cells, n) {
                return old;
            }
            let own = T::widen(finish.value, old);
            total = if finish.reduction == Finish::PRODUCT {
                own.times(total)
            } else {
                own.plus(total)
            };
        }
        total.narrow(finish.value)
    }
}

/// Min, max, minimum and maximum.
pub(super) struct Extreme;

impl Decode for Extreme {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, _: u32) -> Bits {
        let mut best = finish.value.key_cell().load_cell(cells, n);
        if finish.value.fraction_bits != 0 && best.high == 0 {
            return old;
        }
        let own = finish.keying.key(finish.value, old);
        if finish.include != 0 && own.exceeds(best) {
            best = own;
        }
        finish.keying.value(finish.value, best)
    }
}

/// Argmin and argmax: a cell holds a position's complement, and the output an `i64`.
pub(super) struct Position;

impl Decode for Position {
    #[inline(always)]
    fn decode(_: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, _: u32) -> Bits {
        match cells[n as usize] {
            0 => old,
            complement => Bits {
                high: 0,
                low: !complement,
            },
        }
    }
}
