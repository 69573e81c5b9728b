//! The plain loop over the output, for inputs too small to repay any planning.

use super::indices::{Indices, MOST_BINS};
use super::{Checked, Stray};
use crate::{Error, Index, Initial, Options, Report};

/// The most values that are not worth a plan.
const FEW: usize = 1 << 14;

/// Whether the plain loop should be the fastest. `in_place` says that the engine would not have to
/// visit the bins that receive nothing either.
#[inline]
pub(crate) fn suits(options: &Options, values: usize, output: usize, in_place: bool) -> bool {
    let worth = match options.initial {
        Initial::Ignore => values <= FEW && output <= 16 * FEW,
        Initial::Include if in_place => values <= FEW,
        Initial::Include | Initial::Exclude => values <= FEW.max(output / 16),
    };
    worth && options.strategy.is_none()
}

/// A reduction that needs no state beyond the output.
pub(crate) struct Direct<T, F> {
    /// What an empty bin holds without an initial value.
    pub(crate) empty: T,
    /// What other bins start from then: `empty` too, if `None`.
    pub(crate) start: Option<T>,
    pub(crate) combine: F,
}

impl<T: Copy, F: Fn(T, T) -> T> Direct<T, F> {
    /// `None` if the index type is not one of the usual ones.
    pub(crate) fn run(
        &self,
        index: &dyn Indices,
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Option<Result<Report, Error>> {
        let result = match (index.as_u32(), index.as_u64()) {
            (Some(index), _) if out.len() <= MOST_BINS => self.loops(index, values, out, options),
            (_, Some(index)) => self.loops(index, values, out, options),
            _ => return None,
        };
        Some(match result {
            Ok(()) => Ok(Report::DIRECT),
            Err(Stray) => index
                .check(out.len() / options.width)
                .map(|()| Report::DIRECT),
        })
    }

    fn loops<I: Index>(
        &self,
        index: &[I],
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Checked {
        let start = match options.initial {
            Initial::Ignore => {
                out.fill(self.empty);
                self.start
            }
            Initial::Exclude => self.start.or(Some(self.empty)),
            Initial::Include => None,
        };
        if let Some(start) = start {
            each(index, values, out, options.width, |_, _| start)?;
        }
        each(index, values, out, options.width, &self.combine)
    }
}

#[inline(always)]
fn each<I: Index, T: Copy>(
    index: &[I],
    values: &[T],
    out: &mut [T],
    width: usize,
    combine: impl Fn(T, T) -> T,
) -> Checked {
    if width == 1 {
        for (bin, &value) in index.iter().zip(values) {
            let out = out.get_mut(bin.bin()).ok_or(Stray)?;
            *out = combine(*out, value);
        }
        return Ok(());
    }
    let bins = out.len() / width;
    for (bin, row) in index
        .iter()
        .map(|bin| bin.bin())
        .zip(values.chunks_exact(width))
    {
        if bin >= bins {
            return Err(Stray);
        }
        for (out, &value) in out[bin * width..][..width].iter_mut().zip(row) {
            *out = combine(*out, value);
        }
    }
    Ok(())
}
