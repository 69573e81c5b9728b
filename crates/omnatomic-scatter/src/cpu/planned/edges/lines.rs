//! The rows of one value for one tile, wherever they lie.

use crate::expr::LANES;
use crate::runtime::isa::whole_vectors;
use crate::runtime::prefetch::prefetch;

pub(super) type Vector<F> = [F; LANES];

/// The most vectors of a row that a loop takes at once.
pub(super) const PANEL: usize = 4;

/// The numbers after the last row of the interpreter's own memory that a loop may read or write, so
/// that it needs no shorter last turn.
pub(super) const PADDING: usize = LANES * LANES;

/// Row `n` of the tile is `picks[n]` strides after `start`.
#[derive(Clone, Copy)]
pub(super) struct Lines<F> {
    pub(super) start: *const F,
    /// In bytes.
    pub(super) stride: isize,
    pub(super) picks: *const u32,
}

impl<F> Lines<F> {
    /// # Safety
    /// There is a pick for the row.
    #[inline(always)]
    pub(super) unsafe fn row(self, row: usize) -> *const F {
        // SAFETY: the caller's promise.
        let pick = unsafe { self.picks.add(row).read() } as isize;
        self.start.wrapping_byte_offset(pick * self.stride)
    }

    /// The same rows, from a column on.
    #[inline(always)]
    pub(super) fn after(mut self, columns: usize) -> Self {
        self.start = self.start.wrapping_add(columns);
        self
    }

    /// Prefetches the first `K` vectors of a row, wherever in a cache line they start.
    ///
    /// # Safety
    /// There is a pick for the row.
    #[inline(always)]
    pub(super) unsafe fn prefetch<const K: usize>(self, row: usize) {
        // SAFETY: the caller's promise.
        let start = unsafe { self.row(row) };
        let bytes = K * size_of::<Vector<F>>();
        for line in 0..bytes / 64 {
            prefetch(start.wrapping_byte_add(64 * line));
        }
        prefetch(start.wrapping_byte_add(bytes - 1));
    }
}

/// Some wide rows of up to four inputs, and room for as many of the output, one after another.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a, F> {
    pub(super) inputs: [Lines<F>; 4],
    pub(super) out: *mut F,
    pub(super) rows: usize,
    pub(super) len: usize,
    /// For some operands, as many rows of a later tile, each as long as the first input's. A loop that asks for them as it
    /// goes computes while they come.
    pub(super) ahead: &'a [Lines<F>],
}

impl<F: Copy> Operands<'_, F> {
    /// # Safety
    /// The row is one of theirs.
    #[inline(always)]
    pub(super) unsafe fn prefetch<const K: usize>(&self, row: usize, column: usize) {
        for ahead in self.ahead {
            whole_vectors();
            // SAFETY: the caller's promise.
            unsafe { ahead.after(column).prefetch::<K>(row) };
        }
    }
}

/// Runs `$body` for stretches of `$vectors` vectors from `$column` on that cover a wide row. The last
/// may overlap the one before, so any length needs no masks.
macro_rules! each_stretch {
    ($vectors:ident from $column:ident in $len:expr => $body:expr) => {{
        let mut $column = 0;
        // `f64` gets fewer loops, as each takes time to compile.
        while const { size_of::<F>() == 4 } && $column + PANEL * LANES <= $len {
            const $vectors: usize = PANEL;
            $body;
            $column += PANEL * LANES;
        }
        while $column < $len {
            const $vectors: usize = 1;
            $column = $column.min($len - LANES);
            $body;
            $column += LANES;
        }
    }};
}
pub(super) use each_stretch;

/// # Safety
/// There are `N` numbers from the column on.
#[inline(always)]
pub(super) unsafe fn read<F, const N: usize>(row: *const F, column: usize) -> [F; N] {
    // SAFETY: the caller's promise.
    unsafe { row.add(column).cast::<[F; N]>().read() }
}

/// # Safety
/// There is room for `N` numbers from the column on.
#[inline(always)]
pub(super) unsafe fn write<F, const N: usize>(row: *mut F, column: usize, values: [F; N]) {
    // SAFETY: the caller's promise.
    unsafe { row.add(column).cast::<[F; N]>().write(values) }
}

/// A vector of a row that lies within one head.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) column: usize,
    pub(super) head: usize,
}

/// The pieces that a loop takes at once, in a row that has `pieces`.
pub(super) fn panel<F>(pieces: usize) -> usize {
    match pieces {
        3.. if size_of::<F>() == 4 => PANEL,
        _ => pieces.min(2),
    }
}

/// The pieces that cover a row of wide heads, in whole [panels](panel). The last of each head may overlap
/// the one before, and the last of all may be repeated.
pub(super) fn pieces<F>(heads: usize, width: usize) -> Vec<Piece> {
    let of_head = |head| {
        (0..width).step_by(LANES).map(move |column| Piece {
            column: head * width + column.min(width - LANES),
            head,
        })
    };
    let mut pieces: Vec<_> = (0..heads).flat_map(of_head).collect();
    let count = pieces.len();
    pieces.resize(count.next_multiple_of(panel::<F>(count)), pieces[count - 1]);
    pieces
}

/// The first column of `K` vectors that cover a panel, within a row of `len` if it has so many.
#[inline(always)]
pub(super) fn first_column<const K: usize>(pieces: &[Piece; K], len: usize) -> usize {
    pieces[0].column.min(len.saturating_sub(K * LANES))
}
