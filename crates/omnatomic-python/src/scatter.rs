//! Scatters and plans.

use crate::array::Array;
use crate::error::raise;
use crate::threads::detach;
use omnatomic_scatter::{
    self as engine, Arg, Dtype, Initial, Operation, Options, Problem, Reduction, Scatter, View,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use std::cell::RefCell;

thread_local! {
    /// It keeps scratch memory from one call to the next.
    static SCATTER: RefCell<Scatter> = RefCell::default();
}

#[pyfunction]
pub(crate) fn empty_cache() {
    SCATTER.take();
}

/// An integer too large for 64 signed bits, or a float, takes the next variant.
#[derive(FromPyObject)]
pub(crate) enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

fn operation(name: &str) -> PyResult<Operation> {
    Ok(match name {
        "sum" => Reduction::Sum.into(),
        "prod" => Reduction::Prod.into(),
        "mean" => Reduction::Mean.into(),
        "min" => Reduction::Min.into(),
        "max" => Reduction::Max.into(),
        "minimum" => Reduction::Minimum.into(),
        "maximum" => Reduction::Maximum.into(),
        "var" => Reduction::Var.into(),
        "std" => Reduction::Std.into(),
        "logsumexp" => Reduction::LogSumExp.into(),
        "argmin" => Arg::Min.into(),
        "argmax" => Arg::Max.into(),
        "argminimum" => Arg::Minimum.into(),
        "argmaximum" => Arg::Maximum.into(),
        "count" => Operation::Count,
        "softmax" => Operation::Softmax,
        _ => {
            return Err(PyValueError::new_err(format!(
                "no reduction is called {name:?}"
            )));
        }
    })
}

fn ignoring(index: Option<i128>) -> Options {
    index.map_or(Options::new(), |index| Options::new().ignore_index(index))
}

/// `bins` is a [`Plan`], an index with a `size`, or offsets with none.
#[pyfunction]
#[allow(
    clippy::too_many_arguments,
    reason = "positional arguments are the fastest to pass"
)]
pub(crate) fn run(
    bins: &Bound<'_, PyAny>,
    size: Option<usize>,
    values: Array,
    weights: Option<Array>,
    dim: usize,
    mut outputs: Vec<(PyBackedStr, Array)>,
    include_self: Option<bool>,
    exact: bool,
    ignored: Option<i128>,
    fill: Option<Number>,
    correction: f64,
) -> PyResult<()> {
    let array: Array;
    let problem = match bins.cast::<Plan>() {
        Ok(plan) => Problem::by_plan(&plan.get().0, values.view()?),
        Err(_) => {
            array = bins.extract()?;
            match size {
                Some(size) => Problem::by_index(array.view()?, size, values.view()?),
                None => Problem::by_offsets(array.view()?, values.view()?),
            }
        }
    };
    let problem = match &weights {
        Some(weights) => problem.dim(dim).weights(weights.view()?),
        None => problem.dim(dim),
    };
    let options = ignoring(ignored).exact(exact).correction(correction);
    let options = options.initial(match include_self {
        None => Initial::Ignore,
        Some(true) => Initial::Include,
        Some(false) => Initial::Exclude,
    });
    let options = match fill {
        None => options,
        Some(Number::Signed(fill)) => options.fill(fill),
        Some(Number::Unsigned(fill)) => options.fill(fill),
        Some(Number::Float(fill)) => options.fill(fill),
    };
    let outputs = outputs
        .iter_mut()
        .map(|(name, out)| Ok((operation(name)?, out.view_mut()?)));
    let mut outputs = outputs.collect::<PyResult<Vec<_>>>()?;
    let work = || SCATTER.with_borrow_mut(|scatter| scatter.run(&problem, &mut outputs, &options));
    detach(bins.py(), values.team, work).map_err(raise)?;
    Ok(())
}

#[pyclass(frozen, module = "omnatomic._native")]
pub(crate) struct Plan(engine::Plan);

/// A plan is made from a problem, which needs values, of which only the length counts.
fn no_values(rows: usize) -> PyResult<View<'static>> {
    View::from_bytes(&[], Dtype::U8, &[rows, 0]).map_err(raise)
}

impl Plan {
    fn of(py: Python<'_>, array: &Array, problem: Problem, options: Options) -> PyResult<Self> {
        let plan = detach(py, array.team, || problem.plan(&options));
        plan.map(Self).map_err(raise)
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, index: Array, size: usize, ignored: Option<i128>) -> PyResult<Self> {
        let problem = Problem::by_index(index.view()?, size, no_values(index.len())?);
        Self::of(py, &index, problem, ignoring(ignored))
    }

    fn with_sources(&self, py: Python<'_>, sources: Array, rows: usize) -> PyResult<Self> {
        let problem = Problem::by_plan(&self.0, no_values(rows)?).sources(sources.view()?);
        Self::of(py, &sources, problem, Options::new())
    }

    fn with_weights(&self, py: Python<'_>, weights: Array) -> PyResult<Self> {
        let problem = Problem::by_plan(&self.0, no_values(self.0.rows())?);
        Self::of(
            py,
            &weights,
            problem.weights(weights.view()?),
            Options::new(),
        )
    }

    fn dot(&self, py: Python<'_>, by_bin: Array, by_row: Array, mut out: Array) -> PyResult<()> {
        let (a, b, mut out) = (by_bin.view()?, by_row.view()?, out.view_mut()?);
        detach(py, by_bin.team, || self.0.dot(&a, &b, &mut out)).map_err(raise)?;
        Ok(())
    }
}
