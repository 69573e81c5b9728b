//! The sizes of one job, from which a strategy is chosen.

use crate::runtime::caches::Caches;

/// Where cells are accumulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    /// In the output, on top of its contents. A row that no item names is not touched.
    Output,
    /// In the output, which is cleared first.
    ClearedOutput,
    /// In scratch, from which every row of the output is then made.
    Scratch,
}

impl Storage {
    pub(super) fn in_place(cleared: bool) -> Self {
        match cleared {
            true => Self::ClearedOutput,
            false => Self::Output,
        }
    }

    /// The passes over the whole table, to open it and to close it.
    pub(super) fn sweeps(self) -> u8 {
        match self {
            Self::Output => 0,
            Self::ClearedOutput => 1,
            Self::Scratch => 2,
        }
    }
}

/// What is known before looking at the data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) items: usize,
    pub(super) rows: usize,
    pub(super) lanes: usize,
    pub(super) row_bytes: usize,
    /// The size of an item's values, before they become cells.
    pub(super) value_bytes: usize,
    pub(super) storage: Storage,
    pub(super) has_atomics: bool,
    /// Whether each table has a [`Keeper`](crate::cpu::kernel::Keeper).
    pub(super) has_keeper: bool,
    /// Whether the kernel does better without an interleaved table.
    pub(super) skips_losers: bool,
    /// The scratch that may be used.
    pub(super) budget: usize,
    pub(super) threads: usize,
    pub(super) caches: Caches,
}

impl Shape {
    pub(super) fn table_bytes(&self) -> usize {
        self.rows.saturating_mul(self.row_bytes)
    }

    pub(super) fn in_scratch(&self) -> bool {
        self.storage == Storage::Scratch
    }
}
