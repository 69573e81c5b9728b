//! Each atomic operation on one cell, beside `core`, portable-atomic and atomic_float.
//! Words after `--` choose the rows whose names hold them.

use anyhow::Result;
use omnatomic::{Atomic, ExactSum};
use omnatomic_benches::report::{Row, Suite};
use omnatomic_benches::timing::{Method, Samples, timed};
use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

const OPERANDS: usize = 1000;

/// Keeps a cell's cache line to itself.
#[repr(align(128))]
struct Alone<T>(T);

/// Each call applies an operation to every operand.
type Batch = Box<dyn Fn() + Sync>;

/// The operands are seeded, and lie between -1000 and 1000.
fn batch<C: Sync + 'static, T: Copy + Sync + 'static, R>(
    cell: C,
    convert: impl Fn(f64) -> T,
    operation: impl Fn(&C, T) -> R + Sync + 'static,
) -> Batch {
    let mut rng = fastrand::Rng::with_seed(1);
    let operands = Vec::from_iter((0..OPERANDS).map(|_| convert(2000.0 * rng.f64() - 1000.0)));
    let cell = Alone(cell);
    Box::new(move || {
        let cell = black_box(&cell);
        for &x in &operands {
            black_box(operation(&cell.0, x));
        }
    })
}

/// The nanoseconds of one operation, while each thread runs so many batches.
fn sample(batch: &Batch, threads: usize, batches: usize) -> f64 {
    let run = || timed(|| (0..batches).for_each(|_| batch())).1 * 1e6 / (batches * OPERANDS) as f64;
    if threads == 1 {
        return run();
    }
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    let ready = Barrier::new(threads);
    let pinned = &|nth: usize| {
        // Left alone, two threads may share a core and never contend.
        cores.get(nth).copied().map(core_affinity::set_for_current);
        ready.wait();
        run()
    };
    thread::scope(|scope| {
        let running = Vec::from_iter((0..threads).map(|nth| scope.spawn(move || pinned(nth))));
        let times = running.into_iter().map(|thread| thread.join().unwrap());
        times.sum::<f64>() / threads as f64
    })
}

/// The first contender is omnatomic.
fn compare(
    suite: &mut Suite,
    threads: usize,
    name: &str,
    contenders: &[(&'static str, Batch)],
) -> Result<()> {
    if !suite.wants(name) {
        return Ok(());
    }
    // Threads need long samples to overlap.
    let alone = threads == 1;
    let method = Method::turns(suite.count(if alone { 400 } else { 40 }));
    let batches = suite.count(if alone { 20 } else { 500 });
    let samples = method.race(contenders, |(_, batch)| Ok(sample(batch, threads, batches)))?;
    let names = contenders.iter().map(|contender| contender.0);
    suite.report(Row {
        table: match alone {
            true => "One operation on one thread, in nanoseconds",
            false => "One operation while two threads contend, in nanoseconds",
        },
        workload: name.into(),
        ours: samples[0].median(),
        peers: names
            .zip(samples.iter().map(Samples::median))
            .skip(1)
            .collect(),
        ..Row::default()
    });
    Ok(())
}

/// A row for each line, from our call and the peers'.
macro_rules! rows {
    ($suite:ident, $threads:literal, $ty:ident $peers:tt: $($name:literal |$c:ident, $x:ident| $call:expr, $theirs:expr;)*) => {
        $(rows!(@one $suite, $threads, $ty $peers $name |$c, $x| $call, $theirs);)*
    };
    (@one $suite:ident, $threads:literal, $ty:ident [$($peer:ident::$($cell:ident)::+),*] $name:literal |$c:ident, $x:ident| $call:expr, $theirs:expr) => {
        compare($suite, $threads, concat!(stringify!($ty), " ", $name), &[
            ("omnatomic", batch(Atomic::new(1 as $ty), |x| x as $ty, |$c, $x| $call)),
            $((stringify!($peer), batch($peer::$($cell)::+::new(1 as $ty), |x| x as $ty, |$c, $x| $theirs)),)*
        ])?
    };
}

macro_rules! integers {
    ($suite:ident: $($ty:ident $cell:ident),*) => {$(
        rows! { $suite, 1, $ty [core::sync::atomic::$cell, portable_atomic::$cell]:
            "load" |c, _x| c.load(Relaxed), c.load(Relaxed);
            "store" |c, x| c.store(x, Relaxed), c.store(x, Relaxed);
            "swap" |c, x| c.swap(x, Relaxed), c.swap(x, Relaxed);
            "compare_exchange" |c, x| c.compare_exchange(1, x | 1, Relaxed, Relaxed), c.compare_exchange(1, x | 1, Relaxed, Relaxed);
            "add" |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
            "fetch_add" |c, x| c.fetch_add(x, Relaxed), c.fetch_add(x, Relaxed);
            "fetch_sub" |c, x| c.fetch_sub(x, Relaxed), c.fetch_sub(x, Relaxed);
            "or" |c, x| c.or(x, Relaxed), _ = c.fetch_or(x, Relaxed);
            "fetch_xor" |c, x| c.fetch_xor(x, Relaxed), c.fetch_xor(x, Relaxed);
            "fetch_nand" |c, x| c.fetch_nand(x, Relaxed), c.fetch_nand(x, Relaxed);
            "max" |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
            "fetch_min" |c, x| c.fetch_min(x, Relaxed), c.fetch_min(x, Relaxed);
        }
    )*};
}

macro_rules! floats {
    ($suite:ident: $($ty:ident $cell:ident),*) => {$(
        rows! { $suite, 1, $ty [atomic_float::$cell, portable_atomic::$cell]:
            "swap" |c, x| c.swap(x, Relaxed), c.swap(x, Relaxed);
            "add" |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
            "fetch_add" |c, x| c.fetch_add(x, Relaxed), c.fetch_add(x, Relaxed);
            "fetch_sub" |c, x| c.fetch_sub(x, Relaxed), c.fetch_sub(x, Relaxed);
            "max" |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
            "fetch_max" |c, x| c.fetch_max(x, Relaxed), c.fetch_max(x, Relaxed);
            "fetch_min" |c, x| c.fetch_min(x, Relaxed), c.fetch_min(x, Relaxed);
        }
        compare($suite, 1, concat!(stringify!($ty), " exact sum, beside an inexact add"), &[
            ("omnatomic", batch(ExactSum::new(), |x| x as $ty, |sum, x| sum.add(x))),
            ("atomic_float", batch(atomic_float::$cell::new(1.0), |x| x as $ty, |c, x| _ = c.fetch_add(x, Relaxed))),
        ])?;
    )*};
}

fn main() -> Result<()> {
    let suite = &mut Suite::from_args();
    integers!(suite: u8 AtomicU8, u32 AtomicU32, i64 AtomicI64);
    floats!(suite: f32 AtomicF32, f64 AtomicF64);
    // On x86-64 it needs `RUSTFLAGS=-Ctarget-feature=+cmpxchg16b`, which `bench/run` sets.
    #[cfg(any(target_arch = "aarch64", target_feature = "cmpxchg16b"))]
    rows! { suite, 1, i128 [portable_atomic::AtomicI128]:
        "load" |c, _x| c.load(Relaxed), c.load(Relaxed);
        "store" |c, x| c.store(x, Relaxed), c.store(x, Relaxed);
        "swap" |c, x| c.swap(x, Relaxed), c.swap(x, Relaxed);
        "compare_exchange" |c, x| c.compare_exchange(1, x | 1, Relaxed, Relaxed), c.compare_exchange(1, x | 1, Relaxed, Relaxed);
        "fetch_add" |c, x| c.fetch_add(x, Relaxed), c.fetch_add(x, Relaxed);
        "fetch_max" |c, x| c.fetch_max(x, Relaxed), c.fetch_max(x, Relaxed);
    }

    // The hardware's own add shows what it costs to pass a cache line between these two cores.
    rows! { suite, 2, u32 [core::sync::atomic::AtomicU32, portable_atomic::AtomicU32]:
        "add" |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
    }
    rows! { suite, 2, f32 [atomic_float::AtomicF32, portable_atomic::AtomicF32]:
        "add" |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
        "min" |c, x| c.min(x, Relaxed), _ = c.fetch_min(x, Relaxed);
        "max" |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
    }
    rows! { suite, 2, f64 [atomic_float::AtomicF64, portable_atomic::AtomicF64]:
        "add" |c, x| c.add(x, Relaxed), _ = c.fetch_add(x, Relaxed);
        "max" |c, x| c.max(x, Relaxed), _ = c.fetch_max(x, Relaxed);
    }
    Ok(())
}
