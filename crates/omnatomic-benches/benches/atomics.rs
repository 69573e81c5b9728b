//! `cargo bench -p omnatomic-benches`: each operation beside `core`, portable-atomic and
//! atomic_float. A sample is [`BATCH`] operations on one cell, so a time in µs reads as ns each.

use std::hint::black_box;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use core_affinity::CoreId;
use divan::Bencher;

const BATCH: usize = 1000;

/// Keeps a cell's cache line to itself.
#[repr(align(128))]
struct Alone<T>(T);

thread_local! {
    /// Gives each thread a core of its own. Left alone, two may share one and never contend.
    static PINNED: () = {
        static CORES: LazyLock<Vec<CoreId>> = LazyLock::new(|| core_affinity::get_core_ids().unwrap_or_default());
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        CORES.get(NEXT.fetch_add(1, Relaxed)).copied().map(core_affinity::set_for_current);
    };
}

/// Times `f` on seeded operands of both signs, from -1000 to 1000.
fn run<C: Sync, T: Copy + Sync, R>(
    bencher: Bencher,
    cell: C,
    operand: impl Fn(f64) -> T,
    f: impl Fn(&C, T) -> R + Sync,
) {
    let mut rng = fastrand::Rng::with_seed(1);
    let operands: Vec<_> = (0..BATCH)
        .map(|_| operand(2000.0 * rng.f64() - 1000.0))
        .collect();
    let cell = Alone(cell);
    bencher.bench(|| {
        PINNED.with(|()| ());
        let cell = black_box(&cell);
        for &x in &operands {
            black_box(f(&cell.0, x));
        }
    });
}

/// Groups of one benchmark for each library, from our call and theirs.
/// Threads need long samples to overlap.
macro_rules! groups {
    ($threads:literal: $($group:ident $ty:ident [$($peer:ident $cell:ty),*] |$c:ident, $x:ident| $ours:expr, $theirs:expr;)*) => {$(
        #[divan::bench_group(threads = $threads, sample_count = if $threads == 1 { 400 } else { 40 }, sample_size = if $threads == 1 { 20 } else { 500 })]
        mod $group {
            use super::*;

            #[divan::bench]
            fn omnatomic(bencher: Bencher) {
                run(bencher, ::omnatomic::Atomic::new(1 as $ty), |x| x as $ty, |$c, $x| $ours);
            }

            $(#[divan::bench]
            fn $peer(bencher: Bencher) {
                run(bencher, <$cell>::new(1 as $ty), |x| x as $ty, |$c, $x| $theirs);
            })*
        }
    )*};
}

macro_rules! integers {
    ($threads:literal, $ty:ident $cell:ident: $($group:ident |$c:ident, $x:ident| $ours:expr, $theirs:expr;)*) => {
        groups! { $threads: $($group $ty [core std::sync::atomic::$cell, portable_atomic ::portable_atomic::$cell] |$c, $x| $ours, $theirs;)* }
    };
}

macro_rules! floats {
    ($threads:literal, $ty:ident $cell:ident: $($group:ident |$c:ident, $x:ident| $ours:expr, $theirs:expr;)*) => {
        groups! { $threads: $($group $ty [atomic_float ::atomic_float::$cell, portable_atomic ::portable_atomic::$cell] |$c, $x| $ours, $theirs;)* }
    };
}

mod uncontended {
    use super::*;

    macro_rules! integer_types {
        ($($module:ident $ty:ident $cell:ident)*) => {$(mod $module {
            use super::*;

            integers! { 1, $ty $cell:
                load |c, _x| c.load(Relaxed), c.load(Relaxed);
                store |c, x| c.store(x, Relaxed), c.store(x, Relaxed);
                swap |c, x| c.swap(x, Relaxed), c.swap(x, Relaxed);
                compare_exchange |c, x| c.compare_exchange(1, x | 1, Relaxed, Relaxed), c.compare_exchange(1, x | 1, Relaxed, Relaxed);
                add |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
                fetch_add |c, x| c.fetch_add(x, Relaxed), c.fetch_add(x, Relaxed);
                fetch_sub |c, x| c.fetch_sub(x, Relaxed), c.fetch_sub(x, Relaxed);
                or |c, x| c.or(x, Relaxed), _ = c.fetch_or(x, Relaxed);
                fetch_xor |c, x| c.fetch_xor(x, Relaxed), c.fetch_xor(x, Relaxed);
                fetch_nand |c, x| c.fetch_nand(x, Relaxed), c.fetch_nand(x, Relaxed);
                max |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
                fetch_min |c, x| c.fetch_min(x, Relaxed), c.fetch_min(x, Relaxed);
            }
        })*};
    }

    integer_types!(of_u8 u8 AtomicU8 of_u32 u32 AtomicU32 of_i64 i64 AtomicI64);

    /// On x86-64 it needs `RUSTFLAGS=-Ctarget-feature=+cmpxchg16b`.
    #[cfg(any(target_arch = "aarch64", target_feature = "cmpxchg16b"))]
    mod of_i128 {
        use super::*;

        macro_rules! wide {
            ($($group:ident |$c:ident, $x:ident| $call:expr;)*) => {
                groups! { 1: $($group i128 [portable_atomic ::portable_atomic::AtomicI128] |$c, $x| $call, $call;)* }
            };
        }

        wide! {
            load |c, _x| c.load(Relaxed);
            store |c, x| c.store(x, Relaxed);
            swap |c, x| c.swap(x, Relaxed);
            compare_exchange |c, x| c.compare_exchange(1, x | 1, Relaxed, Relaxed);
            fetch_add |c, x| c.fetch_add(x, Relaxed);
            fetch_max |c, x| c.fetch_max(x, Relaxed);
        }
    }

    macro_rules! float_types {
        ($($module:ident $ty:ident $cell:ident)*) => {$(mod $module {
            use super::*;

            floats! { 1, $ty $cell:
                swap |c, x| c.swap(x, Relaxed), c.swap(x, Relaxed);
                add |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
                fetch_add |c, x| c.fetch_add(x, Relaxed), c.fetch_add(x, Relaxed);
                fetch_sub |c, x| c.fetch_sub(x, Relaxed), c.fetch_sub(x, Relaxed);
                max |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
                fetch_max |c, x| c.fetch_max(x, Relaxed), c.fetch_max(x, Relaxed);
                fetch_min |c, x| c.fetch_min(x, Relaxed), c.fetch_min(x, Relaxed);
            }

            #[divan::bench(sample_count = 400, sample_size = 20)]
            fn exact_sum_add(bencher: Bencher) {
                run(bencher, omnatomic::ExactSum::new(), |x| x as $ty, |sum, x| sum.add(x));
            }
        })*};
    }

    float_types!(of_f32 f32 AtomicF32 of_f64 f64 AtomicF64);
}

mod two_threads {
    use super::*;

    // The hardware's own add shows what it costs to pass a cache line between these two cores.
    integers! { 2, u32 AtomicU32:
        u32_add |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
    }
    floats! { 2, f32 AtomicF32:
        f32_add |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
        f32_min |c, x| c.min(x, Relaxed), _ = c.fetch_min(x, Relaxed);
        f32_max |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
    }
    floats! { 2, f64 AtomicF64:
        f64_add |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
        f64_max |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
    }
}

fn main() {
    divan::main();
}
