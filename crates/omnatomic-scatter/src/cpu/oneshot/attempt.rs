//! The plain loop over the output, for reductions whose steps may leave the range of its type.
//!
//! ```text
//! for each item { save out[bin]; out[bin] = step(out[bin], value) }
//! if a step failed { put back what was saved, last first }
//! ```
//!
//! Ordinary data needs no wider table this way. The rest is left to the caller's safe method.

use crate::array::{Indices, MOST_BINS};
use crate::runtime::memory::zeroed_vec;
use crate::{Error, Initial, Options};
use bytemuck::Pod;

/// Returns whether each `step` succeeded, which it says beside its result. If not, `out` is as it
/// was, except under [`Initial::Ignore`].
pub(super) fn attempt<T: Pod>(
    index: &dyn Indices,
    values: &[T],
    out: &mut [T],
    options: &Options,
    identity: T,
    step: impl Fn(T, T) -> (T, bool),
) -> Result<bool, Error> {
    let bins = out.len() / options.width;
    if bins > MOST_BINS {
        return Ok(false);
    }
    index.check(bins)?;
    let mut rows = zeroed_vec(index.len())?;
    index.narrow(0..index.len(), 0, &mut rows);
    let mut saved = match options.initial {
        Initial::Ignore => Vec::new(),
        Initial::Include | Initial::Exclude => zeroed_vec(values.len())?,
    };
    let run = Run {
        rows: &rows,
        values,
        saved: &mut saved,
        initial: options.initial,
    };
    Ok(match options.width {
        1 => run.with_width(1, out, identity, step),
        width => run.with_width(width, out, identity, step),
    })
}

struct Run<'a, T> {
    /// Each item's bin. That of an ignored one is past the output.
    rows: &'a [u32],
    values: &'a [T],
    /// For each item, what its bin held before it.
    saved: &'a mut [T],
    initial: Initial,
}

impl<T: Pod> Run<'_, T> {
    #[inline(always)]
    fn with_width(
        self,
        width: usize,
        out: &mut [T],
        identity: T,
        step: impl Fn(T, T) -> (T, bool),
    ) -> bool {
        let bins = out.len() / width;
        let place = |row: usize| row * width..(row + 1) * width;
        let items = self.rows.iter().map(|&bin| bin as usize).enumerate();
        let items = items.filter(|&(_, bin)| bin < bins);
        match self.initial {
            Initial::Ignore => out.fill(identity),
            Initial::Exclude => items.clone().for_each(|(item, bin)| {
                self.saved[place(item)].copy_from_slice(&out[place(bin)]);
                out[place(bin)].fill(identity);
            }),
            Initial::Include => {}
        }
        let mut succeeded = true;
        for (item, bin) in items.clone() {
            let row = &mut out[place(bin)];
            if self.initial == Initial::Include {
                self.saved[place(item)].copy_from_slice(row);
            }
            for (out, &value) in row.iter_mut().zip(&self.values[place(item)]) {
                let (result, is_right) = step(*out, value);
                *out = result;
                succeeded &= is_right;
            }
        }
        if !succeeded && self.initial != Initial::Ignore {
            for (item, bin) in items.rev() {
                out[place(bin)].copy_from_slice(&self.saved[place(item)]);
            }
        }
        succeeded
    }
}
