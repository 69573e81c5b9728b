//! Each operation, in its three forms, against an oracle built from `std`'s own arithmetic.

mod common;

use std::fmt::Debug;

use common::Rng;
use omnatomic::op::{self, Operation};
use omnatomic::order::{AcqRel, Relaxed};
use omnatomic::value::Narrow;
use omnatomic::{Atomic, Locked, Packed, Value};

const ROUNDS: usize = 1000;

/// For the three forms: what the cell is left with, and then the two results.
type Outcome<T> = [T; 5];

fn on_atomic<O: Operation<T>, T: Value>(old: T, x: O::Operand) -> Outcome<T> {
    let [a, b, c] = [old; 3].map(Atomic::new);
    a.apply::<O>(x, Relaxed);
    let (before, after) = (
        b.fetch_apply::<O>(x, AcqRel),
        c.apply_fetch::<O>(x, Relaxed),
    );
    [
        a.into_inner(),
        b.into_inner(),
        c.into_inner(),
        before,
        after,
    ]
}

fn on_locked<O: Operation<T>, T: Copy>(old: T, x: O::Operand) -> Outcome<T> {
    let [a, b, c] = [old; 3].map(Locked::new);
    a.apply::<O>(x);
    let (before, after) = (b.fetch_apply::<O>(x), c.apply_fetch::<O>(x));
    [
        a.into_inner(),
        b.into_inner(),
        c.into_inner(),
        before,
        after,
    ]
}

fn on_lane<O: Operation<T>, T: Narrow>(old: T, x: O::Operand) -> Outcome<T> {
    const FILL: u32 = 0xa5c3_7e81;
    let words = [FILL; 3].map(Packed::<T>::new);
    let indices = [0, 1, Packed::<T>::LANES - 1];
    let [a, b, c] = [0, 1, 2].map(|i| words[i].lane(indices[i]));
    let fills = [
        a.swap(old, Relaxed),
        b.swap(old, Relaxed),
        c.swap(old, Relaxed),
    ];
    a.apply::<O>(x, Relaxed);
    let (before, after) = (
        b.fetch_apply::<O>(x, AcqRel),
        c.apply_fetch::<O>(x, Relaxed),
    );
    let outcome = [
        a.swap(fills[0], Relaxed),
        b.swap(fills[1], Relaxed),
        c.swap(fills[2], Relaxed),
        before,
        after,
    ];
    assert_eq!(
        words.map(|word| word.word().load(Relaxed)),
        [FILL; 3],
        "a neighbour changed"
    );
    outcome
}

#[track_caller]
fn expect<T: Copy + Debug, K: PartialEq + Debug>(
    found: Outcome<T>,
    old: T,
    x: impl Debug,
    new: T,
    key: impl Fn(T) -> K,
) {
    assert_eq!(
        found.map(&key),
        [new, new, new, old, new].map(&key),
        "{old:?} with {x:?}"
    );
}

/// Rows of `operation(operand) => the new value`, run on each kind of cell.
macro_rules! rows {
    ($cells:tt, $old:ident, $key:expr; $($op:ident($x:expr) => $new:expr,)*) => {
        $(rows!(@cells $cells, $old, $key, $op, $x, $new);)*
    };
    (@cells [$($on:ident)*], $old:ident, $key:expr, $op:ident, $x:expr, $new:expr) => {
        $(expect($on::<op::$op, _>($old, $x), $old, (stringify!($on $op), $x), $new, $key);)*
    };
}

macro_rules! integers {
    ($($(#[$cfg:meta])? $name:ident $ty:ident $cells:tt $($unsigned:ident)?,)*) => {$(
        $(#[$cfg])?
        #[test]
        fn $name() {
            let mut rng = Rng::new($ty::BITS.into());
            for _ in 0..ROUNDS {
                let [a, b] = [(); 2].map(|()| rng.bits($ty::BITS) as $ty);
                let (count, divisor) = (rng.bits(32) as u32, if b == 0 { 1 } else { b });
                rows! { $cells, a, |x| x;
                    Add(b) => a.wrapping_add(b),
                    Sub(b) => a.wrapping_sub(b),
                    Mul(b) => a.wrapping_mul(b),
                    Div(divisor) => a.wrapping_div(divisor),
                    Rem(divisor) => a.wrapping_rem(divisor),
                    Min(b) => a.min(b),
                    Max(b) => a.max(b),
                    And(b) => a & b,
                    Or(b) => a | b,
                    Xor(b) => a ^ b,
                    Nand(b) => !(a & b),
                    Not(()) => !a,
                    Neg(()) => a.wrapping_neg(),
                    Shl(count) => a.wrapping_shl(count),
                    Shr(count) => a.wrapping_shr(count),
                    Inc(()) => a.wrapping_add(1),
                    Dec(()) => a.wrapping_sub(1),
                }
                $(let _ = stringify!($unsigned);
                rows! { $cells, a, |x| x;
                    IncMod(b) => if a >= b { 0 } else { a + 1 },
                    DecMod(b) => if a == 0 || a > b { b } else { a - 1 },
                })?
            }
        }
    )*};
}

integers! {
    u8_wraps u8 [on_atomic on_lane] unsigned,
    i8_wraps i8 [on_atomic on_lane],
    u16_wraps u16 [on_atomic on_lane] unsigned,
    i16_wraps i16 [on_atomic on_lane],
    u32_wraps u32 [on_atomic] unsigned,
    i32_wraps i32 [on_atomic on_locked],
    u64_wraps u64 [on_atomic on_locked] unsigned,
    i64_wraps i64 [on_atomic],
    usize_wraps usize [on_atomic] unsigned,
    isize_wraps isize [on_atomic],
    #[cfg(has_128)]
    u128_wraps u128 [on_atomic] unsigned,
    #[cfg(has_128)]
    i128_wraps i128 [on_atomic],
}

/// IEEE 754-2019's `minimum`, or with `sign` -1 its `maximum`.
fn minimum(a: f64, b: f64, sign: f64) -> f64 {
    match a.is_nan() || b.is_nan() {
        true => f64::NAN,
        false => sign * std::cmp::min_by(sign * a, sign * b, f64::total_cmp),
    }
}

fn minimum_number(a: f64, b: f64, sign: f64) -> f64 {
    minimum(
        if a.is_nan() { b } else { a },
        if b.is_nan() { a } else { b },
        sign,
    )
}

macro_rules! floats {
    ($($(#[$cfg:meta])? $name:ident $ty:ty: $cells:tt $round:expr,)*) => {$(
        $(#[$cfg])?
        #[test]
        fn $name() {
            let width = 8 * size_of::<$ty>() as u32;
            let mut rng = Rng::new(width.into());
            let key = |x: $ty| (!x.is_nan()).then_some(x.to_bits());
            for _ in 0..5 * ROUNDS {
                // Flipping the exponent turns the patterns around zero into infinities and NaN.
                let [old, x] = [(); 2].map(|()| {
                    let flip = if rng.below(4) == 0 { <$ty>::INFINITY.to_bits().into() } else { 0 };
                    <$ty>::from_bits((rng.bits(width) ^ flip) as _)
                });
                let (a, b) = (f64::from(old), f64::from(x));
                rows! { $cells, old, key;
                    Add(x) => $round(a + b),
                    Sub(x) => $round(a - b),
                    Mul(x) => $round(a * b),
                    Div(x) => $round(a / b),
                    Rem(x) => $round(a % b),
                    Min(x) => $round(minimum_number(a, b, 1.0)),
                    Max(x) => $round(minimum_number(a, b, -1.0)),
                    Minimum(x) => $round(minimum(a, b, 1.0)),
                    Maximum(x) => $round(minimum(a, b, -1.0)),
                    Inc(()) => $round(a + 1.0),
                    Dec(()) => $round(a - 1.0),
                }
                // These two keep even a NaN's payload.
                let sign = 1 << (width - 1);
                rows! { $cells, old, |x| x.to_bits();
                    Neg(()) => <$ty>::from_bits(old.to_bits() ^ sign),
                    Abs(()) => <$ty>::from_bits(old.to_bits() & !sign),
                }
            }
        }
    )*};
}

floats! {
    f32_follows_ieee f32: [on_atomic] |x| x as f32,
    f64_follows_ieee f64: [on_atomic on_locked] |x| x,
    #[cfg(feature = "half")]
    f16_follows_ieee half::f16: [on_atomic on_lane] |x| half::f16::from_f32(x as f32),
    #[cfg(feature = "half")]
    bf16_follows_ieee half::bf16: [on_atomic on_lane] |x| half::bf16::from_f32(x as f32),
}

#[test]
fn bools_stay_true_or_false() {
    for (a, b) in [(false, false), (false, true), (true, false), (true, true)] {
        rows! { [on_atomic], a, u8::from;
            And(b) => a && b,
            Or(b) => a || b,
            Xor(b) => a != b,
            Nand(b) => !(a && b),
            Not(()) => !a,
        }
    }
}

#[cfg(feature = "num-complex")]
#[test]
fn complex_numbers_follow_num_complex() {
    use num_complex::Complex;

    macro_rules! check {
        ($($part:ty: $cells:tt)*) => {$(
            let (a, b) = (Complex::<$part>::new(1.5, -2.0), Complex::new(-0.25, 7.0));
            rows! { $cells, a, |z| z;
                Add(b) => a + b,
                Sub(b) => a - b,
                Mul(b) => a * b,
                Div(b) => a / b,
            }
        )*};
    }
    check!(f32: [on_atomic] f64: [on_locked]);
    #[cfg(has_128)]
    check!(f64: [on_atomic]);
}

#[test]
fn each_method_name_is_its_operation() {
    macro_rules! check {
        ($old:literal: $($plain:ident $fetch:ident $after:ident ($($x:expr)?) => $new:expr;)*) => {$(
            let [a, b, c] = [$old; 3].map(Atomic::new);
            a.$plain($($x,)? Relaxed);
            assert_eq!((b.$fetch($($x,)? Relaxed), c.$after($($x,)? Relaxed)), ($old, $new));
            assert_eq!([a, b, c].map(Atomic::into_inner), [$new; 3]);
        )*};
    }
    check! { 22_u8:
        add fetch_add add_fetch (5) => 27;
        sub fetch_sub sub_fetch (5) => 17;
        mul fetch_mul mul_fetch (5) => 110;
        div fetch_div div_fetch (5) => 4;
        rem fetch_rem rem_fetch (5) => 2;
        min fetch_min min_fetch (5) => 5;
        max fetch_max max_fetch (50) => 50;
        and fetch_and and_fetch (7) => 6;
        or fetch_or or_fetch (7) => 23;
        xor fetch_xor xor_fetch (7) => 17;
        nand fetch_nand nand_fetch (7) => 249;
        not fetch_not not_fetch () => 233;
        neg fetch_neg neg_fetch () => 234;
        shl fetch_shl shl_fetch (9) => 44;
        shr fetch_shr shr_fetch (9) => 11;
        inc fetch_inc inc_fetch () => 23;
        dec fetch_dec dec_fetch () => 21;
        inc_mod fetch_inc_mod inc_mod_fetch (22) => 0;
        dec_mod fetch_dec_mod dec_mod_fetch (9) => 9;
    }
    check! { 1.0_f32:
        minimum fetch_minimum minimum_fetch (-2.0) => -2.0;
        maximum fetch_maximum maximum_fetch (2.0) => 2.0;
    }
    check! { -1.5_f64:
        abs fetch_abs abs_fetch () => 1.5;
    }
}

#[test]
fn single_bits_tell_what_they_were_and_wrap_at_the_width() {
    macro_rules! check {
        ($cell:expr $(, $order:ident)?) => {
            let cell = $cell;
            cell.store(0b0110_i8 $(, $order)?);
            let were_set = [
                [cell.bit_set(7 $(, $order)?), cell.bit_set(9 $(, $order)?)],
                [cell.bit_clear(0 $(, $order)?), cell.bit_clear(10 $(, $order)?)],
                [cell.bit_toggle(4 $(, $order)?), cell.bit_toggle(1 $(, $order)?)],
            ];
            assert_eq!(were_set, [[false, true]; 3]);
            assert_eq!(cell.load($($order)?) as u8, 0b1001_0000);
        };
    }
    let word = Packed::new(0);
    check!(Atomic::new(0), Relaxed);
    check!(word.lane(2), Relaxed);
    check!(Locked::new(0));
}
