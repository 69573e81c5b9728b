//! A histogram from Python as a call of the engine.

use crate::array::Array;
use crate::place::Place;
use crate::scatter::{Call, operation_named};
use omnatomic_scatter::{Axis, Histogram};
use pyo3::prelude::*;

/// Writes the named result to `out`, which is in the host's memory. Each axis is its coordinates and its edges.
#[pyfunction]
pub(crate) fn histogram(
    py: Python<'_>,
    call: Call,
    axes: Vec<(Array, Array)>,
    values: Option<Array>,
    weights: Option<Array>,
    name: &str,
    mut out: Array,
) -> PyResult<()> {
    let place = Place {
        card: None,
        team: out.place.team,
    };
    let axis = |nth: usize| {
        let (coordinates, edges) = &axes[nth];
        Ok(Axis::edges(coordinates.view(&place)?, edges.view(&place)?))
    };
    let axes = (0..axes.len()).map(axis).collect::<PyResult<Vec<_>>>()?;
    let values = values.as_ref().map(|all| all.view(&place)).transpose()?;
    let weights = weights.as_ref().map(|all| all.view(&place)).transpose()?;
    let outputs = &mut [(operation_named(name)?, out.view_mut(&place)?)];
    let options = call.options(None, false);
    place.run(py, true, |scatter| {
        let mut histogram = Histogram::new(&axes)?;
        if let Some(values) = values {
            histogram = histogram.values(values);
        }
        if let Some(weights) = weights {
            histogram = histogram.weights(weights);
        }
        scatter.histogram(&histogram, outputs, &options)
    })?;
    Ok(())
}
