//! Sums of one `f32`, `f16` or `bf16` an item, with `i32` or `i64` indices: four items to a load.
//!
//! They are added as `f64`s. The window is the whole output, and the segment starts and ends on a multiple of four items.

use super::fours::{Four, FourValues};
use super::memory::{Input, Word};
use super::operation::{AddF64, CellOp, Term};
use super::params::{NONE, Pass, choice};
use super::tile::{self, Tile};
use omnatomic::workgroup;
use omnatomic_kernel::Invocation;

pub(super) type Sum = <AddF64 as CellOp>::Global;

/// A sum in a tile that has one for every cell of the buffer, and so needs no owners.
pub(super) type TileCell = <AddF64 as CellOp>::Shared;

impl<const CELLS: usize> Tile<AddF64> for [TileCell; CELLS] {
    const HOLDS_EVERY_CELL: bool = true;

    #[inline(always)]
    unsafe fn clear(&self, at: Invocation, _: u32, cells: &[Sum]) {
        let mut cell = at.local as usize;
        while cell < cells.len().min(CELLS) {
            AddF64::clear_shared(&self[cell]);
            cell += at.group_size as usize;
        }
        // SAFETY: the caller's promise.
        unsafe { workgroup::barrier() };
    }

    #[inline(always)]
    fn apply(&self, term: Term<f64>, _: bool, _: &[Sum]) {
        AddF64::apply_shared(&self[term.cell as usize], term.value);
    }

    #[inline(always)]
    unsafe fn flush(&self, at: Invocation, _: u32, cells: &[Sum]) {
        // SAFETY: the caller's promise.
        unsafe { workgroup::barrier() };
        let mut cell = at.local as usize;
        while cell < cells.len().min(CELLS) {
            let sum = AddF64::load_shared(&self[cell]);
            // A cell that is still -0 has nothing to add.
            if sum.to_bits() != AddF64::IDENTITY.to_bits() {
                AddF64::apply(
                    cells,
                    Term {
                        cell: cell as u32,
                        value: sum,
                    },
                );
            }
            cell += at.group_size as usize;
        }
    }
}

/// Four indices, as they lie in memory.
pub(super) trait FourIndices: Copy {
    const BITS: u32;
    /// Their low words. A negative `i32` is past every bin, as the host allows at most 2³¹.
    fn low(self) -> [u32; 4];
    /// 0 unless one needs more than its low word.
    fn above(self) -> u32;
}

impl FourIndices for Four<u32> {
    const BITS: u32 = 32;

    #[inline(always)]
    fn low(self) -> [u32; 4] {
        self.0
    }

    #[inline(always)]
    fn above(self) -> u32 {
        0
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct FourWide(Four<u32>, Four<u32>);

impl FourIndices for FourWide {
    const BITS: u32 = 64;

    #[inline(always)]
    fn low(self) -> [u32; 4] {
        let Self(Four(first), Four(second)) = self;
        [first[0], first[2], second[0], second[2]]
    }

    #[inline(always)]
    fn above(self) -> u32 {
        let Self(Four(first), Four(second)) = self;
        first[1] | first[3] | second[1] | second[3]
    }
}

/// Adds each value of the segment to its cell, by the chosen strategy.
///
/// # Safety
/// The whole workgroup makes this call together.
#[inline(always)]
pub(super) unsafe fn sum<I: FourIndices, V: FourValues, T: Tile<AddF64>>(
    at: Invocation,
    pass: &Pass,
    index: &[Input],
    values: &[V],
    cells: &[Sum],
    record: &[Word],
    header: &[u32],
    fours: &[I],
    tile: &T,
) {
    let (segment, mut rule) = (pass.segment, pass.index);
    rule.bits = I::BITS;
    let chosen = tile::chosen(pass.choice, header);
    // SAFETY: the caller's promise, and the choice is the same for all.
    unsafe { tile.clear(at, chosen, cells) };

    let combine = chosen & choice::COMBINE != 0;
    let asks_for_slots = !T::HOLDS_EVERY_CELL && chosen & choice::TILE != 0;
    let mut n = at.index();
    if !combine && !asks_for_slots && rule.ignored_bin() >= rule.bins {
        n = while_plain(at, pass, values, cells, fours, tile);
    }
    while n < segment.len / 4 {
        let four = fours[(segment.first_index / 4 + n) as usize];
        let (mut bins, mut sums) = (
            four.low(),
            values[(segment.first_value / 4 + n) as usize].widen(),
        );
        let mut k = 0;
        while k < 4 {
            let (mut cell, item) = (bins[0], 4 * n + k);
            if four.above() != 0 || rule.admit(cell) == NONE {
                cell = rule.bin(
                    index,
                    segment.first_index + item,
                    segment.first_position + item,
                    record,
                );
            } else if cell == bins[1] {
                // The next item takes this one along.
                (cell, sums[1]) = (NONE, sums[0] + sums[1]);
            }
            let mut term = Term {
                cell,
                value: sums[0],
            };
            if combine && term.cell != NONE {
                term = AddF64::fold(term);
            }
            if term.cell != NONE {
                tile.apply(term, tile::is_busy(chosen, term.cell, header), cells);
            }
            // Moving them down keeps them in registers, where a subscript would not.
            bins = [bins[1], bins[2], bins[3], NONE];
            sums = [sums[1], sums[2], sums[3], 0.0];
            k += 1;
        }
        n += at.count();
    }
    // SAFETY: as above.
    unsafe { tile.flush(at, chosen, cells) };
}

/// Adds fours with one atomic a value, until it meets one with an index that names no bin. Returns
/// where it stopped. `cargo xtask kernels` counts this loop's instructions.
#[inline(always)]
fn while_plain<I: FourIndices, V: FourValues>(
    at: Invocation,
    pass: &Pass,
    values: &[V],
    cells: &[Sum],
    fours: &[I],
    tile: &impl Tile<AddF64>,
) -> u32 {
    let segment = pass.segment;
    let bins = (pass.index.bins as usize).min(cells.len());
    let mut n = at.index();
    while n < segment.len / 4 {
        let four = fours[(segment.first_index / 4 + n) as usize];
        let sums = values[(segment.first_value / 4 + n) as usize].widen();
        let [a, b, c, d] = four.low();
        let names_a_bin = |index: u32| (index as usize) < bins;
        if !((four.above() == 0)
            & names_a_bin(a)
            & names_a_bin(b)
            & names_a_bin(c)
            & names_a_bin(d))
        {
            break;
        }
        let term = |cell, value| Term { cell, value };
        tile.apply(term(a, sums[0]), false, cells);
        tile.apply(term(b, sums[1]), false, cells);
        tile.apply(term(c, sums[2]), false, cells);
        tile.apply(term(d, sums[3]), false, cells);
        n += at.count();
    }
    n
}
