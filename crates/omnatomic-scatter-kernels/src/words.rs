//! Totals of 96 bits that need only 32-bit integer atomics: an add that wraps a word carries into the next.
//!
//! They hold integers that 64-bit cells cannot, and floats on a device that has no `f64` add. Floats take
//! two passes. The first finds each element's greatest exponent, its *scale*. The second adds the values
//! in fixed point, with 62 bits below that. So a value loses under 2^-62 of the greatest, in any order.

use super::bits::SIGN;
use super::limbs::Limbs;
use super::memory::{Input, Word};
use super::operation::{CellOp, GreatestU32, Term};
use super::params::{Bits, NONE, Pass};
use super::quad::Quad;
use super::tile::SharedWord;
use omnatomic::order::Relaxed;
use omnatomic::{Atomic, scope::Scope, space::Space};

/// The bits of a fixed-point total below the leading bit of its greatest value.
pub(super) const FRACTION_BITS: u32 = 62;

/// An element's cell.
#[repr(C)]
pub(super) struct Words {
    /// Lowest first.
    total: [Word; 3],
    /// For floats. It stays 0 while there is nothing but -0.
    scale: Word,
}

/// The `n`th cell's total.
#[inline(always)]
pub(super) fn total(cells: &[u32], n: u32, is_signed: bool) -> Quad {
    let at = 4 * n as usize;
    let top = cells[at + 2];
    let above = if is_signed {
        Bits::narrow(top).sign_mask()
    } else {
        0
    };
    Quad([cells[at], cells[at + 1], top, above])
}

#[inline(always)]
fn add<S: Scope, M: Space>(total: &[Atomic<u32, S, M>; 3], value: [u32; 3]) {
    let carry = add_word(&total[0], value[0]);
    let middle = value[1].wrapping_add(carry);
    let carry = add_word(&total[1], middle) + if middle < carry { 1 } else { 0 };
    let top = value[2].wrapping_add(carry);
    if top != 0 {
        total[2].add(top, Relaxed);
    }
}

/// Returns the carry.
#[inline(always)]
pub(super) fn add_word<S: Scope, M: Space>(word: &Atomic<u32, S, M>, value: u32) -> u32 {
    if value != 0 && word.fetch_add(value, Relaxed) > !value {
        1
    } else {
        0
    }
}

/// Adds integers, or floats whose scales have been found.
pub(super) struct AddWords<const FLOATS: bool>;

impl<const FLOATS: bool> CellOp for AddWords<FLOATS> {
    type Value = [u32; 3];
    type Input = Input;
    type Global = Words;
    type Shared = [SharedWord; 3];
    const IDENTITY: [u32; 3] = [0, 0, 0];

    #[inline(always)]
    fn term(
        pass: &Pass,
        _: Limbs,
        values: &[Input],
        cells: &[Words],
        at: u32,
        element: u32,
        _: u32,
    ) -> Term<[u32; 3]> {
        let value = pass.value.load(values, at);
        let Quad([a, b, c, _]) = if const { FLOATS } {
            fixed_point(pass, value, cells[element as usize].scale.load(Relaxed))
        } else {
            pass.value.quad(value)
        };
        Term {
            cell: if a | b | c == 0 { NONE } else { element },
            value: [a, b, c],
        }
    }

    #[inline(always)]
    fn combine(a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
        let Quad(sum) = Quad([a[0], a[1], a[2], 0]).plus(Quad([b[0], b[1], b[2], 0]));
        [sum[0], sum[1], sum[2]]
    }

    folds_by_subgroup!();

    #[inline(always)]
    fn apply(cells: &[Words], term: Term<[u32; 3]>) {
        add(&cells[term.cell as usize].total, term.value);
    }

    #[inline(always)]
    fn apply_shared(cell: &Self::Shared, value: [u32; 3]) {
        add(cell, value);
    }

    #[inline(always)]
    fn load_shared(cell: &Self::Shared) -> [u32; 3] {
        [
            cell[0].load(Relaxed),
            cell[1].load(Relaxed),
            cell[2].load(Relaxed),
        ]
    }

    #[inline(always)]
    fn clear_shared(cell: &Self::Shared) {
        cell[0].store(0, Relaxed);
        cell[1].store(0, Relaxed);
        cell[2].store(0, Relaxed);
    }
}

/// Where there is an infinity or a NaN, the two lower words count +∞ and -∞ instead.
#[inline(always)]
fn fixed_point(pass: &Pass, value: Bits, scale: u32) -> Quad {
    let encoding = pass.value;
    if scale > 2 * encoding.bias() as u32 {
        let infinities = encoding.infinities(value);
        return Quad([infinities & 1, infinities >> 1, 0, 0]);
    }
    let significand = encoding.significand(value);
    let own_scale = encoding.scale(value);
    let leading_bit = 96 + encoding.exponent_shift();
    let shift = leading_bit - FRACTION_BITS + (scale.max(own_scale) - own_scale);
    let magnitude = Quad([0, 0, significand.low, significand.high]).shifted_right(shift);
    magnitude.negated(value.sign_mask())
}

/// The first pass over floats.
pub(super) struct FindScales;

impl CellOp for FindScales {
    type Value = u32;
    type Input = Input;
    type Global = Words;
    type Shared = SharedWord;
    const IDENTITY: u32 = 0;

    #[inline(always)]
    fn term(
        pass: &Pass,
        _: Limbs,
        values: &[Input],
        cells: &[Words],
        at: u32,
        element: u32,
        _: u32,
    ) -> Term<u32> {
        let value = pass.value.load(values, at);
        let scale = pass.value.scale(value);
        // Few values raise their element's scale, and the load spares the others an atomic.
        let raises =
            value != Bits::narrow(SIGN) && scale > cells[element as usize].scale.load(Relaxed);
        Term {
            cell: if raises { element } else { NONE },
            value: scale,
        }
    }

    #[inline(always)]
    fn combine(a: u32, b: u32) -> u32 {
        GreatestU32::combine(a, b)
    }

    folds_by_subgroup!();

    #[inline(always)]
    fn apply(cells: &[Words], term: Term<u32>) {
        cells[term.cell as usize].scale.max(term.value, Relaxed);
    }

    #[inline(always)]
    fn apply_shared(cell: &SharedWord, value: u32) {
        GreatestU32::apply_shared(cell, value);
    }

    #[inline(always)]
    fn load_shared(cell: &SharedWord) -> u32 {
        GreatestU32::load_shared(cell)
    }

    #[inline(always)]
    fn clear_shared(cell: &SharedWord) {
        GreatestU32::clear_shared(cell);
    }
}
