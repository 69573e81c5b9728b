//! A small kernel for each form that `kernel!` takes.

use omnatomic::order::Relaxed;
use omnatomic::scope::Workgroup;
use omnatomic::space::Shared;
use omnatomic::{Atomic, Locked, workgroup};
use omnatomic_kernel::kernel;

/// The size of a matrix.
#[derive(Clone, Copy)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Size {
    /// Its columns.
    pub width: u32,
    /// Its rows.
    pub height: u32,
}

/// Two numbers that change together.
#[derive(Clone, Copy)]
#[cfg_attr(
    any(unix, windows),
    derive(Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)
)]
#[repr(C)]
pub struct Slot {
    /// How many values came.
    pub count: u32,
    /// Their sum.
    pub sum: u32,
}

kernel! {
    /// Generic, in two dimensions: transposes a matrix, a tile to each workgroup.
    pub fn transpose<16, 8>(at: Invocation, size: Size, from: &[T], to: &[Atomic<T>])
    shared(tile: [Atomic<T, Workgroup, Shared>; 128])
    for<T> [transpose_i32<i32>, transpose_f32<f32>] {
        let [x, y, _] = at.position();
        if x < size.width && y < size.height {
            tile[at.local as usize].store(from[(y * size.width + x) as usize], Relaxed);
        }
        // SAFETY: no invocation returns before it.
        unsafe { workgroup::barrier() };
        // Neighbours now go down a column, so that they write to neighbouring addresses.
        let ([left, top, _], column, row) = (at.group_position(), at.local / 8, at.local % 8);
        let (x, y) = (16 * left + column, 8 * top + row);
        if x < size.width && y < size.height {
            to[(x * size.height + y) as usize].store(tile[(16 * row + column) as usize].load(Relaxed), Relaxed);
        }
    }

    /// No parameters, in three dimensions: each point of the grid writes its own position.
    pub fn positions<4, 3, 2>(at: Invocation, point: &mut [u32; 3]) {
        *point = at.position();
    }

    /// A plain slice: each invocation fills its part of `squares`, which is as long as `values`.
    pub fn square<32>(at: Invocation, values: &[u32], squares: &mut [u32]) {
        let (start, mut n) = (at.part(values.len()).start, 0);
        while n < squares.len() {
            squares[n] = values[start + n] * values[start + n];
            n += 1;
        }
    }

    /// A buffer that the host knows by the same type: tallies each value in the slot of its remainder.
    pub fn tally<32>(at: Invocation, values: &[u32], slots: &[Locked<Slot>]) {
        if (at.index() as usize) < values.len() {
            let value = values[at.index() as usize];
            slots[value as usize % slots.len()].with(|slot| {
                *slot = Slot { count: slot.count + 1, sum: slot.sum + value };
            });
        }
    }

    /// Workgroup memory sized at launch, and launch bounds: counts each value from `least` on in the bin
    /// of its remainder, and all the lesser ones in the last of `counts`.
    pub fn remainders<64>(at: Invocation, least: u32, values: &[u32], counts: &[Atomic<u32>])
    shared(lesser: [Atomic<u32, Workgroup, Shared>; 1])
    dynamic_shared(bins: [Atomic<u32, Workgroup, Shared>])
    launch_bounds(2) {
        let mut bin = at.local as usize;
        while bin < bins.len() {
            bins[bin].store(0, Relaxed);
            bin += at.group_size as usize;
        }
        if at.local == 0 {
            lesser[0].store(0, Relaxed);
        }
        // SAFETY: no invocation returns before it.
        unsafe { workgroup::barrier() };
        if (at.index() as usize) < values.len() {
            let value = values[at.index() as usize];
            if value < least {
                lesser[0].add(1, Relaxed);
            } else {
                bins[value as usize % bins.len()].add(1, Relaxed);
            }
        }
        // SAFETY: as above.
        unsafe { workgroup::barrier() };
        bin = at.local as usize;
        while bin < bins.len() {
            counts[bin].add(bins[bin].load(Relaxed), Relaxed);
            bin += at.group_size as usize;
        }
        if at.local == 0 {
            counts[bins.len()].add(lesser[0].load(Relaxed), Relaxed);
        }
    }
}
