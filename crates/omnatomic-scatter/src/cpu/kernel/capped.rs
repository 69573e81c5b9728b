//! The loop that adds `f32` values in a table of `f32`, and yet is accurate for any number of them.
//!
//! ```text
//! if count[bin] < MOST_IN_F32 { count[bin] += 1; table[bin] += value }
//! else { rest[bin] += value + table[bin]; table[bin] = 0; count[bin] = 0 }
//! ```
//!
//! `rest` is a hash map of `f64` rows, which are added to the table at the end. It also takes any
//! value so large that it could overflow on the way. This spares the passes over a table
//! of `f64`, and half the cache, for the price of a count.
//!
//! Where bins far outnumber items they share counts, which only makes some seem crowded too soon.
//! A shared count is never reset.

use super::block::{Block, Cells, Layout, with_narrow_lanes};
use super::items::Items;
use super::wide::{self, combine_rows};
use crate::error::Checked;
use crate::reduce::{Add, MOST_IN_F32, too_large_for_f32};
use crate::runtime::isa::widest;
use rustc_hash::FxHashMap;

/// The most tables whose sums may be merged in `f32`: each merge rounds as an addition does.
pub(crate) const MOST_CAPPED_COPIES: usize = 32;
/// The items that share a count, on average at most.
const ITEMS_A_COUNT: usize = 16;

/// What applies blocks to one table, and holds part of the result until it is settled.
pub(crate) trait Keeper<A>: Send {
    fn apply(&mut self, table: &mut [A], layout: Layout, block: Block<A>) -> Checked;
    /// What it holds.
    fn rest(&mut self) -> &mut Rest;
    fn settle(&mut self, table: &mut [A]);
}

/// Makes the keeper of a table of so many rows and lanes, that gets at most so many items.
pub(crate) type NewKeeper<A> = fn(usize, usize, usize) -> Box<dyn Keeper<A>>;

pub(crate) fn capped(rows: usize, lanes: usize, items: usize) -> Box<dyn Keeper<f32>> {
    let shared = (items / ITEMS_A_COUNT).next_power_of_two().max(2);
    let (len, factor, shift) = match shared < rows {
        true => (shared, 0x9e37_79b1, u32::BITS - shared.ilog2()),
        false => (rows, 1, 0),
    };
    Box::new(Capped {
        counts: vec![0; len],
        factor,
        shift,
        lanes,
        rest: Rest::default(),
    })
}

struct Capped {
    counts: Vec<u8>,
    /// A bin's count is at `bin × factor >> shift`.
    factor: u32,
    shift: u32,
    lanes: usize,
    rest: Rest,
}

/// The sums that are kept beside a table.
#[derive(Default)]
pub(crate) struct Rest {
    /// Where each crowded bin's row starts in `sums`.
    starts: FxHashMap<usize, usize>,
    sums: Vec<f64>,
}

impl Rest {
    /// Takes over the sums of another copy of the table, whose rows have `lanes` cells.
    pub(crate) fn adopt(&mut self, other: &mut Self, lanes: usize) {
        for (bin, start) in other.starts.drain() {
            for (sum, other) in self.row(bin, lanes).iter_mut().zip(&other.sums[start..]) {
                *sum += other;
            }
        }
    }

    /// Takes a row of values, and what their bin holds in the table.
    #[inline(never)]
    fn take(&mut self, bin: usize, cells: &mut [f32], values: &[f32]) {
        let sums = self.row(bin, cells.len());
        for ((sum, cell), &value) in sums.iter_mut().zip(cells).zip(values) {
            *sum += f64::from(std::mem::replace(cell, -0.0)) + f64::from(value);
        }
    }

    fn row(&mut self, bin: usize, lanes: usize) -> &mut [f64] {
        let start = *self.starts.entry(bin).or_insert(self.sums.len());
        if start == self.sums.len() {
            self.sums.resize(start + lanes, -0.0);
        }
        &mut self.sums[start..][..lanes]
    }
}

/// [`too_large_for_f32`], by whole vectors that overlap at the end, since a row is often short.
#[inline(always)]
fn too_large(values: &[f32]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(values: &[f32]) -> bool {
        too_large_for_f32(&values[..N]) | too_large_for_f32(&values[values.len() - N..][..N])
    }
    match values.len() {
        5..=8 => ends::<4>(values),
        9..=16 => ends::<8>(values),
        17..=32 => ends::<16>(values),
        _ => too_large_for_f32(values),
    }
}

impl Capped {
    /// What adds a row of values to a bin, whose row of the table it is given.
    #[inline(always)]
    fn adder(&mut self) -> impl FnMut(usize, &mut [f32], &[f32]) {
        let Self { factor, shift, .. } = *self;
        let counts = &mut self.counts[..];
        let rest = &mut self.rest;
        // Only an argument can have the attribute.
        std::convert::identity(
            #[inline(always)]
            move |bin: usize, into: &mut [f32], values: &[f32]| {
                let count = &mut counts[((bin as u32).wrapping_mul(factor) >> shift) as usize];
                if usize::from(*count) < MOST_IN_F32 && !too_large(&values[..into.len()]) {
                    *count += 1;
                    combine_rows::<_, Cells>(&Add::default(), into, values);
                } else {
                    rest.take(bin, into, values);
                    if factor == 1 {
                        *count = 0;
                    }
                }
            },
        )
    }

    #[inline(never)]
    fn narrow<const N: usize>(
        &mut self,
        table: &mut [f32],
        layout: Layout,
        block: Block<f32>,
    ) -> Checked {
        let table = table.as_chunks_mut::<N>().0;
        let far = (layout == Layout::Far).then_some(table.as_ptr());
        let mut add = self.adder();
        Items::<_, Cells, N>::of(&Add::<f32>::default(), block).each(
            far,
            #[inline(always)]
            |_, bin, row| table.get_mut(bin).map(|into| add(bin, into, row)),
        )
    }
}

impl Keeper<f32> for Capped {
    fn apply(&mut self, table: &mut [f32], layout: Layout, block: Block<f32>) -> Checked {
        let lanes = self.lanes;
        with_narrow_lanes!(
            lanes,
            N => self.narrow::<N>(table, layout, block),
            widest(
                #[inline(always)]
                |_| wide::each(table, lanes, layout, block, self.adder()),
            )
        )
    }

    fn rest(&mut self) -> &mut Rest {
        &mut self.rest
    }

    fn settle(&mut self, table: &mut [f32]) {
        for (bin, start) in self.rest.starts.drain() {
            let row = &mut table[bin * self.lanes..][..self.lanes];
            for (cell, sum) in row.iter_mut().zip(&self.rest.sums[start..]) {
                *cell = (f64::from(*cell) + sum) as f32;
            }
        }
    }
}
