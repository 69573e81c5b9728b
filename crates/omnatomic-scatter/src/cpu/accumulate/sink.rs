//! One thread's end of an accumulator.

use super::batch::{Batch, OwnedBatch};
use crate::runtime::counting_sort;
use crate::{Error, Index, Options};
use std::fmt;
use std::time::Duration;

/// How long a thread waits for a part, before it keeps its batch for later.
const PATIENCE: Duration = Duration::from_millis(20);

/// Where a sink's values go.
pub(super) struct Outlet<'a, T> {
    /// Gives a part a batch, and says whether it took it in time.
    pub(super) offer: &'a dyn Fn(usize, Batch<T>, Duration) -> bool,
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
    ignored: Option<i128>,
    /// The same, if it is one of the bins.
    ignored_bin: usize,
    outlet: Outlet<'a, T>,
    /// The rows held, in order of part.
    sorted: OwnedBatch<T>,
    /// The part of each row.
    keys: Vec<u32>,
    cursors: Vec<u32>,
    end: End<T>,
}

/// What a sink leaves behind.
pub(super) struct End<T> {
    /// For each part, the values that it did not take in time.
    pub(super) backlogs: Vec<OwnedBatch<T>>,
    /// The first bad value, with its item.
    pub(super) fault: Option<(usize, Error)>,
    /// Whether the operator panicked, and the caller's closure went on.
    pub(super) lost_values: bool,
}

impl<'a, T: Copy> Sink<'a, T> {
    /// `filler` is any value.
    pub(super) fn new(outlet: Outlet<'a, T>, bins: usize, options: &Options, filler: T) -> Self {
        let (width, parts) = (options.width, outlet.parts);
        let bytes = (parts << 14).clamp(1 << 14, 1 << 18);
        let rows = (bytes / (12 + width * size_of::<T>())).max(1);
        let sorted_rows = if parts > 1 { rows } else { 0 };
        Self {
            item: 0,
            len: 0,
            places: vec![(0, 0); rows],
            values: vec![filler; rows * width],
            bins,
            width,
            ignored: options.ignored,
            ignored_bin: options
                .ignored
                .and_then(|bin| bin.try_into().ok())
                .unwrap_or(usize::MAX),
            outlet,
            sorted: OwnedBatch {
                rows: vec![0; rows],
                values: vec![filler; sorted_rows * width],
                items: vec![0; rows],
            },
            keys: vec![0; sorted_rows],
            cursors: vec![0; parts],
            end: End {
                backlogs: (0..parts).map(|_| OwnedBatch::EMPTY).collect(),
                fault: None,
                lost_values: false,
            },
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
        let mut row = row.into_iter();
        let (nth, width) = (self.len, row.len());
        if bin.bin() >= self.bins || bin.bin() == self.ignored_bin || width != self.width {
            return self.refuse(bin.value(), width);
        }
        // An iterator may be wrong about its length.
        for (given, place) in self.values[nth * width..][..width].iter_mut().enumerate() {
            match row.next() {
                Some(value) => *place = value,
                None => return self.refuse(bin.value(), given),
            }
        }
        if row.next().is_some() {
            return self.refuse(bin.value(), width + 1);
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
            if Some(value) == self.ignored {
                return;
            }
            Error::IndexOutOfRange {
                position,
                value,
                bins,
            }
        } else {
            Error::shape("a row", &[values], format_args!("[{width}]"))
        };
        self.end.fault.get_or_insert((position, error));
    }

    #[cold]
    fn flush(&mut self) {
        let (len, width) = (std::mem::take(&mut self.len), self.width);
        let (
            Outlet {
                parts, first_part, ..
            },
            was_lost,
        ) = (&self.outlet, self.end.lost_values);
        let order = (*first_part..*parts).chain(0..*first_part);
        self.sort(len);
        // It stays set if a panic unwinds through here.
        self.end.lost_values = true;
        let values = if self.outlet.parts > 1 {
            &self.sorted.values
        } else {
            &self.values
        };
        for part in order {
            let start = part
                .checked_sub(1)
                .map_or(0, |before| self.cursors[before] as usize);
            let end = self.cursors[part] as usize;
            let batch = Batch {
                rows: &self.sorted.rows[start..end],
                values: &values[start * width..end * width],
                items: &self.sorted.items[start..end],
            };
            let (backlog, offer) = (&mut self.end.backlogs[part], self.outlet.offer);
            // A part that has kept this thread waiting once is not waited for again.
            if !backlog.rows.is_empty() && offer(part, backlog.batch(), Duration::ZERO) {
                *backlog = OwnedBatch::EMPTY;
            }
            if start < end && !(backlog.rows.is_empty() && offer(part, batch, PATIENCE)) {
                backlog.extend(batch);
            }
        }
        self.end.lost_values = was_lost;
    }

    /// Sorts the first `len` rows by part, and leaves the end of each part in `cursors`. With one
    /// part, the values stay where they are.
    fn sort(&mut self, len: usize) {
        let (places, width, shift) = (&self.places[..len], self.width, self.outlet.shift);
        let OwnedBatch {
            rows,
            values,
            items,
        } = &mut self.sorted;
        if let [only] = &mut self.cursors[..] {
            for ((row, item), &(bin, from)) in rows.iter_mut().zip(items).zip(places) {
                (*row, *item) = (bin as u32, from);
            }
            *only = len as u32;
            return;
        }
        let keys = &mut self.keys[..len];
        for (key, &(bin, _)) in keys.iter_mut().zip(places) {
            *key = (bin >> shift) as u32;
        }
        const CHECKED: &str = "each bin was checked as it was added";
        self.cursors.fill(0);
        counting_sort::count(keys, &mut self.cursors, |_| {}).expect(CHECKED);
        counting_sort::into_cursors(&mut self.cursors, 0);
        let placed = counting_sort::place(
            keys,
            &mut self.cursors,
            |_| {},
            |nth, slot| {
                let (bin, item) = places[nth];
                (rows[slot], items[slot]) = ((bin % (1 << shift)) as u32, item);
                match &self.values[nth * width..][..width] {
                    [value] => values[slot] = *value,
                    row => values[slot * width..][..width].copy_from_slice(row),
                }
                Some(())
            },
        );
        placed.expect(CHECKED);
    }

    /// Applies what is left, if it can.
    pub(super) fn close(mut self) -> End<T> {
        self.flush();
        self.end
    }
}

impl<T> fmt::Debug for Sink<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink")
            .field("item", &self.item)
            .finish_non_exhaustive()
    }
}
