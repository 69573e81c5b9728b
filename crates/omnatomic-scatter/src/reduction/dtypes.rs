//! The dtypes that a result passes through, from the values' to the output's.

use super::operation::{Operation, Reduction};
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
        use Operation::Reduce;
        use Reduction::{Mean, Prod, Sum};
        operation.check_dtype(values, out)?;
        let is_whole = !values.real().is_float();
        let as_number = if values == Dtype::Bool {
            Dtype::U8
        } else {
            values
        };
        let (read, made) = match operation {
            Operation::Arg(_) if is_whole && weighted => (in_64_bits(values), out),
            Operation::Arg(_) | Operation::Count => (values, out),
            _ if !is_whole => (out, out),
            Reduce(Mean)
                if out == Dtype::F64 && !weighted && options.initial != Initial::Include =>
            {
                (as_number, out)
            }
            Reduce(Sum | Mean) if out.is_float() && options.exact && values.size() == 8 => {
                return Err(Error::Unsupported(
                    "a float cannot hold every 64-bit integer, so this result cannot be exact: give an integer output",
                ));
            }
            _ if out.is_float() || out.size() == 8 => (out, out),
            // A product that wrapped could seem to fit. This one is exact until it is far too large.
            Reduce(Prod) => (Dtype::F64, Dtype::F64),
            _ if weighted || operation == Reduce(Sum) => (in_64_bits(out), in_64_bits(out)),
            Reduce(Mean) if out == Dtype::Bool => (Dtype::U8, Dtype::U8),
            _ => (out, out),
        };
        Ok(Self { read, made, out })
    }
}

fn in_64_bits(whole: Dtype) -> Dtype {
    Operation::Reduce(Reduction::Sum).dtype(whole)
}
