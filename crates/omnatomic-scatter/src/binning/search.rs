//! The bins of any edges, found by a short binary search.
//!
//! A *guide* cuts the axis into even cells, and has the first bin that reaches into each. Only the edges
//! within a coordinate's own cell are left to compare, which for most axes is one.
//!
//! ```text
//! for each x { bin = guide[cell(x)] }
//! for step in …, 4, 2, 1 { for each x { if edges[bin + step] <= x { bin += step } } }
//! ```
//!
//! All coordinates take each step together, so no load waits for another, and no branch is missed.

use super::OUTSIDE;
use crate::Error;
use crate::dtype::Numeric;
use crate::runtime::isa::vectorized;
use crate::runtime::memory::zeroed_vec;
use std::hint::select_unpredictable;

/// The cells of a guide for each bin, and the most cells, unless there are more bins than that.
const CELLS_A_BIN: usize = 16;
const MOST_CELLS: usize = 1 << 13;

pub(super) struct Search<'a, T> {
    /// There are at least two.
    edges: &'a [T],
    cells: Cells,
    guide: Vec<u32>,
    /// Steps below this reach every edge of a cell.
    reach: u32,
}

#[derive(Clone, Copy)]
struct Cells {
    low: f64,
    scale: f64,
    last: f64,
}

impl Cells {
    /// A greater `x` never has a lower cell.
    #[inline(always)]
    fn of(self, x: f64) -> u32 {
        let cell = (x - self.low) * self.scale;
        let cell = if cell > 0.0 { cell } else { 0.0 };
        let cell = if cell < self.last { cell } else { self.last };
        // SAFETY: it is not NaN, and there are under 2^31 cells.
        unsafe { cell.to_int_unchecked::<i32>() as u32 }
    }
}

impl<'a, T: Numeric + Copy + PartialOrd> Search<'a, T> {
    pub(super) fn new(edges: &'a [T]) -> Result<Self, Error> {
        let bins = edges.len() - 1;
        let count = bins.saturating_mul(CELLS_A_BIN).min(MOST_CELLS).max(bins);
        // The outer edges are often infinite, and take no part in the search.
        let inner = &edges[1..bins];
        let end = |edge: Option<&T>| edge.map_or(0.0, |edge| edge.as_double());
        let (low, high) = (end(inner.first()), end(inner.last()));
        let scale = count as f64 / (high - low);
        let cells = Cells {
            low,
            // Otherwise one cell has them all.
            scale: if scale.is_normal() { scale } else { f64::NAN },
            last: count as f64 - 1.0,
        };

        let mut guide = zeroed_vec::<u32>(count)?;
        for edge in inner {
            guide[cells.of(edge.as_double()) as usize] += 1;
        }
        let (mut before, mut most) = (0, 0);
        for cell in &mut guide {
            let own = std::mem::replace(cell, before);
            before += own;
            most = most.max(own);
        }
        Ok(Self {
            edges,
            cells,
            guide,
            reach: (most + 1).next_power_of_two(),
        })
    }

    /// Writes the bin of each coordinate, or [`OUTSIDE`].
    pub(super) fn locate(&self, coordinates: &[T], bins: &mut [u32]) {
        let (edges, cells, guide) = (self.edges, self.cells, &self.guide[..]);
        let last_edge = edges.len() - 1;
        let (low, high) = (edges[0], edges[last_edge]);
        let mut step = self.reach / 2;
        vectorized(
            #[inline(always)]
            move || {
                for (bin, x) in bins.iter_mut().zip(coordinates) {
                    *bin = cells.of(x.as_double());
                }
                for bin in bins.iter_mut() {
                    *bin = guide[*bin as usize];
                }
                while step > 0 {
                    for (bin, &x) in bins.iter_mut().zip(coordinates) {
                        let edge = edges[((*bin + step) as usize).min(last_edge)];
                        *bin += select_unpredictable(edge <= x, step, 0);
                    }
                    step /= 2;
                }
                for (bin, &x) in bins.iter_mut().zip(coordinates) {
                    // The last bin has both of its edges.
                    let inside = (*bin).min(last_edge as u32 - 1);
                    *bin = select_unpredictable((x >= low) & (x <= high), inside, OUTSIDE);
                }
            },
        );
    }
}
