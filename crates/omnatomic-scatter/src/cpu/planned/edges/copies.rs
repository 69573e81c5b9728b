//! The loops that only move numbers.

use super::super::lanes::each_piece;
use super::functions::Float;
use super::lines::{Lines, read, write};
use crate::expr::{LANES, Runs};
use crate::runtime::isa::{whole_vectors, widest};

/// Runs of `len` numbers from each of some rows, which go to `to`, `step` apart.
#[derive(Clone, Copy)]
pub(super) struct Move<F> {
    pub(super) from: Lines<F>,
    pub(super) rows: usize,
    pub(super) runs: Runs,
    pub(super) len: usize,
    pub(super) to: *mut F,
    pub(super) step: usize,
}

/// # Safety
/// The runs can be read, and there is room for them that overlaps none.
pub(super) unsafe fn copy<F: Float>(what: &Move<F>) {
    // SAFETY: the caller's promise.
    unsafe {
        match what.len {
            1 => copy_by::<F, 1>(what),
            2..4 => copy_by::<F, 2>(what),
            4..8 => copy_by::<F, 4>(what),
            8..LANES => copy_by::<F, 8>(what),
            _ => copy_by::<F, LANES>(what),
        }
    }
}

/// A run has at least `N` numbers. Its last `N` may overlap the others.
#[inline(never)]
unsafe fn copy_by<F: Float, const N: usize>(what: &Move<F>) {
    widest(
        #[inline(always)]
        move |_| {
            let Move {
                from,
                rows,
                runs,
                len,
                to,
                step,
            } = *what;
            for run in 0..runs.count {
                let (first, to) = (runs.start + run * runs.step, to.wrapping_add(run * step));
                let stride = runs.count * step;
                // SAFETY: the promise made to `copy`.
                let last = |row: usize| unsafe {
                    whole_vectors();
                    let values = read::<F, N>(from.row(row), first + len - N);
                    write(to, row * stride + len - N, values);
                };
                if len == N {
                    // The loop's own instructions would be as many as a row's.
                    let whole = rows / 4 * 4;
                    for four in 0..rows / 4 {
                        each_piece!(nth in 4 => { last(4 * four + nth) });
                    }
                    (whole..rows).for_each(last);
                    continue;
                }
                for row in 0..rows {
                    let mut column = 0;
                    while column < len - N {
                        whole_vectors();
                        // SAFETY: as above.
                        unsafe {
                            let values = read::<F, N>(from.row(row), first + column);
                            write(to, row * stride + column, values);
                        }
                        column += N;
                    }
                    last(row);
                }
            }
        },
    );
}

/// Writes each number `times` times.
///
/// # Safety
/// The values are followed by padding, and `to` has room, with padding, that overlaps none.
pub(super) unsafe fn repeat<F: Float>(values: *const F, len: usize, times: usize, to: *mut F) {
    // SAFETY: the caller's promise.
    unsafe {
        match times {
            2 if const { F::BITS == 32 } => spread::<F, 8>(values, len, to),
            4 if const { F::BITS == 32 } => spread::<F, 4>(values, len, to),
            8 if const { F::BITS == 32 } => spread::<F, 2>(values, len, to),
            _ => fill(values, len, times, to),
        }
    }
}

/// Makes a vector of each `N` numbers.
#[inline(never)]
unsafe fn spread<F: Float, const N: usize>(values: *const F, len: usize, to: *mut F) {
    widest(
        #[inline(always)]
        move |_| {
            for nth in 0..len.div_ceil(N) {
                whole_vectors();
                // SAFETY: the promise made to `repeat`.
                unsafe {
                    let values: [F; N] = read(values, nth * N);
                    let mut vector = [F::ZERO; LANES];
                    for lane in 0..LANES {
                        vector[lane] = values[lane * N / LANES];
                    }
                    write(to, nth * LANES, vector);
                }
            }
        },
    );
}

/// It writes whole vectors. Any lanes that are too many are overwritten by the next number.
#[inline(never)]
unsafe fn fill<F: Float>(values: *const F, len: usize, times: usize, to: *mut F) {
    widest(
        #[inline(always)]
        move |_| {
            for nth in 0..len {
                let mut column = 0;
                while column < times {
                    whole_vectors();
                    // SAFETY: the promise made to `repeat`.
                    unsafe { write(to, nth * times + column, [*values.add(nth); LANES]) };
                    column += LANES;
                }
            }
        },
    );
}
