//! Products of floats with no plan, in cells that hold a [`Scaled`].
//!
//! No atomic need span a cell. A retry loop multiplies its significand, and what that product has
//! beyond [1, 2) is then added to its exponent, along with the factor's own.

use super::finish::Decode;
use super::integer::Outcome;
use super::limbs::Limbs;
use super::memory::Input;
use super::operation::{CellOp, Number, Term};
use super::params::{Bits, Encoding, Finish, Pass};
use super::real::Real;
use super::scaled::Scaled;
use super::words::add_word;
use omnatomic::scope::{Device, Scope, Workgroup};
use omnatomic::space::{Global, Shared, Space};
use omnatomic::{Atomic, order::Relaxed};

/// Products in `T`, whose cells have `WORDS` words.
pub(super) struct Product<T, const WORDS: usize>(T);

/// Zeros stand for 1.
#[repr(C)]
pub(super) struct Cell<Word, Significand> {
    /// Lowest first.
    exponent: [Word; 2],
    significand: Significand,
}

impl<T: Real, const WORDS: usize> Product<T, WORDS> {
    const SIGNIFICAND: Encoding = Encoding::unsigned(T::BITS);

    /// The words of a [`Cell`], which a subgroup can exchange.
    #[inline(always)]
    fn pack(product: Scaled<T>) -> [u32; WORDS] {
        let mut words = [0; WORDS];
        words[0] = product.exponent.low;
        words[1] = product.exponent.high;
        // An `f32` has only a high word, which takes the low one's place.
        words[2] = product.stored().low;
        words[WORDS - 1] = product.stored().high;
        words
    }

    #[inline(always)]
    fn unpack(words: [u32; WORDS]) -> Scaled<T> {
        let pair = |low, high| Bits { high, low };
        Scaled::of_stored(pair(words[2], words[WORDS - 1]), pair(words[0], words[1]))
    }

    /// The product of `factor` and a cell's significand.
    #[inline(always)]
    fn times_stored<W: Number>(factor: Scaled<T>, significand: W) -> Scaled<T> {
        Scaled::of_stored(significand.narrow(Self::SIGNIFICAND), Bits::narrow(0)).times(factor)
    }
}

#[inline(always)]
fn add_exponent<S: Scope, M: Space>(words: &[Atomic<u32, S, M>; 2], exponent: Bits) {
    let high = exponent
        .high
        .wrapping_add(add_word(&words[0], exponent.low));
    if high != 0 {
        words[1].add(high, Relaxed);
    }
}

/// `$W` is the integer of `$T`'s size.
macro_rules! products {
    ($T:ty, $W:ty, $words:literal) => {
        impl<S: Scope, M: Space> Cell<Atomic<u32, S, M>, Atomic<$W, S, M>> {
            #[inline(always)]
            fn multiply(&self, words: [u32; $words]) {
                type P = Product<$T, $words>;
                let factor = P::unpack(words);
                let before = self.significand.update(Relaxed, Relaxed, |old| {
                    <$W>::widen(P::SIGNIFICAND, P::times_stored(factor, old).stored())
                });
                add_exponent(&self.exponent, P::times_stored(factor, before).exponent);
            }
        }

        impl CellOp for Product<$T, $words> {
            type Value = [u32; $words];
            type Input = Input;
            type Global = Cell<Atomic<u32, Device, Global>, Atomic<$W, Device, Global>>;
            type Shared = Cell<Atomic<u32, Workgroup, Shared>, Atomic<$W, Workgroup, Shared>>;
            const IDENTITY: Self::Value = [0; $words];

            #[inline(always)]
            fn term(
                pass: &Pass,
                _: Limbs,
                values: &[Input],
                _: &[Self::Global],
                at: u32,
                element: u32,
                _: u32,
            ) -> Term<Self::Value> {
                let factor = <$T>::widen(pass.wide, pass.widened(values, at));
                Term {
                    cell: element,
                    value: Self::pack(Scaled::of(factor)),
                }
            }

            #[inline(always)]
            fn combine(a: Self::Value, b: Self::Value) -> Self::Value {
                Self::pack(Self::unpack(a).times(Self::unpack(b)))
            }

            folds_by_subgroup!();

            #[inline(always)]
            fn apply(cells: &[Self::Global], term: Term<Self::Value>) {
                cells[term.cell as usize].multiply(term.value);
            }

            #[inline(always)]
            fn apply_shared(cell: &Self::Shared, value: Self::Value) {
                cell.multiply(value);
            }

            #[inline(always)]
            fn load_shared(cell: &Self::Shared) -> Self::Value {
                let significand = cell.significand.load(Relaxed).narrow(Self::SIGNIFICAND);
                let exponent = Bits {
                    low: cell.exponent[0].load(Relaxed),
                    high: cell.exponent[1].load(Relaxed),
                };
                Self::pack(Scaled::of_stored(significand, exponent))
            }

            #[inline(always)]
            fn clear_shared(cell: &Self::Shared) {
                cell.exponent[0].store(0, Relaxed);
                cell.exponent[1].store(0, Relaxed);
                cell.significand.store(0, Relaxed);
            }
        }
    };
}

products!(f32, u32, 3);
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64Atomics"))]
products!(f64, u64, 4);

impl<T: Real, const WORDS: usize> Decode for Product<T, WORDS> {
    #[inline(always)]
    fn decode(finish: &Finish, _: Limbs, cells: &[u32], n: u32, old: Bits, _: u32) -> Outcome {
        let at = WORDS * n as usize;
        let exponent = Bits {
            low: cells[at],
            high: cells[at + 1],
        };
        let significand = Bits {
            low: cells[at + 2],
            high: cells[at + WORDS - 1],
        };
        let mut product = Scaled::<T>::of_stored(significand, exponent);
        if finish.include != 0 {
            // Multiplying by 1 should change nothing, but would quiet a NaN.
            if exponent.low | exponent.high | significand.low | significand.high == 0 {
                return Outcome::of(old);
            }
            product = product.times(Scaled::of(T::widen(finish.output, old)));
        }
        Outcome::of(product.nearest(finish.output))
    }
}
