//! The engine's plans.

use crate::array::Array;
use crate::cuda::Loan;
use crate::error::raise;
use crate::place::Place;
use omnatomic_scatter::{DevicePlan, Error, Scatter, View};
use pyo3::prelude::*;

/// It lives where its index did, and runs only on arrays that are there.
#[pyclass(frozen, module = "omnatomic._native")]
pub(crate) struct Plan {
    plan: DevicePlan,
    /// The name of that place.
    place: String,
    /// Its memory, if PyTorch's allocator gave it.
    loans: Vec<Loan>,
}

impl Plan {
    /// The plan, for a call at `place`.
    pub(crate) fn at(&self, place: &Place) -> PyResult<&DevicePlan> {
        place.check("the plan", &self.place)?;
        place.share(&self.loans)?;
        Ok(&self.plan)
    }

    /// Makes one from `array`, where that is. It also holds the memory that is `inherited`.
    fn made_from(
        py: Python<'_>,
        array: &Array,
        inherited: &[Loan],
        make: impl FnOnce(&Scatter, View) -> Result<DevicePlan, Error> + Send,
    ) -> PyResult<Self> {
        let place = &array.place;
        let view = array.view(place)?;
        if place.is_capturing() {
            return Err(raise(Error::NeedsPlan));
        }
        let (plan, mut loans) = place.run(py, true, |scatter| make(scatter, view))?;
        loans.extend_from_slice(inherited);
        Ok(Self {
            plan,
            place: place.name().into(),
            loans,
        })
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, index: Array, size: usize, ignored: Option<i128>) -> PyResult<Self> {
        Self::made_from(py, &index, &[], |scatter, index| match ignored {
            Some(ignored) => DevicePlan::ignoring(scatter, index, size, ignored),
            None => DevicePlan::new(scatter, index, size),
        })
    }

    fn with_sources(&self, py: Python<'_>, sources: Array, rows: usize) -> PyResult<Self> {
        let plan = self.at(&sources.place)?;
        Self::made_from(py, &sources, &self.loans, |scatter, sources| {
            plan.with_sources(scatter, sources, rows)
        })
    }

    fn with_weights(&self, py: Python<'_>, weights: Array) -> PyResult<Self> {
        let plan = self.at(&weights.place)?;
        Self::made_from(py, &weights, &self.loans, |scatter, weights| {
            plan.with_weights(scatter, weights)
        })
    }

    fn dot(&self, py: Python<'_>, by_bin: Array, by_row: Array, mut out: Array) -> PyResult<()> {
        let place = &by_bin.place;
        let plan = self.at(place)?;
        let by_bin = by_bin.view(place)?;
        let by_row = by_row.view(place)?;
        let mut out = out.view_mut(place)?;
        place.run(py, true, |scatter| {
            scatter.enqueue_dot(plan, &by_bin, &by_row, &mut out)
        })?;
        Ok(())
    }
}
