//! From a problem of any rank to a call on rows.

use super::call::{Call, Sorting};
use super::engine::Gpu;
use super::goal::Goal;
use super::oneshot::request::Indexed;
use super::operand::Operand;
use super::planned::{GpuPlan, Spread, Weighting};
use super::view::DeviceView;
use crate::array::elements;
use crate::problem::Description;
use crate::problem::Waiting;
use crate::problem::shapes::{Grouping, NEEDS_A_VECTOR};
use crate::{Error, Operation, Options, Report};
use omnatomic_scatter_kernels::NONE;
use omnatomic_scatter_kernels::planned::Along;

impl Description<DeviceView<'_>, &GpuPlan> {
    /// A plan of the bins, sources and weights.
    pub(crate) fn plan(&self, gpu: &Gpu, options: &Options) -> Result<GpuPlan, Error> {
        let plan = self.unweighted_plan(gpu, options)?;
        match &self.weights {
            Some(weights) => plan.with_weights(gpu, weights),
            None => Ok(plan),
        }
    }

    fn unweighted_plan(&self, gpu: &Gpu, options: &Options) -> Result<GpuPlan, Error> {
        let items = self.shapes().items()?;
        let plan = match &self.grouping {
            Grouping::Index { index, .. } if !self.is_vector(index)? => return Err(NEEDS_A_VECTOR),
            Grouping::Index { index, bins } => {
                GpuPlan::of_index(gpu, &index.indices("the index")?, *bins, options.ignored)?
            }
            Grouping::Offsets(offsets) => GpuPlan::from_offsets(gpu, offsets, items)?,
            Grouping::Plan(plan) => (*plan).clone(),
        };
        plan.check_ignored(options.ignored)?;
        match &self.sources {
            Some(sources) => plan.with_sources(gpu, sources, self.shapes().rows()?),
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

    /// The shapes and dtypes of the outputs have been checked. The caller has sole use of them.
    pub(crate) fn run(
        &self,
        gpu: &mut Gpu,
        outputs: &[(Operation, DeviceView<'_>)],
        options: &Options,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let (shapes, shape) = (self.shapes(), self.values.shape());
        let all = Vec::from_iter(outputs.iter().map(|(operation, _)| *operation));
        let is_weighted = self.is_weighted();
        let goals = |options: Options| {
            let goals = outputs.iter().map(|(operation, out)| {
                Goal::new(*operation, &all, &self.values, out, is_weighted, options)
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
