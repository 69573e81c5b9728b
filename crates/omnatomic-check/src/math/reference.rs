//! Correctly rounded results, which `tools/math/reference.py` had MPFR compute, and how far a result is from one.

use std::fmt::LowerExp;

use bytemuck::Pod;

/// `f32` or `f64`.
pub(crate) trait Real: Pod + Into<f64> + LowerExp {
    const LEAST_NORMAL: f64;

    fn read(bytes: &[u8]) -> Self;
    /// Among floats of one sign, this counts ulps.
    fn rank(self) -> u64;

    fn is_subnormal(self) -> bool {
        self.into() != 0.0 && self.into().abs() < Self::LEAST_NORMAL
    }

    /// Whether it is a zero, an infinity or NaN.
    fn is_special(self) -> bool {
        self.into() == 0.0 || !self.into().is_finite()
    }
}

macro_rules! reals {
    ($($T:ident),*) => {$(
        impl Real for $T {
            const LEAST_NORMAL: f64 = $T::MIN_POSITIVE as f64;

            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("one number"))
            }

            fn rank(self) -> u64 {
                self.to_bits().into()
            }
        }
    )*};
}
reals!(f32, f64);

pub(crate) struct Case<T> {
    pub arguments: Vec<T>,
    pub result: T,
}

/// The cases of a function in a file of references.
pub(crate) fn cases<T: Real>(mut file: &[u8], function: &str) -> Vec<Case<T>> {
    loop {
        let end = file.iter().position(|&byte| byte == b'\n');
        let (name, rest) = file.split_at(end.expect("every function has a record"));
        let word = |at: usize| u32::from_le_bytes(*rest[at..].first_chunk().expect("a header"));
        let case_bytes = (word(1) as usize + 1) * size_of::<T>();
        let record;
        (record, file) = rest[9..].split_at(word(5) as usize * case_bytes);
        if name == function.as_bytes() {
            return record.chunks(case_bytes).map(Case::read).collect();
        }
    }
}

impl<T: Real> Case<T> {
    fn read(bytes: &[u8]) -> Self {
        let mut arguments = Vec::from_iter(bytes.chunks(size_of::<T>()).map(T::read));
        let result = arguments.pop().expect("a result");
        Self { arguments, result }
    }

    /// The ulps between `found` and the result. A wrong sign or special value is as far off as can be.
    pub(crate) fn error(&self, found: T) -> u64 {
        let wanted: f64 = self.result.into();
        if wanted.is_nan() || found.into().is_nan() {
            let both = wanted.is_nan() && found.into().is_nan();
            return if both { 0 } else { u64::MAX };
        }
        let landmark = |value: &T| value.is_special() || (*value).into().abs() == 1.0;
        let exact = landmark(&self.result) && self.arguments.iter().any(landmark);
        let ulps = found.rank().abs_diff(self.result.rank());
        let same_sign = wanted.is_sign_negative() == found.into().is_sign_negative();
        if !same_sign || exact && ulps > 0 {
            return u64::MAX;
        }
        ulps
    }

    /// Whether Vulkan may give `found`. It may take a subnormal for zero, and there a subnormal
    /// result is rounded twice.
    pub(crate) fn allows_for_subnormals(&self, found: T) -> bool {
        let near = found.into() == 0.0 || self.error(found) == 1;
        self.arguments
            .iter()
            .any(|argument| argument.is_subnormal())
            || near && self.result.is_subnormal()
    }

    pub(crate) fn has_specials(&self) -> bool {
        self.result.is_special() || self.arguments.iter().any(|argument| argument.is_special())
    }
}
