//! Plans, on the host or on a card.

use crate::array::Array;
use crate::cuda::{Card, Loan, misplaced};
use crate::error::raise;
use crate::scatter::ignoring;
use crate::threads::detach;
use omnatomic_scatter::gpu::DeviceView;
use omnatomic_scatter::gpu::{DevicePlan, GpuScatter};
use omnatomic_scatter::{self as engine, Dtype, Error, Options, Problem, View};
use pyo3::prelude::*;

/// It lives where its index did, and runs only on arrays that are there.
#[pyclass(frozen, module = "omnatomic._native")]
pub(crate) struct Plan(Place);

enum Place {
    Host(engine::Plan),
    Card(String, DevicePlan, Vec<Loan>),
}

/// A plan is made from a problem, which needs values, of which only the length counts.
fn no_values(rows: usize) -> PyResult<View<'static>> {
    View::from_bytes(&[], Dtype::U8, &[rows, 0]).map_err(raise)
}

impl Plan {
    pub(crate) fn on_host(&self) -> PyResult<&engine::Plan> {
        match &self.0 {
            Place::Host(plan) => Ok(plan),
            Place::Card(name, ..) => Err(misplaced("the plan", Some(name), None)),
        }
    }

    pub(crate) fn on(&self, card: &Card) -> PyResult<&DevicePlan> {
        match &self.0 {
            Place::Card(name, plan, loans) if name == card.name() => {
                card.share(loans).map(|()| plan)
            }
            Place::Card(name, ..) => Err(misplaced("the plan", Some(name), Some(card))),
            Place::Host(_) => Err(misplaced("the plan", None, Some(card))),
        }
    }

    fn made_on_host(
        py: Python<'_>,
        array: &Array,
        problem: Problem,
        options: Options,
    ) -> PyResult<Self> {
        let plan = detach(py, array.team, true, || problem.plan(&options))?;
        Ok(Self(Place::Host(plan.map_err(raise)?)))
    }

    fn made_on(
        py: Python<'_>,
        parent: Option<&Self>,
        card: &Card,
        array: &Array,
        make: impl FnOnce(&GpuScatter, DeviceView) -> Result<DevicePlan, Error> + Send,
    ) -> PyResult<Self> {
        let tensor = card.borrow(array)?;
        if card.is_capturing {
            return Err(raise(Error::NeedsPlan));
        }
        let (plan, mut loans) = card.with(py, |gpu| make(gpu, tensor.view()?))?;
        if let Some(Self(Place::Card(.., inherited))) = parent {
            loans.extend_from_slice(inherited);
        }
        Ok(Self(Place::Card(card.name().into(), plan, loans)))
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, index: Array, size: usize, ignored: Option<i128>) -> PyResult<Self> {
        if let Some(card) = &index.card {
            return Self::made_on(py, None, card, &index, |gpu, index| match ignored {
                Some(ignored) => DevicePlan::ignoring(gpu, index, size, ignored),
                None => DevicePlan::new(gpu, index, size),
            });
        }
        let problem = Problem::by_index(index.view()?, size, no_values(index.len())?);
        Self::made_on_host(py, &index, problem, ignoring(ignored))
    }

    fn with_sources(&self, py: Python<'_>, sources: Array, rows: usize) -> PyResult<Self> {
        if let Some(card) = &sources.card {
            let plan = self.on(card)?;
            return Self::made_on(py, Some(self), card, &sources, |gpu, sources| {
                plan.with_sources(gpu, sources, rows)
            });
        }
        let problem = Problem::by_plan(self.on_host()?, no_values(rows)?).sources(sources.view()?);
        Self::made_on_host(py, &sources, problem, Options::new())
    }

    fn with_weights(&self, py: Python<'_>, weights: Array) -> PyResult<Self> {
        if let Some(card) = &weights.card {
            let plan = self.on(card)?;
            return Self::made_on(py, Some(self), card, &weights, |gpu, weights| {
                plan.with_weights(gpu, weights)
            });
        }
        let plan = self.on_host()?;
        let problem = Problem::by_plan(plan, no_values(plan.rows())?).weights(weights.view()?);
        Self::made_on_host(py, &weights, problem, Options::new())
    }

    fn dot(&self, py: Python<'_>, by_bin: Array, by_row: Array, mut out: Array) -> PyResult<()> {
        if let Some(card) = &by_bin.card {
            let (plan, a, b, mut out) = (
                self.on(card)?,
                card.borrow(&by_bin)?,
                card.borrow(&by_row)?,
                card.borrow(&out)?,
            );
            return card
                .with(py, |gpu| {
                    gpu.enqueue_dot(plan, &a.view()?, &b.view()?, &mut out.view_mut()?)
                })
                .map(drop);
        }
        let (plan, a, b, mut out) = (
            self.on_host()?,
            by_bin.view()?,
            by_row.view()?,
            out.view_mut()?,
        );
        detach(py, by_bin.team, true, || plan.dot(&a, &b, &mut out))?.map_err(raise)?;
        Ok(())
    }
}
