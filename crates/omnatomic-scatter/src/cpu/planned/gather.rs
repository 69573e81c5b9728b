//! The rows that some items take, and their weights.

use crate::array::Rows;
use crate::dtype::with_storage;
use crate::runtime::caches::Caches;
use crate::runtime::isa::vectorized;
use crate::runtime::memory::{Buffer, at_least};
use crate::value::{Number, Value};
use crate::{Dtype, Plan, bf16, f16};
use std::ops::Range;

/// The most items in a [`Gather`].
pub(super) const MOST_ITEMS: usize = 4096;

const MOST_ROWS_AHEAD: usize = 80;

/// The picks of rows that are taken in turn, and some more to prefetch.
pub(super) static IN_TURN: [u32; MOST_ITEMS + MOST_ROWS_AHEAD] = {
    let (mut picks, mut nth) = ([0; MOST_ITEMS + MOST_ROWS_AHEAD], 0);
    while nth < picks.len() {
        picks[nth] = nth as u32;
        nth += 1;
    }
    picks
};

/// Some items' rows, where they lie. Each of the first `len` picks names a row, and the weights have
/// the values' dtype and a row for each item. The inner loops rely on that, and check nothing.
#[derive(Clone, Copy)]
pub(super) struct Gather<'a> {
    values: Rows<'a>,
    /// `None` takes the rows in turn. Those past `len` are the next items', for prefetching.
    picks: Option<&'a [u32]>,
    len: usize,
    weights: Option<Rows<'a>>,
}

impl<'a> Gather<'a> {
    /// The items in `range`, of which the nth takes row `picks[nth]`, or else row n.
    pub(super) fn new(values: Rows<'a>, picks: Option<&'a [u32]>, range: Range<usize>) -> Self {
        let picked = picks.map_or(&[][..], |picks| &picks[range.clone()]);
        let greatest = vectorized(
            #[inline(always)]
            || picked.iter().fold(0, |a, &b| b.max(a)),
        );
        assert!(picked.is_empty() || (greatest as usize) < values.len());
        Self::unchecked(values, picks, range)
    }

    /// The items in some slots of a plan, which has checked its rows already.
    pub(super) fn of_slots(plan: &'a Plan, values: Rows<'a>, slots: Range<usize>) -> Self {
        let all = plan.csr().all_slots();
        assert!(values.len() == plan.rows() && all.start <= slots.start && slots.end <= all.end);
        Self::unchecked(values, plan.rows_by_slot(), slots)
    }

    fn unchecked(values: Rows<'a>, picks: Option<&'a [u32]>, range: Range<usize>) -> Self {
        let Some(picks) = picks else {
            return Self::in_turn(values.slice(range));
        };
        assert!(range.len() <= MOST_ITEMS && range.end <= picks.len());
        Self {
            values,
            picks: Some(&picks[range.start..]),
            len: range.len(),
            weights: None,
        }
    }

    pub(super) fn in_turn(values: Rows<'a>) -> Self {
        assert!(values.len() <= MOST_ITEMS);
        Self {
            values,
            picks: None,
            len: values.len(),
            weights: None,
        }
    }

    /// Only some columns, which lie within one head.
    pub(super) fn columns(self, columns: Range<usize>) -> Self {
        Self {
            values: self.values.columns(columns),
            ..self
        }
    }

    /// With a column of weights for each head.
    pub(super) fn weighted(self, weights: Option<Rows<'a>>) -> Self {
        let suits = |weights: Rows| {
            weights.len() == self.len && weights.width() > 0 && weights.dtype() == self.dtype()
        };
        assert!(weights.is_none_or(suits));
        Self { weights, ..self }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn width(&self) -> usize {
        self.values.width()
    }

    pub(super) fn dtype(&self) -> Dtype {
        self.values.dtype()
    }

    pub(super) fn values(&self) -> Rows<'a> {
        self.values
    }

    pub(super) fn picks(&self) -> &'a [u32] {
        self.picks.unwrap_or(&IN_TURN)
    }

    /// Whether its rows are worth prefetching: not if most of them stay in the second cache.
    pub(super) fn is_far(&self) -> bool {
        let bytes = self.values.stride().unsigned_abs() * self.values.len();
        self.picks.is_none() || bytes > Caches::get().l2 / 2 * 3
    }

    /// How far ahead in the picks to prefetch: by a third of the first cache, which hides memory's delay.
    pub(super) fn rows_ahead(&self) -> usize {
        (Caches::get().l1 / 3 / self.values.row_bytes().max(1)).clamp(8, MOST_ROWS_AHEAD)
    }

    pub(super) fn weights(&self) -> Option<Rows<'a>> {
        self.weights
    }

    /// One weighted value, where there is one head.
    pub(super) fn value<N: Number>(&self, item: usize, column: usize) -> N {
        let value = self.values.row::<N>(self.picks()[item] as usize)[column];
        self.weights
            .map_or(value, |weights| value.times(weights.row(item)[0]))
    }

    /// The weighted rows, one after another: copied to `buffer` unless they lie so already.
    pub(super) fn stage<'b>(&self, buffer: &'b mut Buffer) -> Rows<'b>
    where
        'a: 'b,
    {
        if self.picks.is_none() && self.weights.is_none() && self.values.as_slice::<u8>().is_some()
        {
            return self.values;
        }
        let staged = buffer.resize(self.len * self.values.row_bytes());
        match self.picks {
            Some(picks) => self.values.gather(picks, staged),
            None => self.values.copy_to(staged),
        }
        if let Some(weights) = self.weights {
            with_storage!(self.dtype(), T => scale::<T>(bytemuck::cast_slice_mut(staged), self.width(), weights));
        }
        Rows::from_bytes(buffer.as_ref(), self.dtype(), [self.len, self.width()])
    }

    /// The same rows and weights as `dtype`: in `room`, unless they are of that dtype already.
    pub(super) fn read_as<'b>(self, dtype: Dtype, room: &'b mut Converted) -> Gather<'b>
    where
        'a: 'b,
    {
        if dtype == self.dtype() {
            return self;
        }
        let convert = |rows: Rows, buffer: &'b mut Buffer| {
            let bytes = buffer.resize(rows.len() * rows.width() * dtype.size());
            rows.convert_to(dtype, bytes);
            Rows::from_bytes(bytes, dtype, [rows.len(), rows.width()])
        };
        let values = self.weighted(None).stage(&mut room.staged);
        let weights = self.weights.map(|rows| convert(rows, &mut room.weights));
        Gather::in_turn(convert(values, &mut room.values)).weighted(weights)
    }

    /// The same floats, as `f32` if they are halves.
    pub(super) fn widen<'b>(&self, staging: &'b mut Staging) -> Gather<'b>
    where
        'a: 'b,
    {
        let (len, shape) = (self.len * self.width(), [self.len, self.width()]);
        if self.dtype().size() > 2 {
            return *self;
        }
        let (halves, wide) = (
            self.stage(&mut staging.staged),
            at_least(&mut staging.wide, len, 0.0),
        );
        vectorized(
            #[inline(always)]
            || match self.dtype() {
                Dtype::F16 => f16::widen_all(halves.contiguous(), wide),
                _ => bf16::widen_all(halves.contiguous(), wide),
            },
        );
        Gather::in_turn(Rows::new(wide, shape))
    }

    /// The weighted floats, one row after another, as the `F` in which they accumulate.
    pub(super) fn stage_wide<'b, F: Number>(&self, staging: &'b mut Staging) -> &'b [F]
    where
        'a: 'b,
    {
        match self.dtype().size() > 2 {
            true => self.stage(&mut staging.staged).contiguous(),
            false => self.widen(staging).values.contiguous(),
        }
    }
}

/// Where a [`Gather`] is copied to.
#[derive(Default)]
pub(super) struct Staging {
    pub(super) staged: Buffer,
    wide: Vec<f32>,
}

/// Where a [`Gather`] is converted to another dtype.
#[derive(Default)]
pub(super) struct Converted {
    staged: Buffer,
    values: Buffer,
    weights: Buffer,
}

/// Multiplies each head of each row by its weight, rounding to `T`.
fn scale<T: Value>(rows: &mut [T], width: usize, weights: Rows) {
    let times = |value: &mut T, weight: T| *value = T::narrow(value.widen().times(weight.widen()));
    vectorized(
        #[inline(always)]
        || {
            if let Some(weights) = weights.as_slice().filter(|_| weights.width() == width) {
                for (value, &weight) in rows.iter_mut().zip(weights) {
                    times(value, weight);
                }
                return;
            }
            let head_width = width / weights.width();
            for (item, row) in rows.chunks_exact_mut(width).enumerate() {
                for (head, &weight) in row.chunks_exact_mut(head_width).zip(weights.row(item)) {
                    for value in head {
                        times(value, weight);
                    }
                }
            }
        },
    );
}

/// Some segments of at most [`SEGMENT`](crate::plan::SEGMENT) items each, in some columns: whole
/// short bins, or parts of a long one.
#[derive(Clone, Copy)]
pub(super) struct SegmentBlock<'a> {
    /// It has one head.
    pub(super) gather: Gather<'a>,
    /// The slot at which each segment starts, and the last one ends.
    pub(super) bounds: &'a [u32],
}

impl<'a> SegmentBlock<'a> {
    /// As [`Gather::read_as`].
    pub(super) fn read_as(self, dtype: Dtype, room: &'a mut Converted) -> Self {
        Self {
            gather: self.gather.read_as(dtype, room),
            ..self
        }
    }

    /// The items of each segment, counted within the block.
    #[inline(always)]
    pub(super) fn segments(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<'a> {
        let first = self.bounds[0];
        let items = move |ends: &[u32]| (ends[0] - first) as usize..(ends[1] - first) as usize;
        self.bounds.windows(2).map(items)
    }

    /// The segment of each item.
    pub(super) fn segment_numbers<'b>(&self, buffer: &'b mut Vec<u32>) -> &'b [u32] {
        segment_numbers(self.bounds, buffer)
    }
}

/// For each slot within some bounds, the number of its segment among them.
pub(super) fn segment_numbers<'a>(bounds: &[u32], buffer: &'a mut Vec<u32>) -> &'a [u32] {
    const STEP: usize = 32;
    let place = |bound: u32| (bound - bounds[0]) as usize;
    let len = place(bounds[bounds.len() - 1]);
    let numbers = at_least(buffer, len + STEP, 0);
    vectorized(
        #[inline(always)]
        || {
            // Writing too many, for the next segment to overwrite, saves a branch that would be missed.
            for (number, ends) in (0..).zip(bounds.windows(2)) {
                let mut start = place(ends[0]);
                loop {
                    numbers[start..][..STEP].fill(number);
                    start += STEP;
                    if start >= place(ends[1]) {
                        break;
                    }
                }
            }
        },
    );
    &numbers[..len]
}

/// One thread's buffers, each of which holds a block's worth.
#[derive(Default)]
pub(super) struct Buffers {
    pub(super) staging: Staging,
    pub(super) numbers: Vec<u32>,
    /// For what has a row for each item.
    pub(super) by_item: Buffer,
    /// For what has a row for each segment.
    pub(super) by_segment: [Buffer; 2],
    /// For what skips NaN, around a loop that takes the others.
    pub(super) skipping: [Buffer; 3],
}
