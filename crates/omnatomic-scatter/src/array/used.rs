//! An index with its bins numbered anew, so that work and memory go by the items and not the bins.

use super::{IndexSlice, Indices};
use crate::Error;
use crate::runtime::memory::zeroed_vec;
use crate::runtime::parallel::checkpoint;
use rustc_hash::FxHashMap;

const IGNORED: usize = usize::MAX;

/// The bins that receive something.
pub(crate) struct Used {
    /// In the order of their first items.
    pub(crate) bins: Vec<usize>,
    /// Each item's place in `bins`.
    places: Vec<usize>,
    ignores: bool,
}

impl Used {
    /// `None` if so many bins may be in use that it would not repay the work.
    pub(crate) fn if_few(index: &dyn Indices, bins: usize) -> Result<Option<Self>, Error> {
        if bins / 32 <= index.len() + 32 {
            return Ok(None);
        }
        let mut places = zeroed_vec::<usize>(index.len())?;
        let mut used = Vec::new();
        // Growing would move all entries at once, which cannot be interrupted.
        let mut known = FxHashMap::default();
        known
            .try_reserve(index.len())
            .map_err(|_| Error::OutOfMemory {
                bytes: index.len().saturating_mul(size_of::<[usize; 2]>()),
            })?;
        for (position, place) in places.iter_mut().enumerate() {
            if position % 4096 == 0 {
                checkpoint();
            }
            *place = match index.value(position) {
                value if Some(value) == index.ignored() => IGNORED,
                bin if (0..bins as i128).contains(&bin) => {
                    *known.entry(bin as usize).or_insert_with(|| {
                        used.push(bin as usize);
                        used.len() - 1
                    })
                }
                _ => return Err(index.explain(bins)),
            };
        }
        Ok(Some(Self {
            bins: used,
            places,
            ignores: index.ignored().is_some(),
        }))
    }

    /// Sends each item to its bin's place in [`bins`](Self::bins).
    pub(crate) fn index(&self) -> IndexSlice<'_, usize> {
        IndexSlice::new(&self.places, self.ignores.then_some(IGNORED as i128))
    }
}
