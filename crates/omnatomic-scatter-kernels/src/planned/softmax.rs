//! A softmax's second pass, which divides each item's exponential by its bin's sum.

use super::Run;
use super::fold::{Exponentials, read};
use super::run::Column;
use crate::NONE;
use crate::memory::{Input, Output, Word};
use crate::real::Real;
use omnatomic_kernel::Invocation;

/// `normalizers` has a shift and a factor for each bin and column.
#[inline(always)]
pub(super) fn normalize<T: Real>(
    at: Invocation,
    run: &Run,
    bins: &[u32],
    order: &[u32],
    rows: &[u32],
    values: &[Input],
    weights: &[Input],
    normalizers: &[Word],
    output: &[Output],
    partials: &[Word],
) {
    if run.has_failed(partials) {
        return;
    }
    let mut n = at.index();
    while n < run.items * run.cut.columns {
        let (slot, column) = (n / run.cut.columns, Column::new(run, n % run.cut.columns));
        let item = order[slot as usize];
        let (bin, mut share) = (bins[item as usize], T::of(0.0));
        if bin != NONE {
            let value = column.value::<Exponentials<T>>(run, slot, order, rows, values, weights);
            let (value, pair) = (
                T::widen(run.wide, value),
                2 * column.element(run, run.cut.bins, bin),
            );
            if value.is_finite() {
                share = (value - read(normalizers, pair)).exponential();
            }
            let factor: T = read(normalizers, pair + 1);
            share = if factor.is_finite() {
                share * factor
            } else {
                factor
            };
        }
        run.wide.store(
            output,
            column.element(run, run.items, item),
            share.narrow(run.wide),
        );
        n += at.count();
    }
}
