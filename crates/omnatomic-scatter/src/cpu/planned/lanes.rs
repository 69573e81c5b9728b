//! Reductions on arrays of lanes, which the compiler keeps in vector registers.

use crate::Dtype;
use crate::reduce::{Extreme, Ranking, Recipe};
use crate::runtime::isa::whole_vectors;
use crate::value::{Number, Word};
use bytemuck::Pod;

/// A reduction of floats that can be kept in registers, each lane by itself.
pub(super) trait Fold: Copy {
    type In: Number;
    type Out: Pod;
    /// The accumulators of `L` lanes.
    type State<const L: usize>: Copy;
    /// The registers that they take, for each register of values.
    const REGISTERS: usize = 1;
    /// Whether a step is one instruction, and needs no other registers.
    const IS_LIGHT: bool = false;

    /// A value that changes no result of a segment that has others.
    fn neutral(self) -> Self::In;
    fn start<const L: usize>(self) -> Self::State<L>;
    fn step<const L: usize>(self, state: &mut Self::State<L>, values: [Self::In; L]);
    /// `counts` has the number of values in each lane.
    fn end<const L: usize>(self, state: Self::State<L>, counts: [i32; L]) -> [Self::Out; L];
    /// Adds results that can overflow on their way to `total`, which then shows if any has.
    #[inline(always)]
    fn watch<const L: usize>(self, _total: &mut [Self::In; L], _results: &[Self::Out; L]) {}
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

/// All lanes of each state, as one lane. Joining `L` states at once keeps every vector full.
#[inline(always)]
pub(super) fn join<F: Fold, const L: usize>(fold: F, states: &mut [F::State<L>; L]) -> F::State<L> {
    let mut len = L;
    while len > 1 {
        len /= 2;
        for nth in 0..len {
            whole_vectors();
            states[nth] = fold.pair(&states[2 * nth], &states[2 * nth + 1]);
        }
    }
    whole_vectors();
    states[0]
}

/// Runs `$body` with `$piece` as each number below `$count`, with no loop for the compiler to keep.
macro_rules! each_piece {
    ($piece:ident in $count:expr => $body:block) => {
        each_piece!($piece in $count => $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($piece:ident in $count:expr => $body:block, $($each:literal)*) => {$(
        if const { $each < $count } {
            let $piece: usize = $each;
            $body
        }
    )*};
}
pub(super) use each_piece;

#[inline(always)]
pub(super) fn scaled<N: Number, const L: usize>(mut lanes: [N; L], weight: N) -> [N; L] {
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

/// A sum, or the mean of a segment.
#[derive(Clone, Copy)]
pub(super) struct Summing<F> {
    zero: F,
    mean: bool,
}

impl<F: Number> Summing<F> {
    /// The cells of a sum or a mean.
    pub(super) const CELLS: Self = Self {
        zero: F::NEUTRAL,
        mean: false,
    };
    pub(super) const SUM: Self = Self {
        zero: F::ZERO,
        mean: false,
    };
    pub(super) const MEAN: Self = Self {
        zero: F::ZERO,
        mean: true,
    };
}

impl<F: Number> Fold for Summing<F> {
    type In = F;
    type Out = F;
    type State<const L: usize> = [F; L];
    const IS_LIGHT: bool = true;

    #[inline(always)]
    fn neutral(self) -> F {
        F::NEUTRAL
    }

    #[inline(always)]
    fn start<const L: usize>(self) -> [F; L] {
        [self.zero; L]
    }

    #[inline(always)]
    fn step<const L: usize>(self, sums: &mut [F; L], values: [F; L]) {
        for lane in 0..L {
            sums[lane] = sums[lane].plus(values[lane]);
        }
    }

    #[inline(always)]
    fn end<const L: usize>(self, mut sums: [F; L], counts: [i32; L]) -> [F; L] {
        if self.mean {
            for lane in 0..L {
                sums[lane] = sums[lane].over(counts[lane].max(1));
            }
        }
        sums
    }

    #[inline(always)]
    fn watch<const L: usize>(self, total: &mut [F; L], sums: &[F; L]) {
        // A sum of `f64` is plain.
        if F::BITS == 32 || self.mean {
            self.step(total, *sums);
        }
    }

    #[inline(always)]
    fn pair<const L: usize>(self, a: &[F; L], b: &[F; L]) -> [F; L] {
        pair_lanes(a, b, F::plus)
    }
}

/// An extreme, as its key or as the bits of its value.
#[derive(Clone, Copy)]
pub(super) struct Best<F: Number> {
    extreme: Extreme<F>,
    decodes: bool,
}

impl<F: Number> Best<F> {
    pub(super) fn keys(ranking: Ranking) -> Self {
        Self {
            extreme: Extreme::new(ranking, Dtype::of::<F>()),
            decodes: false,
        }
    }

    /// An empty segment gives 0.
    pub(super) fn values(ranking: Ranking) -> Self {
        Self {
            decodes: true,
            ..Self::keys(ranking)
        }
    }
}

impl<F: Number> Fold for Best<F> {
    type In = F;
    type Out = F::Word;
    type State<const L: usize> = [F::Word; L];

    #[inline(always)]
    fn neutral(self) -> F {
        self.extreme.loser()
    }

    #[inline(always)]
    fn start<const L: usize>(self) -> [F::Word; L] {
        [Number::ZERO; L]
    }

    #[inline(always)]
    fn step<const L: usize>(self, keys: &mut [F::Word; L], values: [F; L]) {
        for lane in 0..L {
            keys[lane] = keys[lane].max(self.extreme.key(values[lane]));
        }
    }

    #[inline(always)]
    fn end<const L: usize>(self, mut keys: [F::Word; L], _: [i32; L]) -> [F::Word; L] {
        if self.decodes {
            for key in &mut keys {
                *key = self
                    .extreme
                    .decode(&[*key], None, 1)
                    .unwrap_or_default()
                    .to_word();
            }
        }
        keys
    }

    #[inline(always)]
    fn pair<const L: usize>(self, a: &[F::Word; L], b: &[F::Word; L]) -> [F::Word; L] {
        pair_lanes(a, b, Ord::max)
    }
}
