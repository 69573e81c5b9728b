//! The inner loops of a plan: gather, scale and reduce, with a segment's row in registers.
//!
//! They are written once, over arrays of lanes, which the compiler turns into the vectors of each
//! [`Level`]. No operation is fused or reordered, so every level gives the same bits.

use super::gather::{Block, Gather};
use crate::Dtype;
use crate::reduction::Extreme;
use crate::runtime::isa::{Level, widest};
use crate::runtime::memory::Buffer;
use crate::runtime::prefetch::{prefetch, prefetch_far};
use crate::value::{Number, Word};
use crate::view::Rows;
use std::hint::black_box;
use std::ops::Range;

/// The bytes of a *vector* here: one register of AVX-512, two of AVX2 or four of NEON.
const VECTOR: usize = 64;
/// How far ahead gathered rows are asked for, and values that lie in order.
pub(super) const ROWS_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 2048;

/// A reduction of floats that can be kept in registers, each lane by itself.
pub(super) trait Fold: Copy {
    type In: Number;
    type Out: Copy;
    /// The accumulators of `L` lanes.
    type State<const L: usize>: Copy;
    /// The registers that they take, for each register of values.
    const REGISTERS: usize = 1;

    /// A value that changes no result of a segment that has others.
    fn neutral(self) -> Self::In;
    fn start<const L: usize>(self) -> Self::State<L>;
    fn step<const L: usize>(self, state: &mut Self::State<L>, values: [Self::In; L]);
    fn end<const L: usize>(self, state: Self::State<L>) -> [Self::Out; L];
    /// Combines each two neighbouring lanes: those of `a` into the lower half, and `b` the upper.
    fn pair<const L: usize>(self, a: &Self::State<L>, b: &Self::State<L>) -> Self::State<L>;
}

/// The even lanes of `a` and then `b`, and their odd lanes.
#[inline(always)]
pub(super) fn unzip<T: Copy, const L: usize>(a: &[T; L], b: &[T; L]) -> [[T; L]; 2] {
    let (mut even, mut odd) = (*a, *a);
    for lane in 0..L / 2 {
        (even[lane], odd[lane]) = (a[2 * lane], a[2 * lane + 1]);
        (even[L / 2 + lane], odd[L / 2 + lane]) = (b[2 * lane], b[2 * lane + 1]);
    }
    [even, odd]
}

/// [`Fold::pair`], for one array of lanes.
#[inline(always)]
pub(super) fn pair_lanes<T: Copy, const L: usize>(
    a: &[T; L],
    b: &[T; L],
    combine: impl Fn(T, T) -> T,
) -> [T; L] {
    let [mut even, odd] = unzip(a, b);
    for lane in 0..L {
        even[lane] = combine(even[lane], odd[lane]);
    }
    even
}

/// The result of all lanes of each state. Joining `L` states at once keeps every vector full.
#[inline(always)]
pub(super) fn join<F: Fold, const L: usize>(fold: F, states: &mut [F::State<L>; L]) -> [F::Out; L] {
    let mut len = L;
    while len > 1 {
        len /= 2;
        for nth in 0..len {
            whole_vectors();
            states[nth] = fold.pair(&states[2 * nth], &states[2 * nth + 1]);
        }
    }
    whole_vectors();
    fold.end(states[0])
}

/// Keeps the compiler from making vectors across the turns of a loop, and not of the lanes in each.
#[inline(always)]
pub(super) fn whole_vectors() {
    black_box(());
}

/// A sum that starts from the given zero.
#[derive(Clone, Copy)]
pub(super) struct Total<F>(pub(super) F);

impl<F: Number> Fold for Total<F> {
    type In = F;
    type Out = F;
    type State<const L: usize> = [F; L];

    #[inline(always)]
    fn neutral(self) -> F {
        F::NEUTRAL
    }

    #[inline(always)]
    fn start<const L: usize>(self) -> [F; L] {
        [self.0; L]
    }

    #[inline(always)]
    fn step<const L: usize>(self, sums: &mut [F; L], values: [F; L]) {
        for lane in 0..L {
            sums[lane] = sums[lane].plus(values[lane]);
        }
    }

    #[inline(always)]
    fn end<const L: usize>(self, sums: [F; L]) -> [F; L] {
        sums
    }

    #[inline(always)]
    fn pair<const L: usize>(self, a: &[F; L], b: &[F; L]) -> [F; L] {
        pair_lanes(a, b, F::plus)
    }
}

impl<F: Number> Fold for Extreme<F> {
    type In = F;
    type Out = F::Word;
    type State<const L: usize> = [F::Word; L];

    #[inline(always)]
    fn neutral(self) -> F {
        self.loser()
    }

    #[inline(always)]
    fn start<const L: usize>(self) -> [F::Word; L] {
        [F::Word::default(); L]
    }

    #[inline(always)]
    fn step<const L: usize>(self, keys: &mut [F::Word; L], values: [F; L]) {
        for lane in 0..L {
            keys[lane] = keys[lane].max(self.key(values[lane]));
        }
    }

    #[inline(always)]
    fn end<const L: usize>(self, keys: [F::Word; L]) -> [F::Word; L] {
        keys
    }

    #[inline(always)]
    fn pair<const L: usize>(self, a: &[F::Word; L], b: &[F::Word; L]) -> [F::Word; L] {
        pair_lanes(a, b, Ord::max)
    }
}

/// Writes the result of each segment to `out`, which has a row for each, `stride` apart.
pub(super) fn fold<F: Fold>(
    fold: F,
    block: Block,
    out: &mut [F::Out],
    stride: usize,
    buffer: &mut Buffer,
) {
    if const { size_of::<F::In>() == 4 } {
        fold_in::<F, { VECTOR / 4 }>(fold, block, out, stride, buffer);
    } else {
        fold_in::<F, { VECTOR / 8 }>(fold, block, out, stride, buffer);
    }
}

/// The most vectors of a row that are reduced at once.
#[inline(always)]
const fn most_vectors<F: Fold>(level: Level) -> usize {
    // `f64` gets fewer loops, as each takes time to compile.
    let most = 32 / size_of::<F::In>();
    match level.accumulator_bytes() / (VECTOR * F::REGISTERS) {
        0 => 1,
        fit if fit < most => fit,
        _ => most,
    }
}

/// `L` is the lanes of a vector.
fn fold_in<F: Fold, const L: usize>(
    fold: F,
    block: Block,
    out: &mut [F::Out],
    stride: usize,
    buffer: &mut Buffer,
) {
    let width = block.gather.width();
    if width == 1 {
        return column::<F, L>(
            fold,
            block,
            block.gather.stage(buffer).contiguous(),
            out,
            stride,
        );
    }
    let vectors = width.div_ceil(L);
    let panels = vectors.div_ceil(most_vectors::<F>(Level::get()));
    for nth in 0..panels {
        let end = ((nth + 1) * vectors / panels * L).min(width);
        // A last panel of less than a vector overlaps the one before, and repeats its results.
        let start = (nth * vectors / panels * L).min(end.saturating_sub(L));
        let gather = block.gather.columns(start..end);
        let (block, out) = (Block { gather, ..block }, &mut out[start..]);
        macro_rules! by_vectors {
            ($($count:literal)*) => {
                match gather.width().div_ceil(L) {
                    $($count if const { $count <= most_vectors::<F>(Level::Avx512) } => {
                        panel::<F, L, $count>(fold, block, out, stride)
                    })*
                    _ => unreachable!("no panel has more vectors than fit"),
                }
            };
        }
        match gather.width() {
            ..=3 => panel::<F, 2, 2>(fold, block, out, stride),
            4..=7 => panel::<F, 4, 2>(fold, block, out, stride),
            8 if const { L > 8 } => panel::<F, 8, 1>(fold, block, out, stride),
            9..=15 if const { L > 8 } => panel::<F, 8, 2>(fold, block, out, stride),
            _ => by_vectors!(1 2 3 4 5 6 7 8),
        }
    }
}

/// Runs `$body` with `$piece` as each number below `$count`, with no loop for the compiler to keep.
macro_rules! each_piece {
    ($piece:ident in $count:expr => $body:block) => {
        each_piece!($piece in $count => $body, 0 1 2 3 4 5 6 7)
    };
    ($piece:ident in $count:expr => $body:block, $($each:literal)*) => {$(
        if const { $each < $count } {
            let $piece: usize = $each;
            $body
        }
    )*};
}

/// Reduces `K` pieces of `L` columns. The last piece ends with the row, so it may overlap the one
/// before: any width needs no masks, and reads nothing outside its row.
#[inline(never)]
fn panel<F: Fold, const L: usize, const K: usize>(
    fold: F,
    block: Block,
    out: &mut [F::Out],
    stride: usize,
) {
    let one = [<F::In as Number>::ONE];
    let (gather, width) = (block.gather, block.gather.width());
    let (values, picks) = (gather.values(), gather.picks());
    let weights = gather
        .weights()
        .unwrap_or(Rows::repeated(&one, gather.len()));
    assert!(values.dtype() == Dtype::of::<F::In>());
    assert!((L.max((K - 1) * L)..=K * L).contains(&width));
    let ahead = if K <= 2 { 2 * ROWS_AHEAD } else { ROWS_AHEAD };
    widest(
        #[inline(always)]
        move |level| {
            let whole = L * size_of::<F::In>() == VECTOR;
            assert!(!whole || K <= most_vectors::<F>(level));
            let column = |piece: usize| if piece + 1 == K { width - L } else { piece * L };
            for (nth, items) in block.segments().enumerate() {
                assert!(items.end <= gather.len());
                let mut states = [fold.start::<L>(); K];
                for item in items {
                    whole_vectors();
                    if let Some(&later) = picks.get(item + ahead) {
                        let later = values.address(later as usize).cast::<F::In>();
                        each_piece!(piece in K => {
                            if whole || piece == 0 {
                                prefetch_far(later.wrapping_add(piece * L));
                            }
                        });
                        prefetch_far(later.wrapping_add(width - 1));
                    }
                    // SAFETY: the item is one of the gather's, so it has a pick and a weight of this type.
                    let (pick, weight) = unsafe {
                        (
                            *picks.get_unchecked(item),
                            weights.address(item).cast::<F::In>().read(),
                        )
                    };
                    let row = values.address(pick as usize).cast::<F::In>();
                    each_piece!(piece in K => {
                        // SAFETY: a gather's picks name rows, and each piece lies within `width`.
                        let lanes = unsafe { row.add(column(piece)).cast::<[F::In; L]>().read() };
                        fold.step(&mut states[piece], scaled(lanes, weight));
                    });
                }
                let out = &mut out[nth * stride..][..width];
                each_piece!(piece in K => {
                    out[column(piece)..][..L].copy_from_slice(&fold.end(states[piece]));
                });
            }
        },
    );
}

#[inline(always)]
fn scaled<N: Number, const L: usize>(mut lanes: [N; L], weight: N) -> [N; L] {
    for lane in &mut lanes {
        *lane = lane.times(weight);
    }
    lanes
}

/// Which lanes of two vectors hold values.
pub(super) struct Masks<W, const L: usize>([[W; L]; 4]);

impl<W: Word, const L: usize> Masks<W, L> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        let (ones, zeros) = ([W::truncate(u64::MAX); L], [W::default(); L]);
        Self([ones, ones, zeros, zeros])
    }

    /// All ones in the first `len` lanes.
    #[inline(always)]
    pub(super) fn first(&self, len: usize) -> &[[W; L]] {
        self.0.as_flattened()[2 * L - len.min(2 * L)..][..2 * L]
            .as_chunks()
            .0
    }
}

/// `lanes` where the mask is set, and `other` elsewhere.
#[inline(always)]
pub(super) fn blend<N: Number, const L: usize>(
    mask: &[N::Word; L],
    mut lanes: [N; L],
    other: N,
) -> [N; L] {
    for lane in 0..L {
        let difference = lanes[lane].to_word() ^ other.to_word();
        lanes[lane] = N::from_word(difference & mask[lane] ^ other.to_word());
    }
    lanes
}

/// Reduces single values that lie in order. It takes two vectors at a time and masks what is past
/// the segment's end, so most segments cost no branch that depends on their length.
#[inline(never)]
fn column<F: Fold, const L: usize>(
    fold: F,
    block: Block,
    values: &[F::In],
    out: &mut [F::Out],
    stride: usize,
) {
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
            for out in out.chunks_mut(L * stride) {
                for (slot, Range { mut start, end }) in states.iter_mut().zip(&mut segments) {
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
                let results = join(fold, states);
                match <&mut [_; L]>::try_from(&mut *out) {
                    Ok(out) if stride == 1 => *out = results,
                    _ => out
                        .iter_mut()
                        .step_by(stride)
                        .zip(black_box(results))
                        .for_each(|(out, result)| *out = result),
                }
            }
        },
    );
}

/// [`fold`] over rows that have been staged.
pub(super) fn fold_staged<F: Fold>(
    fold_with: F,
    block: Block,
    staged: &[F::In],
    out: &mut [F::Out],
) {
    let shape = [block.gather.len(), block.gather.width()];
    let gather = Gather::in_turn(Rows::new(staged, shape));
    fold(
        fold_with,
        Block { gather, ..block },
        out,
        shape[1],
        &mut Buffer::default(),
    );
}
