//! From cells to results: initial values, means, narrowing, and bins that received nothing.

use super::bits::{Bits, Word};
use super::operation::Number;
use super::{Finish, Format};
use crate::Invocation;
use core::marker::PhantomData;

/// One way to read cells.
pub(super) trait Decode {
    /// Each word of an empty bin that has no initial value.
    const EMPTY: u32 = 0;

    fn cell(finish: &Finish) -> Format;
    /// Whether the cell itself shows that its bin received nothing.
    fn is_empty(finish: &Finish, cell: Bits) -> bool;
    /// `count` includes `old` if that takes part.
    fn decode(finish: &Finish, cell: Bits, old: Bits, count: u32) -> Bits;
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
        let (cell, old) = (
            D::cell(finish).load(cells, n),
            finish.value.load(output, finish.first_output + n),
        );
        let new = if received != 0 && !D::is_empty(finish, cell) {
            D::decode(finish, cell, old, received + finish.include)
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

impl<T: Number> Decode for Arithmetic<T> {
    #[inline(always)]
    fn cell(_: &Finish) -> Format {
        Format::unsigned(T::BITS)
    }

    #[inline(always)]
    fn is_empty(_: &Finish, _: Bits) -> bool {
        false
    }

    #[inline(always)]
    fn decode(finish: &Finish, cell: Bits, old: Bits, count: u32) -> Bits {
        let (format, mut total) = (finish.value, T::widen(Self::cell(finish), cell));
        if finish.include != 0 {
            let own = T::widen(format, old);
            total = if finish.reduction == Finish::PRODUCT {
                own.times(total)
            } else {
                own.plus(total)
            };
        }
        if finish.reduction == Finish::MEAN {
            total = total.over(format, count);
        }
        total.narrow(format)
    }
}

/// Min, max, minimum and maximum.
pub(super) struct Extreme;

impl Decode for Extreme {
    #[inline(always)]
    fn cell(finish: &Finish) -> Format {
        finish.value.key_cell()
    }

    #[inline(always)]
    fn is_empty(finish: &Finish, cell: Bits) -> bool {
        finish.value.fraction_bits != 0 && cell.high == 0
    }

    #[inline(always)]
    fn decode(finish: &Finish, cell: Bits, old: Bits, _: u32) -> Bits {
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
    fn cell(_: &Finish) -> Format {
        Format::unsigned(32)
    }

    #[inline(always)]
    fn is_empty(_: &Finish, cell: Bits) -> bool {
        cell.high == 0
    }

    #[inline(always)]
    fn decode(_: &Finish, cell: Bits, _: Bits, _: u32) -> Bits {
        Bits {
            high: 0,
            low: !cell.high,
        }
    }
}
