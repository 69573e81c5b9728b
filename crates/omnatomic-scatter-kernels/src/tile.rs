//! Tiles: cells in workgroup memory that stand in for those of the buffer, and are flushed once.

use super::operation::{CellOp, Term};
use super::params::{NONE, choice, header};
use omnatomic::{Atomic, order::Relaxed, scope::Workgroup, space::Shared, workgroup};
use omnatomic_kernel::Invocation;

pub(super) type SharedWord = Atomic<u32, Workgroup, Shared>;

/// What lies between a kernel's terms and the cells in the buffer.
pub(super) trait Tile<O: CellOp> {
    const HOLDS_EVERY_CELL: bool = false;

    /// # Safety
    /// The whole workgroup makes this call together, with one choice.
    #[inline(always)]
    unsafe fn clear(&self, _: Invocation, _chosen: u32, _cells: &[O::Global]) {}

    /// `busy` says whether the term's bin may ask for a slot.
    fn apply(&self, term: Term<O::Value>, busy: bool, cells: &[O::Global]);

    /// # Safety
    /// As for [`Self::clear`].
    #[inline(always)]
    unsafe fn flush(&self, _: Invocation, _chosen: u32, _cells: &[O::Global]) {}
}

/// For a device that has 64-bit atomics in buffers only.
#[cfg(not(target_arch = "nvptx64"))]
pub(super) struct NoTile;

#[cfg(not(target_arch = "nvptx64"))]
impl<O: CellOp> Tile<O> for NoTile {
    #[inline(always)]
    fn apply(&self, term: Term<O::Value>, _: bool, cells: &[O::Global]) {
        O::apply(cells, term);
    }
}

/// The first cell to ask for a slot keeps it, and one that finds its slot taken goes to the buffer.
#[repr(C)]
pub(super) struct Slot<C> {
    /// The cell that it stands for, or [`NONE`].
    owner: SharedWord,
    cell: C,
}

impl<O: CellOp, const SLOTS: usize> Tile<O> for [Slot<O::Shared>; SLOTS] {
    #[inline(always)]
    unsafe fn clear(&self, at: Invocation, chosen: u32, _: &[O::Global]) {
        if chosen & choice::TILE != 0 {
            let mut slot = at.local as usize;
            while slot < SLOTS {
                self[slot].owner.store(NONE, Relaxed);
                O::clear_shared(&self[slot].cell);
                slot += at.group_size as usize;
            }
            // SAFETY: the caller's promise.
            unsafe { workgroup::barrier() };
        }
    }

    #[inline(always)]
    fn apply(&self, term: Term<O::Value>, busy: bool, cells: &[O::Global]) {
        // The first `SLOTS` cells never collide, and cells a multiple of it apart seldom do.
        let slot = term.cell.wrapping_add(hash(term.cell / SLOTS as u32) >> 16) as usize % SLOTS;
        if busy && claim(&self[slot].owner, term.cell) {
            O::apply_shared(&self[slot].cell, term.value);
        } else {
            O::apply(cells, term);
        }
    }

    #[inline(always)]
    unsafe fn flush(&self, at: Invocation, chosen: u32, cells: &[O::Global]) {
        if chosen & choice::TILE != 0 {
            // SAFETY: the caller's promise.
            unsafe { workgroup::barrier() };
            let mut slot = at.local as usize;
            while slot < SLOTS {
                let cell = self[slot].owner.load(Relaxed);
                if cell != NONE {
                    let value = O::load_shared(&self[slot].cell);
                    O::apply(cells, Term { cell, value });
                }
                slot += at.group_size as usize;
            }
        }
    }
}

/// Spreads numbers over the top bits.
#[inline(always)]
pub(super) fn hash(number: u32) -> u32 {
    number.wrapping_mul(0x9e37_79b1)
}

/// A bin's bit in the filter of busy bins.
#[inline(always)]
pub(super) fn filter_bit(bin: u32) -> u32 {
    hash(bin) >> const { 32 - (32 * header::BUSY_WORDS).ilog2() }
}

/// The host's choice, and the survey's if there was one.
#[inline(always)]
pub(super) fn chosen(by_host: u32, header: &[u32]) -> u32 {
    if by_host & choice::SURVEYED != 0 {
        by_host | header[header::CHOICE]
    } else {
        by_host
    }
}

/// Whether the cells of `bin` may ask for slots.
#[inline(always)]
pub(super) fn is_busy(chosen: u32, bin: u32, header: &[u32]) -> bool {
    let bit = filter_bit(bin);
    chosen & choice::TILE != 0
        && (chosen & choice::EVERY_BIN != 0
            || header[header::BUSY + bit as usize / 32] >> (bit % 32) & 1 != 0)
}

/// Whether a slot is `cell`'s, now that it has asked.
#[inline(always)]
pub(super) fn claim(owner: &SharedWord, cell: u32) -> bool {
    match owner.load(Relaxed) {
        NONE => match owner.compare_exchange(NONE, cell, Relaxed, Relaxed) {
            Ok(_) => true,
            Err(winner) => winner == cell,
        },
        holder => holder == cell,
    }
}
