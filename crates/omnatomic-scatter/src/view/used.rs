//! An index with its bins numbered anew, so that work and memory go by the items and not the bins.

use super::{IndexSlice, Indices};
use crate::Error;
use crate::runtime::memory::zeroed_vec;

const IGNORED: usize = usize::MAX;

/// The bins that receive something.
pub(crate) struct Used {
    /// In order.
    pub(crate) bins: Vec<usize>,
    /// Each item's place in `bins`.
    places: Vec<usize>,
    ignores: bool,
}

impl Used {
    /// `None` if so many bins may be in use that it would not repay the sort.
    pub(crate) fn if_few(index: &dyn Indices, bins: usize) -> Result<Option<Self>, Error> {
        if bins / 32 <= index.len() + 32 {
            return Ok(None);
        }
        let mut places = zeroed_vec::<usize>(index.len())?;
        for (position, place) in places.iter_mut().enumerate() {
            *place = match index.value(position) {
                value if Some(value) == index.ignored() => IGNORED,
                value if (0..bins as i128).contains(&value) => value as usize,
                _ => return Err(index.explain(bins)),
            };
        }
        let mut used = places.clone();
        used.retain(|&bin| bin != IGNORED);
        used.sort_unstable();
        used.dedup();
        for place in &mut places {
            *place = used.binary_search(place).unwrap_or(IGNORED);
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
