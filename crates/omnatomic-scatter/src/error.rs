//! What can go wrong.

use crate::Strategy;
use std::fmt;

/// Why a scatter failed.
///
/// Lengths and options are checked first, and leave the output untouched. Indices are checked as
/// they are used, so after [`IndexOutOfRange`](Self::IndexOutOfRange) or
/// [`OutOfMemory`](Self::OutOfMemory) each bin holds its old value or a partial result. Nothing
/// outside the output is ever written.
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
}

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
