//! One call's arguments, checked, with their types erased.

use super::array::DeviceArray;
use super::operand::Operand;
use crate::reduction::{Filled, Passes};
use crate::{Dtype, Error, Index, Operation, Options, Strategy, Value};
use omnatomic_kernels::scatter::{Bits, IndexRule, IndexValue};

/// Kernels count in 32 bits, and keep the top number for "none".
const MAX_ROWS: usize = u32::MAX as usize - 1;
const MAX_WIDTH: usize = 1 << 30;

pub(super) struct Request<'a> {
    pub(super) passes: Passes,
    /// Of the values.
    pub(super) dtype: Dtype,
    pub(super) index: Operand<'a>,
    pub(super) values: Operand<'a>,
    pub(super) output: Operand<'a>,
    pub(super) bins: usize,
    pub(super) fill: Option<Filled>,
    pub(super) options: &'a Options,
    /// `None` also if the index's type cannot hold it.
    ignored: Option<i128>,
}

impl<'a> Request<'a> {
    pub(super) fn new<I: Index, T: Value, O: Value>(
        operation: Operation,
        index: &'a DeviceArray<I>,
        values: &'a DeviceArray<T>,
        output: &'a DeviceArray<O>,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let dtype = Dtype::of::<T>();
        let request = Self {
            passes: Passes::of(operation, &[operation], dtype, options)?,
            dtype,
            bins: options.bins(index.len(), values.len(), output.len())?,
            index: Operand::of_indices(index)?,
            values: Operand::of_values(values)?,
            output: Operand::of_values(output)?,
            fill: Filled::of(options, operation.dtype(dtype))?,
            options,
            ignored: options
                .ignored
                .filter(|&value| I::with_value(value).is_some()),
        };
        request.check().map(|()| request)
    }

    fn check(&self) -> Result<(), Error> {
        match self.options.strategy {
            Some(strategy) if !Strategy::GPU.contains(&strategy) => Err(Error::Strategy(strategy)),
            _ if self.index.len.max(self.bins) > MAX_ROWS || self.options.width > MAX_WIDTH => Err(
                Error::Unsupported("a GPU takes at most 2^32 - 2 items and bins, and 2^30 columns"),
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn index_rule(&self) -> IndexRule {
        let ignored = self.ignored.unwrap_or_default();
        IndexRule {
            bits: self.index.encoding.bits,
            signed: self.index.encoding.signed,
            bins: self.bins as u32,
            ignored: IndexValue {
                lower: Bits::wide(ignored as u64),
                upper: Bits::wide((ignored >> 64) as u64),
            },
            ignoring: self.ignored.is_some().into(),
        }
    }
}
