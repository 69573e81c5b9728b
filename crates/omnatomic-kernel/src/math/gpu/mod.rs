//! The functions on a GPU. They are written once, in `functions`, which is compiled for each width
//! beside that width's `chip`, `constants` and `format`.

#![allow(dead_code, reason = "each chip and width needs only some of the parts")]
#![allow(
    clippy::approx_constant,
    clippy::duplicate_mod,
    clippy::excessive_precision
)]

/// A polynomial, from its constant term up.
macro_rules! horner {
    ($t:ident, $last:expr) => { $last };
    ($t:ident, $first:expr, $($rest:expr),+) => {
        super::chip::mad(horner!($t, $($rest),+), $t, $first)
    };
}

#[cfg_attr(not(target_arch = "spirv"), path = "chip/llvm.rs")]
#[cfg_attr(target_arch = "spirv", path = "chip/spirv.rs")]
mod chip;
mod format;

#[path = "."]
pub(super) mod single {
    use super::{chip::single as chip, format::single as format};
    #[path = "generated/single.rs"]
    mod constants;
    #[path = "functions/mod.rs"]
    pub(crate) mod functions;
}

#[path = "."]
pub(super) mod double {
    use super::{chip::double as chip, format::double as format};
    #[path = "generated/double.rs"]
    mod constants;
    #[path = "functions/mod.rs"]
    pub(crate) mod functions;
}
