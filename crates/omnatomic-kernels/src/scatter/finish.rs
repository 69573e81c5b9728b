//! From cells to results: initial values, means, narrowing, and bins that received nothing.

use super::bits::{Bits, SIGN, Word};
use super::mean::Mean;
use super::{Finish, Format};
use crate::Invocation;
use core::marker::PhantomData;

/// One way to read cells.
pub(super) trait Decode {
    /// Each word of an empty bin that has no initial value.
    const EMPTY: u32 = 0;

    /// Whether the `n`th element's cell itself shows that its bin received nothing.
    fn is_empty(finish: &Finish, cells: &[u32], n: u32) -> bool;
    /// `count` includes `old` if that takes part.
    fn decode(finish: &Finish, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits;
}

#[inline(always)]
pub(super) fn window<D: Decode>(
    at: Invocation,
    finish: &Finish,
    cells: &[u32],
    counts: &[u32],
    output: &[Word],
) {
    let mut n = at.index();
    while n < finish.window.len {
        let received = if finish.counted == 0 {
            1
        } else {
            counts[((n + finish.window.first_column) / finish.width) as usize]
        };
        let old = finish.value.load(output, finish.first_output + n);
        let new = if received != 0 && !D::is_empty(finish, cells, n) {
            D::decode(finish, cells, n, old, received + finish.include)
        } else if finish.keep != 0 {
            old
        } else {
            Bits::splat(D::EMPTY)
        };
        finish
            .value
            .replace(output, finish.first_output + n, old, new);
        n += at.count();
    }
}

/// Sums, products and means.
pub(super) struct Arithmetic<T>(PhantomData<T>);

impl<T: Mean> Decode for Arithmetic<T> {
    /// Adding -0 or multiplying by 1 should change nothing, but a device may flush a subnormal.
    #[inline(always)]
    fn is_empty(finish: &Finish, cells: &[u32], n: u32) -> bool {
        if finish.value.fraction_bits == 0
            || finish.include == 0
            || finish.reduction == Finish::MEAN
        {
            return false;
        }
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
        let cell = Format::unsigned(T::BITS).load(cells, n);
        cell.high == identity && cell.low == 0
    }

    #[inline(always)]
    fn decode(finish: &Finish, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits {
        if finish.reduction == Finish::MEAN {
            return T::mean(finish, cells, n, old, count);
        }
        let (format, mut total) = (finish.value, T::load(cells, n));
        if finish.include != 0 {
            let own = T::widen(format, old);
            total = if finish.reduction == Finish::PRODUCT {
                own.times(total)
            } else {
                own.plus(total)
            };
        }
        total.narrow(format)
    }
}

/// Min, max, minimum and maximum.
pub(super) struct Extreme;

impl Decode for Extreme {
    #[inline(always)]
    fn is_empty(finish: &Finish, cells: &[u32], n: u32) -> bool {
        finish.value.fraction_bits != 0 && finish.value.key_cell().load(cells, n).high == 0
    }

    #[inline(always)]
    fn decode(finish: &Finish, cells: &[u32], n: u32, old: Bits, _: u32) -> Bits {
        let cell = finish.value.key_cell().load(cells, n);
        let own = finish.ranking.key(finish.value, old);
        finish.ranking.value(
            finish.value,
            if finish.include != 0 && own.exceeds(cell) {
                own
            } else {
                cell
            },
        )
    }
}

/// Argmin and argmax: a cell holds a position's complement, and the output an `i64`.
pub(super) struct Position;

impl Decode for Position {
    const EMPTY: u32 = u32::MAX;

    #[inline(always)]
    fn is_empty(_: &Finish, cells: &[u32], n: u32) -> bool {
        cells[n as usize] == 0
    }

    #[inline(always)]
    fn decode(_: &Finish, cells: &[u32], n: u32, _: Bits, _: u32) -> Bits {
        Bits {
            high: 0,
            low: !cells[n as usize],
        }
    }
}
