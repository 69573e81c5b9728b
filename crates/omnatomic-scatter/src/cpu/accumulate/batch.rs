//! Values on their way to one part of a table, and the lock that they pass.

use std::sync::{Mutex, TryLockError};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(super) struct Batch<'a, T> {
    /// Relative to the part.
    pub(super) rows: &'a [u32],
    pub(super) values: &'a [T],
    /// The item that each row of values came from.
    pub(super) items: &'a [usize],
}

/// A batch that is owned.
pub(super) struct OwnedBatch<T> {
    pub(super) rows: Vec<u32>,
    pub(super) values: Vec<T>,
    pub(super) items: Vec<usize>,
}

impl<T: Copy> OwnedBatch<T> {
    pub(super) const EMPTY: Self = Self {
        rows: Vec::new(),
        values: Vec::new(),
        items: Vec::new(),
    };

    pub(super) fn batch(&self) -> Batch<'_, T> {
        Batch {
            rows: &self.rows,
            values: &self.values,
            items: &self.items,
        }
    }

    pub(super) fn extend(&mut self, batch: Batch<T>) {
        self.rows.extend(batch.rows);
        self.values.extend(batch.values);
        self.items.extend(batch.items);
    }
}

pub(super) trait Apply<T>: Send {
    fn apply(&mut self, batch: Batch<T>);
}

/// A part of a table that threads take turns at.
pub(super) struct SharedPart<'a, T>(pub(super) Mutex<Box<dyn Apply<T> + 'a>>);

impl<T> SharedPart<'_, T> {
    /// Applies the batch, unless the part stays in use for longer than `patience`.
    ///
    /// No thread may wait for ever. The holder runs the user's operator, and if that uses rayon, the
    /// holder may be waiting for this very thread, or be this thread, further up its stack.
    pub(super) fn offer(&self, batch: Batch<T>, patience: Duration) -> bool {
        let mut since = None;
        let mut part = loop {
            match self.0.try_lock() {
                Ok(part) => break part,
                // The accumulator knows of the panic.
                Err(TryLockError::Poisoned(part)) => break part.into_inner(),
                Err(TryLockError::WouldBlock)
                    if since.get_or_insert_with(Instant::now).elapsed() >= patience =>
                {
                    return false;
                }
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
            }
        };
        part.apply(batch);
        true
    }
}
