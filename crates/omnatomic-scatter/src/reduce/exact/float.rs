//! Floats as whole numbers of their type's least subnormal.

use crate::Dtype;
use crate::value::Value;
use omnatomic::bits::split;
use std::marker::PhantomData;

/// The fields of a float type.
pub(super) struct Float<T>(PhantomData<T>);

impl<T: Value> Float<T> {
    pub(super) const FRACTION_BITS: u32 = Dtype::of::<T>().fraction_bits();
    pub(super) const SIGN: u64 = 1 << (T::BITS - 1);
    pub(super) const INFINITY: u64 = (Self::SIGN - 1) >> Self::FRACTION_BITS << Self::FRACTION_BITS;
    pub(super) const NAN: u64 = Self::INFINITY | (1 << Self::FRACTION_BITS) >> 1;
    /// The least subnormal is `2^LEAST_IN_F64` times that of `f64`.
    pub(super) const LEAST_IN_F64: u32 = 1075u32
        .wrapping_sub((Self::INFINITY >> Self::FRACTION_BITS) as u32 / 2 + Self::FRACTION_BITS);

    /// The scale of the last bit of a value with this magnitude.
    #[inline(always)]
    pub(super) fn scale(magnitude: u64) -> u32 {
        split(magnitude, Self::FRACTION_BITS).1
    }
}

/// `±magnitude × 2^scale` units.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    pub(super) negative: bool,
    pub(super) magnitude: u64,
    pub(super) scale: u32,
}

impl Scaled {
    /// A finite value, in units of its own type.
    #[inline(always)]
    pub(super) fn of<T: Value>(value: T) -> Self {
        let bits: u64 = value.to_word().into();
        let magnitude = bits & (Float::<T>::SIGN - 1);
        let (significand, scale) = split(magnitude, Float::<T>::FRACTION_BITS);
        Self {
            negative: bits != magnitude,
            magnitude: significand,
            scale,
        }
    }

    /// A finite `f64` that is a whole number of `T`'s units, in those.
    #[inline(always)]
    pub(super) fn in_units_of<T: Value>(value: f64) -> Self {
        let scaled = Self::of(value);
        let spare_zeros = Float::<T>::LEAST_IN_F64.saturating_sub(scaled.scale);
        Self {
            magnitude: scaled.magnitude.unbounded_shr(spare_zeros),
            scale: scaled.scale + spare_zeros - Float::<T>::LEAST_IN_F64,
            ..scaled
        }
    }
}
