//! What is asked, with every type and shape known at run time.

use super::plan::{AsPlan, PlanRef};
use super::view::View;
use crate::problem::Description;
use crate::problem::shapes::Grouping;
use crate::{Error, Operation};

/// A scatter of arrays of any rank, strides, dtype and device, for [`Scatter::run`](crate::Scatter::run).
///
/// Items lie along one axis of the values, [`dim`](Self::dim), and the result has bins along that
/// axis in their place.
///
/// ```
/// use omnatomic_scatter::{Arg, Options, Problem, Reduction, Scatter, View, ViewMut};
///
/// let (index, values) = ([1, 0, 1], [1.0, 2.0, 3.0, 60.0, 50.0, 40.0]);
/// let problem = Problem::by_index(View::new(&index, &[3])?, 2, View::new(&values, &[2, 3])?).dim(1);
///
/// let (mut maxima, mut winners) = ([0.0; 4], [0_i64; 4]);
/// let outputs = &mut [
///     (Reduction::Max.into(), ViewMut::new(&mut maxima, &[2, 2])?),
///     (Arg::Max.into(), ViewMut::new(&mut winners, &[2, 2])?),
/// ];
/// Scatter::new().run(&problem, outputs, &Options::new())?;
/// assert_eq!((maxima, winners), ([2.0, 3.0, 50.0, 60.0], [1, 2, 1, 0]));
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Problem<'a>(pub(super) Description<View<'a>, PlanRef<'a>>);

impl<'a> Problem<'a> {
    /// Item `i` goes to bin `index[i]`.
    ///
    /// An index of several dimensions is broadcast against the values, along its axes of length 1
    /// and any last axes that it lacks. Each element then goes to its own bin along `dim`.
    pub fn by_index(index: impl Into<View<'a>>, bins: usize, values: impl Into<View<'a>>) -> Self {
        let index = index.into();
        Self(Description::new(
            Grouping::Index { index, bins },
            values.into(),
        ))
    }

    /// The bins are runs of items, as in [`Plan::from_offsets`](crate::Plan::from_offsets).
    pub fn by_offsets(offsets: impl Into<View<'a>>, values: impl Into<View<'a>>) -> Self {
        Self(Description::new(
            Grouping::Offsets(offsets.into()),
            values.into(),
        ))
    }

    /// The bins are the plan's, with its sources and weights. A GPU copies a host's [`Plan`](crate::Plan)
    /// for each call, so give it a [`DevicePlan`](crate::DevicePlan) for many.
    pub fn by_plan(plan: &'a impl AsPlan, values: impl Into<View<'a>>) -> Self {
        Self(Description::new(
            Grouping::Plan(plan.as_plan().0),
            values.into(),
        ))
    }

    /// Sets the axis along which the items lie. The default is 0.
    pub fn dim(mut self, dim: usize) -> Self {
        self.0.dim = dim;
        self
    }

    /// Has item `i` take the values at `sources[i]` along `dim`.
    pub fn sources(mut self, sources: impl Into<View<'a>>) -> Self {
        self.0.sources = Some(sources.into());
        self
    }

    /// Scales each item's values, with products as for [`Plan::with_weights`](crate::Plan::with_weights). The
    /// weights are `[items]`, or `[items, heads]`, where a head is an equal run of the elements after `dim`.
    pub fn weights(mut self, weights: impl Into<View<'a>>) -> Self {
        self.0.weights = Some(weights.into());
        self
    }

    /// The shape of an operation's result.
    ///
    /// # Errors
    /// The shapes of the problem's arrays disagree.
    pub fn shape(&self, operation: Operation) -> Result<Vec<usize>, Error> {
        Ok(self.0.shapes().result(operation)?.into_vec())
    }
}
