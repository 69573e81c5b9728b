//! Float sums with no rounding until they are read.
//!
//! A finite float is an integer multiple of the least subnormal. The sum of those integers is kept
//! in signed 64-bit limbs, of which limb `i` weighs `2^(32 i)`. Limbs overlap, so an f32 lands in one
//! of them whole and an f64 in two, and a carry is due only when a limb overflows. Integer addition
//! is associative, so the order of the addends cannot show.

mod limb;
mod round;

use core::fmt;

use crate::Atomic;
use crate::bits::{digit, split};
use crate::number::float::{self, Word};
use crate::order::Relaxed;
use crate::scope::{Device, Scope};
use crate::space::{Generic, Space};
use limb::{Addend, Limb, TargetLimb};
use sealed::Array;

/// A float that an [`ExactSum`] can add: `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "`ExactSum` does not hold `{Self}`",
    note = "use `ExactSum<f32>` or `ExactSum<f64>`; halves widen to `f32` exactly"
)]
pub trait ExactFloat: sealed::Exact {}

mod sealed {
    pub trait Exact: crate::number::float::Format {
        /// One for each 32 bits of range, and one for carries.
        type Limbs<L>: Array<L>;
        /// One more than there are limbs.
        type Digits: Array<u32> + Copy;
        const NO_DIGITS: Self::Digits;
    }

    /// Indexing that rust-gpu can compile, which has no slices of arrays.
    #[allow(
        unreachable_pub,
        reason = "older compilers overlook the bounds of `Exact`"
    )]
    pub trait Array<T> {
        const LEN: usize;

        fn at(&self, index: usize) -> &T;
        fn set(&mut self, index: usize, value: T);
    }

    impl<T, const N: usize> Array<T> for [T; N] {
        const LEN: usize = N;

        #[inline(always)]
        fn at(&self, index: usize) -> &T {
            &self[index]
        }

        #[inline(always)]
        fn set(&mut self, index: usize, value: T) {
            self[index] = value;
        }
    }
}

macro_rules! exact_floats {
    ($($ty:ty: $limbs:literal),*) => {$(
        impl sealed::Exact for $ty {
            type Limbs<L> = [L; $limbs];
            type Digits = [u32; $limbs + 1];
            const NO_DIGITS: Self::Digits = [0; $limbs + 1];
        }
        impl ExactFloat for $ty {}
    )*};
}

exact_floats!(f32: 9, f64: 66);

const PLUS_INFINITY: u32 = 1;
const MINUS_INFINITY: u32 = 2;
/// Both infinities make NaN, so NaN counts as both.
const NAN: u32 = PLUS_INFINITY | MINUS_INFINITY;

/// The true sum of floats, rounded once when it is read.
///
/// So the value has the same bits for any order of the addends, on any device. Subnormals are kept,
/// infinities and NaN behave as in IEEE addition, and a sum of zero is +0. It holds at least 2⁴²
/// addends of any size. Adding is one relaxed integer add for `f32` and two for `f64`, and now and
/// then a carry.
///
/// It takes 80 bytes for `f32` and 536 for `f64`, is aligned to 8, and is empty when they are all
/// zero. The layout is the same on every little-endian target, so a host can read what a device
/// summed. On SPIR-V, `ExactSum<f32>` needs no capability, and is faster with `Int64Atomics`.
///
/// ```
/// use omnatomic::ExactSum;
///
/// let sum = ExactSum::<f32>::new();
/// for x in [1e8, 1.0, -1e8] {
///     sum.add(x);
/// }
/// assert_eq!(sum.value(), 1.0);
/// ```
#[repr(C)]
pub struct ExactSum<T: ExactFloat, S = Device, M = Generic> {
    limbs: T::Limbs<TargetLimb<S, M>>,
    specials: Atomic<u32, S, M>,
    /// Spelled out, so that every byte is initialised.
    padding: u32,
}

// SAFETY: it is made of `Atomic`s; the compiler cannot see that through `T::Limbs`.
unsafe impl<T: ExactFloat, S: Scope, M: Space> Sync for ExactSum<T, S, M> {}
// SAFETY: as for `Sync`.
unsafe impl<T: ExactFloat, S: Scope, M: Space> Send for ExactSum<T, S, M> {}

impl<T: ExactFloat> ExactSum<T> {
    /// An empty sum.
    #[inline(always)]
    pub const fn new() -> Self {
        // SAFETY: it is made of integers.
        unsafe { core::mem::zeroed() }
    }
}

impl<T: ExactFloat, S: Scope, M: Space> ExactSum<T, S, M> {
    const LIMBS: usize = <T::Limbs<TargetLimb<S, M>> as Array<_>>::LEN;

    /// Adds `x`.
    #[inline(always)]
    pub fn add(&self, x: T) {
        let (magnitude, negative) = (float::magnitude(x), float::is_negative(x));
        if magnitude >= T::INFINITY_BITS {
            let infinity = if negative {
                MINUS_INFINITY
            } else {
                PLUS_INFINITY
            };
            return self
                .specials
                .or(if float::is_nan(x) { NAN } else { infinity }, Relaxed);
        }
        let (significand, position) = split(magnitude, T::FRACTION_BITS);
        let (index, shift) = (position as usize / 32, position % 32);
        if const { T::Word::BITS == 32 } {
            self.add_at(index, Addend::shifted(significand.low(), shift, negative));
        } else {
            // Up to 84 bits: the low 32 go to this limb, and the rest to the next.
            let low = digit(significand.low(), shift, 0, 32);
            let high = digit(significand, shift, 32, T::Word::BITS);
            self.add_at(index, Addend::signed(low, 0, negative));
            self.add_at(
                index + 1,
                Addend::signed(high.low(), (high >> 32).low(), negative),
            );
        }
    }

    /// Adds all that `other` holds. Adds to `other` must have finished, as for
    /// [`value`](Self::value).
    #[inline]
    pub fn merge<S2: Scope, M2: Space>(&self, other: &ExactSum<T, S2, M2>) {
        // From the top, so that a sum merged with itself is read before its carries reach it.
        let mut index = Self::LIMBS;
        while index > 0 {
            index -= 1;
            let addend = other.limbs.at(index).read();
            if !addend.is_zero() {
                self.add_at(index, addend);
            }
        }
        let specials = other.specials.load(Relaxed);
        if specials != 0 {
            self.specials.or(specials, Relaxed);
        }
    }

    /// The sum, rounded to the nearest `T`, ties to even.
    ///
    /// Call it after the adds: behind a join, a barrier, an acquire or the end of the kernel. While
    /// they run it is safe to call, but the result may be far off, since a carry takes two steps.
    #[inline]
    pub fn value(&self) -> T {
        match self.specials.load(Relaxed) {
            0 => round::nearest(|index| self.limbs.at(index).read()),
            PLUS_INFINITY => T::of_word(T::INFINITY_BITS),
            MINUS_INFINITY => T::of_word(T::INFINITY_BITS | T::SIGN_WORD),
            _ => T::of_word(T::NAN_BITS),
        }
    }

    /// Empties the sum. No add may run meanwhile, or part of it may stay.
    #[inline]
    pub fn clear(&self) {
        let mut index = 0;
        while index < Self::LIMBS {
            self.limbs.at(index).clear();
            index += 1;
        }
        self.specials.store(0, Relaxed);
    }

    #[inline(always)]
    fn add_at(&self, index: usize, addend: Addend) {
        let carry = self.limbs.at(index).add_carrying(addend);
        if carry != 0 {
            self.carry_from(index, carry);
        }
    }

    // A GPU pays for a call even when it is not made.
    #[cfg_attr(gpu, inline(always))]
    #[cfg_attr(not(gpu), cold, inline(never))]
    fn carry_from(&self, mut index: usize, mut carry: i32) {
        // A carry out of the top is dropped: the limbs wrap as one two's complement number.
        while carry != 0 && index + 1 < Self::LIMBS {
            index += 1;
            carry = self.limbs.at(index).add_carrying(Addend {
                low: 0,
                high: carry,
            });
        }
    }
}

impl<T: ExactFloat> Default for ExactSum<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// A new sum, by [`merge`](ExactSum::merge).
impl<T: ExactFloat> Clone for ExactSum<T> {
    fn clone(&self) -> Self {
        let copy = Self::new();
        copy.merge(self);
        copy
    }
}

impl<T: ExactFloat + fmt::Debug, S: Scope, M: Space> fmt::Debug for ExactSum<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}
