//! The loops that add: along a row, and down the rows of each segment.

use super::super::lanes::{Masks, blend, each_piece, pair_lanes, scaled};
use super::functions::Float;
use super::lines::{Lines, Operands, PANEL, Piece, Vector, first_column, panel, read, write};
use crate::expr::LANES;
use crate::runtime::isa::{whole_vectors, widest};
use crate::runtime::prefetch::prefetch_row;
use crate::value::Word;
use std::ops::Range;

#[inline(always)]
fn times<F: Float>(mut a: Vector<F>, b: Vector<F>) -> Vector<F> {
    for lane in 0..LANES {
        a[lane] = a[lane] * b[lane];
    }
    a
}

#[inline(always)]
pub(super) fn add<F: Float>(sums: &mut Vector<F>, values: Vector<F>) {
    for lane in 0..LANES {
        sums[lane] = sums[lane] + values[lane];
    }
}

/// For each head of two inputs, writes a vector whose lanes add up to their dot product.
///
/// # Safety
/// As for [`combine`](super::arithmetic::combine); but the inputs' rows have a head of `width`
/// for each vector of the output's.
pub(super) unsafe fn products<F: Float>(operands: &Operands<F>, width: usize) {
    let is_in_panels = (operands.len / LANES * width).is_multiple_of(PANEL * LANES);
    // SAFETY: the caller's promise.
    unsafe {
        match width {
            16 if const { F::BITS == 32 } && is_in_panels => products_by::<F, 1>(operands),
            32 if const { F::BITS == 32 } && is_in_panels => products_by::<F, 2>(operands),
            64 if const { F::BITS == 32 } => products_by::<F, 4>(operands),
            _ => any_products(operands, width),
        }
    }
}

/// For rows of whole panels, in which each head has `V` vectors.
#[inline(never)]
unsafe fn products_by<F: Float, const V: usize>(operands: &Operands<F>) {
    widest(
        #[inline(always)]
        move |_| {
            let operands = *operands;
            for panel in 0..operands.len * V / (PANEL * LANES) {
                let column = panel * PANEL * LANES;
                let [a, b, ..] = operands.inputs;
                let [a, b] = [a.after(column), b.after(column)];
                let mut out = operands.out.wrapping_add(column / V);
                for row in 0..operands.rows {
                    // SAFETY: the promise made to `products`.
                    unsafe {
                        operands.prefetch::<PANEL>(row, column);
                        let [a, b] = [a.row(row), b.row(row)];
                        let mut sums = [F::NEUTRAL; LANES];
                        each_piece!(piece in PANEL => {
                            add(&mut sums, times(read(a, piece * LANES), read(b, piece * LANES)));
                            if (piece + 1).is_multiple_of(V) {
                                write(out, piece / V * LANES, sums);
                                sums = [F::NEUTRAL; LANES];
                                whole_vectors();
                            }
                        });
                        let _ = sums;
                    }
                    out = out.wrapping_add(operands.len);
                }
            }
        },
    );
}

#[inline(never)]
unsafe fn any_products<F: Float>(operands: &Operands<F>, width: usize) {
    // A head's last vector overlaps the one before, and is masked there.
    let repeated = Masks::<F::Word, LANES>::new().first((LANES - width % LANES) % LANES)[0];
    let new = &repeated.map(|mask| mask ^ Word::truncate(u64::MAX));
    widest(
        #[inline(always)]
        move |_| {
            let Operands {
                inputs: [a, b, ..],
                mut out,
                rows,
                len,
                ahead,
            } = *operands;
            let (new, last) = (*new, width - LANES);
            for row in 0..rows {
                // SAFETY: the promise made to `products`.
                unsafe {
                    for ahead in ahead {
                        prefetch_row(ahead.row(row), len / LANES * width);
                    }
                    let (mut a, mut b) = (a.row(row), b.row(row));
                    for _ in 0..len / LANES {
                        whole_vectors();
                        let mut sums = blend(&new, times(read(a, last), read(b, last)), F::ZERO);
                        let mut column = 0;
                        while column < last {
                            whole_vectors();
                            add(&mut sums, times(read(a, column), read(b, column)));
                            column += LANES;
                        }
                        write(out, 0, sums);
                        (a, b, out) = (a.add(width), b.add(width), out.add(LANES));
                    }
                }
            }
        },
    );
}

/// Writes the sums of adjacent numbers. `out` has whole vectors.
pub(super) fn collapse<F: Float>(values: &[F], out: &mut [F]) {
    match values.len() / out.len().max(1) {
        0 => {}
        2 => by_pairs::<F, 2>(values, out),
        4 => by_pairs::<F, 4>(values, out),
        8 => by_pairs::<F, 8>(values, out),
        16 => by_pairs::<F, 16>(values, out),
        3 => in_turn(values, 3, out),
        width => in_turn(values, width, out),
    }
}

#[inline(always)]
fn in_turn<F: Float>(values: &[F], width: usize, out: &mut [F]) {
    for (out, values) in out.iter_mut().zip(values.chunks_exact(width)) {
        *out = values.iter().fold(F::NEUTRAL, |sum, &value| sum + value);
    }
}

/// Adds neighbours until `W` vectors have become one, which keeps every vector full.
#[inline(never)]
fn by_pairs<F: Float, const W: usize>(values: &[F], out: &mut [F]) {
    widest(
        #[inline(always)]
        move |_| {
            let groups = values.as_chunks::<LANES>().0.as_chunks::<W>().0;
            let mut sums = [[F::ZERO; LANES]; LANES / 2];
            for (out, group) in out.as_chunks_mut::<LANES>().0.iter_mut().zip(groups) {
                let mut len = W / 2;
                for nth in 0..len {
                    whole_vectors();
                    sums[nth] = pair_lanes(&group[2 * nth], &group[2 * nth + 1], F::plus);
                }
                while len > 1 {
                    len /= 2;
                    for nth in 0..len {
                        std::hint::black_box(&mut sums);
                        sums[nth] = pair_lanes(&sums[2 * nth], &sums[2 * nth + 1], F::plus);
                    }
                }
                *out = sums[0];
            }
        },
    );
}

/// The part of a block's segments that lies in one tile.
pub(super) struct Stretch<'a> {
    /// The first segment that no earlier tile has finished.
    pub(super) first: usize,
    /// Of that segment and those after it.
    pub(super) bounds: &'a [u32],
    pub(super) slots: Range<usize>,
}

/// Adds up the products of two inputs over each segment, in the order of its edges. The second input
/// has one number for each head if it `scales`. The output has a row for each segment. `carried` has
/// a vector for each piece, for the segment that goes on in the next tile.
///
/// # Safety
/// As for [`combine`](super::arithmetic::combine), with an input row for each slot.
pub(super) unsafe fn fold<F: Float>(
    operands: &Operands<F>,
    scales: bool,
    stretch: &Stretch,
    pieces: &[Piece],
    carried: &mut [Vector<F>],
) {
    let fold = match (panel::<F>(pieces.len()), scales) {
        (PANEL, false) if const { F::BITS == 32 } => fold_by::<F, PANEL, false>,
        (PANEL, true) if const { F::BITS == 32 } => fold_by::<F, PANEL, true>,
        (2, false) => fold_by::<F, 2, false>,
        (2, true) => fold_by::<F, 2, true>,
        (_, false) => fold_by::<F, 1, false>,
        (_, true) => fold_by::<F, 1, true>,
    };
    // SAFETY: the caller's promise.
    unsafe { fold(operands, stretch, pieces, carried) }
}

/// ```text
/// for each K pieces {
///     for each segment {
///         sums = zeros, or what the last tile carried          // in registers
///         for each of its edges in this tile { sums += a[edge] × b[edge] }
///         out[segment] = sums, or carry them to the next tile
///     }
/// }
/// ```
#[inline(never)]
unsafe fn fold_by<F: Float, const K: usize, const SCALES: bool>(
    operands: &Operands<F>,
    stretch: &Stretch,
    pieces: &[Piece],
    carried: &mut [Vector<F>],
) {
    widest(
        #[inline(always)]
        move |_| {
            let operands = *operands;
            let Operands {
                inputs: [a, b, ..],
                out,
                len,
                ..
            } = operands;
            let Range { start, end } = stretch.slots;
            let panels = pieces.as_chunks::<K>().0;
            for (&pieces, carried) in panels.iter().zip(carried.as_chunks_mut::<K>().0) {
                let mut sums = match (stretch.bounds[0] as usize) < start {
                    true => *carried,
                    false => [[F::ZERO; LANES]; K],
                };
                let first = first_column(&pieces, len);
                let mut row = 0;
                for (segment, &bound) in stretch.bounds[1..].iter().enumerate() {
                    while row < end.min(bound as usize) - start {
                        whole_vectors();
                        // SAFETY: the promise made to `fold`.
                        unsafe {
                            operands.prefetch::<K>(row, first);
                            add_row::<F, K, SCALES>(&mut sums, [a, b], row, &pieces);
                        }
                        row += 1;
                    }
                    if bound as usize > end {
                        *carried = sums;
                        break;
                    }
                    each_piece!(piece in K => {
                        // SAFETY: as above.
                        unsafe { write(out, segment * len + pieces[piece].column, sums[piece]) };
                    });
                    sums = [[F::ZERO; LANES]; K];
                }
            }
        },
    );
}

#[inline(always)]
unsafe fn add_row<F: Float, const K: usize, const SCALES: bool>(
    sums: &mut [Vector<F>; K],
    [a, b]: [Lines<F>; 2],
    row: usize,
    pieces: &[Piece; K],
) {
    // SAFETY: the promise made to `fold`.
    unsafe {
        let (a, b) = (a.row(row), b.row(row));
        each_piece!(piece in K => {
            let Piece { column, head } = pieces[piece];
            let products = match SCALES {
                true => scaled(read(a, column), *b.add(head)),
                false => times(read(a, column), read(b, column)),
            };
            add(&mut sums[piece], products);
        });
    }
}
