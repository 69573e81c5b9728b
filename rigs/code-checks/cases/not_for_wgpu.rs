// `cargo xtask starters` appends these to the kernel of the wgpu starter.

use omnatomic::{Locked, order::Acquire, scope::Workgroup, space::Shared};

omnatomic_kernel::kernel! {
    pub fn locks<64>(_at: Invocation, cells: &[Locked<u32>]) {
        cells[0].add(1);
    }

    pub fn fences<64>(_at: Invocation, cells: &[Atomic<u32>]) {
        let seen = cells[0].load(Relaxed);
        omnatomic::fence(Acquire, omnatomic::scope::Device);
        cells[1].add(seen, Relaxed);
    }

    pub fn sized_at_launch<64>(at: Invocation, out: &mut u32)
    dynamic_shared(tile: [Atomic<u32, Workgroup, Shared>]) {
        *out = tile[at.local as usize].swap(1, Relaxed);
    }

    pub fn takes_an_array<64>(_at: Invocation, terms: [u32; 3], out: &mut u32) {
        *out = terms[0] + terms[1] + terms[2];
    }

    pub fn has_a_barrier<64>(at: Invocation, out: &[Atomic<u32>])
    shared(tile: [Atomic<u32, Workgroup, Shared>; 64]) {
        tile[at.local as usize].store(at.local, Relaxed);
        // SAFETY: every invocation reaches it.
        unsafe { omnatomic::workgroup::barrier() };
        out[0].add(tile[63].load(Relaxed), Relaxed);
    }
}

#[cfg(not(omnatomic_wgpu))]
omnatomic_kernel::kernel! {
    pub fn left_out<64>(_at: Invocation, cells: &[Locked<u32>]) {
        cells[0].add(1);
    }
}
