//! The inner loops of a plan: gather, scale and reduce, with a segment's row in registers.
//!
//! They are written once, over [`lanes`](super::lanes), and compiled for each [`Level`]. No
//! operation is fused or reordered, so every level gives the same bits.

use super::gather::{Gather, SegmentBlock};
use super::lanes::{Fold, Masks, blend, each_piece, join, scaled};
use crate::Dtype;
use crate::array::Rows;
use crate::runtime::caches::Streaming;
use crate::runtime::isa::{Level, opaque, whole_vectors, widest};
use crate::runtime::memory::Buffer;
use crate::runtime::prefetch::prefetch;
use crate::value::Number;
use std::ops::Range;

/// The bytes of a *vector* here: one register of AVX-512, two of AVX2 or four of NEON.
const VECTOR: usize = 64;
/// How far ahead values that lie in order are asked for.
const BYTES_AHEAD: usize = 2048;
/// How many rows ahead the place of a result is asked for.
const RESULTS_AHEAD: usize = 4;

/// Rows of results, `stride` apart.
pub(super) struct Out<'a, T> {
    pub(super) rows: &'a mut [T],
    pub(super) stride: usize,
    /// Only from [`Reducer::results`](super::reducer::Reducer::results), whose caller vouches for it.
    pub(super) streaming: Option<&'a Streaming>,
}

impl<'a, T> Out<'a, T> {
    pub(super) fn dense(rows: &'a mut [T], width: usize) -> Self {
        Self {
            rows,
            stride: width,
            streaming: None,
        }
    }
}

/// Writes the result of each segment to `out`. Returns whether one [may have overflowed](Fold::watch).
pub(super) fn fold<F: Fold>(
    fold: F,
    block: SegmentBlock,
    out: Out<F::Out>,
    buffer: &mut Buffer,
) -> bool {
    if const { size_of::<F::In>() == 4 } {
        fold_in::<F, { VECTOR / 4 }>(fold, block, out, buffer)
    } else {
        fold_in::<F, { VECTOR / 8 }>(fold, block, out, buffer)
    }
}

fn is_suspect<N: Number>(total: &[N]) -> bool {
    total.iter().any(|lane| !lane.as_double().is_finite())
}

/// The most vectors of a panel of any length. Only a panel of twice as many is longer.
const PANEL: usize = 8;

/// The most vectors of a row that are reduced at once.
#[inline(always)]
const fn most_vectors<F: Fold>(level: Level) -> usize {
    // Such a loop waits for memory, which gives a row sooner whole than in parts. That is worth a spill.
    if F::IS_LIGHT && size_of::<F::In>() == 4 && !matches!(level, Level::Baseline) {
        return if matches!(level, Level::Avx512) {
            2 * PANEL
        } else {
            PANEL
        };
    }
    // `f64` gets fewer loops, as each takes time to compile.
    let most = PANEL * 4 / size_of::<F::In>();
    match level.accumulator_bytes() / (VECTOR * F::REGISTERS) {
        0 => 1,
        fit if fit < most => fit,
        _ => most,
    }
}

/// `L` is the lanes of a vector.
fn fold_in<F: Fold, const L: usize>(
    fold: F,
    block: SegmentBlock,
    out: Out<F::Out>,
    buffer: &mut Buffer,
) -> bool {
    let width = block.gather.width();
    if width == 1 {
        return column::<F, L>(fold, block, block.gather.stage(buffer).contiguous(), out);
    }
    let most = most_vectors::<F>(Level::get());
    let mut suspect = false;
    let mut end = 0;
    while end < width {
        let left = (width - end).div_ceil(L);
        let vectors = match most > PANEL && left >= most {
            true => most,
            false => left.div_ceil(left.div_ceil(most.min(PANEL))),
        };
        // A last panel of less than a vector overlaps the one before, and repeats its results.
        let start = end.min(width.saturating_sub(L));
        end = (end + vectors * L).min(width);
        let gather = block.gather.columns(start..end);
        let (block, out) = (
            SegmentBlock { gather, ..block },
            Out {
                rows: &mut out.rows[start..],
                ..out
            },
        );
        macro_rules! by_vectors {
            ($($count:literal)*) => {
                match gather.width().div_ceil(L) {
                    $($count if const { $count <= most_vectors::<F>(Level::Avx512) } => {
                        panel::<F, L, $count>(fold, block, out)
                    })*
                    _ => unreachable!("no panel has more vectors than fit"),
                }
            };
        }
        suspect |= match gather.width() {
            ..=3 => panel::<F, 2, 2>(fold, block, out),
            4..=7 => panel::<F, 4, 2>(fold, block, out),
            8 if const { L > 8 } => panel::<F, 8, 1>(fold, block, out),
            9..=15 if const { L > 8 } => panel::<F, 8, 2>(fold, block, out),
            _ => by_vectors!(1 2 3 4 5 6 7 8 16),
        };
    }
    suspect
}

/// Reduces `K` pieces of `L` columns. The last piece ends with the row, so it may overlap the one
/// before: any width needs no masks, and reads nothing outside its row.
///
/// ```text
/// for each segment {
///     states = [start; K]                               // in registers
///     for each item {
///         prefetch values[picks[item + ahead]]
///         for piece in 0..K { states[piece] += values[picks[item]][piece] × weights[item] }
///     }
///     out[segment] = end(states)
/// }
/// ```
#[inline(never)]
fn panel<F: Fold, const L: usize, const K: usize>(
    fold: F,
    block: SegmentBlock,
    out: Out<F::Out>,
) -> bool {
    let one = [<F::In as Number>::ONE];
    let (gather, width) = (block.gather, block.gather.width());
    let (values, picks) = (gather.values(), gather.picks());
    let weights = gather
        .weights()
        .unwrap_or(Rows::repeated(&one, gather.len()));
    assert!(values.dtype() == Dtype::of::<F::In>());
    assert!((L.max((K - 1) * L)..=K * L).contains(&width));
    let Out {
        rows,
        stride,
        streaming,
    } = out;
    let aligned =
        (rows.as_ptr().addr() | (stride * size_of::<F::Out>())).is_multiple_of(Streaming::ALIGN);
    let streaming = streaming.filter(|_| aligned && width == K * L);
    let later_picks = &picks[gather.rows_ahead().min(picks.len() - gather.len())..];
    // Rows that start a cache line each need no request for their last byte.
    let starts = values.address(0).addr() | values.address(1).addr();
    let straddles =
        !starts.is_multiple_of((K * L * size_of::<F::In>()).next_power_of_two().min(VECTOR));
    let is_far = gather.is_far();
    widest(
        #[inline(always)]
        move |level| {
            let whole = L * size_of::<F::In>() == VECTOR;
            assert!(!whole || K <= most_vectors::<F>(level));
            let column = |piece: usize| if piece + 1 == K { width - L } else { piece * L };
            // Only an argument can have this attribute.
            let reduce = std::convert::identity(
                #[inline(always)]
                |states: &mut [F::State<L>; K], items: Range<usize>, is_far, straddles| {
                    for item in items {
                        whole_vectors();
                        // SAFETY: the item is one of the gather's, so it has a place in both lists of
                        // picks, and a weight of this type.
                        let (pick, later, weight) = unsafe {
                            (
                                *picks.get_unchecked(item),
                                *later_picks.get_unchecked(item),
                                weights.address(item).cast::<F::In>().read(),
                            )
                        };
                        if is_far {
                            let later = values.address(later as usize).cast::<F::In>();
                            each_piece!(piece in K => {
                                if whole || piece == 0 {
                                    prefetch(later.wrapping_add(piece * L));
                                }
                            });
                            if straddles {
                                prefetch(later.wrapping_add(width - 1));
                            }
                        }
                        let row = values.address(pick as usize).cast::<F::In>();
                        each_piece!(piece in K => {
                            // SAFETY: a gather's picks name rows, and each piece lies within `width`.
                            let lanes = unsafe { row.add(column(piece)).cast::<[F::In; L]>().read() };
                            fold.step(&mut states[piece], scaled(lanes, weight));
                        });
                    }
                },
            );
            // Such a loop has so few instructions that a test of a flag, or a barrier, shows in its time.
            let is_brief = const { F::IS_LIGHT && size_of::<F::In>() == 4 && L > 2 }
                && matches!(level, Level::Avx512);
            let mut total = [<F::In as Number>::ZERO; L];
            for (nth, items) in block.segments().enumerate() {
                assert!(items.end <= gather.len());
                let (mut states, count) = ([fold.start::<L>(); K], items.len() as i32);
                if is_brief && is_far && straddles {
                    reduce(&mut states, items, true, true);
                } else if is_brief && is_far {
                    reduce(&mut states, items, true, false);
                } else {
                    reduce(&mut states, items, !is_brief && is_far, straddles);
                }
                // With no barrier, an extreme's two lanes become scalars that branch on each sign.
                let states = if L == 2 && !F::IS_LIGHT {
                    opaque(states)
                } else {
                    states
                };
                let row = &mut rows[nth * stride..][..width];
                each_piece!(piece in K => {
                    if K >= 4 && streaming.is_none() {
                        prefetch(row.as_ptr().wrapping_add(RESULTS_AHEAD * stride + piece * L));
                    }
                    let results = fold.end(states[piece], [count; L]);
                    // The barrier keeps the width of the stores from narrowing the loop's vectors.
                    let results = if is_brief { results } else { opaque(results) };
                    fold.watch(&mut total, &results);
                    // SAFETY: each piece lies within `width`.
                    let to = unsafe { row.get_unchecked_mut(column(piece)..column(piece) + L) };
                    match streaming {
                        // SAFETY: each piece is aligned, none overlaps another, and `Out` vouches for the rest.
                        Some(streaming) if whole => unsafe { streaming.store(level, &results, to) },
                        _ => to.copy_from_slice(&results),
                    }
                });
            }
            is_suspect(&opaque(total))
        },
    )
}

/// Reduces single values that lie in order. It takes two vectors at a time and masks what is past
/// the segment's end, so most segments cost no branch that depends on their length.
///
/// ```text
/// for each L segments {
///     for each of them { state = start; while values remain { state += the next 2 × L, masked } }
///     out[those L] = end(join(states))                  // lane n is all the lanes of state n
/// }
/// ```
#[inline(never)]
fn column<F: Fold, const L: usize>(
    fold: F,
    block: SegmentBlock,
    values: &[F::In],
    out: Out<F::Out>,
) -> bool {
    let Out { rows, stride, .. } = out;
    let (neutral, masks) = (fold.neutral(), &Masks::<_, L>::new());
    // The end of the values, padded so that two vectors can be read from any place in it.
    let (mut tail, tail_start) = ([[neutral; L]; 4], values.len().saturating_sub(2 * L));
    let tail = tail.as_flattened_mut();
    tail[..values.len() - tail_start].copy_from_slice(&values[tail_start..]);
    let (tail, states) = (&*tail, &mut [fold.start::<L>(); L]);
    widest(
        #[inline(always)]
        move |_| {
            let mut segments = block.segments();
            let mut counts = [0; L];
            let mut total = [<F::In as Number>::ZERO; L];
            for out in rows.chunks_mut(L * stride) {
                for ((slot, count), Range { mut start, end }) in
                    states.iter_mut().zip(&mut counts).zip(&mut segments)
                {
                    *count = (end - start) as i32;
                    let later = values
                        .as_ptr()
                        .wrapping_add(start)
                        .wrapping_byte_add(BYTES_AHEAD);
                    prefetch(later);
                    let mut state = fold.start::<L>();
                    while start < end {
                        whole_vectors();
                        let next = match start.checked_sub(tail_start) {
                            None => &values[start..],
                            Some(start) => &tail[start..],
                        };
                        let (pieces, masks) =
                            (next[..2 * L].as_chunks().0, masks.first(end - start));
                        fold.step(&mut state, blend(&masks[0], pieces[0], neutral));
                        fold.step(&mut state, blend(&masks[1], pieces[1], neutral));
                        start += 2 * L;
                    }
                    *slot = state;
                }
                let results = fold.end(join(fold, states), counts);
                fold.watch(&mut total, &results);
                match <&mut [_; L]>::try_from(&mut *out) {
                    Ok(out) if stride == 1 => *out = results,
                    _ => out
                        .iter_mut()
                        .step_by(stride)
                        .zip(opaque(results))
                        .for_each(|(out, result)| *out = result),
                }
            }
            is_suspect(&opaque(total))
        },
    )
}

/// [`fold`] over rows that have been staged.
pub(super) fn fold_staged<F: Fold>(
    fold_with: F,
    block: SegmentBlock,
    staged: &[F::In],
    out: &mut [F::Out],
) {
    let shape = [block.gather.len(), block.gather.width()];
    let gather = Gather::in_turn(Rows::new(staged, shape));
    fold(
        fold_with,
        SegmentBlock { gather, ..block },
        Out::dense(out, shape[1]),
        &mut Buffer::default(),
    );
}
