//! The values that could make the sum of an `f64` mean overflow. An accumulator cannot read its values
//! again, so it keeps these out of its tables.

use crate::cpu::cells::any;
use crate::reduce::SplitMean;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// [`SplitMean`]'s cells for the large values of each element of the output that has some.
#[derive(Default)]
pub(super) struct LargeValues(Mutex<BTreeMap<usize, [f64; 2]>>);

impl LargeValues {
    pub(super) fn are_among(values: &[f64]) -> bool {
        any(values, SplitMean::is_large)
    }

    /// Keeps the large values, and writes the others to `cells`. `rows` count from `first_bin`.
    #[cold]
    pub(super) fn take(&self, values: &[f64], rows: &[u32], first_bin: usize, cells: &mut [f64]) {
        let width = values.len() / rows.len();
        let mut sums = self.sums();
        for (nth, (cell, &value)) in cells.iter_mut().zip(values).enumerate() {
            *cell = value;
            if SplitMean::is_large(value) {
                let element = (first_bin + rows[nth / width] as usize) * width + nth % width;
                let sum = sums.entry(element).or_insert(SplitMean::cells(-0.0));
                *sum = SplitMean::add(*sum, value);
                *cell = -0.0;
            }
        }
    }

    /// [`SplitMean`]'s cells for the elements from `first` on, if any of them has large values.
    pub(super) fn rejoin(&self, cells: &[f64], first: usize) -> Option<Vec<f64>> {
        let sums = self.sums();
        sums.range(first..first + cells.len()).next()?;
        let split = (first..).zip(cells).flat_map(|(element, &ordinary)| {
            let kept = sums.get(&element);
            kept.map_or(SplitMean::cells(ordinary), |&[_, large]| [ordinary, large])
        });
        Some(split.collect())
    }

    fn sums(&self) -> MutexGuard<'_, BTreeMap<usize, [f64; 2]>> {
        // The accumulator knows of any panic.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
