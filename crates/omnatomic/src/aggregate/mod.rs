//! Fewer atomics on a hot address: combine first, then update once.
//!
//! The subgroup functions act among whichever lanes call them together, so they are right after
//! some lanes have returned or diverged. All are relaxed. They are the plain operation on a CPU,
//! unless the CPU device is checking the kernel, and on SPIR-V without both the `GroupNonUniformBallot`
//! and `GroupNonUniformShuffle` capabilities.
//! With those, they rely on a subgroup's lanes meeting again after an `if`. Core Vulkan does not promise
//! that, so run `omnatomic check`, which tests it, on a driver that is new to you.
//!
//! ```
//! use omnatomic::{Atomic, AtomicSum, aggregate};
//!
//! fn deposit(bins: &[AtomicSum<f32>], next: &[Atomic<u32>], bin: usize, weight: f32) -> u32 {
//!     aggregate::add(bins, bin, weight);
//!     aggregate::ticket(next, bin)
//! }
//!
//! let (bins, next) = ([AtomicSum::new(0.0)], [Atomic::new(7)]);
//! assert_eq!(deposit(&bins, &next, 0, 1.5), 7);
//! ```

mod accumulator;
#[macro_use]
mod cells;
mod group;
mod tile;

use crate::backend::subgroup::among;
use crate::backend::together::together;
use crate::order::Relaxed;
use crate::scope::Scope;
use crate::space::Space;
use crate::value::{Integer, Numbers};
use crate::{Atomic, Value, op};
pub use accumulator::Accumulator;
#[cfg(not(target_arch = "spirv"))]
use cells::Cells as _;
use group::Group;
pub use tile::Tile;

/// Takes the next number from `counters[key]`, as `fetch_inc` does, with one atomic for each key in
/// the subgroup.
///
/// On NVPTX it is `fetch_inc` itself. Where a warp has one key, `ptxas` aggregates that, in half the
/// instructions. For hot keys that differ within a warp, [`reserve`] one number.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn ticket<T: Value + Integer, S: Scope, M: Space>(
    counters: &cells!(Atomic<T, S, M>),
    key: usize,
) -> T {
    let counter = counters.at(key);
    if const { cfg!(target_arch = "nvptx64") } {
        return counter.fetch_inc(Relaxed);
    }
    among!(here, alone: counter.fetch_inc(Relaxed), {
        let group = Group::at(counter, key);
        let rank = group.rank();
        let mut first = T::NO_ADDEND;
        if rank == 0 {
            first = counter.fetch_add(T::of_count(group.size()), Relaxed);
        }
        T::sum_of(together!(group.broadcast(first)), T::of_count(rank))
    })
}

/// Takes the next `n` numbers from `counters[key]` and returns the first, as `fetch_add` does, with
/// one atomic for each key in the subgroup. Each lane may ask for another `n`.
///
/// ```
/// use omnatomic::{Atomic, aggregate};
///
/// let ends = [Atomic::new(10_u32)];
/// assert_eq!(aggregate::reserve(&ends, 0, 3), 10);
/// assert_eq!(aggregate::reserve(&ends, 0, 1), 13);
/// ```
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn reserve<T: Value + Integer, S: Scope, M: Space>(
    counters: &cells!(Atomic<T, S, M>),
    key: usize,
    n: T,
) -> T {
    let counter = counters.at(key);
    among!(here, alone: counter.fetch_add(n, Relaxed), {
        let group = Group::at(counter, key);
        let end = together!(group.scan(n, T::sum_of));
        let mut first = T::NO_ADDEND;
        if group.is_last() {
            first = counter.fetch_add(end, Relaxed);
        }
        let start = T::sum_of(end, T::negative_of(n));
        T::sum_of(together!(group.broadcast_last(first)), start)
    })
}

#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
fn by_key<O, C: Accumulator<O>>(cell: &C, key: usize, value: C::Value) {
    among!(here, alone: cell.__accumulate(value), {
        let group = Group::at(cell, key);
        let total = together!(cell.__fold(value, &group));
        if group.rank() == 0 {
            cell.__accumulate(total);
        }
    })
}

/// Adds `value` to `cells[key]`, with one atomic for each key in the subgroup.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn add<C: Accumulator<op::Add>>(cells: &cells!(C), key: usize, value: C::Value) {
    by_key(cells.at(key), key, value);
}

/// [`Atomic::min`] on `cells[key]`, with one atomic for each key in the subgroup.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn min<C: Accumulator<op::Min>>(cells: &cells!(C), key: usize, value: C::Value) {
    by_key(cells.at(key), key, value);
}

/// [`Atomic::max`] on `cells[key]`, with one atomic for each key in the subgroup.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn max<C: Accumulator<op::Max>>(cells: &cells!(C), key: usize, value: C::Value) {
    by_key(cells.at(key), key, value);
}

/// Combines the `value`s of the subgroup's lanes that have the same `key`, in any order, and calls
/// `then` with the total on one of them. It is the general form of [`add`], [`min`] and [`max`], for
/// a number or an array of them.
///
/// ```
/// use omnatomic::{Atomic, aggregate, order::Relaxed};
///
/// let (products, key) = ([Atomic::new(2.0_f32)], 0);
/// aggregate::fold(key, 1.5, |a, b| a * b, |total| products[key as usize].mul(total, Relaxed));
/// assert_eq!(products[0].load(Relaxed), 3.0);
/// ```
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn fold<T: Numbers>(key: u32, value: T, combine: impl Fn(T, T) -> T, then: impl FnOnce(T)) {
    among!(here, alone: then(value), {
        let group = Group::with_key(key);
        let total = together!(group.fold(value, combine));
        if group.rank() == 0 {
            then(total);
        }
    })
}
