//! One thread's end of an accumulator.

use crate::{Error, Index};
use std::fmt;

/// Values on their way to one range of bins.
pub(super) struct Batch<T> {
    /// Relative to the range.
    pub(super) rows: Vec<u32>,
    pub(super) values: Vec<T>,
    /// The item of each row, if the reduction wants it.
    pub(super) items: Vec<usize>,
}

/// Takes the values of the current item in [`Accumulator::for_each`](super::Accumulator::for_each).
pub struct Sink<'a, T> {
    pub(super) item: usize,
    /// One for each part.
    batches: Vec<Batch<T>>,
    apply: &'a dyn Fn(usize, &Batch<T>),
    shift: u32,
    batch_rows: usize,
    bins: usize,
    width: usize,
    positional: bool,
    fault: Option<(usize, Error)>,
}

impl<'a, T> Sink<'a, T> {
    /// `apply` takes a batch for one of `parts`, each of which has `1 << shift` bins.
    pub(super) fn new(
        apply: &'a dyn Fn(usize, &Batch<T>),
        (parts, shift): (usize, u32),
        (bins, width): (usize, usize),
        positional: bool,
    ) -> Self {
        let batch_bytes = ((256 << 10) / parts.max(1)).min(16 << 10);
        let batch = || Batch {
            rows: Vec::new(),
            values: Vec::new(),
            items: Vec::new(),
        };
        Self {
            item: 0,
            batches: (0..parts).map(|_| batch()).collect(),
            apply,
            shift,
            batch_rows: (batch_bytes / (4 + width * size_of::<T>())).clamp(1, 1024),
            bins,
            width,
            positional,
            fault: None,
        }
    }

    /// Adds one value to `bin`, where rows have one column.
    #[inline(always)]
    pub fn add(&mut self, bin: impl Index, value: T) {
        self.push(bin, 1, |values| values.push(value));
    }

    /// Adds one row to `bin`.
    #[inline(always)]
    pub fn add_row(
        &mut self,
        bin: impl Index,
        row: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) {
        let row = row.into_iter();
        self.push(bin, row.len(), |values| values.extend(row));
    }

    #[inline(always)]
    fn push(&mut self, index: impl Index, len: usize, write: impl FnOnce(&mut Vec<T>)) {
        let bin = index.bin();
        if bin >= self.bins || len != self.width {
            return self.refuse(index.value(), len);
        }
        let part = bin >> self.shift;
        let batch = &mut self.batches[part];
        write(&mut batch.values);
        batch.rows.push((bin - (part << self.shift)) as u32);
        if self.positional {
            batch.items.push(self.item);
        }
        if batch.rows.len() >= self.batch_rows {
            self.flush(part);
        }
    }

    #[cold]
    fn refuse(&mut self, value: i128, values: usize) {
        let Self {
            item: position,
            bins,
            width,
            ..
        } = *self;
        let error = if values == width {
            Error::IndexOutOfRange {
                position,
                value,
                bins,
            }
        } else {
            Error::LengthMismatch {
                items: 1,
                width,
                values,
            }
        };
        self.fault.get_or_insert((position, error));
    }

    #[inline(never)]
    fn flush(&mut self, part: usize) {
        let batch = &mut self.batches[part];
        if !batch.rows.is_empty() {
            (self.apply)(part, batch);
        }
        batch.rows.clear();
        batch.values.clear();
        batch.items.clear();
    }

    /// Applies what is left. Returns the first fault, with its item.
    pub(super) fn close(mut self) -> Option<(usize, Error)> {
        (0..self.batches.len()).for_each(|part| self.flush(part));
        self.fault
    }
}

impl<T> fmt::Debug for Sink<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink")
            .field("item", &self.item)
            .finish_non_exhaustive()
    }
}
