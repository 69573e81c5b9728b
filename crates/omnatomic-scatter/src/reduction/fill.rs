//! A chosen value for bins that receive nothing. The output is filled with it first, and then
//! treated as under [`Initial::Exclude`], so no engine needs to know of it.

use super::passes::{Combine, Passes};
use crate::dtype::with_storage;
use crate::options::Fill;
use crate::value::{Scalar, Word};
use crate::{Dtype, Error, Initial, Operation, Options};

/// A fill, as one element of an output.
#[derive(Clone, Copy)]
pub(crate) struct Filled {
    dtype: Dtype,
    /// Of the real part.
    bits: u64,
}

impl Filled {
    /// What the contents of a filled output mean.
    pub(crate) const INITIAL: Initial = Initial::Exclude;

    /// The fill, if any, of `operation`'s result of `dtype`, in a call that makes `all`.
    #[inline]
    pub(crate) fn of(
        operation: Operation,
        all: &[Operation],
        dtype: Dtype,
        options: &Options,
    ) -> Result<Option<Self>, Error> {
        let gives_values = |operation: &Operation| matches!(operation, Operation::Reduce(_));
        if !gives_values(&operation) && all.iter().any(gives_values) {
            return Ok(None);
        }
        Self::of_result(dtype, options)
    }

    /// The options' fill for a result of `dtype`, if they have one.
    #[inline]
    pub(crate) fn of_result(dtype: Dtype, options: &Options) -> Result<Option<Self>, Error> {
        let convert = |fill| match options.initial {
            Initial::Ignore => Self::new(fill, dtype),
            Initial::Include | Initial::Exclude => Err(Error::Unsupported(
                "an empty bin cannot both hold a fill and keep its initial value",
            )),
        };
        options.fill.map(convert).transpose()
    }

    /// The fill that `passes` over `values` need, in a result of `dtype`, if the options have none. As
    /// numbers, truths no longer show that all of none are true.
    #[inline]
    pub(crate) fn implied(
        passes: Passes,
        values: Dtype,
        dtype: Dtype,
        options: &Options,
    ) -> Option<Self> {
        let is_all = values == Dtype::Bool
            && matches!(passes, Passes::Values(Combine::Extreme(ranking)) if ranking.least_wins);
        (is_all && dtype != values && options.initial == Initial::Ignore)
            .then(|| Self::new(Fill::Integer(1), dtype).expect("every dtype holds 1"))
    }

    fn new(fill: Fill, dtype: Dtype) -> Result<Self, Error> {
        let (float, integer) = match fill {
            Fill::Integer(value) => (value as f64, Some(value)),
            Fill::Float(bits) => {
                let value = f64::from_bits(bits);
                (value, (value.fract() == 0.0).then_some(value as i128))
            }
        };
        if dtype.real().is_float() {
            let bits = with_storage!(dtype, T => bits_of(T::from_double(float)));
            return Ok(Self { dtype, bits });
        }
        let bits = if dtype == Dtype::Bool {
            1
        } else {
            8 * dtype.size()
        };
        let least = -(i128::from(dtype.is_signed_integer()) << (bits - 1));
        match integer.filter(|value| (least..least + (1 << bits)).contains(value)) {
            Some(value) => Ok(Self {
                dtype,
                bits: value as u64,
            }),
            None => {
                let shown = integer.map_or(float.to_string(), |value| value.to_string());
                let expected = format_args!("one that holds the fill, {shown}");
                Err(Error::dtype("the result", dtype, expected))
            }
        }
    }

    /// The bits of its real part.
    #[cfg(feature = "gpu")]
    pub(crate) fn bits(self) -> u64 {
        self.bits
    }

    pub(crate) fn write(self, out: &mut [u8]) {
        with_storage!(self.dtype, T => {
            let (out, value) = (bytemuck::cast_slice_mut(out), T::from_word(Word::truncate(self.bits)));
            match self.dtype == self.dtype.real() {
                true => out.fill(value),
                false => out.as_chunks_mut().0.fill([value, T::default()]),
            }
        });
    }
}

fn bits_of(value: impl Scalar) -> u64 {
    value.to_word().into()
}
