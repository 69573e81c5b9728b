//! Means. An integer's is the true one rounded down, so its sum must not wrap.
//!
//! A signed value is first moved up by half its range, which moves the mean by as much. It is then
//! cut into limbs so narrow that a cell holds the sum of all the items' with a bit to spare. Long
//! division, from the top limb down, needs no wider type than the cells'.

use super::limbs::Limbs;
use super::operation::{AddInteger, Number};
use super::params::{Bits, Finish};

/// A type of cell from which a mean can be read.
pub(super) trait Mean: Number {
    /// The mean of the `n`th element. `count` includes `old` if that takes part.
    fn mean(finish: &Finish, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits;
}

macro_rules! integers {
    ($($T:ty),*) => {$(
        impl Mean for $T {
            #[inline(always)]
            fn mean(finish: &Finish, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits {
                let (encoding, count) = (finish.value, count as Self);
                let limbs = Limbs::of_integers(encoding, finish.cutting.bits);
                let (mut quotient, mut remainder, mut nth): (Self, Self, _) = (0, 0, limbs.lanes);
                while nth > 0 {
                    nth -= 1;
                    let mut sum = (remainder << limbs.bits) + Self::load(cells, n * limbs.lanes + nth);
                    if finish.include != 0 {
                        sum += AddInteger::<Self>::limb(encoding, limbs.bits, old, nth);
                    }
                    quotient = (quotient << limbs.bits) + sum / count;
                    remainder = sum % count;
                }
                encoding.flip_sign(quotient.narrow(encoding))
            }
        }
    )*};
}
integers!(u32, u64);

macro_rules! floats {
    ($($T:ty),*) => {$(
        impl Mean for $T {
            #[inline(always)]
            fn mean(finish: &Finish, cells: &[u32], n: u32, old: Bits, count: u32) -> Bits {
                let mut sum = Self::load(cells, n);
                if finish.include != 0 {
                    sum += Self::widen(finish.value, old);
                }
                (sum / count as Self).narrow(finish.value)
            }
        }
    )*};
}
floats!(f32, f64);
