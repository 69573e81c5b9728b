//! From cells to results: initial values, means, narrowing, and bins that received nothing.

use super::bits::SIGN;
use super::integer::Outcome;
use super::limbs::{Limbs, Stretch};
use super::memory::{Output, Word};
use super::operation::{Number, double};
use super::params::{Bits, Encoding, Finish, NONE, record};
use super::quad::Quad;
use super::soft::Soft;
use super::words;
use omnatomic::order::Relaxed;
use omnatomic_kernel::Invocation;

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
    fn decode(
        finish: &Finish,
        limbs: Limbs,
        cells: &[u32],
        n: u32,
        old: Bits,
        count: u32,
    ) -> Outcome;
}

#[inline(always)]
pub(super) fn window<D: Decode>(
    at: Invocation,
    finish: &Finish,
    cells: &[u32],
    counts: &[u32],
    output: &[Output],
    record: &[Word],
    header: &[u32],
) {
    if record[record::FAILED].load(Relaxed) != 0 {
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
            new = finish.output.load_output(output, in_output);
        }
        if received != 0 {
            let mut outcome = D::decode(finish, limbs, cells, n, new, received + finish.include);
            if finish.only_checks != 0 {
                outcome = outcome.checked(finish.output, finish.own(new));
            }
            new = outcome.bits;
            if !outcome.fits() {
                note_overflow(finish.output.code(), record);
            }
        }
        if finish.only_checks == 0 {
            finish.output.store(output, in_output, new);
        }
        n += at.count();
    }
}

/// Puts on record that a result did not fit the output that has this [`code`](Encoding::code).
#[inline(always)]
pub(super) fn note_overflow(code: u32, record: &[Word]) {
    record[record::FAILED].store(1, Relaxed);
    record[record::OVERFLOW].store(code, Relaxed);
}

impl Finish {
    /// What an output's element adds to a sum. With no initial value, a sum starts from +0.
    #[inline(always)]
    pub(super) fn own(&self, old: Bits) -> Bits {
        if self.include != 0 {
            old
        } else {
            Bits::narrow(0)
        }
    }

    #[inline(always)]
    pub(super) fn divisor(&self, count: u32) -> u32 {
        if self.reduction == Self::MEAN {
            count
        } else {
            1
        }
    }
}

/// Sums and means in `f64`s. Cells of three words have all their `f32` parts first: see `vectors`.
pub(super) struct DoubleSum;

impl Decode for DoubleSum {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, count: u32) -> Outcome {
        let mut sum = if finish.cell_words == 3 {
            double(f32::load(cells, n)) + f64::load(cells, cells.len() as u32 / 6 + n)
        } else {
            f64::load(cells, n)
        };
        let divisor = finish.divisor(count);
        if finish.include != 0 {
            // Adding -0 should change nothing, but would quiet a NaN.
            if divisor == 1 && sum.narrow(Encoding::F64) == Bits::narrow(SIGN) {
                return Outcome::of(old);
            }
            sum += f64::widen(finish.output, old);
        }
        if divisor != 1 {
            sum /= divisor as f64;
        }
        Outcome::of(sum.narrow(finish.output))
    }
}

/// Sums and means of floats in the fixed point of [`words`].
pub(super) struct FixedPoint;

impl Decode for FixedPoint {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, count: u32) -> Outcome {
        let scale = cells[4 * n as usize + 3];
        let total = words::total(cells, n, true);
        let divisor = finish.divisor(count);
        if scale == 0 && divisor == 1 {
            return Outcome::of(finish.own(old));
        }
        let unit = scale as i32 - finish.value.bias() - words::FRACTION_BITS as i32;
        let mut sum = Soft::MINUS_ZERO;
        if scale > 2 * finish.value.bias() as u32 {
            sum = sum.with(total.0[0].min(1) | total.0[1].min(1) << 1);
        } else if scale != 0 {
            sum = Soft::of_integer(total, unit);
        }
        let sum = sum.plus(Soft::of_float(finish.output, finish.own(old)));
        Outcome::of(sum.over(divisor).nearest(finish.output))
    }
}

/// Sums, means and products of integers, in cells of 64 bits or in [`words`].
pub(super) struct Integers;

impl Decode for Integers {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, count: u32) -> Outcome {
        let output = finish.output;
        let total = if finish.cell_words == 2 {
            let cell = Encoding::unsigned(64).load_cell(cells, n);
            Quad::extending(cell, finish.value.sign_of(cell))
        } else {
            words::total(cells, n, finish.value.kind == Encoding::SIGNED)
        };
        if finish.reduction != Finish::PRODUCT {
            let divisor = finish.divisor(count);
            let is_untouched = finish.include != 0 && divisor == 1 && total.is_zero();
            return if is_untouched {
                Outcome::of(old)
            } else {
                output.quotient(total, finish.own(old), divisor)
            };
        }
        let mut product = total.lower();
        if finish.include != 0 {
            product = output.times(product, output.extend(old));
        }
        output.of_product(product)
    }
}

/// Each bin's count, in every column. It has no cells.
pub(super) struct Counted;

impl Decode for Counted {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, _: &[u32], _: u32, old: Bits, count: u32) -> Outcome {
        let own = Quad::extending(finish.own(old), 0);
        Outcome::of(own.plus(Quad::small(count - finish.include)).lower())
    }
}

/// Min, max, minimum and maximum, whose cells hold keys; and first and last, whose cells hold values.
pub(super) struct Extreme;

impl Decode for Extreme {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, _: u32) -> Outcome {
        let output = finish.output;
        let mut best = output.key_cell().load_cell(cells, n);
        if finish.keying.is_by_position() {
            // The old value comes before all items.
            if finish.include != 0 && finish.keying.takes_first() {
                best = output.canonical(old);
            }
            return Outcome::of(best);
        }
        if output.fraction_bits != 0 && best.high == 0 {
            return Outcome::of(old);
        }
        let own = finish.keying.key(output, output.canonical(old));
        if finish.include != 0 && own.exceeds(best) {
            best = own;
        }
        Outcome::of(finish.keying.value(output, best))
    }
}

/// A position, as an `i64`. For argmin and argmax a cell holds its complement. For argfirst and arglast
/// there are no cells, and a bin has its key in the place of a count.
pub(super) struct Position;

impl Decode for Position {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, key: u32) -> Outcome {
        let low = if finish.keying.is_by_position() {
            finish.keying.position(key)
        } else {
            !cells[n as usize]
        };
        Outcome::of(if low == NONE {
            old
        } else {
            Bits { high: 0, low }
        })
    }
}
