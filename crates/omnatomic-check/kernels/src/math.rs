//! The functions of `omnatomic_kernel::math`.

use omnatomic_kernel::math::Float;

/// The arguments of one call. The result takes the place of `x`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operands<T> {
    pub x: T,
    pub y: T,
    pub z: T,
}

macro_rules! functions {
    (|$x:ident, $y:ident, $z:ident| $($name:ident => $call:expr,)*) => {
        /// A kernel's parameter is an index into these.
        pub const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];

        #[allow(non_camel_case_types)]
        #[repr(u32)]
        enum Function {
            $($name),*
        }

        #[inline(always)]
        fn apply<T: Float + Whole>(function: u32, $x: T, $y: T, $z: T) -> T {
            $(if function == Function::$name as u32 {
                return $call;
            })*
            $x
        }
    };
}

functions! { |x, y, z|
    floor => x.floor(),
    ceil => x.ceil(),
    round => x.round(),
    round_ties_even => x.round_ties_even(),
    trunc => x.trunc(),
    fract => x.fract(),
    mul_add => x.mul_add(y, z),
    div_euclid => x.div_euclid(y),
    rem_euclid => x.rem_euclid(y),
    sqrt => x.sqrt(),
    cbrt => x.cbrt(),
    hypot => x.hypot(y),
    powi => x.powi(y.whole()),
    powf => x.powf(y),
    exp => x.exp(),
    exp2 => x.exp2(),
    exp_m1 => x.exp_m1(),
    ln => x.ln(),
    log => x.log(y),
    log2 => x.log2(),
    log10 => x.log10(),
    ln_1p => x.ln_1p(),
    sin => x.sin(),
    cos => x.cos(),
    tan => x.tan(),
    sin_cos => {
        let (sin, cos) = x.sin_cos();
        if y.whole() == 0 { sin } else { cos }
    },
    asin => x.asin(),
    acos => x.acos(),
    atan => x.atan(),
    atan2 => x.atan2(y),
    sinh => x.sinh(),
    cosh => x.cosh(),
    tanh => x.tanh(),
    asinh => x.asinh(),
    acosh => x.acosh(),
    atanh => x.atanh(),
}

trait Whole {
    fn whole(self) -> i32;
}

impl Whole for f32 {
    #[inline(always)]
    fn whole(self) -> i32 {
        self as i32
    }
}

impl Whole for f64 {
    #[inline(always)]
    fn whole(self) -> i32 {
        self as f32 as i32
    }
}

kernel! {
    #[cfg(not(target_feature = "Float64"))]
    pub fn math_f32<128>(_at: Invocation, function: u32, own: &mut Operands<f32>) {
        own.x = apply(function, own.x, own.y, own.z);
    }

    #[cfg(any(not(target_arch = "spirv"), target_feature = "Float64"))]
    pub fn math_f64<128>(_at: Invocation, function: u32, own: &mut Operands<f64>) {
        own.x = apply(function, own.x, own.y, own.z);
    }
}
