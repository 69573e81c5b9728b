//! Scatters.

use crate::array::Array;
use crate::cuda::{Card, Tensor};
use crate::error::raise;
use crate::plan::Plan;
use crate::threads::detach;
use omnatomic_scatter::gpu::DeviceProblem;
use omnatomic_scatter::{
    Arg, Dtype, Error, Initial, Operation, Options, Problem, Reduction, Scatter, Strategy,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use std::cell::Cell;

thread_local! {
    /// It keeps scratch memory from one call to the next.
    static SCATTER: Cell<Option<Scatter>> = const { Cell::new(None) };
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

pub(crate) fn ignoring(index: Option<i128>) -> Options {
    index.map_or(Options::new(), |index| Options::new().ignore_index(index))
}

/// `bins` is a [`Plan`], an index with a `size`, or offsets with none. If the call is
/// `interruptible`, Ctrl-C may leave anything in the outputs.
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
    interruptible: bool,
) -> PyResult<()> {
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
    let options = options.strategy(values.is_deterministic.then_some(Strategy::Planned));
    if let Some(card) = &values.card {
        return run_on(
            card,
            bins,
            size,
            (&values, weights.as_ref(), dim),
            &outputs,
            &options,
        );
    }
    let array: Array;
    let problem = match bins.cast::<Plan>() {
        Ok(plan) => Problem::by_plan(plan.get().on_host()?, values.view()?),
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
    let outputs = outputs
        .iter_mut()
        .map(|(name, out)| Ok((operation(name)?, out.view_mut()?)));
    let mut outputs = outputs.collect::<PyResult<Vec<_>>>()?;
    let work = || {
        // Taken out, so that an interrupted call drops its scratch, and a signal's handler has its own.
        let mut scatter = SCATTER.take().unwrap_or_default();
        let result = scatter.run(&problem, &mut outputs, &options);
        SCATTER.set(Some(scatter));
        result
    };
    detach(bins.py(), values.team, interruptible, work)?.map_err(raise)?;
    Ok(())
}

fn run_on(
    card: &Card,
    bins: &Bound<'_, PyAny>,
    size: Option<usize>,
    (values, weights, dim): (&Array, Option<&Array>, usize),
    outputs: &[(PyBackedStr, Array)],
    options: &Options,
) -> PyResult<()> {
    let plan = bins
        .cast::<Plan>()
        .ok()
        .map(|plan| plan.get().on(card))
        .transpose()?;
    let array = plan
        .is_none()
        .then(|| bins.extract::<Array>())
        .transpose()?;
    let borrow = |array: Option<&Array>| array.map(|array| card.borrow(array)).transpose();
    let (grouping, values, weights) = (
        borrow(array.as_ref())?,
        card.borrow(values)?,
        borrow(weights)?,
    );
    let is_narrow = |dtype: Dtype| dtype == Dtype::Bool || dtype.is_integer() && dtype.size() < 8;
    let may_grow = |name: &str| weights.is_some() || matches!(name, "sum" | "prod");
    let may_overflow = (outputs.iter()).any(|(name, out)| may_grow(name) && is_narrow(out.dtype()));
    let outputs = outputs
        .iter()
        .map(|(name, out)| Ok((operation(name)?, card.borrow(out)?)));
    let mut outputs = outputs.collect::<PyResult<Vec<_>>>()?;
    card.with(bins.py(), |gpu| {
        let values = values.view()?;
        let mut problem = match (plan, grouping.as_ref().map(Tensor::view).transpose()?, size) {
            (Some(plan), _, _) => DeviceProblem::by_plan(plan, values),
            (_, Some(index), Some(size)) => DeviceProblem::by_index(index, size, values),
            (_, offsets, _) => {
                DeviceProblem::by_offsets(offsets.expect("there is no plan"), values)
            }
        };
        if let Some(weights) = &weights {
            problem = problem.weights(weights.view()?);
        }
        let outputs = outputs
            .iter_mut()
            .map(|(operation, out)| Ok((*operation, out.view_mut()?)));
        let (problem, outputs) = (
            &problem.dim(dim),
            &mut outputs.collect::<Result<Vec<_>, Error>>()?,
        );
        // Only a plan's index is known to be good, and a narrow integer may overflow. Any other call waits
        // if it can, to raise where it is made.
        match plan.is_some() && !may_overflow || card.is_capturing {
            true => gpu.enqueue(problem, outputs, options),
            false => gpu.run(problem, outputs, options).map(drop),
        }
    })
    .map(drop)
}
