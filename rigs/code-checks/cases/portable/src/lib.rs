//! Shapes that users write and the conformance suite does not, which `cargo xtask portable` builds
//! for each GPU target. They are only compiled.

#![no_std]
#![allow(unexpected_cfgs)]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]

pub mod vectors;

use omnatomic::order::*;
use omnatomic::*;
use omnatomic_kernel::kernel;

#[repr(C)]
pub struct Totals {
    tint: AtomicSum<glam::Vec4>,
    force: AtomicSum<glam::Vec3>,
    count: Atomic<u32>,
    lowest: Atomic<i32>,
    peak: Atomic<f32>,
}

#[derive(Clone, Copy)]
pub struct Id(u32);

// SAFETY: a plain `u32`.
unsafe impl Value for Id {
    type Repr = u32;
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Body {
    mass: f32,
    force: glam::Vec3,
    hits: i32,
    sides: [[i32; 2]; 2],
}

kernel! {
    pub fn struct_fields<64>(at: Invocation, x: f32, totals: &[Totals]) {
        let totals = &totals[at.group as usize];
        totals.lowest.min(totals.count.fetch_inc(Relaxed) as i32, Relaxed);
        totals.peak.max(x, AcqRel);
        totals.force.add(glam::Vec3::splat(x), Relaxed);
        totals.tint.sub(totals.tint.load(Acquire), Release);
    }

    pub fn user_value<64>(_at: Invocation, step: u32, ids: &[Atomic<Id>]) {
        ids[1].store(ids[0].update(Relaxed, Relaxed, |id| Id(id.0 + step)), Relaxed);
    }

    pub fn opencl_port<64>(_at: Invocation, x: u32, cells: &[Atomic<u32>], flags: &[opencl::AtomicFlag]) {
        let mut expected = opencl::atom_inc(&cells[0]);
        if !opencl::atomic_compare_exchange_strong_explicit(&cells[1], &mut expected, x, AcqRel, Acquire)
            && opencl::atomic_flag_test_and_set_explicit(&flags[0], Acquire)
        {
            opencl::atomic_fetch_add_explicit(&cells[2], expected, Release);
        }
    }

    pub fn lock_with_captures<64>(at: Invocation, x: u32, bounds: &[Locked<[u32; 3]>], out: &mut u32) {
        let (index, mut seen) = (at.index(), 0);
        let sum = bounds[0].with(|value| {
            seen = value[0];
            value[1] += x * index;
            value[2]
        });
        *out = seen + sum;
    }

    pub fn shared_arrays<64>(at: Invocation, x: u32, out: &mut u32) shared(bins: [Atomic<u32, scope::Workgroup, space::Shared>; 8]) {
        let key = at.local as usize % 8;
        aggregate::add(bins, key, x);
        *out = aggregate::ticket(bins, key) + aggregate::reserve(bins, key, x);
    }

    pub fn array_fold<64>(at: Invocation, x: f32, sums: &[AtomicSum<[f32; 2]>]) {
        let sum = &sums[0];
        aggregate::fold(at.local % 4, [x, 1.0], |a, b| [a[0] * b[0], a[1] + b[1]], move |total| sum.add(total, Relaxed));
    }

    pub fn shared_sync<64>(at: Invocation, x: u32, out: &mut u32)
    shared(
        gates: [sync::Latch<scope::Workgroup, space::Shared>; 1],
        meetings: [sync::Barrier<scope::Workgroup, space::Shared>; 1],
        permits: [sync::Semaphore<scope::Workgroup, space::Shared>; 1],
        lanes: [Atomic<f32, scope::Workgroup, space::Shared>; 1],
    ) {
        gates[0].reset(x);
        meetings[0].reset(x);
        permits[0].reset(x);
        gates[0].arrive_and_wait(1);
        meetings[0].arrive_and_wait();
        permits[0].acquire();
        permits[0].release(1);
        let seen = subgroup::reduce(op::Max, lanes[0].wait(0.0, Acquire)) as u32;
        let votes = subgroup::ballot(seen > at.local);
        *out = subgroup::scan(op::Add, subgroup::reduce(op::Or, seen)) + subgroup::shuffle(votes.count_below(x), subgroup::size() - 1);
        if let Some(lane) = votes.last() {
            *out += lane;
        }
    }

    pub fn lock_decides<64>(_at: Invocation, x: u32, slots: &[Locked<u32>], out: &mut u32) {
        if slots[0].with(move |value| { *value += x; *value > 9 }) {
            *out = match slots[1].compare_exchange(0, x) { Ok(_) => 0, Err(seen) => seen };
        }
    }

    pub fn widened<64>(_at: Invocation, x: u32, cells: &[Atomic<u32, scope::Device, space::Global>])
    shared(own: [Atomic<u32, scope::Workgroup, space::Shared>; 2]) {
        fn count(cell: &Atomic<u32>, all: &[Atomic<u32>]) {
            all[1].add(cell.bit_set(3, Relaxed) as u32, Relaxed);
        }
        own[1].store(x, Relaxed);
        count(own[1].widen(), cells.widen());
    }

    pub fn indexed_fields<64>(at: Invocation, x: i32, bodies: &[View<Body>], bounds: &[AtomicSum<[i32; 3]>]) {
        let hits = field!(bodies[0], Body, sides[at.local as usize % 2][1]).fetch_neg(Relaxed);
        bounds[0].max([hits, x, 0], Relaxed);
    }

    #[cfg(any(feature = "native-bounds", not(target_feature = "AtomicFloat32AddEXT")))]
    pub fn vector_bounds<64>(_at: Invocation, x: f32, bounds: &[AtomicSum<glam::Vec3>]) {
        bounds[0].min(glam::Vec3::splat(x), Relaxed);
    }

    pub fn integer_views<64>(_at: Invocation, x: i32, bodies: &[View<Body>], own: &mut i32) {
        Atomic::from_mut(own).max(field!(bodies[0], Body, hits).fetch_sub(x, Relaxed), Relaxed);
    }

    #[cfg(any(feature = "plain-floats", feature = "float-field"))]
    pub fn float_views<64>(_at: Invocation, x: f32, bodies: &[View<Body>], own: &mut f32) {
        field!(bodies[0], Body, force).add(glam::Vec3::X, Relaxed);
        AtomicSum::from_mut(own).add(field!(bodies[1], Body, mass).fetch_add(x, Relaxed), Relaxed);
    }
}

#[cfg(feature = "moved-cell")]
pub struct Holder<C>(Option<C>);

kernel! {
    /// Its arguments have the names that an entry point might use itself.
    pub fn plain_names<64>(at: Invocation, params: u32, body: &[u32], groups: &mut u32, bytes: &[u32]) {
        *groups = body[at.local as usize] + bytes[params as usize];
    }

    pub fn own_cells<64>(_at: Invocation, x: u32, own: &mut Totals) {
        own.count.store(x, Relaxed);
    }

    #[cfg(feature = "moved-cell")]
    pub fn moved_cell<64>(_at: Invocation, _x: u32, own: &mut Holder<Atomic<u32, scope::Device, space::Global>>) {
        own.0.take();
    }
}

#[allow(unused)]
fn refused_on_spirv(cell: &Atomic<u32>, float: &mut f32) {
    #[cfg(feature = "seq-cst")]
    cell.add(1, SeqCst);
    #[cfg(feature = "system-scope")]
    fence(AcqRel, scope::System);
    #[cfg(feature = "run-time-ordering")]
    cell.add(1, core::sync::atomic::Ordering::Relaxed);
    #[cfg(feature = "byte-cell")]
    Atomic::new(0_u8);
    #[cfg(feature = "wide-cell")]
    Atomic::new(0_u64);
    #[cfg(feature = "float-from-mut")]
    Atomic::from_mut(float);
    #[cfg(feature = "opencl-default")]
    opencl::atomic_load(cell);
}
