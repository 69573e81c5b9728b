//! What a kernel is given.

use crate::reduce::Monoid;
use crate::runtime::caches::Caches;
use crate::runtime::prefetch::Stream;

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
pub(crate) use with_narrow_lanes;

/// The copies of each row in an interleaved table: enough to hide a store, a load and an add.
pub(crate) const COPIES: usize = 8;

/// Some items, ready to apply.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, A> {
    /// The table's row for each item. The kernel checks them.
    pub(crate) bins: &'a [u32],
    pub(crate) cells: &'a [A],
    /// Stands in for `cells`, where the kernel widens each value as it goes. That spares a pass.
    pub(crate) singles: Option<&'a [f32]>,
    /// Which row of `cells` each item has, if not each in turn. Only for rows above [`NARROW`].
    pub(crate) offsets: Option<&'a [u32]>,
    /// The input of a later block, to be fetched while this one keeps the core busy.
    pub(crate) ahead: [Stream; 2],
    /// Whether each bin must get its items in turn, so that they round alike on every CPU.
    pub(crate) in_order: bool,
}

impl<'a, A> Block<'a, A> {
    pub(crate) fn new(bins: &'a [u32], cells: &'a [A]) -> Self {
        Self {
            bins,
            cells,
            singles: None,
            offsets: None,
            ahead: [Stream::NONE; 2],
            in_order: false,
        }
    }

    /// The same block, with its singles as its cells.
    #[inline(always)]
    pub(super) fn of_singles(&self) -> Option<Block<'a, f32>> {
        Some(Block {
            bins: self.bins,
            cells: self.singles?,
            singles: None,
            offsets: self.offsets,
            ahead: self.ahead,
            in_order: self.in_order,
        })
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
    pub(super) fn copies(self) -> usize {
        if self == Self::Interleaved { COPIES } else { 1 }
    }

    /// The layout of a plain table.
    pub(crate) fn of<A>(table: &[A]) -> Self {
        Self::of_bytes(size_of_val(table))
    }

    pub(crate) fn of_bytes(bytes: usize) -> Self {
        // The first test spares small calls the question to the system.
        if bytes > 128 << 10 && bytes > Caches::get().l2 / 2 {
            Self::Far
        } else {
            Self::Near
        }
    }
}

/// What a loop's items hold.
pub(super) trait Input<M: Monoid> {
    type Value: Copy;
    fn cell(value: Self::Value) -> M::Cell;
    /// The value whose cell is the identity.
    fn blank(op: &M) -> Self::Value;

    #[inline(always)]
    fn row<const N: usize>(values: &[Self::Value; N]) -> [M::Cell; N] {
        let mut row = [Self::cell(values[0]); N];
        for lane in 1..N {
            row[lane] = Self::cell(values[lane]);
        }
        row
    }
}

pub(super) struct Cells;

impl<M: Monoid> Input<M> for Cells {
    type Value = M::Cell;

    #[inline(always)]
    fn cell(value: M::Cell) -> M::Cell {
        value
    }

    #[inline(always)]
    fn blank(op: &M) -> M::Cell {
        op.identity()
    }

    #[inline(always)]
    fn row<const N: usize>(values: &[M::Cell; N]) -> [M::Cell; N] {
        *values
    }
}

/// For a sum of `f32` values in `f64` cells.
pub(super) struct Singles;

impl<M: Monoid> Input<M> for Singles {
    type Value = f32;

    #[inline(always)]
    fn cell(value: f32) -> M::Cell {
        M::widen(value)
    }

    #[inline(always)]
    fn blank(_: &M) -> f32 {
        -0.0
    }
}

/// Combines two rows of a length that the compiler knows.
#[inline(always)]
pub(super) fn combine<M: Monoid, const N: usize>(
    op: &M,
    into: &mut [M::Cell; N],
    from: &[M::Cell; N],
) {
    // Working on copies lets the compiler use vectors without proving that the rows are apart.
    let (mut row, from) = (*into, *from);
    for lane in 0..N {
        row[lane] = op.combine(row[lane], from[lane]);
    }
    *into = row;
}
