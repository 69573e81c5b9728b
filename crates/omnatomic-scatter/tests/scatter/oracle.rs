//! The naive meaning of each reduction. It shares no code with the library.

use crate::Value;
use fastrand::Rng;
use omnatomic_scatter::{Arg, Dtype, Initial, Operation, Reduction, bf16, f16};
use std::cmp::Ordering;

pub(crate) trait Naive: Value {
    /// A value whose sums and products with its like are exact, so that order cannot matter.
    fn tame(rng: &mut Rng, reduction: Reduction) -> Self;
    /// Any value, often an edge.
    fn wild(rng: &mut Rng) -> Self;
    fn sum(start: Self, values: &[Self]) -> Self;
    fn product(values: &[Self]) -> Self;
    /// A weight that keeps tame values tame.
    fn weight(rng: &mut Rng) -> Self;
    fn average(start: Self, values: &[Self], count: usize) -> Self;
    /// The sum or product, or `None` if a result so large is an error. The others give `self`.
    fn checked(self, _other: Self, _: Reduction) -> Option<Self> {
        Some(self)
    }
    /// `None` if either is NaN.
    fn order(self, other: Self) -> Option<Ordering>;
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Naive for $int {
            fn tame(rng: &mut Rng, _: Reduction) -> Self {
                Self::wild(rng) | Self::from(rng.u8(..8) > 0)
            }
            fn wild(rng: &mut Rng) -> Self {
                [Self::MIN, Self::MAX, rng.i8(-3..4) as Self, rng.u64(..) as Self][rng.usize(..4)]
            }
            fn sum(start: Self, values: &[Self]) -> Self {
                values.iter().fold(start, |a, &b| a.wrapping_add(b))
            }
            fn product(values: &[Self]) -> Self {
                values.iter().fold(1, |a, &b| a.wrapping_mul(b))
            }
            fn weight(rng: &mut Rng) -> Self {
                rng.i8(..) as Self | 1
            }
            fn average(start: Self, values: &[Self], count: usize) -> Self {
                let sum: i128 = values.iter().chain([&start]).map(|&x| i128::from(x)).sum();
                let count = count as i128;
                (sum / count - i128::from(sum % count < 0)) as Self
            }
            fn checked(self, other: Self, reduction: Reduction) -> Option<Self> {
                match reduction {
                    Reduction::Sum if Self::BITS < 64 => self.checked_add(other),
                    Reduction::Prod if Self::BITS < 64 => self.checked_mul(other),
                    _ => Some(self),
                }
            }
            fn order(self, other: Self) -> Option<Ordering> {
                Some(self.cmp(&other))
            }
        }
    )*};
}
integers!(i8, u16, i32, u32, i64, u64);

macro_rules! floats {
    ($($float:ty: $from:expr),*) => {$(
        impl Naive for $float {
            fn tame(rng: &mut Rng, reduction: Reduction) -> Self {
                $from(match reduction {
                    Reduction::Prod if rng.u8(..) == 0 => 2.0,
                    Reduction::Prod => [1.0, -1.0][rng.usize(..2)],
                    _ => f64::from(rng.i8(-8..9)) / 4.0,
                })
            }
            fn wild(rng: &mut Rng) -> Self {
                let edges = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1.0];
                match rng.bool() {
                    true => $from(edges[rng.usize(..edges.len())]),
                    false => Self::from_bits(rng.u64(..) as _),
                }
            }
            fn sum(start: Self, values: &[Self]) -> Self {
                Self::average(start, values, 1)
            }
            fn product(values: &[Self]) -> Self {
                $from(values.iter().map(|&x| f64::from(x)).product())
            }
            fn weight(rng: &mut Rng) -> Self {
                $from([1.0, -1.0, 2.0, 0.5][rng.usize(..4)])
            }
            fn average(start: Self, values: &[Self], count: usize) -> Self {
                let sum = values.iter().fold(f64::from(start), |a, &b| a + f64::from(b));
                $from(sum / count as f64)
            }
            fn order(self, other: Self) -> Option<Ordering> {
                (!self.is_nan() && !other.is_nan()).then(|| self.total_cmp(&other))
            }
        }
    )*};
}
floats!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |x: f64| x as f32, f64: |x: f64| x);

/// Each reduction of the library's table that takes integers, and so need not round. The oracle
/// panics on one that it has not been taught. Those that skip NaN have tests of their own.
pub(crate) fn reductions() -> impl Iterator<Item = Reduction> {
    Operation::ALL
        .iter()
        .filter_map(|&operation| match operation {
            Operation::Reduce(reduction) if operation.takes(Dtype::I64) => {
                Some(reduction).filter(|_| plain(operation) == operation)
            }
            _ => None,
        })
}

/// The operation that gives the same where there is no NaN.
pub(crate) fn plain(operation: Operation) -> Operation {
    operation.name().trim_start_matches("nan").parse().unwrap()
}

/// Each position of the library's table.
pub(crate) fn args() -> impl Iterator<Item = Arg> {
    Operation::ALL
        .iter()
        .filter_map(|&operation| match operation {
            Operation::Arg(arg) => Some(arg),
            _ => None,
        })
}

/// The place of the first best value, skipping NaN unless there is nothing else.
fn best<T: Naive>(values: &[T], wanted: Ordering) -> usize {
    let mut best = 0;
    for (place, &value) in values.iter().enumerate() {
        let replaces_nan = value.order(value).is_some() && value.order(values[best]).is_none();
        if replaces_nan || value.order(values[best]) == Some(wanted) {
            best = place;
        }
    }
    best
}

/// Gives `result` the items and values of each element that receives any, and its old value.
pub(crate) fn each_element<T: Copy, O: Copy>(
    (index, values, width): (&[usize], &[T], usize),
    out: &mut [O],
    result: impl Fn(&[usize], Vec<T>, O) -> O,
) {
    let mut bins = vec![Vec::new(); out.len() / width];
    index
        .iter()
        .enumerate()
        .for_each(|(item, &bin)| bins[bin].push(item));
    for (items, row) in bins
        .iter()
        .zip(out.chunks_mut(width))
        .filter(|bin| !bin.0.is_empty())
    {
        for (column, out) in row.iter_mut().enumerate() {
            let values = items.iter().map(|item| values[item * width + column]);
            *out = result(items, values.collect(), *out);
        }
    }
}

/// 1 for a product, and otherwise 0.
pub(crate) fn identity<T: Naive>(reduction: Reduction) -> T {
    match reduction {
        Reduction::Prod => T::product(&[]),
        _ => T::default(),
    }
}

/// The places of the values that must be left out for every sum or product to fit its type.
pub(crate) fn too_large<T: Naive>(
    reduction: Reduction,
    (index, values, width): (&[usize], &[T], usize),
    initial: Initial,
    old: &[T],
) -> Vec<usize> {
    let mut totals = old.to_vec();
    if initial != Initial::Include {
        totals.fill(identity(reduction));
    }
    let overflows = |&at: &usize| {
        let total = &mut totals[index[at / width] * width + at % width];
        let next = total.checked(values[at], reduction);
        *total = next.unwrap_or(*total);
        next.is_none()
    };
    (0..values.len()).filter(overflows).collect()
}

pub(crate) fn reduce<T: Naive>(
    reduction: Reduction,
    input: (&[usize], &[T], usize),
    initial: Initial,
    out: &mut [T],
) {
    if initial == Initial::Ignore {
        out.fill(identity(reduction));
    }
    each_element(input, out, |items, mut values, old| {
        let own = (initial == Initial::Include).then_some(old);
        values.extend(own);
        let (start, theirs) = (own.unwrap_or_default(), &values[..items.len()]);
        let nan = values.iter().copied().find(|&x| x.order(x).is_none());
        let extreme = |wanted| values[best(&values, wanted)];
        match reduction {
            Reduction::Sum => T::sum(start, theirs),
            Reduction::Prod => T::product(&values),
            Reduction::Mean => T::average(start, theirs, values.len()),
            Reduction::Min => extreme(Ordering::Less),
            Reduction::Max => extreme(Ordering::Greater),
            Reduction::Minimum => nan.unwrap_or(extreme(Ordering::Less)),
            Reduction::Maximum => nan.unwrap_or(extreme(Ordering::Greater)),
            Reduction::First => own.unwrap_or(theirs[0]),
            Reduction::Last => theirs[theirs.len() - 1],
            _ => unimplemented!("the oracle lacks {reduction:?}"),
        }
    });
}

pub(crate) fn arg<T: Naive>(
    arg: Arg,
    input: (&[usize], &[T], usize),
    initial: Initial,
    out: &mut [i64],
) {
    if initial == Initial::Ignore {
        out.fill(-1);
    }
    each_element(input, out, |items, values, _| {
        let nan = values.iter().position(|&x| x.order(x).is_none());
        items[match arg {
            Arg::Min => best(&values, Ordering::Less),
            Arg::Max => best(&values, Ordering::Greater),
            Arg::Minimum => nan.unwrap_or(best(&values, Ordering::Less)),
            Arg::Maximum => nan.unwrap_or(best(&values, Ordering::Greater)),
            Arg::First => 0,
            Arg::Last => values.len() - 1,
            _ => unimplemented!("the oracle lacks {arg:?}"),
        }] as i64
    });
}

/// Indices in several stretches, each of another character.
pub(crate) fn indices(rng: &mut Rng, items: usize, bins: usize) -> Vec<usize> {
    let mut index = Vec::new();
    while index.len() < items {
        let len = rng.usize(1..=2 * items).min(items - index.len());
        let (hot, run, character) = (rng.usize(..bins), 1 << rng.u32(1..9), rng.u8(..6));
        index.extend((0..len).map(|nth| match character {
            0 => rng.usize(..bins),
            1 if rng.u8(..10) > 0 => hot,
            1 => rng.usize(..bins),
            2 => nth * bins / len,
            3 => bins - 1 - nth * bins / len,
            4 => (nth / (run + 1) * 7919 + hot) % bins,
            _ => (bins as f64).powf(rng.f64()) as usize % bins,
        }));
    }
    index
}

/// Random values that suit `reduction`, an initial output, and the result that they must give.
pub(crate) fn draw<T: Naive>(
    rng: &mut Rng,
    reduction: Reduction,
    (index, bins, width): (&[usize], usize, usize),
    start: Initial,
) -> [Vec<T>; 3] {
    let arithmetic = matches!(
        reduction,
        Reduction::Sum | Reduction::Prod | Reduction::Mean
    );
    let mut value = || {
        if arithmetic {
            T::tame(rng, reduction)
        } else {
            T::wild(rng)
        }
    };
    let [mut values, initial]: [Vec<T>; 2] =
        [index.len(), bins].map(|rows| (0..rows * width).map(|_| value()).collect());
    for at in too_large(reduction, (index, &values, width), start, &initial) {
        values[at] = identity(reduction);
    }
    let mut expected = initial.clone();
    reduce(reduction, (index, &values, width), start, &mut expected);
    [values, initial, expected]
}
