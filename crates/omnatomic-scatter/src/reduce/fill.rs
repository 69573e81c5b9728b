//! A chosen value for bins that receive nothing. The output is filled with it first, and then
//! treated as under [`Initial::Exclude`], so no engine needs to know of it.

use crate::dtype::{Numeric, with_storage};
use crate::options::Fill;
use crate::value::{Value, Word};
use crate::{Dtype, Error, Initial, Options};

/// A fill, as one element of an output.
#[derive(Clone, Copy)]
pub(crate) struct Filled {
    given: Fill,
    dtype: Dtype,
    /// Of the real part.
    bits: u64,
}

impl Filled {
    /// What the contents of a filled output mean.
    pub(crate) const INITIAL: Initial = Initial::Exclude;

    /// The options' fill for a result of `dtype`, if they have one.
    #[inline]
    pub(super) fn of(dtype: Dtype, options: &Options) -> Result<Option<Self>, Error> {
        let convert = |fill| match options.initial {
            Initial::Ignore => Self::new(fill, dtype),
            Initial::Include | Initial::Exclude => Err(Error::Unsupported(
                "an empty bin cannot both hold a fill and keep its initial value",
            )),
        };
        options.fill.map(convert).transpose()
    }

    /// An operation's [empty value](super::Operation::empty), in a result of `dtype`.
    pub(crate) fn empty(value: f64, dtype: Dtype) -> Self {
        Self::new(Fill::Float(value), dtype).expect("a result holds its empty value")
    }

    /// The same number, as a dtype that holds all that its own does.
    #[inline]
    pub(crate) fn widened(self, dtype: Dtype) -> Self {
        Self::new(self.given, dtype).expect("the wider dtype holds it too")
    }

    fn new(fill: Fill, dtype: Dtype) -> Result<Self, Error> {
        let (float, integer) = match fill {
            Fill::Integer(value) => (value as f64, Some(value)),
            Fill::Float(value) => (value, (value.fract() == 0.0).then_some(value as i128)),
            Fill::NotReal => return Err(Error::Unsupported("a fill must have no imaginary part")),
        };
        let Some(range) = dtype.integers() else {
            let bits = with_storage!(dtype, T => bits_of(T::from_double(float)));
            return Ok(Self {
                given: fill,
                dtype,
                bits,
            });
        };
        match integer.filter(|value| range.contains(value)) {
            Some(value) => Ok(Self {
                given: fill,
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

fn bits_of(value: impl Value) -> u64 {
    value.to_word().into()
}
