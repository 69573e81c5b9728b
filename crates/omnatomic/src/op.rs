//! Operations, as types. Each states its meaning once, here, and gets its three methods on
//! [`Atomic`], [`Lane`] and [`Locked`] from the same row.
//!
//! ```
//! use omnatomic::{Atomic, op, op::Operation, order::Relaxed};
//!
//! fn fold<O: Operation<i32, Operand = i32>>(cell: &Atomic<i32>, values: &[i32]) {
//!     for &value in values {
//!         cell.apply::<O>(value, Relaxed);
//!     }
//! }
//!
//! let cell = Atomic::new(0);
//! fold::<op::Min>(&cell, &[3, -7, 5]);
//! assert_eq!(cell.into_inner(), -7);
//! ```

use crate::backend::Code;
use crate::number::float::{extremum, magnitude};
use crate::order::Order;
use crate::scope::Scope;
use crate::space::Space;
use crate::value::{Arithmetic, Bitwise, Float, Integer, Narrow, Real, Unsigned};
use crate::{Atomic, Lane, Locked, Value};

/// A read-modify-write on values of type `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not defined on `{T}`",
    note = "use `update` on an `Atomic`, or `with` on a `Locked`"
)]
pub trait Operation<T>: sealed::Meaning<T> {
    /// What the operation takes besides the cell's value.
    type Operand: Copy;

    /// The value that a cell holding `old` is left with.
    #[inline(always)]
    fn apply(old: T, operand: Self::Operand) -> T {
        Self::combine(old, Self::prepare(operand))
    }

    /// The operand as an instruction takes it. Any panic happens here, before the cell is touched.
    #[doc(hidden)]
    fn prepare(operand: Self::Operand) -> T;
}

/// An operation whose operands can be combined with each other first, in any grouping.
#[diagnostic::on_unimplemented(
    message = "values of `{T}` cannot be combined by `{Self}`",
    note = "use `Add`, `Mul`, `Min`, `Max`, `Minimum`, `Maximum`, `And`, `Or` or `Xor`"
)]
pub trait Associative<T>: Operation<T, Operand = T> {}

macro_rules! associative {
    ($($family:ident: $($name:ident)*;)*) => {$($(
        impl<T: $family> Associative<T> for $name {}
    )*)*};
}

associative! {
    Arithmetic: Add Mul;
    Real: Min Max;
    Float: Minimum Maximum;
    Bitwise: And Or Xor;
}

pub(crate) mod sealed {
    pub trait Meaning<T> {
        /// The instruction that does this, where a back end has it.
        const CODE: super::Code;
        /// Whether the result-less relaxed form may skip a write that changes nothing.
        const MAY_SKIP: bool = false;

        fn combine(old: T, prepared: T) -> T;

        /// A quick test that holds only where `combine` would change nothing.
        #[inline(always)]
        fn plainly_loses(_old: T, _prepared: T) -> bool {
            false
        }
    }
}

macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $name:ident<T: $family:ident>($($arg:ident: $ty:ty)?) [$plain:ident $fetch:ident $after:ident]
            $(unless $loses:tt)? => $code:expr, $prepare:expr, |$old:ident, $x:ident| $combine:expr;
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug)]
            pub struct $name;

            impl<T: $family> sealed::Meaning<T> for $name {
                const CODE: Code = $code;
                $(
                    const MAY_SKIP: bool = true;

                    #[inline(always)]
                    fn plainly_loses(old: T, x: T) -> bool { x $loses old }
                )?

                #[inline(always)]
                fn combine($old: T, $x: T) -> T { $combine }
            }

            #[allow(unused_parens)]
            impl<T: $family> Operation<T> for $name {
                type Operand = ($($ty)?);

                #[inline(always)]
                fn prepare(($($arg)?): Self::Operand) -> T { $prepare }
            }
        )*

        /// The operations, each in three forms.
        impl<T: Value, S: Scope, M: Space> Atomic<T, S, M> {
            $(forms!($(#[$doc])* $name $family [$plain $fetch $after] ($($arg: $ty)?) order);)*
            single_bits!(order);
        }

        /// The operations, each in three forms.
        impl<T: Narrow, S: Scope, M: Space> Lane<'_, T, S, M> {
            $(forms!($(#[$doc])* $name $family [$plain $fetch $after] ($($arg: $ty)?) order);)*
            single_bits!(order);
        }

        /// The operations, each in three forms.
        impl<T: Copy, S: Scope, M: Space> Locked<T, S, M> {
            $(forms!($(#[$doc])* $name $family [$plain $fetch $after] ($($arg: $ty)?));)*
            single_bits!();
        }
    };
}

macro_rules! forms {
    ($(#[$doc:meta])* $name:ident $family:ident [$plain:ident $fetch:ident $after:ident]
        ($($arg:ident: $ty:ty)?) $($order:ident)?) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $plain(&self $(, $arg: $ty)? $(, $order: impl Order)?) where T: $family {
            self.apply::<$name>(($($arg)?) $(, $order)?)
        }

        #[doc = concat!("[`", stringify!($plain), "`](Self::", stringify!($plain), "), returning the old value.")]
        #[inline(always)]
        pub fn $fetch(&self $(, $arg: $ty)? $(, $order: impl Order)?) -> T where T: $family {
            self.fetch_apply::<$name>(($($arg)?) $(, $order)?)
        }

        #[doc = concat!("[`", stringify!($plain), "`](Self::", stringify!($plain), "), returning the new value.")]
        #[inline(always)]
        pub fn $after(&self $(, $arg: $ty)? $(, $order: impl Order)?) -> T where T: $family {
            self.apply_fetch::<$name>(($($arg)?) $(, $order)?)
        }
    };
}

macro_rules! single_bits {
    ($($order:ident)?) => {
        single_bits!(@ "Sets" bit_set Or [] $($order)?);
        single_bits!(@ "Clears" bit_clear And [!] $($order)?);
        single_bits!(@ "Flips" bit_toggle Xor [] $($order)?);
    };
    (@ $verb:literal $method:ident $name:ident [$($not:tt)?] $($order:ident)?) => {
        #[doc = concat!($verb, " one bit, and returns whether it was set. `bit` wraps at the width.")]
        #[inline(always)]
        pub fn $method(&self, bit: u32 $(, $order: impl Order)?) -> bool where T: Integer {
            let mask = Shl::apply(T::UNIT, bit);
            self.fetch_apply::<$name>($($not)? mask $(, $order)?) & mask != T::NO_ADDEND
        }
    };
}

/// Integers have an instruction that subtracts. Other numbers add the negative, which is the same.
const fn has_sub<T: Arithmetic>() -> bool {
    matches!(T::ADD_CODE, Code::Add)
}

#[inline(always)]
fn negate_if<T: Arithmetic>(negate: bool, x: T) -> T {
    if negate { T::negative_of(x) } else { x }
}

#[inline(always)]
fn shift_count<T: Integer>(count: u32) -> T {
    T::of_count(count % const { 8 * size_of::<T>() as u32 })
}

// Each row: the instruction, the prepared operand, and the new value. `unless >` says that an operand
// above the cell's value changes nothing, so the write may be skipped.
operations! {
    /// Adds `value`. Integers wrap.
    Add<T: Arithmetic>(value: T) [add fetch_add add_fetch] =>
        T::ADD_CODE, value, |old, x| T::sum_of(old, x);

    /// Subtracts `value`. Integers wrap.
    Sub<T: Arithmetic>(value: T) [sub fetch_sub sub_fetch] =>
        if has_sub::<T>() { Code::Sub } else { T::ADD_CODE },
        negate_if(const { !has_sub::<T>() }, value),
        |old, x| T::sum_of(old, negate_if(const { has_sub::<T>() }, x));

    /// Multiplies by `value`. Integers wrap.
    Mul<T: Arithmetic>(value: T) [mul fetch_mul mul_fetch] =>
        Code::None, value, |old, x| T::product_of(old, x);

    /// Divides by `value`. `MIN / -1` wraps. An integer zero panics and leaves the cell as it was.
    Div<T: Arithmetic>(value: T) [div fetch_div div_fetch] =>
        Code::None, T::checked_divisor(value), |old, x| T::quotient_of(old, x);

    /// Stores the remainder of division by `value`, as `%` does. `MIN % -1` is 0. An integer zero
    /// panics and leaves the cell as it was.
    Rem<T: Real>(value: T) [rem fetch_rem rem_fetch] =>
        Code::None, T::checked_divisor(value), |old, x| T::remainder_of(old, x);

    /// Keeps the lesser value. Floats skip NaN, and -0 is below +0. With no result and `Relaxed`,
    /// a value that cannot win may be a load alone.
    Min<T: Real>(value: T) [min fetch_min min_fetch] unless > =>
        T::MIN_CODE, value, |old, x| T::min_of(old, x);

    /// Keeps the greater value. Floats skip NaN, and +0 is above -0. With no result and `Relaxed`,
    /// a value that cannot win may be a load alone.
    Max<T: Real>(value: T) [max fetch_max max_fetch] unless < =>
        T::MAX_CODE, value, |old, x| T::max_of(old, x);

    /// Like `min`, but NaN wins.
    Minimum<T: Float>(value: T) [minimum fetch_minimum minimum_fetch] unless > =>
        Code::None, value, |old, x| extremum::<T, false, true>(old, x);

    /// Like `max`, but NaN wins.
    Maximum<T: Float>(value: T) [maximum fetch_maximum maximum_fetch] unless < =>
        Code::None, value, |old, x| extremum::<T, true, true>(old, x);

    /// Stores `-old`. Integers wrap, and a float changes only in its sign bit.
    Neg<T: Real>() [neg fetch_neg neg_fetch] =>
        T::NEG_CODE, T::NO_ADDEND, |old, _sign| T::negated(old);

    /// Clears the sign bit.
    Abs<T: Float>() [abs fetch_abs abs_fetch] =>
        Code::And, T::of_word(!T::SIGN_WORD), |old, _rest| T::of_word(magnitude(old));

    /// Stores `!old`.
    Not<T: Bitwise>() [not fetch_not not_fetch] =>
        Code::Xor, T::ONES, |old, ones| old ^ ones;

    /// Stores `old & value`.
    And<T: Bitwise>(value: T) [and fetch_and and_fetch] =>
        Code::And, value, |old, x| old & x;

    /// Stores `old | value`.
    Or<T: Bitwise>(value: T) [or fetch_or or_fetch] =>
        Code::Or, value, |old, x| old | x;

    /// Stores `old ^ value`.
    Xor<T: Bitwise>(value: T) [xor fetch_xor xor_fetch] =>
        Code::Xor, value, |old, x| old ^ x;

    /// Stores `!(old & value)`.
    Nand<T: Bitwise>(value: T) [nand fetch_nand nand_fetch] =>
        T::NAND_CODE, value, |old, x| !(old & x);

    /// Shifts left. `count` wraps, as in `wrapping_shl`.
    Shl<T: Integer>(count: u32) [shl fetch_shl shl_fetch] =>
        Code::None, shift_count::<T>(count), |old, x| T::shifted_left(old, x);

    /// Shifts right, keeping the sign of a signed value. `count` wraps, as in `wrapping_shr`.
    Shr<T: Integer>(count: u32) [shr fetch_shr shr_fetch] =>
        Code::None, shift_count::<T>(count), |old, x| T::shifted_right(old, x);

    /// Adds one.
    Inc<T: Real>() [inc fetch_inc inc_fetch] =>
        <Add as sealed::Meaning<T>>::CODE, T::UNIT, |old, x| Add::combine(old, x);

    /// Subtracts one.
    Dec<T: Real>() [dec fetch_dec dec_fetch] =>
        <Sub as sealed::Meaning<T>>::CODE, Sub::prepare(T::UNIT), |old, x| Sub::combine(old, x);

    /// Stores `if old >= limit { 0 } else { old + 1 }`: CUDA's `atomicInc`.
    IncMod<T: Unsigned>(limit: T) [inc_mod fetch_inc_mod inc_mod_fetch] =>
        Code::IncMod, limit,
        |old, limit| if old >= limit { T::NO_ADDEND } else { Inc::apply(old, ()) };

    /// Stores `if old == 0 || old > limit { limit } else { old - 1 }`: CUDA's `atomicDec`.
    DecMod<T: Unsigned>(limit: T) [dec_mod fetch_dec_mod dec_mod_fetch] =>
        Code::DecMod, limit,
        |old, limit| if old == T::NO_ADDEND || old > limit { limit } else { Dec::apply(old, ()) };
}
