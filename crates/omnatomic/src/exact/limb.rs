//! One signed 64-bit limb: a 64-bit atomic, or two 32-bit ones where the target has none.

use crate::Atomic;
use crate::order::Relaxed;
use crate::scope::Scope;
use crate::space::Space;

/// The integer `high * 2^32 + low`. It is in halves so that SPIR-V needs no `Int64`.
#[derive(Clone, Copy)]
pub(super) struct Addend {
    pub(super) low: u32,
    pub(super) high: i32,
}

impl Addend {
    /// The magnitude `high * 2^32 + low`, below 2^63, with a sign.
    #[inline(always)]
    pub(super) fn signed(low: u32, high: u32, negative: bool) -> Self {
        // Branch-free, since the signs of real data cannot be predicted.
        let flip = 0_u32.wrapping_sub(negative as u32);
        let carry = (negative & (low == 0)) as u32;
        Self {
            low: (low ^ flip).wrapping_sub(flip),
            high: (high ^ flip).wrapping_add(carry) as i32,
        }
    }

    /// `magnitude << shift`, with a sign, for a magnitude below 2^31 and a shift below 32.
    #[inline(always)]
    pub(super) fn shifted(magnitude: u32, shift: u32, negative: bool) -> Self {
        let value = if negative {
            -(magnitude as i32)
        } else {
            magnitude as i32
        };
        if const {
            cfg!(any(
                target_has_atomic = "64",
                target_feature = "Int64Atomics"
            ))
        } {
            Self::of(i64::from(value) << shift)
        } else {
            Self {
                low: (value as u32) << shift,
                high: value >> 1 >> (31 - shift),
            }
        }
    }

    #[inline(always)]
    pub(super) fn is_zero(self) -> bool {
        self.low | self.high as u32 == 0
    }

    #[inline(always)]
    fn of(wide: i64) -> Self {
        Self {
            low: wide as u32,
            high: (wide >> 32) as i32,
        }
    }
}

pub(super) trait Limb {
    /// Adds, and returns the multiple of 2^64 that overflowed.
    fn add_carrying(&self, addend: Addend) -> i32;
    fn read(&self) -> Addend;
    fn clear(&self);
}

#[cfg(any(target_has_atomic = "64", target_feature = "Int64Atomics"))]
pub(super) type TargetLimb<S, M> = Atomic<i64, S, M>;
#[cfg(not(any(target_has_atomic = "64", target_feature = "Int64Atomics")))]
pub(super) type TargetLimb<S, M> = Halves<S, M>;

#[cfg(any(target_has_atomic = "64", target_feature = "Int64Atomics"))]
impl<S: Scope, M: Space> Limb for Atomic<i64, S, M> {
    #[inline(always)]
    fn add_carrying(&self, addend: Addend) -> i32 {
        // By way of `u64`: rust-gpu sign-extends a `u32` that it widens to `i64`.
        let wide = i64::from(addend.high) << 32 | u64::from(addend.low) as i64;
        let old = self.fetch_add(wide, Relaxed);
        let new = old.wrapping_add(wide);
        if (old ^ new) & (wide ^ new) < 0 {
            direction(addend.high)
        } else {
            0
        }
    }

    #[inline(always)]
    fn read(&self) -> Addend {
        Addend::of(self.load(Relaxed))
    }

    #[inline(always)]
    fn clear(&self) {
        self.store(0, Relaxed);
    }
}

#[cfg(any(
    not(any(target_has_atomic = "64", target_feature = "Int64Atomics")),
    test
))]
#[repr(C, align(8))]
pub(super) struct Halves<S, M> {
    low: Atomic<u32, S, M>,
    high: Atomic<i32, S, M>,
}

#[cfg(any(
    not(any(target_has_atomic = "64", target_feature = "Int64Atomics")),
    test
))]
impl<S: Scope, M: Space> Limb for Halves<S, M> {
    #[inline(always)]
    fn add_carrying(&self, addend: Addend) -> i32 {
        let wrapped = self.low.add_fetch(addend.low, Relaxed) < addend.low;
        // The carry and `i32::MAX` make 2^31: that is one 2^64, less 2^31 here.
        let spilled = wrapped & (addend.high == i32::MAX);
        let high = addend.high.wrapping_add(wrapped as i32);
        let old = self.high.fetch_add(high, Relaxed);
        let new = old.wrapping_add(high);
        spilled as i32
            + if (old ^ new) & (high ^ new) < 0 {
                direction(high)
            } else {
                0
            }
    }

    #[inline(always)]
    fn read(&self) -> Addend {
        Addend {
            low: self.low.load(Relaxed),
            high: self.high.load(Relaxed),
        }
    }

    #[inline(always)]
    fn clear(&self) {
        self.low.store(0, Relaxed);
        self.high.store(0, Relaxed);
    }
}

/// Which way an addend with this top half overflows.
#[inline(always)]
fn direction(high: i32) -> i32 {
    high >> 31 | 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wide(addend: Addend) -> i128 {
        i128::from(addend.high) << 32 | i128::from(addend.low)
    }

    fn keeps_the_true_total(limb: impl Limb) {
        let edges = [
            0,
            1,
            -1,
            i64::MAX,
            i64::MIN,
            i64::MAX - 1,
            0xffff_ffff,
            -0xffff_ffff,
            1 << 62,
        ];
        let (mut total, mut carries) = (0, 0);
        for a in edges {
            for addend in edges.into_iter().flat_map(|b| [a, b]) {
                total += i128::from(addend);
                carries += i128::from(limb.add_carrying(Addend::of(addend)));
                assert_eq!((carries << 64) + wide(limb.read()), total);
            }
        }
    }

    #[test]
    fn a_limb_and_its_carries_keep_the_true_total() {
        keeps_the_true_total(Atomic::new(0_i64));
        keeps_the_true_total(Halves {
            low: Atomic::new(0),
            high: Atomic::new(0),
        });
    }
}
