//! What can go wrong.

use crate::{Dtype, Strategy};
use std::fmt;

/// Why a scatter failed.
///
/// After any of these, every output is as it was before the call.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// An index is negative, or not below the number of bins.
    #[non_exhaustive]
    IndexOutOfRange {
        /// The position of the first such index.
        position: usize,
        /// Its value (saturated, for a `u128`).
        value: i128,
        /// The number of bins.
        bins: usize,
    },
    /// There is not one row of values for each index.
    #[non_exhaustive]
    LengthMismatch {
        /// The number of indices.
        items: usize,
        /// The values in a row.
        width: usize,
        /// The number of values.
        values: usize,
    },
    /// The output is not the right number of whole rows.
    #[non_exhaustive]
    OutputLength {
        /// The output's length.
        output: usize,
        /// The values in a row.
        width: usize,
    },
    /// The scratch limit is too small for the accumulators that must exist at once.
    #[non_exhaustive]
    ScratchLimit {
        /// A limit that would do, in bytes.
        needed: usize,
    },
    /// The allocator refused.
    #[non_exhaustive]
    OutOfMemory {
        /// The size asked for.
        bytes: usize,
    },
    /// The strategy asked for belongs to another kind of device.
    Strategy(Strategy),
    /// The options contradict each other or the reduction.
    Unsupported(&'static str),
    /// A GPU lacks what the reduction needs, or failed.
    #[cfg(feature = "gpu")]
    Device(omnatomic_launch::Error),
    /// A source is negative, or not below the number of rows.
    #[non_exhaustive]
    SourceOutOfRange {
        /// The position of the first such source.
        position: usize,
        /// Its value.
        value: i128,
        /// The number of rows.
        rows: usize,
    },
    /// An offset is negative, below the one before it, or past the items.
    #[non_exhaustive]
    BadOffset {
        /// The position of the first such offset.
        position: usize,
        /// Its value.
        value: i128,
        /// The least that it could be.
        least: usize,
        /// The number of items.
        items: usize,
    },
    /// An array's shape disagrees with the others.
    #[non_exhaustive]
    Shape {
        /// Which array.
        what: &'static str,
        /// Its shape.
        shape: Vec<usize>,
        /// What would do, in words.
        expected: String,
    },
    /// An array's dtype does not suit the operation, or disagrees with the others.
    #[non_exhaustive]
    Dtype {
        /// Which array.
        what: &'static str,
        /// Its dtype.
        dtype: Dtype,
        /// What would do, in words.
        expected: String,
    },
    /// There are more items, bins or rows than a plan can hold.
    #[non_exhaustive]
    TooMany {
        /// Which of them.
        what: &'static str,
        /// How many there are.
        count: usize,
        /// How many there may be.
        limit: usize,
    },
    /// A call that may not wait would have to make a plan. Nothing was enqueued.
    #[cfg(feature = "gpu")]
    NeedsPlan,
    /// A sum or product of integers does not fit its output. Only one of 64 bits wraps instead.
    #[non_exhaustive]
    Overflow {
        /// The output's dtype.
        dtype: Dtype,
    },
    /// Something else wrote to the index during the call.
    IndexChanged,
    /// A panic interrupted an [`Accumulator`](crate::Accumulator), so some values were lost.
    Interrupted,
}

impl Error {
    pub(crate) fn shape(what: &'static str, shape: &[usize], expected: impl fmt::Display) -> Self {
        Self::Shape {
            what,
            shape: shape.to_vec(),
            expected: expected.to_string(),
        }
    }

    pub(crate) fn dtype(what: &'static str, dtype: Dtype, expected: impl fmt::Display) -> Self {
        Self::Dtype {
            what,
            dtype,
            expected: expected.to_string(),
        }
    }
}

/// A loop met an index outside its table. The caller finds out which, off the hot path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BadIndex;

pub(crate) type Checked<T = ()> = Result<T, BadIndex>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IndexOutOfRange {
                position, value, ..
            } if *value < 0 => write!(f, "index {value} at position {position} is negative"),
            Self::IndexOutOfRange {
                position,
                value,
                bins,
            } => write!(
                f,
                "index {value} at position {position} is out of range for {bins} bins"
            ),
            Self::LengthMismatch {
                items,
                width,
                values,
            } => write!(
                f,
                "lengths differ: {items} indices, but {values} values in rows of {width}"
            ),
            Self::OutputLength { output, width } => write!(
                f,
                "an output of {output} values is not one row of {width} for each bin"
            ),
            Self::ScratchLimit { needed } => {
                write!(f, "the scratch limit is below the {needed} bytes needed")
            }
            Self::OutOfMemory { bytes } => write!(f, "cannot allocate {bytes} bytes"),
            Self::Strategy(strategy) => write!(f, "this device has no {strategy} strategy"),
            Self::Unsupported(why) => f.write_str(why),
            #[cfg(feature = "gpu")]
            Self::Device(error) => error.fmt(f),
            Self::SourceOutOfRange {
                position,
                value,
                rows,
            } => write!(
                f,
                "source {value} at position {position} is out of range for {rows} rows"
            ),
            Self::BadOffset {
                position,
                value,
                least,
                items,
            } => {
                write!(f, "offset {value} at position {position} is ")?;
                match *value {
                    ..0 => f.write_str("negative"),
                    value if value < *least as i128 => write!(f, "below the one before, {least}"),
                    _ => write!(f, "past the end of {items} items"),
                }
            }
            Self::Shape {
                what,
                shape,
                expected,
            } => {
                write!(f, "the shape of {what} is {shape:?}: expected {expected}")
            }
            Self::Dtype {
                what,
                dtype,
                expected,
            } => {
                write!(f, "the dtype of {what} is {dtype}: expected {expected}")
            }
            Self::TooMany { what, count, limit } => {
                write!(f, "a plan holds at most {limit} {what}, not {count}")
            }
            #[cfg(feature = "gpu")]
            Self::NeedsPlan => f.write_str(
                "this needs a plan, and making one waits: make a `DevicePlan` first, or use the blocking call",
            ),
            Self::Overflow { dtype } => {
                write!(f, "a result does not fit {dtype}: give a wider output")
            }
            Self::IndexChanged => f.write_str("the index changed during the call"),
            Self::Interrupted => {
                f.write_str("a panic interrupted the accumulator, which lost values")
            }
        }
    }
}

impl std::error::Error for Error {}

#[cfg(feature = "gpu")]
impl From<omnatomic_launch::Error> for Error {
    fn from(error: omnatomic_launch::Error) -> Self {
        Self::Device(error)
    }
}
