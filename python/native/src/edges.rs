//! Expressions over a plan's edges, from Python's tuples.

use crate::array::Array;
use crate::error::raise;
use crate::place::Place;
use crate::plan::Plan;
use omnatomic_scatter::{Along, Destination, Node, Operation, Options, Reduction, Side};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyTuple;

/// It holds no arrays, and runs on any plan and any floats.
#[pyclass(frozen, module = "omnatomic._native")]
pub(crate) struct Program(omnatomic_scatter::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(
        nodes: Vec<Bound<'_, PyTuple>>,
        sides: Vec<PyBackedStr>,
        shapes: Vec<[usize; 2]>,
        outputs: Vec<(usize, PyBackedStr)>,
    ) -> PyResult<Self> {
        if sides.len() != shapes.len() {
            return Err(PyValueError::new_err("expected a shape for each side"));
        }
        let nodes: PyResult<Vec<_>> = nodes.iter().map(node).collect();
        let operands = sides.iter().zip(shapes).map(|(side, shape)| {
            let side = side.parse::<Side>().map_err(|_| unknown("side", side))?;
            Ok((side, shape))
        });
        let operands: PyResult<Vec<_>> = operands.collect();
        let outputs = outputs
            .iter()
            .map(|(node, how)| Ok((*node, destination(how)?)));
        let outputs: PyResult<Vec<_>> = outputs.collect();
        let program = omnatomic_scatter::Program::new(&nodes?, &operands?, &outputs?);
        program.map(Self).map_err(raise)
    }

    /// The heads and the width of each output.
    #[getter]
    fn shapes(&self) -> Vec<(usize, usize)> {
        self.0.shapes().map(Into::into).collect()
    }
}

/// Writes each output of a program to its array. Ctrl-C may leave anything in them.
#[pyfunction]
#[pyo3(signature = (plan, program, operands, results, correction = 1.0))]
pub(crate) fn edges(
    py: Python<'_>,
    plan: &Plan,
    program: &Program,
    operands: Vec<Array>,
    mut results: Vec<Array>,
    correction: f64,
) -> PyResult<()> {
    let place = Place {
        team: results.first().and_then(|result| result.place.team),
        ..Place::HOST
    };
    let plan = plan.at(&place)?;
    let operands: PyResult<Vec<_>> = operands.iter().map(|it| it.view(&place)).collect();
    let results: PyResult<Vec<_>> = results.iter_mut().map(|it| it.view_mut(&place)).collect();
    let (operands, mut results) = (operands?, results?);
    let options = Options::new().correction(correction);
    place.run(py, true, |_| {
        program.0.run(plan, &operands, &mut results, &options)
    })?;
    Ok(())
}

fn node(tuple: &Bound<'_, PyTuple>) -> PyResult<Node> {
    let name: PyBackedStr = tuple.get_item(0)?.extract()?;
    let number = |nth: usize| tuple.get_item(nth)?.extract::<usize>();
    let real = |nth: usize| tuple.get_item(nth)?.extract::<f64>();
    let axis = |nth: usize| match number(nth)? {
        0 => Ok(Along::Heads),
        1 => Ok(Along::Width),
        other => Err(unknown("axis", &other.to_string())),
    };
    Ok(match (&*name, tuple.len() - 1) {
        ("operand", 1) => Node::Operand(number(1)?),
        ("constant", 1) => Node::Constant(real(1)?.into()),
        ("pow", 2) => Node::Pow(number(1)?, real(2)?.into()),
        ("select", 3) => Node::Select(number(1)?, number(2)?, number(3)?),
        ("sum", 2) => Node::Sum(number(1)?, axis(2)?),
        ("broadcast", 3) => Node::Broadcast(number(1)?, [number(2)?, number(3)?]),
        ("reshape", 3) => Node::Reshape(number(1)?, [number(2)?, number(3)?]),
        ("slice", 4) => Node::Slice(number(1)?, axis(2)?, number(3)?, number(4)?),
        ("concat", last @ 1..) => {
            Node::Concat(axis(1)?, (2..=last).map(number).collect::<PyResult<_>>()?)
        }
        (name, arguments) => match (name.parse(), name.parse(), arguments) {
            (Ok(unary), _, 1) => Node::Unary(unary, number(1)?),
            (_, Ok(binary), 2) => Node::Binary(binary, number(1)?, number(2)?),
            _ => return Err(unknown("node", &tuple.to_string())),
        },
    })
}

/// The extremes keep a NaN, as Python's do.
fn destination(how: &str) -> PyResult<Destination> {
    Ok(Destination::Bins(match how {
        "map" => return Ok(Destination::Edges),
        "total" => return Ok(Destination::Total),
        "max" => Reduction::Maximum,
        "min" => Reduction::Minimum,
        _ => match how.parse() {
            Ok(Operation::Reduce(reduction)) => reduction,
            _ => return Err(unknown("output", how)),
        },
    }))
}

fn unknown(what: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!("there is no {what} {name}"))
}
