//! Means of `f64`, which are right even if their sum would overflow.
//!
//! Huge values are scaled down, which is exact, and summed apart from the others.

use super::bits::SIGN;
use super::finish::Decode;
use super::integer::Outcome;
use super::limbs::Limbs;
use super::memory::Input;
use super::operation::{CellOp, Number, Term, TileSum};
use super::params::{Bits, Encoding, Finish, Pass};
use super::real::Real;
use super::soft::Soft;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{AtomicSum, order::Relaxed};

/// Huge values are those within this many doublings of overflow. No bin has `2^HEADROOM` items.
const HEADROOM: i32 = 64;

/// A sum of `f64`s that cannot overflow.
#[derive(Clone, Copy)]
pub(super) struct SplitSum {
    pub(super) ordinary: f64,
    /// In units of `2^HEADROOM`. The infinities and NaN are here too.
    pub(super) huge: f64,
}

#[inline(always)]
fn is_huge(value: f64) -> bool {
    value.bits().high & !SIGN >= f64::power(f64::MAX_EXP - HEADROOM).bits().high
}

#[inline(always)]
fn shrunk(value: f64) -> f64 {
    value * f64::power(-HEADROOM)
}

impl SplitSum {
    #[inline(always)]
    pub(super) fn add(&mut self, value: f64) {
        if is_huge(value) {
            self.huge += shrunk(value);
        } else {
            self.ordinary += value;
        }
    }

    #[inline(always)]
    pub(super) fn over(self, count: u32) -> Bits {
        if self.huge.bits().high & !SIGN == 0 {
            return (self.ordinary / count as f64).bits();
        }
        let huge = Soft::of_float(Encoding::F64, self.huge.bits()).scaled(HEADROOM);
        let ordinary = Soft::of_float(Encoding::F64, self.ordinary.bits());
        huge.plus(ordinary).over(count).nearest(Encoding::F64)
    }
}

/// With no plan, an element has a cell for each part, so a value still takes one atomic.
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
impl CellOp for SplitSum {
    cells!(AtomicSum<f64>, TileSum, add, -0.0, core::ops::Add::add);

    #[inline(always)]
    fn term(
        pass: &Pass,
        _: Limbs,
        values: &[Input],
        _: &[Self::Global],
        at: u32,
        element: u32,
        _: u32,
    ) -> Term<f64> {
        let mut term = Term {
            cell: 2 * element,
            value: f64::with_bits(pass.value.load(values, at)),
        };
        if is_huge(term.value) {
            term.cell += 1;
            term.value = shrunk(term.value);
        }
        term
    }
}

impl Decode for SplitSum {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, count: u32) -> Outcome {
        let mut sum = Self {
            ordinary: f64::load(cells, 2 * n),
            huge: f64::load(cells, 2 * n + 1),
        };
        sum.add(f64::with_bits(finish.own(old)));
        Outcome::of(sum.over(count))
    }
}
