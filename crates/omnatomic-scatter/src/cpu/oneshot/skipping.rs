//! Exact sums that skip NaN. Data with gaps has too many NaN to set them aside as outliers.

use super::call::{Call, Memory};
use super::exact::each_stretch;
use super::source::Values;
use crate::reduce::{Exact, ExactMean, SkipNan, Span};
use crate::runtime::isa::vectorized;
use crate::runtime::parallel::NO_PANIC;
use crate::value::Value;
use crate::{Error, Report};
use std::sync::Mutex;

pub(super) fn exact<T: Value>(
    call: Call,
    memory: &mut Memory,
    mean: bool,
    values: Values,
    out: &mut [u8],
) -> Result<Report, Error> {
    let whole = Mutex::new(Span::EMPTY);
    each_stretch::<T>(values.rows, &|_, values| {
        let is_infinite = |any, value: &T| any | value.as_double().is_infinite();
        let span = vectorized(
            #[inline(always)]
            || Span {
                special: values.iter().fold(false, is_infinite),
                ..Span::of(values)
            },
        );
        let mut whole = whole.lock().expect(NO_PANIC);
        *whole = whole.union(span);
    });
    let span = whole.into_inner().expect(NO_PANIC);
    let recipe = Exact::<T>::new(span, values.rows.len() as u64 + 1, mean);
    match mean {
        true => call.in_scratch(memory, SkipNan(ExactMean(recipe)), values, out),
        false => call.in_scratch(memory, SkipNan(recipe), values, out),
    }
}
