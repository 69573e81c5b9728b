//! The inner loops for items in any order: each applies one block to one table, on one thread.

mod block;
mod capped;
mod dominant;
mod items;
mod losers;
mod narrow;
mod wide;

pub(crate) use block::{Block, COPIES, Layout, NARROW, with_narrow_lanes};
pub(crate) use capped::{Keeper, MOST_CAPPED_COPIES, NewKeeper, capped};

use crate::error::{BadIndex, Checked};
use crate::reduce::Monoid;
use crate::runtime::filler::Filler;
use crate::runtime::isa::{vectorized, widest};
use crate::runtime::prefetch::prefetch;
use block::{Cells, Input, Singles};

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
        losers::suits::<M>(rows, lanes)
    }

    fn merge(&self, into: &mut [M::Cell], from: &[M::Cell]) {
        merge(self, into, from);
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
                    return Err(BadIndex);
                }
                let first = block.offset(nth) * lanes;
                for lane in 0..lanes {
                    let cell = match block.singles {
                        Some(singles) => M::widen(singles[first + lane]),
                        None => block.cells[first + lane],
                    };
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
        match block.of_singles() {
            Some(block) if const { M::WIDENS } => {
                scatter::<M, Singles>(self, table, lanes, layout, block)
            }
            _ => scatter::<M, Cells>(self, table, lanes, layout, block),
        }
    }
}

#[inline(always)]
fn scatter<M: Monoid, I: Input<M>>(
    op: &M,
    table: &mut [M::Cell],
    lanes: usize,
    layout: Layout,
    block: Block<I::Value>,
) -> Checked {
    let wide = |table| {
        widest(
            #[inline(always)]
            |_| wide::scatter::<M, I>(op, table, lanes, layout, block),
        )
    };
    with_narrow_lanes!(
        lanes,
        N => if const { N == 1 || M::SHORT_ROWS } {
            narrow::scatter::<M, I, N>(op, table, layout, block)
        } else {
            wide(table)
        },
        wide(table)
    )
}

/// Combines two tables cell by cell.
#[inline(never)]
pub(crate) fn merge<M: Monoid>(op: &M, into: &mut [M::Cell], from: &[M::Cell]) {
    vectorized(
        #[inline(always)]
        || wide::combine_rows::<M, Cells>(op, into, from),
    );
}
