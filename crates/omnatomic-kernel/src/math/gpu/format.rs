//! What differs between `f32` and `f64`.

pub(super) mod single {
    pub(crate) use core::f32::consts;
    pub(crate) type Raw = f32;
    /// Below this, three parts of π/2 are enough to reduce an angle.
    pub(crate) const MODERATE_ANGLE: Raw = 65_536.0;
    /// The words of 2/π that a larger angle needs. No angle is within 2^-30 of a multiple of π/2.
    pub(crate) const WINDOW: usize = 3;
}

pub(super) mod double {
    pub(crate) use core::f64::consts;
    pub(crate) type Raw = f64;
    pub(crate) const MODERATE_ANGLE: Raw = 1_073_741_824.0;
    /// No angle is within 2^-62 of a multiple of π/2.
    pub(crate) const WINDOW: usize = 6;
}
