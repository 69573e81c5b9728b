//! Sums of `f32`, `f16` and `bf16`, four values to a load.

use super::bits::SIGN;
use super::limbs::Limbs;
use super::operation::{CellOp, Number, Term, TileSum};
use super::params::{Bits, Encoding, Pass};
use core::marker::PhantomData;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{AtomicSum, order::Relaxed};

/// Four of something, which one instruction can reach if they are 16 bytes.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Four<T>(pub(super) [T; 4]);

/// Four values, as they lie in memory.
pub(super) trait FourValues: Copy {
    fn widen(self) -> [f32; 4];
}

impl FourValues for Four<f32> {
    #[inline(always)]
    fn widen(self) -> [f32; 4] {
        self.0
    }
}

/// Four halves that have so many bits of fraction.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct FourHalves<const FRACTION_BITS: u32>([u32; 2]);

impl<const FRACTION_BITS: u32> FourValues for FourHalves<FRACTION_BITS> {
    #[inline(always)]
    fn widen(self) -> [f32; 4] {
        let encoding = Encoding {
            fraction_bits: FRACTION_BITS,
            ..Encoding::unsigned(16)
        };
        let top = |word: u32| f32::widen(encoding, Bits::narrow(word & 0xffff_0000));
        let [first, second] = self.0;
        [top(first << 16), top(first), top(second << 16), top(second)]
    }
}

#[repr(C, align(16))]
pub(super) struct FourSums(AtomicSum<[f32; 4], Device, Global>);

/// Adds four columns at a time. Its pass counts values, columns and elements in fours.
pub(super) struct AddVectors<V>(PhantomData<V>);

impl<V: FourValues> CellOp for AddVectors<V> {
    type Value = [f32; 4];
    type Input = V;
    type Global = FourSums;
    type Shared = [TileSum<f32, Workgroup, Shared>; 4];
    const IDENTITY: [f32; 4] = [f32::from_bits(SIGN); 4];
    const FOLDS: bool = false;

    #[inline(always)]
    fn term(_: &Pass, _: Limbs, values: &[V], at: u32, element: u32, _: u32) -> Term<[f32; 4]> {
        Term {
            cell: element,
            value: values[at as usize].widen(),
        }
    }

    #[inline(always)]
    fn combine(a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
    }

    #[inline(always)]
    fn fold(term: Term<[f32; 4]>) -> Term<[f32; 4]> {
        term
    }

    #[inline(always)]
    fn apply(cell: &FourSums, value: [f32; 4]) {
        cell.0.add(value, Relaxed);
    }

    #[inline(always)]
    fn apply_shared(cell: &Self::Shared, value: [f32; 4]) {
        cell[0].add(value[0], Relaxed);
        cell[1].add(value[1], Relaxed);
        cell[2].add(value[2], Relaxed);
        cell[3].add(value[3], Relaxed);
    }

    #[inline(always)]
    fn load_shared(cell: &Self::Shared) -> [f32; 4] {
        [
            cell[0].load(Relaxed),
            cell[1].load(Relaxed),
            cell[2].load(Relaxed),
            cell[3].load(Relaxed),
        ]
    }

    #[inline(always)]
    fn clear_shared(cell: &Self::Shared) {
        cell[0].store(-0.0, Relaxed);
        cell[1].store(-0.0, Relaxed);
        cell[2].store(-0.0, Relaxed);
        cell[3].store(-0.0, Relaxed);
    }
}
