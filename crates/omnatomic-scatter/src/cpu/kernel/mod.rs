//! The inner loops: each applies one block of items to one table, on one thread.

mod dominant;
mod losers;
mod narrow;
mod wide;

use super::isa::{prefetch, vectorized};
use super::machine::Caches;
use super::{Checked, Stray};
use crate::filler::Filler;
use crate::meaning::Monoid;

/// Rows of up to this many cells have loops of their own.
pub(crate) const NARROW: usize = 4;

/// Evaluates `$narrow` with the constant `$n` equal to `$lanes`, or `$wide` above [`NARROW`].
macro_rules! with_narrow_lanes {
    ($lanes:expr, $n:ident => $narrow:expr, $wide:expr) => {
        with_narrow_lanes!($lanes, $n => $narrow, $wide, 1 2 3 4)
    };
    ($lanes:expr, $n:ident => $narrow:expr, $wide:expr, $($each:literal)*) => {
        match $lanes {
            $($each => {
                const $n: usize = $each;
                $narrow
            })*
            _ => $wide,
        }
    };
}
pub(super) use with_narrow_lanes;

/// The copies of each row in an interleaved table: enough to hide a store, a load and an add.
pub(crate) const COPIES: usize = 8;

/// An input array, for prefetching only.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    next: *const u8,
    pub(crate) item_bytes: usize,
}

impl Stream {
    /// Prefetches one line that is sure to be mapped, over and over.
    pub(crate) const NONE: Self = Self {
        next: &0,
        item_bytes: 0,
    };

    pub(crate) fn new<T>(array: &[T], width: usize) -> Self {
        Self {
            next: array.as_ptr().cast(),
            item_bytes: width * size_of::<T>(),
        }
    }

    #[inline(always)]
    pub(crate) fn skip(mut self, items: usize) -> Self {
        self.next = self.next.wrapping_add(items.wrapping_mul(self.item_bytes));
        self
    }

    /// For a block that keeps one item in every `factor`.
    pub(crate) fn faster(mut self, factor: usize) -> Self {
        self.item_bytes *= factor;
        self
    }

    /// Prefetches the next line, and moves on by `items`.
    #[inline(always)]
    pub(crate) fn advance(&mut self, items: usize) {
        prefetch(self.next);
        *self = self.skip(items);
    }
}

/// Some items, ready to apply.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, A> {
    /// The table's row for each item. The kernel checks them.
    pub(crate) bins: &'a [u32],
    pub(crate) cells: &'a [A],
    /// Which row of `cells` each item has, if not each in turn. Only for rows above [`NARROW`].
    pub(crate) offsets: Option<&'a [u32]>,
    /// The input of a later block, to be fetched while this one keeps the core busy.
    pub(crate) ahead: [Stream; 2],
}

impl<'a, A> Block<'a, A> {
    pub(crate) fn new(bins: &'a [u32], cells: &'a [A]) -> Self {
        Self {
            bins,
            cells,
            offsets: None,
            ahead: [Stream::NONE; 2],
        }
    }

    /// The row of `cells` that the nth item has.
    #[inline(always)]
    pub(crate) fn offset(&self, nth: usize) -> usize {
        self.offsets.map_or(nth, |offsets| offsets[nth] as usize)
    }
}

/// How a table is laid out, and where it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Small enough for the core's own caches.
    Near,
    /// Larger, so that rows are worth prefetching.
    Far,
    /// [`COPIES`] of each row, side by side.
    Interleaved,
}

impl Layout {
    #[inline(always)]
    fn copies(self) -> usize {
        if self == Self::Interleaved { COPIES } else { 1 }
    }

    /// The layout of a plain table.
    pub(crate) fn of<A>(table: &[A]) -> Self {
        let bytes = size_of_val(table);
        // The first test spares small calls the question to the system.
        if bytes > 128 << 10 && bytes > Caches::get().l2 / 2 {
            Self::Far
        } else {
            Self::Near
        }
    }
}

pub(crate) type SharedApply<'a, A> = Box<dyn Fn(Block<A>) -> Checked + Sync + 'a>;

/// The loops of one operation. Behind `dyn`, it keeps the operation out of the strategies.
pub(crate) trait Kernels<A>: Sync {
    /// The identity.
    fn blank(&self) -> Filler<A>;
    /// Whether a plain table of this size has a loop that beats interleaving.
    fn skips_losers(&self, rows: usize, lanes: usize) -> bool;
    /// Combines two tables cell by cell.
    fn merge(&self, into: &mut [A], from: &[A]);
    /// Combines the [`COPIES`] of an interleaved row into one.
    fn fold(&self, into: &mut [A], rows: &[A]);
    fn scatter(&self, table: &mut [A], lanes: usize, layout: Layout, block: Block<A>) -> Checked;
    /// What applies blocks atomically, if the operation can.
    fn share<'a>(&'a self, table: &'a mut [A], lanes: usize) -> Option<SharedApply<'a, A>>;
}

impl<M: Monoid> Kernels<M::Cell> for M {
    fn blank(&self) -> Filler<M::Cell> {
        self.filler()
    }

    fn skips_losers(&self, rows: usize, lanes: usize) -> bool {
        M::SELECTS && lanes == 1 && (1..=losers::MOST_ROWS).contains(&rows)
    }

    fn merge(&self, into: &mut [M::Cell], from: &[M::Cell]) {
        vectorized(
            #[inline(always)]
            || wide::combine_rows(self, into, from),
        );
    }

    fn fold(&self, into: &mut [M::Cell], rows: &[M::Cell]) {
        for (lane, cell) in into.iter_mut().enumerate() {
            let column = rows[lane..].iter().step_by(rows.len() / COPIES);
            *cell = column.fold(*cell, |a, &b| self.combine(a, b));
        }
    }

    fn share<'a>(
        &'a self,
        table: &'a mut [M::Cell],
        lanes: usize,
    ) -> Option<SharedApply<'a, M::Cell>> {
        let (rows, start) = (table.len() / lanes, table.as_ptr().addr());
        let update = Monoid::share(self, table)?;
        Some(Box::new(move |block| {
            for (nth, &bin) in block.bins.iter().enumerate() {
                if let Some(&later) = block.bins.get(nth + 16) {
                    let offset = (later as usize).wrapping_mul(lanes * size_of::<M::Cell>());
                    prefetch(std::ptr::without_provenance::<u8>(
                        start.wrapping_add(offset),
                    ));
                }
                if bin as usize >= rows {
                    return Err(Stray);
                }
                let row = &block.cells[block.offset(nth) * lanes..][..lanes];
                for (lane, &cell) in row.iter().enumerate() {
                    update(bin as usize * lanes + lane, cell);
                }
            }
            Ok(())
        }))
    }

    fn scatter(
        &self,
        table: &mut [M::Cell],
        lanes: usize,
        layout: Layout,
        block: Block<M::Cell>,
    ) -> Checked {
        let wide = |table| {
            vectorized(
                #[inline(always)]
                || wide::scatter(self, table, lanes, layout, block),
            )
        };
        with_narrow_lanes!(
            lanes,
            N => if const { N == 1 || M::SHORT_ROWS } {
                narrow::scatter::<M, N>(self, table, layout, block)
            } else {
                wide(table)
            },
            wide(table)
        )
    }
}

/// Combines two rows of a length that the compiler knows.
#[inline(always)]
fn combine<M: Monoid, const N: usize>(op: &M, into: &mut [M::Cell; N], from: &[M::Cell; N]) {
    // Working on copies lets the compiler use vectors without proving that the rows are apart.
    let (mut row, from) = (*into, *from);
    for lane in 0..N {
        row[lane] = op.combine(row[lane], from[lane]);
    }
    *into = row;
}
