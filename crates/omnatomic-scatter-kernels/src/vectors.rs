//! Sums of rows of `f32`, `f16` and `bf16`, with one atomic for four columns.
//!
//! That atomic adds only `f32`s, so an element has two parts. The value that the atomic returns shows what
//! it rounded away, and that goes to an `f64` part if it matters. In a short bin it seldom does.
//! All the `f32` parts come first, in a third of the buffer.

use super::fours::FourValues;
use super::limbs::Limbs;
use super::operation::{AddF64, CellOp, Term};
use super::params::Pass;
use core::marker::PhantomData;
use omnatomic::{AtomicSum, order::Relaxed, scope::Device, space::Global};

/// The share of itself that a value may lose: 2^-19.
const NEGLIGIBLE: f64 = 1.0 / (1 << 19) as f64;
/// The atomic flushes subnormals, so smaller values pass it by.
const LEAST: f64 = 1.0 / (1_u128 << 96) as f64;
/// So do larger ones, lest their sum overflow.
const GREATEST: f64 = (1_u128 << 90) as f64;

#[repr(C, align(16))]
pub(super) struct FourSums(AtomicSum<[f32; 4], Device, Global>);

/// Adds four columns at a time. Its pass counts values, columns and elements in fours.
pub(super) struct AddVectors<V>(PhantomData<V>);

impl<V: FourValues> CellOp for AddVectors<V> {
    type Value = [f64; 4];
    type Input = V;
    type Global = FourSums;
    type Shared = [<AddF64 as CellOp>::Shared; 4];
    const IDENTITY: [f64; 4] = [AddF64::IDENTITY; 4];
    const FOLDS: bool = false;

    #[inline(always)]
    fn term(
        _: &Pass,
        _: Limbs,
        values: &[V],
        _: &[FourSums],
        at: u32,
        element: u32,
        _: u32,
    ) -> Term<[f64; 4]> {
        Term {
            cell: element,
            value: values[at as usize].widen(),
        }
    }

    #[inline(always)]
    fn combine(a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
        each_lane(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn fold(term: Term<[f64; 4]>) -> Term<[f64; 4]> {
        term
    }

    #[inline(always)]
    fn apply(cells: &[FourSums], Term { cell, value }: Term<[f64; 4]>) {
        let (singles, doubles) = cells.split_at(cells.len() / 3);
        let doubles = &doubles[2 * cell as usize..][..2];
        // SAFETY: as many bytes, aligned to more, which this pass uses only as these cells.
        let doubles = unsafe { &*doubles.as_ptr().cast::<[<AddF64 as CellOp>::Global; 4]>() };
        let added = each_lane(|lane| match value[lane].abs() {
            0.0 | LEAST..=GREATEST => value[lane] as f32,
            _ => -0.0,
        });
        let old = singles[cell as usize].0.fetch_add(added, Relaxed);
        each_lane(|lane| {
            let gained = f64::from(old[lane] + added[lane]) - f64::from(old[lane]);
            let lost = value[lane] - gained;
            // This is false for an infinity or a NaN.
            let is_negligible = lost.abs() - NEGLIGIBLE * value[lane].abs() <= 0.0;
            if !is_negligible {
                doubles[lane].add(lost, Relaxed);
            }
        });
    }

    #[inline(always)]
    fn apply_shared(cell: &Self::Shared, value: [f64; 4]) {
        each_lane(|lane| AddF64::apply_shared(&cell[lane], value[lane]));
    }

    #[inline(always)]
    fn load_shared(cell: &Self::Shared) -> [f64; 4] {
        each_lane(|lane| AddF64::load_shared(&cell[lane]))
    }

    #[inline(always)]
    fn clear_shared(cell: &Self::Shared) {
        each_lane(|lane| AddF64::clear_shared(&cell[lane]));
    }
}

/// Written out, since LLVM unrolls a loop round an atomic too late to keep the lanes in registers.
#[inline(always)]
fn each_lane<T>(f: impl Fn(usize) -> T) -> [T; 4] {
    [f(0), f(1), f(2), f(3)]
}
