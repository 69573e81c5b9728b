//! Takes out the items that have a null, so that no engine has to know of them.
//!
//! An index is copied, with [`LEFT_OUT`] for each such item. Offsets and plans give a plan without them.

use super::on_cpu::{self, Input};
use super::plan::PlanRef;
use super::problem::Problem;
use super::view::{Bitmap, View};
use crate::array::{Indices, MOST_BINS};
use crate::problem::shapes::{self, Grouping};
use crate::runtime::memory::{Buffer, zeroed_vec};
use crate::runtime::parallel;
use crate::{Error, Options, Plan};
use omnatomic::Atomic;
use omnatomic::order::Relaxed;

/// The index of an item that takes no part.
pub(super) const LEFT_OUT: u32 = u32::MAX;
/// The indices that a thread copies at a time.
const GRAIN: usize = 1 << 16;

/// The bins of the items that are not null.
pub(super) enum Present {
    Index(Vec<u32>, usize),
    Plan(Plan),
}

impl Problem<'_> {
    pub(super) fn has_nulls(&self) -> bool {
        let grouping = match &self.0.grouping {
            Grouping::Index { index: array, .. } | Grouping::Offsets(array) => Some(array),
            Grouping::Plan(_) => None,
        };
        let parts = &self.0;
        let arrays = [
            grouping,
            Some(&parts.values),
            parts.sources.as_ref(),
            parts.weights.as_ref(),
        ];
        arrays
            .into_iter()
            .flatten()
            .any(|array| array.validity.is_some())
    }
}

impl Present {
    pub(super) fn of(problem: &Problem, options: &Options) -> Result<Self, Error> {
        let parts = &problem.0;
        let items = parts.shapes().items()?;
        let rows = parts.shapes().rows()?;
        if let Some(weights) = &parts.weights {
            shapes::heads(weights.shape(), items)?;
        }
        let optional = [&parts.sources, &parts.weights];
        let by_item = Vec::from_iter(
            optional
                .into_iter()
                .flatten()
                .filter_map(|array| array.validity),
        );
        let by_row = parts.values.validity;

        let given = parts.sources.as_ref().map(Input::of).transpose()?;
        let copy = &mut Buffer::default();
        let sources = given
            .as_ref()
            .map(|given| given.lend().to_indices("the sources", None, copy));
        let sources = sources.transpose()?;
        let plan = match &parts.grouping {
            Grouping::Index { .. } => None,
            Grouping::Offsets(offsets) if offsets.validity.is_some() => {
                return Err(Error::Unsupported("an offset cannot be null"));
            }
            Grouping::Offsets(offsets) => {
                let bare = Problem::by_offsets(offsets.clone(), View::rows(items));
                Some(on_cpu::plan(&bare, options)?)
            }
            Grouping::Plan(plan) => Some(plan.on_host()?.into_owned()),
        };
        let planned = plan.as_ref().and_then(Plan::rows_by_item);
        // A source that is out of range has no row to be null, and the plan will refuse it.
        let row = |item: usize| match (&sources, planned) {
            (Some(sources), _) => usize::try_from(sources.value(item))
                .ok()
                .filter(|&row| row < rows),
            (None, Some(planned)) => Some(planned[item] as usize).filter(|&row| row < rows),
            (None, None) => Some(item),
        };
        let is_null = |item: usize| {
            by_item.iter().any(|bitmap| !bitmap.get(item))
                || by_row.is_some_and(|bitmap| row(item).is_some_and(|row| !bitmap.get(row)))
        };

        let Grouping::Index { index, bins } = &parts.grouping else {
            let plan = plan.as_ref().expect("any other grouping has a plan");
            return plan.without(is_null).map(Self::Plan);
        };
        shapes::length("an index beside nulls", index.shape())?;
        let given = Input::of(index)?;
        let copy = &mut Buffer::default();
        let indices = given
            .lend()
            .to_indices("the index", options.ignored, copy)?;
        let present = narrowed(&*indices, *bins, index.validity, is_null)?;
        Ok(Self::Index(present, *bins))
    }

    /// The problem of which this was made, with no nulls, and the options to run it with.
    pub(super) fn of_problem<'a>(
        &'a self,
        problem: &Problem<'a>,
        options: &Options,
    ) -> (Problem<'a>, Options) {
        let mut parts = problem.0.clone();
        let arrays = [
            Some(&mut parts.values),
            parts.sources.as_mut(),
            parts.weights.as_mut(),
        ];
        for array in arrays.into_iter().flatten() {
            array.validity = None;
        }
        let options = match self {
            Self::Index(index, bins) => {
                parts.grouping = Grouping::Index {
                    index: index.into(),
                    bins: *bins,
                };
                options.ignore_index(LEFT_OUT)
            }
            Self::Plan(plan) => {
                parts.grouping = Grouping::Plan(PlanRef::Host(plan));
                *options
            }
        };
        (Problem(parts), options)
    }
}

/// A checked copy of an index, with [`LEFT_OUT`] for each item that is ignored or null. An index that is
/// itself null may have any value.
pub(super) fn narrowed(
    index: &dyn Indices,
    bins: usize,
    validity: Option<Bitmap>,
    is_null: impl Fn(usize) -> bool + Sync,
) -> Result<Vec<u32>, Error> {
    if bins > MOST_BINS {
        return Err(Error::Unsupported(
            "with nulls, or an index of 128 bits, there may be at most 2^31 bins",
        ));
    }
    let mut copy = zeroed_vec::<u32>(index.len())?;
    let first_bad = Atomic::new(usize::MAX);
    let threads = parallel::threads_for(index.len(), GRAIN);
    parallel::each(
        threads,
        copy.chunks_mut(GRAIN).enumerate(),
        |(nth, part)| {
            let items = nth * GRAIN..nth * GRAIN + part.len();
            index.narrow(items.clone(), 0, part);
            for (item, bin) in items.zip(part) {
                let has_index = validity.is_none_or(|bitmap| bitmap.get(item));
                let names_a_bin = (*bin as usize) < bins;
                if has_index && !names_a_bin && Some(index.value(item)) != index.ignored() {
                    first_bad.min(item, Relaxed);
                }
                // With no branch, since nulls may fall anywhere.
                *bin |= LEFT_OUT * u32::from(!has_index | !names_a_bin | is_null(item));
            }
        },
    );
    match first_bad.load(Relaxed) {
        usize::MAX => Ok(copy),
        position => Err(Error::IndexOutOfRange {
            position,
            value: index.value(position),
            bins,
        }),
    }
}
