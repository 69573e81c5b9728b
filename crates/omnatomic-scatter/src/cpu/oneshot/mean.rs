//! Means of `f64`, whose sums may overflow although their results do not.
//!
//! Sums are plain. If one comes out huge or not finite, the values are read again, and the bins that
//! got a large one are added up as [`SplitMean`] does.

use super::call::{Call, Memory};
use super::source::Values;
use crate::array::{Indices, Rows};
use crate::cpu::cells::{any, finish};
use crate::reduce::{Mean, SplitMean};
use crate::runtime::parallel::checkpoint;
use crate::{Error, Report};
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

/// The cells of some bins and columns.
type Sums = FxHashMap<[usize; 2], [f64; 2]>;

pub(super) fn run(
    call: Call,
    memory: &mut Memory,
    values: Values,
    out: &mut [u8],
) -> Result<Report, Error> {
    let index = call.budget.index;
    let initial = call.initial;
    let plain = Mean::<f64>::default();
    let again = OnceLock::new();
    call.in_scratch_with(memory, plain, values, out, |rows| {
        let sums = any(rows.cells, |sum| !SplitMean::is_ordinary(sum))
            .then(|| again.get_or_init(|| with_large_values(index, values.rows)));
        let Some(sums) = sums.filter(|sums| !sums.is_empty()) else {
            return finish(plain, initial, rows.cells, rows.received, rows.out);
        };
        let columns = &rows.out.columns;
        let split = rows.cells.iter().enumerate().flat_map(|(nth, &sum)| {
            let bin = rows.first_bin + nth / columns.len();
            let added_again = sums.get(&[bin, columns.start + nth % columns.len()]);
            added_again.map_or(SplitMean::cells(sum), |cells| *cells)
        });
        let cells = Vec::from_iter(split);
        finish(SplitMean, initial, &cells, rows.received, rows.out);
    })
}

/// The sums that take a large value.
#[cold]
fn with_large_values(index: &dyn Indices, values: Rows) -> Sums {
    let mut sums = Sums::default();
    if values
        .as_slice()
        .is_some_and(|all| !any(all, SplitMean::is_large))
    {
        return sums;
    }
    each_value(index, values, |place, value| {
        if SplitMean::is_large(value) {
            sums.insert(place, SplitMean::cells(-0.0));
        }
    });
    if !sums.is_empty() {
        each_value(index, values, |place, value| {
            if let Some(cells) = sums.get_mut(&place) {
                *cells = SplitMean::add(*cells, value);
            }
        });
    }
    sums
}

/// Gives `visit` each value that takes part, after its bin and column.
fn each_value(index: &dyn Indices, values: Rows, mut visit: impl FnMut([usize; 2], f64)) {
    let ignored = index.ignored();
    for item in 0..index.len() {
        if item % 4096 == 0 {
            checkpoint();
        }
        let bin = index.value(item);
        if Some(bin) != ignored {
            for (column, &value) in values.row(item).iter().enumerate() {
                visit([bin as usize, column], value);
            }
        }
    }
}
