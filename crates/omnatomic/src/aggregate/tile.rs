//! Aggregation in workgroup memory.

use core::marker::PhantomData;

use super::Accumulator;
use crate::backend::together::together;
use crate::workgroup::barrier;

/// Gathers a workgroup's updates in its own memory, and hands each total on once.
///
/// ```
/// use omnatomic::{Atomic, aggregate::Tile, op, scope::Workgroup, space::Shared, workgroup};
///
/// # let (thread, threads, bin) = (0, 1, 3);
/// # let out = [const { Atomic::<u32>::new(0) }; 16];
/// // SAFETY: every thread of the workgroup gets here, and on to the flush.
/// unsafe {
///     workgroup::with_memory(|bins: &[Atomic<u32, Workgroup, Shared>; 16]| {
///         let tile = Tile::open(op::Add, bins, thread, threads);
///         tile.update(bin, 1);
///         tile.flush(&out, 0);
///     });
/// }
/// # assert_eq!(out.map(Atomic::into_inner)[2..5], [0, 1, 0]);
/// ```
#[must_use = "a tile's totals are lost unless it is flushed"]
pub struct Tile<'a, O, C, const N: usize> {
    cells: &'a [C; N],
    thread: usize,
    threads: usize,
    marker: PhantomData<O>,
}

impl<'a, O, C: Accumulator<O>, const N: usize> Tile<'a, O, C, N> {
    /// Resets `cells`, so that they can gather by `operation`. `thread` is the caller's index among
    /// the workgroup's `threads`; a lone CPU thread is 0 of 1.
    ///
    /// # Safety
    /// It holds a [`barrier`], so every thread of the workgroup makes this same call.
    #[cfg_attr(cpu_device, track_caller)]
    #[inline(always)]
    pub unsafe fn open(_operation: O, cells: &'a [C; N], thread: usize, threads: usize) -> Self {
        // SAFETY: the caller's promise.
        together!(unsafe { Self::reset(cells, thread, threads) })
    }

    /// # Safety
    /// As for [`open`](Self::open).
    #[cfg_attr(
        any(target_arch = "nvptx64", target_arch = "amdgpu"),
        rustc_no_mir_inline
    )]
    #[cfg_attr(cpu_device, track_caller)]
    #[inline(always)]
    unsafe fn reset(cells: &'a [C; N], thread: usize, threads: usize) -> Self {
        for index in (Share::<N> {
            next: thread,
            step: threads,
        }) {
            cells[index].__reset();
        }
        // SAFETY: the caller's promise.
        unsafe { barrier() };
        Self {
            cells,
            thread,
            threads,
            marker: PhantomData,
        }
    }

    /// Combines `value` into the cell at `index`.
    #[inline(always)]
    pub fn update(&self, index: usize, value: C::Value) {
        self.cells[index].__accumulate(value);
    }

    /// Waits for every thread's updates, and combines each cell that changed, once, into the cell of
    /// `out` that lies `offset` further on.
    ///
    /// # Safety
    /// It holds a [`barrier`], so every thread of the workgroup makes this same call.
    #[cfg_attr(cpu_device, track_caller)]
    #[inline(always)]
    pub unsafe fn flush<D: Accumulator<O, Value = C::Value>>(self, out: &[D], offset: usize) {
        // SAFETY: the caller's promise.
        together!(unsafe { self.hand_on(out, offset) });
    }

    /// # Safety
    /// As for [`flush`](Self::flush).
    #[cfg_attr(
        any(target_arch = "nvptx64", target_arch = "amdgpu"),
        rustc_no_mir_inline
    )]
    #[cfg_attr(cpu_device, track_caller)]
    #[inline(always)]
    unsafe fn hand_on<D: Accumulator<O, Value = C::Value>>(self, out: &[D], offset: usize) {
        // SAFETY: the caller's promise.
        for index in unsafe { self.close() } {
            let (total, changed) = self.cells[index].__total();
            if changed {
                out[offset + index].__accumulate(total);
            }
        }
    }

    /// [`flush`](Self::flush) by hand: waits for every thread's updates, and yields the indices of
    /// the caller's share of the cells. It may read those, and only those, by
    /// [`changed`](Self::changed) and [`total`](Self::total), even while others open the tile again.
    ///
    /// # Safety
    /// It holds a [`barrier`], so every thread of the workgroup makes this same call.
    // rust-gpu rules out neater shapes: a closure cannot capture a slice beside anything else, an
    // `Option` cannot hold a pair, and an iterator cannot hold a reference.
    #[cfg_attr(cpu_device, track_caller)]
    #[inline(always)]
    pub unsafe fn close(&self) -> impl Iterator<Item = usize> + use<O, C, N> {
        // SAFETY: the caller's promise.
        unsafe { barrier() };
        Share::<N> {
            next: self.thread,
            step: self.threads,
        }
    }

    /// Whether the cell at `index` has gathered anything that would change another.
    #[inline(always)]
    pub fn changed(&self, index: usize) -> bool {
        self.cells[index].__total().1
    }

    /// What the cell at `index` has gathered.
    #[inline(always)]
    pub fn total(&self, index: usize) -> C::Value {
        self.cells[index].__total().0
    }
}

/// One thread's indices below `N`.
struct Share<const N: usize> {
    next: usize,
    step: usize,
}

impl<const N: usize> Iterator for Share<N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        self.next += self.step;
        if index < N { Some(index) } else { None }
    }
}
