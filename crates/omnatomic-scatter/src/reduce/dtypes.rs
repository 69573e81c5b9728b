//! The dtypes that a result passes through, from the values' to the output's.

use super::operation::Operation;
use super::passes::{Combine, Passes};
use super::table::Gives;
use crate::{Dtype, Error, Initial, Options};

/// An engine converts each value and weight to `read`, and makes a result of `made`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dtypes {
    pub(crate) read: Dtype,
    /// Differs from `read` for positions, counts, and the `F64` mean of integers.
    pub(crate) made: Dtype,
    /// Differs from `made` where the result may not fit, and so must be checked before it is written.
    pub(crate) out: Dtype,
}

impl Dtypes {
    /// For `operation` on `values`, into an output of dtype `out`.
    #[inline]
    pub(crate) fn of(
        operation: Operation,
        values: Dtype,
        out: Dtype,
        weighted: bool,
        options: &Options,
    ) -> Result<Self, Error> {
        operation.check_dtype(values, out)?;
        let passes = operation.row().passes.plain();
        let is_whole = !values.real().is_float();
        let reading = |read| Self {
            read,
            made: out,
            out,
        };
        let making = |made| Self {
            read: made,
            made,
            out,
        };
        let combine = match passes {
            Passes::Values(combine) if is_whole => combine,
            Passes::Values(_) | Passes::Numbers(_) | Passes::Softmax => return Ok(making(out)),
            Passes::Positions(_) if is_whole && weighted => return Ok(reading(in_64_bits(values))),
            Passes::Positions(_) | Passes::Ends(_) | Passes::Count | Passes::CountNumbers => {
                return Ok(reading(values));
            }
        };

        // What is left is a result of integers or of `bool`.
        let is_alone = !weighted && options.initial != Initial::Include;
        if combine == Combine::Mean && out == Dtype::F64 && is_alone {
            return Ok(reading(as_number(values)));
        }
        if passes.adds() && out.is_float() && options.exact && values.size() == 8 {
            return Err(Error::Unsupported(
                "a float cannot hold every 64-bit integer, so this result cannot be exact: give an integer output",
            ));
        }
        let may_overflow = match combine == Combine::Product {
            true => out.is_float() || out.size() < 8,
            // No other float is small enough.
            false => combine == Combine::Sum && out == Dtype::F16,
        };
        Ok(making(if may_overflow {
            // A product that wrapped could seem to fit. This one is exact until it is far too large.
            Dtype::F64
        } else if out.is_float() || out.size() == 8 {
            out
        } else if weighted || combine == Combine::Sum {
            in_64_bits(out)
        } else if combine == Combine::Mean {
            as_number(out)
        } else {
            out
        }))
    }
}

fn in_64_bits(whole: Dtype) -> Dtype {
    Gives::Totals.dtype(whole)
}

fn as_number(whole: Dtype) -> Dtype {
    if whole == Dtype::Bool {
        Dtype::U8
    } else {
        whole
    }
}
