//! What is asked of a device, with every type and shape known at run time.

use super::GpuScatter;
use super::call::{Call, Indexed, Sorting};
use super::operand::Operand;
use super::plan::{DevicePlan, Spread, Weighting};
use super::queue::Waiting;
use super::request::Goal;
use super::view::{DeviceView, DeviceViewMut};
use crate::problem::shapes::{Grouping, NEEDS_A_VECTOR, Shapes};
use crate::view::elements;
use crate::{Error, Operation, Options, Report};
use omnatomic_kernels::scatter::NONE;
use omnatomic_kernels::scatter::planned::Along;

/// A [`Problem`](crate::Problem) whose arrays are on a device, for [`GpuScatter::run`]. Each method
/// means what it means there.
#[derive(Clone, Debug)]
#[must_use]
pub struct DeviceProblem<'a> {
    grouping: Grouping<DeviceView<'a>, &'a DevicePlan>,
    values: DeviceView<'a>,
    dim: usize,
    sources: Option<DeviceView<'a>>,
    weights: Option<DeviceView<'a>>,
}

impl<'a> DeviceProblem<'a> {
    /// Item `i` goes to bin `index[i]`.
    pub fn by_index(
        index: impl Into<DeviceView<'a>>,
        bins: usize,
        values: impl Into<DeviceView<'a>>,
    ) -> Self {
        Self::new(
            Grouping::Index {
                index: index.into(),
                bins,
            },
            values.into(),
        )
    }

    /// The bins are runs of items.
    pub fn by_offsets(
        offsets: impl Into<DeviceView<'a>>,
        values: impl Into<DeviceView<'a>>,
    ) -> Self {
        Self::new(Grouping::Offsets(offsets.into()), values.into())
    }

    /// The bins are the plan's, with its sources and weights.
    pub fn by_plan(plan: &'a DevicePlan, values: impl Into<DeviceView<'a>>) -> Self {
        Self::new(Grouping::Plan(plan), values.into())
    }

    fn new(grouping: Grouping<DeviceView<'a>, &'a DevicePlan>, values: DeviceView<'a>) -> Self {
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
    pub fn sources(mut self, sources: impl Into<DeviceView<'a>>) -> Self {
        self.sources = Some(sources.into());
        self
    }

    /// Scales each item's values. The weights are `[items]` or `[items, heads]`.
    pub fn weights(mut self, weights: impl Into<DeviceView<'a>>) -> Self {
        self.weights = Some(weights.into());
        self
    }

    /// The shape of an operation's result.
    pub fn shape(&self, operation: Operation) -> Result<Vec<usize>, Error> {
        self.shapes().result(operation)
    }

    /// A plan of the bins, sources and weights. Of the options it reads only the ignored index.
    pub fn plan(&self, gpu: &GpuScatter, options: &Options) -> Result<DevicePlan, Error> {
        let plan = self.unweighted_plan(gpu, options)?;
        match &self.weights {
            Some(weights) => plan.with_weights(gpu, weights.clone()),
            None => Ok(plan),
        }
    }

    fn shapes(&self) -> Shapes<'_> {
        Shapes {
            grouping: self
                .grouping
                .shapes(DeviceView::shape, |plan| plan.extent()),
            values: self.values.form(),
            dim: self.dim,
            sources: self.sources.as_ref().map(DeviceView::shape),
        }
    }

    fn unweighted_plan(&self, gpu: &GpuScatter, options: &Options) -> Result<DevicePlan, Error> {
        let items = self.shapes().items()?;
        let plan = match &self.grouping {
            Grouping::Index { index, .. } if !self.is_vector(index)? => return Err(NEEDS_A_VECTOR),
            Grouping::Index { index, bins } => {
                DevicePlan::of_index(gpu, &index.indices("the index")?, *bins, options.ignored)?
            }
            Grouping::Offsets(offsets) => DevicePlan::from_offsets(gpu, offsets.clone(), items)?,
            Grouping::Plan(plan) => (*plan).clone(),
        };
        plan.check_ignored(options.ignored)?;
        match &self.sources {
            Some(sources) => plan.with_sources(gpu, sources.clone(), self.shapes().rows()?),
            None => Ok(plan),
        }
    }

    /// Whether the index has one element for each item, and not one for each value.
    fn is_vector(&self, index: &DeviceView<'_>) -> Result<bool, Error> {
        let (index, values) = (index.shape(), self.values.shape());
        if index.len() == 1 || self.sources.is_some() {
            return Ok(index.len() == 1);
        }
        let fits = |(&len, &wanted): (&usize, &usize)| len == wanted || len == 1;
        if index.len() > values.len() || !index.iter().zip(values).all(fits) {
            return Err(self.shapes().does_not_broadcast(index));
        }
        let items = values[self.dim];
        Ok(index.get(self.dim) == Some(&items) && elements(index) == items && !values.contains(&0))
    }

    pub(super) fn run(
        &self,
        gpu: &mut GpuScatter,
        outputs: &[(Operation, DeviceViewMut<'_>)],
        options: &Options,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let (shapes, shape) = (self.shapes(), self.values.shape());
        shapes.items()?;
        let all = Vec::from_iter(outputs.iter().map(|(operation, _)| *operation));
        let is_weighted = self.weights.is_some()
            || matches!(self.grouping, Grouping::Plan(plan) if plan.has_weights());
        let goals = |options: Options| {
            let goal = |(operation, out): &(Operation, DeviceViewMut<'_>)| {
                shapes.check_output(*operation, out.0.form())
            };
            outputs.iter().try_for_each(goal)?;
            let goals = outputs.iter().map(|(operation, out)| {
                Goal::new(*operation, &all, &self.values, &out.0, is_weighted, options)
            });
            goals.collect::<Result<Vec<_>, _>>()
        };
        let is_bare = self.sources.is_none() && self.weights.is_none();
        let by_rows = goals(options.width(elements(&shape[self.dim + 1..])))?;
        match &self.grouping {
            Grouping::Index { index, bins } if is_bare && !self.is_vector(index)? => {
                waiting.allow_planning()?;
                let spread = Spread::new(gpu, &shapes, index, *bins, options.ignored)?;
                let (goals, index) = (
                    goals(options.width(1).ignore_index(NONE))?,
                    &Operand::of_words(&spread.index)?,
                );
                let sorting = Sorting::Index(Indexed {
                    index,
                    bins: spread.bins,
                    slices: 1,
                    ignored: Some(NONE.into()),
                });
                Call {
                    sorting,
                    goals: &goals,
                    along: spread.along,
                }
                .make(gpu, waiting)
            }
            Grouping::Index { index, bins } if is_bare => {
                let sorting = Sorting::Index(Indexed {
                    index: &index.indices("the index")?,
                    bins: *bins,
                    slices: elements(&shape[..self.dim]),
                    ignored: options.ignored,
                });
                Call {
                    sorting,
                    goals: &by_rows,
                    along: Along::default(),
                }
                .make(gpu, waiting)
            }
            grouping => {
                if self.sources.is_some() || !matches!(grouping, Grouping::Plan(_)) {
                    waiting.allow_planning()?;
                }
                let plan = &self.unweighted_plan(gpu, options)?;
                let weights = self
                    .weights
                    .as_ref()
                    .map(|weights| Weighting::by_item(weights, plan));
                let sorting = Sorting::Plan {
                    plan,
                    weights: weights.transpose()?,
                };
                Call {
                    sorting,
                    goals: &by_rows,
                    along: Along::default(),
                }
                .make(gpu, waiting)
            }
        }
    }
}
