//! What the planner asks of data that lies on the device.

use super::bits::{SIGN, Word};
use super::{SAMPLE_RUN, Survey};
use crate::Invocation;
use omnatomic::order::Relaxed;

/// The `n`th of `size` sampled bins. They come in runs of neighbours, spread over the buffer.
#[inline(always)]
pub(super) fn sampled_bin(survey: &Survey, index: &[u32], n: u32, size: u32) -> u32 {
    let (run, stride) = (n / SAMPLE_RUN, survey.len / (size / SAMPLE_RUN));
    // Runs start unevenly, lest they fall in step with a period of the data.
    let jitter = run.wrapping_mul(0x9e37_79b1) % (stride / 2 + 1);
    survey
        .format
        .bin(index, (run * stride + jitter + n % SAMPLE_RUN) % survey.len)
}

/// Raises `found` to the greatest finite exponent field, the complement of the least among values
/// that are not zero, and 1 if there is an infinity or a NaN.
#[inline(always)]
pub(super) fn exponents(at: Invocation, survey: &Survey, values: &[u32], found: &[Word]) {
    let format = survey.format;
    let (mut greatest, mut least, mut special) = (0, u32::MAX, 0);
    let mut n = at.index();
    while n < survey.len {
        let value = format.load(values, n);
        let magnitude = value.high & !SIGN;
        let exponent = magnitude >> format.exponent_shift();
        if magnitude >= format.infinity() {
            special = 1;
        } else if magnitude | value.low != 0 {
            greatest = if exponent > greatest {
                exponent
            } else {
                greatest
            };
            least = if exponent < least { exponent } else { least };
        }
        n += at.count();
    }
    found[0].max(greatest, Relaxed);
    found[1].max(!least, Relaxed);
    found[2].max(special, Relaxed);
}
