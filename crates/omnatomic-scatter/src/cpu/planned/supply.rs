//! Where a walk's rows come from: an array, here, or an expression, in `edges`.

use super::gather::{Gather, SegmentBlock};
use crate::Plan;
use crate::array::Rows;
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::pieces;
use std::ops::Range;

/// The most columns of a block.
const MOST_COLUMNS: usize = 256;

/// The segments of one block.
#[derive(Clone, Copy)]
pub(super) struct Segments<'a> {
    /// The slot at which each starts, and the last one ends.
    pub(super) bounds: &'a [u32],
    /// That of the first.
    pub(super) bin: usize,
    /// Whether each is a whole bin. If not, all are parts of one.
    pub(super) are_bins: bool,
}

impl Segments<'_> {
    pub(super) fn slots(&self) -> Range<usize> {
        self.bounds[0] as usize..self.bounds[self.bounds.len() - 1] as usize
    }
}

/// Takes some columns of a block, for the reducers with these numbers.
pub(super) type Visit<'a> = &'a mut dyn FnMut(Range<usize>, SegmentBlock, &Range<usize>);

/// What all threads share.
pub(super) trait Supply: Sync {
    /// The values of an item, as a measure of its work and its memory.
    fn width(&self) -> usize;
    fn supplier(&self) -> Box<dyn Supplier + '_>;
}

/// One thread's part of a [`Supply`]. It is asked for each slot once.
pub(super) trait Supplier {
    /// Gives each column of each reducer to `visit`.
    fn supply(&mut self, segments: Segments, visit: Visit);
    /// The blocks since the last call were one task, whatever the number of threads.
    fn end_task(&mut self) {}
}

/// The same rows of an array for every reducer, with their weights.
pub(super) struct Stored<'a> {
    plan: &'a Plan,
    values: Rows<'a>,
    weights: Option<Weights<'a>>,
    reducers: usize,
    /// The columns of each block, and their head.
    columns: Vec<(Range<usize>, usize)>,
}

#[derive(Clone, Copy)]
enum Weights<'a> {
    BySlot(Rows<'a>),
    /// With the item in each slot.
    ByItem(Rows<'a>, &'a [u32]),
}

impl<'a> Stored<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        values: Rows<'a>,
        weights: Option<Rows<'a>>,
        reducers: usize,
    ) -> Self {
        let heads = weights
            .or(plan.weights())
            .map_or(1, |weights| weights.width());
        let head_width = values.width() / heads;
        // Equal parts, in whole vectors.
        let width = head_width
            .div_ceil(head_width.div_ceil(MOST_COLUMNS))
            .next_multiple_of(16)
            .min(head_width);
        let of_head = |head| {
            pieces(head * head_width..(head + 1) * head_width, width)
                .map(move |columns| (columns, head))
        };
        Self {
            plan,
            values,
            weights: match (weights, &plan.csr().order) {
                (Some(weights), Some(order)) => Some(Weights::ByItem(weights, order)),
                (weights, _) => weights.or(plan.weights()).map(Weights::BySlot),
            },
            reducers,
            columns: (0..heads).flat_map(of_head).collect(),
        }
    }
}

impl Supply for Stored<'_> {
    fn width(&self) -> usize {
        self.values.width()
    }

    fn supplier(&self) -> Box<dyn Supplier + '_> {
        Box::new(Reader {
            stored: self,
            weights: Buffer::default(),
        })
    }
}

struct Reader<'a> {
    stored: &'a Stored<'a>,
    /// A block's, in the plan's order.
    weights: Buffer,
}

impl Supplier for Reader<'_> {
    fn supply(&mut self, segments: Segments, visit: Visit) {
        let (stored, slots) = (self.stored, segments.slots());
        let whole = Gather::of_slots(stored.plan, stored.values, slots.clone());
        let weights = match stored.weights {
            None => None,
            Some(Weights::BySlot(weights)) => Some(weights.slice(slots)),
            Some(Weights::ByItem(weights, order)) => {
                let bytes = self.weights.resize(slots.len() * weights.row_bytes());
                weights.gather(&order[slots.start..], bytes);
                let shape = [slots.len(), weights.width()];
                Some(Rows::from_bytes(bytes, weights.dtype(), shape))
            }
        };
        for (columns, head) in &stored.columns {
            let weights = weights.map(|weights| weights.columns(*head..head + 1));
            let block = SegmentBlock {
                gather: whole.columns(columns.clone()).weighted(weights),
                bounds: segments.bounds,
            };
            visit(0..stored.reducers, block, columns);
        }
    }
}
