//! A call from Python as a call of the engine.

use crate::array::Array;
use crate::plan::Plan;
use omnatomic_scatter::{Dtype, Initial, Kind, Operation, Options, Problem, Strategy};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use std::str::FromStr;

/// The options of a `Call` in `_call.py`.
#[derive(FromPyObject)]
pub(crate) struct Call {
    dim: usize,
    by_offsets: bool,
    exact: bool,
    ignore: Option<i128>,
    fill: Option<Number>,
    correction: f64,
}

/// How its items reach their bins. The arrays are read later, since a derived reader would hide what is
/// wrong with one.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Grouping<'py> {
    /// A [`Plan`], which has any sources; or else the index or the offsets.
    bins: Bound<'py, PyAny>,
    size: usize,
    weight: Bound<'py, PyAny>,
}

/// An integer too large for 64 signed bits, or a float, takes the next variant.
#[derive(FromPyObject)]
enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

/// Writes each named result to its array. `include_self` is `None` where their contents mean nothing.
/// If the call is `interruptible`, Ctrl-C may leave anything in them.
#[pyfunction]
pub(crate) fn run(
    py: Python<'_>,
    call: Call,
    src: Array,
    grouping: Grouping<'_>,
    mut outputs: Vec<(PyBackedStr, Array)>,
    include_self: Option<bool>,
    interruptible: bool,
) -> PyResult<()> {
    let weight: Option<Array> = grouping.weight.extract()?;
    let place = &src.place;
    let values = src.view(place)?;
    let plan = grouping.bins.cast::<Plan>().ok();
    let bins: Array;
    let mut problem = if let Some(plan) = plan {
        Problem::by_plan(plan.get().at(place)?, values)
    } else {
        bins = grouping.bins.extract()?;
        match call.by_offsets {
            true => Problem::by_offsets(bins.view(place)?, values),
            false => Problem::by_index(bins.view(place)?, grouping.size, values),
        }
    }
    .dim(call.dim);
    if let Some(weight) = &weight {
        problem = problem.weights(weight.view(place)?);
    }

    let strategy = src.is_deterministic.then_some(Strategy::Planned);
    let options = call
        .options(include_self, plan.is_some())
        .strategy(strategy);
    // Only a plan's index is known to be good.
    let mut may_fail = plan.is_none();
    let mut results = Vec::with_capacity(outputs.len());
    for (name, out) in &mut outputs {
        let operation = operation_named(name)?;
        may_fail |= may_overflow(operation, out.dtype(), weight.is_some());
        results.push((operation, out.view_mut(place)?));
    }

    // A call that may fail on the device waits for it if it can, to raise where it is made.
    let waits = may_fail && !place.is_capturing();
    place.run(py, interruptible, |scatter| match waits {
        true => scatter.run(&problem, &mut results, &options).map(drop),
        false => scatter.enqueue(&problem, &mut results, &options),
    })?;
    Ok(())
}

pub(crate) fn operation_named(name: &str) -> PyResult<Operation> {
    Operation::from_str(name).map_err(|error| PyValueError::new_err(error.to_string()))
}

impl Call {
    pub(crate) fn options(&self, include_self: Option<bool>, is_planned: bool) -> Options {
        let mut options = Options::new()
            .exact(self.exact)
            .correction(self.correction)
            .initial(match include_self {
                None => Initial::Ignore,
                Some(true) => Initial::Include,
                Some(false) => Initial::Exclude,
            });
        // A plan has left those items out already.
        if let (Some(index), false) = (self.ignore, is_planned) {
            options = options.ignore_index(index);
        }
        match self.fill {
            None => options,
            Some(Number::Signed(fill)) => options.fill(fill),
            Some(Number::Unsigned(fill)) => options.fill(fill),
            Some(Number::Float(fill)) => options.fill(fill),
        }
    }
}

/// Whether `out` is a narrow integer, and the result may be greater than any value.
fn may_overflow(operation: Operation, out: Dtype, is_weighted: bool) -> bool {
    let is_narrow = out.size() < 8 && (out.is_integer() || out.kind() == Kind::Bool);
    let default = operation.dtype(out);
    is_narrow && (is_weighted || default.is_integer() && default != out)
}
