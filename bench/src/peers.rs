//! The usual ways to write an `f32` scatter-add in Rust, for omnatomic to stand beside.
//! Each overwrites `out`, as the scatter that it is compared with does.

use atomic_float::AtomicF32;
use rayon::prelude::*;
use std::sync::atomic::Ordering::Relaxed;

/// The input of a sum.
#[derive(Clone, Copy)]
pub struct Items<'a, I> {
    /// The bin of each item.
    pub index: &'a [I],
    /// A row for each item.
    pub values: &'a [f32],
    /// The length of a row.
    pub width: usize,
}

impl<I: Copy + Into<i64> + Sync> Items<'_, I> {
    /// Calls `add` with each element of `out` and each value that goes to it.
    #[inline(always)]
    fn each(self, mut add: impl FnMut(std::ops::Range<usize>, &[f32])) {
        let bins = self.index.iter().map(|&bin| bin.into() as usize);
        if self.width == 1 {
            bins.zip(self.values)
                .for_each(|(bin, &value)| add(bin..bin + 1, &[value]));
        } else {
            let rows = bins.zip(self.values.chunks_exact(self.width));
            rows.for_each(|(bin, row)| add(bin * self.width..(bin + 1) * self.width, row));
        }
    }

    fn shares(self, count: usize) -> impl IndexedParallelIterator<Item = Self> {
        let len = self.index.len().div_ceil(count).max(1);
        let shares = self
            .index
            .par_chunks(len)
            .zip(self.values.par_chunks(len * self.width));
        shares.map(move |(index, values)| Self {
            index,
            values,
            ..self
        })
    }

    /// The serial loop, onto what `out` holds.
    pub fn add_to(self, out: &mut [f32]) {
        self.each(|bin, row| add(&mut out[bin], row));
    }

    /// The serial loop.
    pub fn serial(self, out: &mut [f32]) {
        out.fill(0.0);
        self.add_to(out);
    }

    /// rayon's fold and reduce at its best: one copy a thread, not one for each split that rayon happens to make.
    pub fn fold_and_reduce(self, len: usize) -> Vec<f32> {
        let copies = rayon::current_num_threads()
            .min((1 << 29) / len.max(1))
            .max(1);
        let copies = self.shares(copies).fold(
            || vec![0.0; len],
            |mut out, share| {
                share.add_to(&mut out);
                out
            },
        );
        let sum = copies.reduce_with(|mut out, other| {
            add(&mut out, &other);
            out
        });
        sum.unwrap_or_else(|| vec![0.0; len])
    }

    /// Every thread adds to one table.
    pub fn atomics(self, out: &[AtomicF32]) {
        out.par_chunks(1 << 16)
            .for_each(|cells| cells.iter().for_each(|cell| cell.store(0.0, Relaxed)));
        self.shares(rayon::current_num_threads()).for_each(|share| {
            share.each(|bin, row| {
                for (cell, &value) in out[bin].iter().zip(row) {
                    cell.fetch_add(value, Relaxed);
                }
            });
        });
    }
}

#[inline(always)]
fn add(out: &mut [f32], values: &[f32]) {
    out.iter_mut()
        .zip(values)
        .for_each(|(out, value)| *out += value);
}

/// A table for [`Items::atomics`].
pub fn atomic_zeros(len: usize) -> Vec<AtomicF32> {
    std::iter::repeat_with(AtomicF32::default)
        .take(len)
        .collect()
}

/// Reads the index and the values side by side on every thread, which no scatter of them can beat.
pub fn read(index: &[u32], values: &[u32]) -> u32 {
    let share = |words: &[u32]| words.len().div_ceil(rayon::current_num_threads());
    let shares = index
        .par_chunks(share(index))
        .zip(values.par_chunks(share(values)));
    let read = |(index, values): (&[u32], &[u32])| {
        // Two streams at a time keep more requests in flight than one.
        let (short, long) = if index.len() < values.len() {
            (index, values)
        } else {
            (values, index)
        };
        let (beside, rest) = long.split_at(short.len());
        let (left, right) = rest.split_at(rest.len() / 2);
        let pair = |a: &[u32], b: &[u32]| a.iter().zip(b).fold(0, |sum, (a, b)| sum ^ a ^ b);
        pair(short, beside) ^ pair(left, right)
    };
    shares.map(read).reduce(|| 0, |a, b| a ^ b)
}
