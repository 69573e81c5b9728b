//! A sample and its edges, as an index that is computed a block at a time and never stored.

use super::edges::{Edges, Whole};
use super::even::Even;
use super::search::Search;
use super::{AT_ONCE, Column, OUTSIDE};
use crate::array::Indices;
use crate::runtime::isa::vectorized;
use crate::runtime::parallel::pieces;
use crate::runtime::prefetch::Stream;
use crate::{Dtype, Error};
use std::ops::Range;

/// The way to an axis's bins.
enum Locator<'a> {
    /// There are none.
    Nowhere,
    /// For `f32` coordinates, whose edges were made in `f32`.
    Single(Even<f32>),
    Double(Even<f64>),
    Floats(Search<'a, f64>),
    Signed(Search<'a, i64>),
    Unsigned(Search<'a, u64>),
}

struct Axis<'a> {
    column: Column<'a>,
    bins: u32,
    locator: Locator<'a>,
}

impl<'a> Axis<'a> {
    fn new(column: Column<'a>, edges: &'a Edges) -> Result<Self, Error> {
        let floats = edges.floats();
        let fits_single = Dtype::F32.holds(column.dtype());
        let locator = match &edges.whole {
            _ if edges.bins() == 0 => Locator::Nowhere,
            Some(Whole::Signed(edges)) => Locator::Signed(Search::new(edges)?),
            Some(Whole::Unsigned(edges)) => Locator::Unsigned(Search::new(edges)?),
            None => {
                let single = fits_single.then(|| Even::of(floats)).flatten();
                let even = single.map(Locator::Single);
                match even.or_else(|| Even::of(floats).map(Locator::Double)) {
                    Some(even) => even,
                    None => Locator::Floats(Search::new(floats)?),
                }
            }
        };
        Ok(Self {
            column,
            bins: edges.bins() as u32,
            locator,
        })
    }

    /// Writes the bins of up to [`AT_ONCE`] items along this axis alone.
    fn locate(&self, items: Range<usize>, bins: &mut [u32]) {
        let column = &self.column;
        match &self.locator {
            Locator::Nowhere => bins.fill(OUTSIDE),
            Locator::Single(even) => column.read::<f32>(items, |xs| even.locate(xs, bins)),
            Locator::Double(even) if column.dtype() == Dtype::F32 => {
                column.read::<f32>(items, |xs| even.locate(xs, bins));
            }
            Locator::Double(even) => column.read::<f64>(items, |xs| even.locate(xs, bins)),
            Locator::Floats(search) => column.read(items, |xs| search.locate(xs, bins)),
            Locator::Signed(search) => column.read(items, |xs| search.locate(xs, bins)),
            Locator::Unsigned(search) => column.read(items, |xs| search.locate(xs, bins)),
        }
    }
}

/// Each item's bin in the row-major table of all axes.
pub(crate) struct Coordinates<'a> {
    first: Axis<'a>,
    others: Vec<Axis<'a>>,
    /// The bin of an item that is outside the table. Without one, such an item is ignored.
    spare: Option<u32>,
}

impl<'a> Coordinates<'a> {
    /// There is at least one axis, the columns are of one length, and there are under 2^31 bins in all.
    /// A `spare` bin comes after all others.
    pub(crate) fn new(
        columns: &[Column<'a>],
        edges: &'a [Edges],
        spare: Option<u32>,
    ) -> Result<Self, Error> {
        let axes = columns.iter().zip(edges);
        let mut axes = axes.map(|(&column, edges)| Axis::new(column, edges));
        Ok(Self {
            first: axes.next().expect("a histogram has an axis")?,
            others: axes.collect::<Result<_, _>>()?,
            spare,
        })
    }
}

impl Indices for Coordinates<'_> {
    fn len(&self) -> usize {
        self.first.column.len()
    }

    fn value(&self, position: usize) -> i128 {
        let mut bin = [0];
        self.narrow(position..position + 1, 0, &mut bin);
        bin[0].min(OUTSIDE).into()
    }

    fn ignored(&self) -> Option<i128> {
        self.spare.is_none().then_some(OUTSIDE.into())
    }

    fn as_u32(&self) -> Option<&[u32]> {
        None
    }

    fn as_u64(&self) -> Option<&[u64]> {
        None
    }

    fn narrow(&self, items: Range<usize>, first_bin: usize, bins: &mut [u32]) {
        let mut own = [0; AT_ONCE];
        for (items, bins) in pieces(items, AT_ONCE).zip(bins.chunks_mut(AT_ONCE)) {
            let (bins, own) = (&mut bins[..items.len()], &mut own[..items.len()]);
            self.first.locate(items.clone(), bins);
            for axis in &self.others {
                // The engine prefetches only the first axis.
                axis.column.prefetch_after(items.clone());
                axis.locate(items.clone(), own);
                join(bins, axis.bins, own);
            }
            shift(bins, self.spare.unwrap_or(u32::MAX), first_bin as u32);
        }
    }

    fn stream(&self) -> Stream {
        self.first.column.stream()
    }

    fn first_bad(&self, _: Range<usize>, _: usize) -> Option<usize> {
        None
    }
}

/// Gives a table one more axis, of `count` bins. What is outside along any axis stays so.
fn join(bins: &mut [u32], count: u32, own: &[u32]) {
    vectorized(
        #[inline(always)]
        move || {
            for (bin, &own) in bins.iter_mut().zip(own) {
                *bin = bin.wrapping_mul(count).wrapping_add(own) | ((*bin | own) & OUTSIDE);
            }
        },
    );
}

/// Counts from `first_bin`, and gives what is outside the bin `outside`.
fn shift(bins: &mut [u32], outside: u32, first_bin: u32) {
    vectorized(
        #[inline(always)]
        move || {
            for bin in bins {
                let own = (*bin).min(outside);
                *bin = own.wrapping_sub(first_bin) | (own & OUTSIDE);
            }
        },
    );
}
