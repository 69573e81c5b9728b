//! What is asked, with every type and shape known at run time.

mod dot;
mod elementwise;
mod flat;
mod lower;
mod narrow;
pub(crate) mod shapes;

pub(crate) use dot::check_dot;
pub(crate) use flat::{Asked, Bins, Engine, Flat, Output};

use crate::runtime::memory::Buffer;
use crate::view::Rows;
use crate::{Error, Operation, Options, Plan, View};
use shapes::{Grouping, NEEDS_A_VECTOR, Shapes};

/// A scatter of arrays of any rank, strides and dtype, for [`Scatter::run`](crate::Scatter::run).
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
pub struct Problem<'a> {
    grouping: Grouping<View<'a>, &'a Plan>,
    values: View<'a>,
    dim: usize,
    sources: Option<View<'a>>,
    weights: Option<View<'a>>,
}

impl<'a> Problem<'a> {
    /// Item `i` goes to bin `index[i]`.
    ///
    /// An index of several dimensions is broadcast against the values, along its axes of length 1
    /// and any last axes that it lacks. Each element then goes to its own bin along `dim`.
    pub fn by_index(index: View<'a>, bins: usize, values: View<'a>) -> Self {
        Self::new(Grouping::Index { index, bins }, values)
    }

    /// The bins are runs of items, as in [`Plan::from_offsets`].
    pub fn by_offsets(offsets: View<'a>, values: View<'a>) -> Self {
        Self::new(Grouping::Offsets(offsets), values)
    }

    /// The bins are the plan's, with its sources and weights.
    pub fn by_plan(plan: &'a Plan, values: View<'a>) -> Self {
        Self::new(Grouping::Plan(plan), values)
    }

    fn new(grouping: Grouping<View<'a>, &'a Plan>, values: View<'a>) -> Self {
        Self {
            grouping,
            values,
            dim: 0,
            sources: None,
            weights: None,
        }
    }

    /// Sets the axis along which the items lie. The default is 0.
    pub fn dim(mut self, dim: usize) -> Self {
        self.dim = dim;
        self
    }

    /// Has item `i` take the values at `sources[i]` along `dim`.
    pub fn sources(mut self, sources: View<'a>) -> Self {
        self.sources = Some(sources);
        self
    }

    /// Scales each item's values, with products as for [`Plan::with_weights`]. The weights are `[items]`, or
    /// `[items, heads]`, where a head is an equal run of the elements after `dim`.
    pub fn weights(mut self, weights: View<'a>) -> Self {
        self.weights = Some(weights);
        self
    }

    /// The shape of an operation's result.
    ///
    /// # Errors
    /// The shapes of the problem's arrays disagree.
    pub fn shape(&self, operation: Operation) -> Result<Vec<usize>, Error> {
        self.shapes().result(operation)
    }

    /// A plan of the bins, sources and weights, for [`by_plan`](Self::by_plan) to run on these or
    /// other values. Of the options it reads only the ignored index.
    ///
    /// # Errors
    /// As for [`Plan`]'s constructors; or the index differs along another axis than `dim`.
    pub fn plan(&self, options: &Options) -> Result<Plan, Error> {
        let plan = self.unweighted_plan(options, false)?;
        match self.weight_rows(&mut Buffer::default())? {
            Some(weights) => plan.with_any_weights(weights),
            None => Ok(plan),
        }
    }

    /// `by_item` is as for [`Plan::of_index_for`].
    fn unweighted_plan(&self, options: &Options, by_item: bool) -> Result<Plan, Error> {
        let (items, copy) = (self.shapes().items()?, &mut Buffer::default());
        let plan = match &self.grouping {
            Grouping::Index { index, bins } => {
                let index = self.along_dim(index)?.ok_or(NEEDS_A_VECTOR)?;
                let index = index.to_indices("the index", options.ignored, copy)?;
                Plan::of_index_for(&*index, *bins, by_item)?
            }
            Grouping::Offsets(offsets) => {
                Plan::of_offsets(&*offsets.to_indices("the offsets", None, copy)?, items)?
            }
            Grouping::Plan(plan) => (*plan).clone(),
        };
        plan.check_ignored(options.ignored)?;
        match &self.sources {
            Some(sources) => plan.with_any_sources(
                &*sources.to_indices("the sources", None, copy)?,
                self.shapes().rows()?,
            ),
            None => Ok(plan),
        }
    }

    fn shapes(&self) -> Shapes<'_> {
        Shapes {
            grouping: self.grouping.shapes(View::shape, |plan| plan.extent()),
            values: self.values.form(),
            dim: self.dim,
            sources: self.sources.as_ref().map(View::shape),
        }
    }

    /// The index with the values' shape.
    fn broadcast(&self, index: &View<'a>) -> Result<View<'a>, Error> {
        let mismatch = || self.shapes().does_not_broadcast(index.shape());
        index.broadcast(self.values.shape()).ok_or_else(mismatch)
    }

    /// The index as a vector, unless it differs along another axis than `dim`.
    fn along_dim(&self, index: &View<'a>) -> Result<Option<View<'a>>, Error> {
        if index.shape().len() == 1 {
            return Ok(Some(index.clone()));
        }
        // With sources, the values' length along `dim` is not the index's.
        if self.sources.is_some() {
            return Ok(None);
        }
        let index = self.broadcast(index)?;
        let mut others = (0..index.shape().len()).filter(|&axis| axis != self.dim);
        let is_vector = others.all(|axis| index.shape()[axis] > 0 && !index.varies_along(axis));
        Ok(is_vector.then(|| index.keep_axes(|axis| axis == self.dim)))
    }

    fn weight_rows<'b>(&'b self, copy: &'b mut Buffer) -> Result<Option<Rows<'b>>, Error> {
        let (Some(weights), items) = (&self.weights, self.shapes().items()?) else {
            return Ok(None);
        };
        shapes::heads(weights.shape(), items)?;
        weights.to_rows(1, copy).map(Some)
    }
}
