//! What can go wrong.

use crate::{Dtype, Strategy};
use std::fmt;

/// Why a scatter failed.
///
/// After any of these, every output is as it was before the call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An index is negative, or not below the number of bins.
    #[non_exhaustive]
    #[error("index {value} at position {position} is {}", why_no_bin(*.value, *.bins))]
    IndexOutOfRange {
        /// The position of the first such index.
        position: usize,
        /// Its value (saturated, for a `u128`).
        value: i128,
        /// The number of bins.
        bins: usize,
    },
    /// The scratch limit is too small for the accumulators that must exist at once.
    #[non_exhaustive]
    #[error("the scratch limit is below the {needed} bytes needed")]
    ScratchLimit {
        /// A limit that would do, in bytes.
        needed: usize,
    },
    /// The allocator refused.
    #[non_exhaustive]
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size asked for.
        bytes: usize,
    },
    /// The strategy asked for belongs to another kind of device.
    #[error("this device has no {0} strategy")]
    Strategy(Strategy),
    /// The options contradict each other or the reduction.
    #[error("{0}")]
    Unsupported(&'static str),
    /// A GPU lacks what the reduction needs, or failed.
    #[cfg(feature = "gpu")]
    #[error(transparent)]
    Device(#[from] omnatomic_launch::Error),
    /// A source is negative, or not below the number of rows.
    #[non_exhaustive]
    #[error("source {value} at position {position} is out of range for {rows} rows")]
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
    #[error("offset {value} at position {position} is {}", why_no_offset(*.value, *.least, *.items))]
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
    /// An array's shape, or a slice's length, disagrees with the others.
    #[non_exhaustive]
    #[error("the shape of {what} is {shape:?}: expected {expected}")]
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
    #[error("the dtype of {what} is {dtype}: expected {expected}")]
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
    #[error("a plan holds at most {limit} {what}, not {count}")]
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
    #[error(
        "this needs a plan, and making one waits: make a `DevicePlan` first, or use the blocking call"
    )]
    NeedsPlan,
    /// A sum or product of integers does not fit its output. Only one of 64 bits wraps instead.
    #[non_exhaustive]
    #[error("a result does not fit {dtype}: give a wider output")]
    Overflow {
        /// The output's dtype.
        dtype: Dtype,
    },
    /// The shapes in an [`Expr`](crate::Expr) disagree, or one is empty or too large.
    #[error("{0}")]
    Expression(String),
    /// Something else wrote to the index during the call.
    #[error("the index changed during the call")]
    IndexChanged,
    /// An error or a panic interrupted an [`Accumulator`](crate::Accumulator), so some values were lost.
    #[error(
        "an earlier call failed, so the accumulator lost values: it is empty now, and takes them all again"
    )]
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

    /// An output of `len` values is not a row of `width` for each bin.
    #[cold]
    pub(crate) fn output_length(len: usize, width: usize) -> Self {
        let expected = format_args!("a row of {width} for each bin");
        Self::shape("the output", &[len], expected)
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

fn why_no_bin(index: i128, bins: usize) -> String {
    match index {
        ..0 => "negative".into(),
        0.. => format!("out of range for {bins} bins"),
    }
}

fn why_no_offset(offset: i128, least: usize, items: usize) -> String {
    match offset {
        ..0 => "negative".into(),
        _ if offset < least as i128 => format!("below the one before, {least}"),
        _ => format!("past the end of {items} items"),
    }
}
