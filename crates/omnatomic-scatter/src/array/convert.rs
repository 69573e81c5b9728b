//! From one real dtype to another.

use crate::dtype::{Numeric, with_part, with_storage};
use crate::runtime::isa::vectorized;
use crate::value::{Value, Word};
use crate::{Dtype, bf16, f16};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// The elements that pass through a buffer at a time.
const AT_ONCE: usize = 256;

/// Converts as `as` does, except that a float becomes an `i64` on its way to another integer.
/// Any byte of `bool` but 0 is 1.
pub(crate) fn convert(from: Dtype, values: &[u8], to: Dtype, out: &mut [u8]) {
    use Dtype::{Bf16, Bool, F16, F32, F64, I64, U8, U64};
    match (from, to) {
        // No bytes need not be aligned.
        _ if values.is_empty() => {}
        _ if from == to => out.copy_from_slice(values),
        (F16, F32) => f16::widen_all(cast_slice(values), cast_slice_mut(out)),
        (Bf16, F32) => each(values, out, bf16::widen),
        (Bool, U8) => each(values, out, |byte: u8| byte.min(1)),
        (Bool, I64 | U64) => each(values, out, |byte: u8| u64::from(byte != 0)),
        (Bool, F64) => each(values, out, |byte: u8| f64::from(byte.min(1))),
        (F64, I64 | U64) => each(values, out, |value: f64| value as i64),
        (_, F64) => with_part!(from, T => each(values, out, T::as_double)),
        (_, I64 | U64) => {
            with_part!(from, T => each(values, out, |value: T| value.as_integer() as u64))
        }
        (F64, F16) => each(values, out, |value| f16::from_f32(round_to_odd(value))),
        (F64, _) if to.is_float() => with_storage!(to, T => each(values, out, T::from_double)),
        (I64 | U64, _) if !to.is_float() => {
            with_storage!(to, T => each(values, out, |bits| T::from_word(Word::truncate(bits))))
        }
        _ => {
            let between = if to.is_float() { F64 } else { I64 };
            let mut outs = out.chunks_mut(AT_ONCE * to.size());
            each_converted(from, values, between, &mut |wide| {
                convert(between, wide, to, outs.next().expect("the lengths agree"));
            });
        }
    }
}

/// Rounding twice is harmless if the first goes to the odd neighbour.
#[inline(always)]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let is_inexact = f64::from(nearest) != value && nearest.is_finite();
    let is_too_far = is_inexact && f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(is_too_far)) | u32::from(is_inexact))
}

/// Gives `visit` the converted values, a few at a time.
pub(crate) fn each_converted(from: Dtype, values: &[u8], to: Dtype, visit: &mut dyn FnMut(&[u8])) {
    let mut buffer = [0u64; AT_ONCE];
    for values in values.chunks(AT_ONCE * from.size()) {
        let converted = &mut cast_slice_mut(&mut buffer)[..values.len() / from.size() * to.size()];
        convert(from, values, to, converted);
        visit(converted);
    }
}

/// Whether the whole numbers in `values` all fit `to`, which has under 64 bits. For a float they are
/// `F64`, and fit unless they become infinite.
pub(crate) fn fit(from: Dtype, values: &[u8], to: Dtype) -> bool {
    let Some(range) = to.integers() else {
        let overflows = |&value: &f64| {
            value.is_finite()
                && with_storage!(to, T => T::from_double(value).as_double().is_infinite())
        };
        return !cast_slice(values).iter().any(overflows);
    };
    let range = *range.start() as i64..*range.end() as i64 + 1;
    let mut all = true;
    each_converted(from, values, Dtype::I64, &mut |wide| {
        all = cast_slice::<_, i64>(wide)
            .iter()
            .fold(all, |all, value| all & range.contains(value));
    });
    all
}

#[inline(always)]
fn each<A: Pod, B: Pod>(values: &[u8], out: &mut [u8], convert: impl Fn(A) -> B) {
    let values = cast_slice::<_, A>(values);
    let out = cast_slice_mut::<_, B>(out);
    assert_eq!(values.len(), out.len());
    vectorized(
        #[inline(always)]
        move || {
            for (out, &value) in out.iter_mut().zip(values) {
                *out = convert(value);
            }
        },
    );
}
