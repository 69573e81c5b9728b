//! One thread's end of an accumulator.

use crate::{Error, Index};
use std::fmt;

/// Values on their way to one part of a table.
pub(super) struct Batch<'a, T> {
    /// Relative to the part.
    pub(super) rows: &'a [u32],
    pub(super) values: &'a [T],
    /// The item that each row of values came from.
    pub(super) items: &'a [usize],
}

/// Where a sink's values go.
pub(super) struct Outlet<'a, T> {
    pub(super) apply: &'a dyn Fn(usize, Batch<T>),
    /// Each part of the table has `1 << shift` bins.
    pub(super) parts: usize,
    pub(super) shift: u32,
    /// The part to begin each round with, so that threads do not queue for the same one.
    pub(super) first_part: usize,
}

/// Takes the values of the current item in [`Accumulator::for_each`](super::Accumulator::for_each).
pub struct Sink<'a, T> {
    pub(super) item: usize,
    /// The rows held. Adding one touches no other counter, which keeps the caller's loop short.
    len: usize,
    /// The bin and the item of each row. There is always room for one more.
    places: Vec<(usize, usize)>,
    values: Vec<T>,
    bins: usize,
    width: usize,
    outlet: Outlet<'a, T>,
    sorted: (Vec<u32>, Vec<T>, Vec<usize>),
    fault: Option<(usize, Error)>,
}

impl<'a, T: Copy> Sink<'a, T> {
    /// `filler` is any value.
    pub(super) fn new(outlet: Outlet<'a, T>, bins: usize, width: usize, filler: T) -> Self {
        let bytes = (outlet.parts << 14).clamp(1 << 14, 1 << 18);
        let rows = (bytes / (12 + width * size_of::<T>())).max(1);
        let sorted_values = if outlet.parts > 1 { rows * width } else { 0 };
        Self {
            item: 0,
            len: 0,
            places: vec![(0, 0); rows],
            values: vec![filler; rows * width],
            bins,
            width,
            outlet,
            sorted: (vec![0; rows], vec![filler; sorted_values], vec![0; rows]),
            fault: None,
        }
    }

    /// Adds one value to `bin`, where rows have one column.
    #[inline(always)]
    pub fn add(&mut self, bin: impl Index, value: T) {
        self.add_row(bin, [value]);
    }

    /// Adds one row to `bin`.
    #[inline(always)]
    pub fn add_row(
        &mut self,
        bin: impl Index,
        row: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) {
        let row = row.into_iter();
        let (nth, width) = (self.len, row.len());
        if bin.bin() >= self.bins || width != self.width {
            return self.refuse(bin.value(), width);
        }
        for (place, value) in self.values[nth * width..][..width].iter_mut().zip(row) {
            *place = value;
        }
        self.places[nth] = (bin.bin(), self.item);
        self.len = nth + 1;
        if nth + 1 == self.places.len() {
            self.flush();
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

    #[cold]
    fn flush(&mut self) {
        let Outlet {
            apply,
            parts,
            shift,
            first_part,
        } = self.outlet;
        let (len, width) = (std::mem::take(&mut self.len), self.width);
        let (places, values) = (&self.places[..len], &self.values[..len * width]);
        let (rows, items) = (&mut self.sorted.0[..len], &mut self.sorted.2[..len]);
        if parts == 1 {
            for ((row, item), place) in rows.iter_mut().zip(&mut *items).zip(places) {
                (*row, *item) = (place.0 as u32, place.1);
            }
            return apply(
                0,
                Batch {
                    rows,
                    values,
                    items,
                },
            );
        }

        // A counting sort by part. Afterwards part `p` runs from `ends[p]` to `ends[p + 1]`.
        let (mut ends, sorted) = (vec![0; parts + 2], &mut self.sorted.1[..]);
        places
            .iter()
            .for_each(|place| ends[(place.0 >> shift) + 2] += 1);
        (2..parts + 2).for_each(|part| ends[part] += ends[part - 1]);
        for (&(bin, item), row) in places.iter().zip(values.chunks_exact(width)) {
            let end = &mut ends[(bin >> shift) + 1];
            let to = std::mem::replace(end, *end + 1);
            (rows[to], items[to]) = ((bin & ((1 << shift) - 1)) as u32, item);
            match row {
                [value] => sorted[to] = *value,
                _ => sorted[to * width..][..width].copy_from_slice(row),
            }
        }
        for part in (first_part..parts).chain(0..first_part) {
            let (start, end) = (ends[part], ends[part + 1]);
            if start < end {
                let values = &sorted[start * width..end * width];
                apply(
                    part,
                    Batch {
                        rows: &rows[start..end],
                        values,
                        items: &items[start..end],
                    },
                );
            }
        }
    }

    /// Applies what is left. Returns the first fault, with its item.
    pub(super) fn close(mut self) -> Option<(usize, Error)> {
        self.flush();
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
