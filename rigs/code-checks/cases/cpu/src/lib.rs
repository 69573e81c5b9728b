//! The cells whose CPU code `cargo xtask snapshots` pins.

#![no_std]

use omnatomic::order::*;
use omnatomic::*;

macro_rules! cells {
    ($($name:ident($cell:ident: $holder:ty $(, $x:ident: $ty:ty)*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub fn $name($cell: &$holder $(, $x: $ty)*) $(-> $result)? { $body }
    )*};
}

cells! {
    u32_load_acquire(c: Atomic<u32>) -> u32 = c.load(Acquire);
    u32_store_release(c: Atomic<u32>, x: u32) = c.store(x, Release);
    u32_store_seq_cst(c: Atomic<u32>, x: u32) = c.store(x, SeqCst);
    u32_swap_acq_rel(c: Atomic<u32>, x: u32) -> u32 = c.swap(x, AcqRel);
    u32_compare_exchange(c: Atomic<u32>, a: u32, b: u32) -> Result<u32, u32> = c.compare_exchange(a, b, AcqRel, Acquire);
    u32_add(c: Atomic<u32>, x: u32) = c.add(x, Relaxed);
    u32_fetch_add(c: Atomic<u32>, x: u32) -> u32 = c.fetch_add(x, Relaxed);
    u32_or_release(c: Atomic<u32>, x: u32) = c.or(x, Release);
    u8_fetch_sub(c: Atomic<u8>, x: u8) -> u8 = c.fetch_sub(x, Relaxed);
    u64_fetch_min(c: Atomic<u64>, x: u64) -> u64 = c.fetch_min(x, Relaxed);
    i64_add_fetch(c: Atomic<i64>, x: i64) -> i64 = c.add_fetch(x, Relaxed);
    i64_max(c: Atomic<i64>, x: i64) = c.max(x, Relaxed);
    f32_add(c: Atomic<f32>, x: f32) = c.add(x, Relaxed);
    f32_max(c: Atomic<f32>, x: f32) = c.max(x, Relaxed);
    f64_fetch_add(c: Atomic<f64>, x: f64) -> f64 = c.fetch_add(x, Relaxed);
    exact_f32_add(c: ExactSum<f32>, x: f32) = c.add(x);
    locked_u128_add(c: Locked<u128>, x: u128) = c.add(x);
}
