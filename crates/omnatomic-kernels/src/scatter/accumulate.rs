//! The strategies: one atomic a value, one a subgroup, one a workgroup, or one for four values.

use super::bits::Word;
use super::operation::{Operation, Term};
use super::{NONE, Pass};
use crate::Invocation;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, AtomicSum, aggregate, order::Relaxed, workgroup};

/// Where the segment's `n`th value goes.
#[derive(Clone, Copy)]
struct Target {
    /// Within the window, or [`NONE`].
    element: u32,
    /// The item's place in the whole input.
    position: u32,
}

/// `fault` keeps the complement of the first position whose index names no bin.
#[inline(always)]
fn target(pass: &Pass, n: u32, index: &[u32], fault: &[Word]) -> Target {
    let (segment, window) = (pass.segment, pass.window);
    let flat = n + segment.first_column;
    let item = if pass.width == 1 {
        flat
    } else {
        flat / pass.width
    };
    let (bin, position) = (
        pass.index.bin(index, segment.first_index + item),
        segment.first_position + item,
    );
    if bin >= pass.bins {
        fault[0].max(!position, Relaxed);
    }
    // What lies before the window wraps to far past it.
    let (row, column) = (bin.wrapping_sub(window.first_bin), flat - item * pass.width);
    let element = row
        .wrapping_mul(pass.width)
        .wrapping_add(column)
        .wrapping_sub(window.first_column);
    Target {
        element: if row < window.bins && element < window.len {
            element
        } else {
            NONE
        },
        position,
    }
}

/// A term of the `n`th value. When aggregating, one lane gets those of all that share its cell.
#[inline(always)]
fn term<O: Operation>(
    pass: &Pass,
    values: &[u32],
    n: u32,
    element: u32,
    nth: u32,
) -> Term<O::Value> {
    let mut term = O::term(pass, values, pass.segment.first_value + n, element, nth);
    if pass.aggregate != 0 && term.cell != NONE {
        let cell = term.cell;
        term.cell = NONE;
        aggregate::fold(cell, term.value, O::combine, |value| {
            term = Term { cell, value }
        });
    }
    term
}

/// Applies each term to its cell in the buffer.
#[inline(always)]
pub(super) fn direct<O: Operation>(
    at: Invocation,
    pass: &Pass,
    index: &[u32],
    values: &[u32],
    cells: &[O::Global],
    fault: &[Word],
) {
    let mut n = at.index();
    while n < pass.segment.len {
        let (element, mut nth) = (target(pass, n, index, fault).element, 0);
        while element != NONE && nth < O::terms(pass) {
            let term = term::<O>(pass, values, n, element, nth);
            if term.cell != NONE {
                O::apply(&cells[term.cell as usize], term.value);
            }
            nth += 1;
        }
        n += at.count();
    }
}

/// The cell that a slot of a tile stands for, or [`NONE`].
pub(super) type Owner = Atomic<u32, Workgroup, Shared>;

/// Applies terms to a tile in workgroup memory, and the tile to the buffer at the end.
///
/// The first cell to ask for a slot keeps it, and a cell that finds its slot taken goes straight to
/// the buffer. So a small output fits whole, and in a large one the busy cells, which tend to come
/// first, are the ones absorbed.
///
/// # Safety
/// The whole workgroup makes this call together.
#[inline(always)]
#[allow(
    clippy::too_many_arguments,
    reason = "rust-gpu cannot put slices in a struct"
)]
pub(super) unsafe fn tiled<O: Operation, const SLOTS: usize>(
    at: Invocation,
    pass: &Pass,
    index: &[u32],
    values: &[u32],
    cells: &[O::Global],
    fault: &[Word],
    owners: &[Owner; SLOTS],
    tile: &[O::Shared; SLOTS],
) {
    let mut slot = at.local as usize;
    while slot < SLOTS {
        owners[slot].store(NONE, Relaxed);
        O::clear_shared(&tile[slot]);
        slot += at.group_size as usize;
    }
    // SAFETY: the caller's promise.
    unsafe { workgroup::barrier() };

    let mut n = at.index();
    while n < pass.segment.len {
        let (element, mut nth) = (target(pass, n, index, fault).element, 0);
        while element != NONE && nth < O::terms(pass) {
            let Term { cell, value } = term::<O>(pass, values, n, element, nth);
            if cell != NONE {
                // The first `SLOTS` cells never collide, and cells a multiple of it apart seldom do.
                let slot = cell.wrapping_add((cell / SLOTS as u32).wrapping_mul(0x9e37_79b1) >> 16)
                    as usize
                    % SLOTS;
                if claim(&owners[slot], cell) {
                    O::apply_shared(&tile[slot], value);
                } else {
                    O::apply(&cells[cell as usize], value);
                }
            }
            nth += 1;
        }
        n += at.count();
    }

    // SAFETY: the caller's promise.
    unsafe { workgroup::barrier() };
    let mut slot = at.local as usize;
    while slot < SLOTS {
        let cell = owners[slot].load(Relaxed);
        if cell != NONE {
            O::apply(&cells[cell as usize], O::load_shared(&tile[slot]));
        }
        slot += at.group_size as usize;
    }
}

#[inline(always)]
fn claim(owner: &Owner, cell: u32) -> bool {
    match owner.load(Relaxed) {
        NONE => match owner.compare_exchange(NONE, cell, Relaxed, Relaxed) {
            Ok(_) => true,
            Err(winner) => winner == cell,
        },
        holder => holder == cell,
    }
}

/// Tells the compiler that one instruction can reach all four lanes.
#[repr(C, align(16))]
pub(super) struct Aligned<T>(T);

pub(super) type FourSums = Aligned<AtomicSum<[f32; 4], Device, Global>>;

/// Adds four columns at a time. The pass counts values, columns and elements in fours.
#[inline(always)]
pub(super) fn vectors(
    at: Invocation,
    pass: &Pass,
    index: &[u32],
    values: &[Aligned<[f32; 4]>],
    cells: &[FourSums],
    fault: &[Word],
) {
    let mut n = at.index();
    while n < pass.segment.len {
        let element = target(pass, n, index, fault).element;
        if element != NONE {
            cells[element as usize]
                .0
                .add(values[(pass.segment.first_value + n) as usize].0, Relaxed);
        }
        n += at.count();
    }
}

/// Given the winning `keys`, keeps the complement of the first position that has each.
#[inline(always)]
pub(super) fn winners(
    at: Invocation,
    pass: &Pass,
    index: &[u32],
    values: &[u32],
    keys: &[u32],
    positions: &[Word],
    fault: &[Word],
) {
    let mut n = at.index();
    while n < pass.segment.len {
        let Target { element, position } = target(pass, n, index, fault);
        if element != NONE {
            let key = pass.ranking.key(
                pass.value,
                pass.value.load(values, pass.segment.first_value + n),
            );
            let best = pass.value.key_cell().load(keys, element);
            if key.high == best.high && (pass.value.bits < 64 || key.low == best.low) {
                positions[element as usize].max(!position, Relaxed);
            }
        }
        n += at.count();
    }
}
