//! The limbs of exact sums, for `omnatomic.distributed` and `omnatomic.xarray`.

use crate::array::Array;
use crate::error::raise;
use crate::place::Place;
use omnatomic_scatter as engine;
use pyo3::prelude::*;

#[pyclass(frozen, module = "omnatomic._native")]
pub(crate) struct FixedPoint(engine::FixedPoint);

#[pymethods]
impl FixedPoint {
    #[staticmethod]
    fn range(py: Python<'_>, values: Array) -> PyResult<[i64; 3]> {
        let values = values.view(&Place::HOST)?;
        py.detach(|| engine::FixedPoint::range(&values))
            .map_err(raise)
    }

    #[new]
    fn new(like: Array, range: [i64; 3], addends: u64) -> PyResult<Self> {
        engine::FixedPoint::new(like.dtype(), range, addends)
            .map(Self)
            .map_err(raise)
    }

    #[getter]
    fn limbs(&self) -> usize {
        self.0.limbs()
    }

    fn encode(&self, py: Python<'_>, values: Array, mut limbs: Array) -> PyResult<()> {
        let values = values.view(&Place::HOST)?;
        let limbs = limbs.integers_mut()?;
        py.detach(|| self.0.encode(&values, limbs)).map_err(raise)
    }

    fn add(&self, py: Python<'_>, mut totals: Array, other: &Self, limbs: Array) -> PyResult<()> {
        let (totals, limbs) = (totals.integers_mut()?, limbs.integers()?);
        py.detach(|| self.0.add(totals, &other.0, limbs))
            .map_err(raise)
    }

    fn decode(
        &self,
        py: Python<'_>,
        limbs: Array,
        divisors: Array,
        mut out: Array,
    ) -> PyResult<()> {
        let limbs = limbs.integers()?;
        let divisors = divisors.integers()?;
        let mut out = out.view_mut(&Place::HOST)?;
        py.detach(|| self.0.decode(limbs, divisors, &mut out))
            .map_err(raise)
    }
}
