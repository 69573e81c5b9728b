//! Every function, for the width of the module that includes this one.

mod angle;
mod arithmetic;
mod exponential;
mod hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod power;
mod real;
mod trigonometric;

pub(crate) use arithmetic::{
    ceil, div_euclid, floor, fract, mul_add, rem_euclid, round, round_ties_even, trunc,
};
pub(crate) use exponential::{exp, exp_m1, exp2};
pub(crate) use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub(crate) use inverse_trigonometric::{acos, asin, atan, atan2};
pub(crate) use logarithm::{ln, ln_1p, log, log2, log10};
pub(crate) use power::{cbrt, hypot, powf, powi, sqrt};
pub(crate) use trigonometric::{cos, sin, sin_cos, tan};
