//! The cells of an output element, where a value is cut into limbs that add without carries.

use super::params::{Cutting, Encoding, header};

/// Limbs, and for an exact sum then any counts of +∞ and of -∞.
#[derive(Clone, Copy)]
pub struct Limbs {
    /// The first limb's unit, as a power of two times the least subnormal.
    pub base: u32,
    /// The bits of a value that each limb takes; 0 where values stay whole.
    pub bits: u32,
    /// How many limbs there are.
    pub count: u32,
    /// The cells of one output element.
    pub lanes: u32,
    /// The most cells that one value changes.
    pub touched: u32,
}

/// The elements of a window that have cells in one round.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub(super) first: u32,
    pub(super) len: u32,
}

impl Stretch {
    #[inline(always)]
    pub(super) fn all(len: u32) -> Self {
        Self { first: 0, len }
    }
}

impl Limbs {
    /// One cell that takes the value as it is.
    pub const WHOLE: Self = Self {
        base: 0,
        bits: 0,
        count: 1,
        lanes: 1,
        touched: 1,
    };

    /// For floats whose exponent fields lie from `least` to `greatest`, and if `special` for
    /// infinities and NaN too.
    #[inline(always)]
    #[allow(clippy::manual_div_ceil, reason = "that takes a remainder as well")]
    fn of_floats(value: Encoding, bits: u32, least: u32, greatest: u32, special: bool) -> Self {
        let (base, top) = (least.min(greatest).max(1) - 1, greatest.max(1) - 1);
        let count = (top - base + value.fraction_bits) / bits + 1;
        let straddled = (value.fraction_bits + bits - 1) / bits + 1;
        let counts = if special { 2 } else { 0 };
        Self {
            base,
            bits,
            count,
            lanes: count + counts,
            touched: straddled.min(count).max(counts),
        }
    }

    /// For every value of a float type.
    #[inline(always)]
    pub fn of_any_float(value: Encoding, bits: u32) -> Self {
        let greatest = (value.infinity() >> value.exponent_shift()) - 1;
        Self::of_floats(value, bits, 0, greatest, true)
    }

    /// For the floats that were scanned into `found`.
    #[inline(always)]
    pub(super) fn scanned(value: Encoding, bits: u32, found: &[u32]) -> Self {
        Self::of_floats(
            value,
            bits,
            !found[header::LEAST],
            found[header::GREATEST],
            found[header::SPECIAL] != 0,
        )
    }

    /// Empty once the earlier rounds have covered the window.
    #[inline(always)]
    pub(super) fn stretch(self, cutting: Cutting, window_len: u32) -> Stretch {
        let fit = cutting.room / self.lanes;
        // Compared by division, as the product may not fit.
        let first = if cutting.round <= window_len / fit {
            cutting.round * fit
        } else {
            window_len
        };
        Stretch {
            first,
            len: fit.min(window_len - first),
        }
    }
}
