//! An expression that has been checked and translated, and holds no arrays.

use super::code::Code;
use super::lower::{Lowered, len_of};
use super::node::{Binary, Destination, Node, Side};
use super::step::{Kernel, LANES, Level, Steps};
use crate::{Error, Reduction};

/// An expression with one or more outputs, ready to run on any plan and any floats.
#[derive(Clone, Debug)]
pub struct Program {
    /// The side of each, and the numbers in its row.
    pub(crate) operands: Vec<(Side, usize)>,
    pub(crate) outputs: Vec<(Destination, [usize; 2])>,
    /// It gives a row for each edge of each output.
    pub(crate) plain: Code,
    /// It adds wide rows up as it makes them.
    pub(crate) folding: Code,
    /// The operands, if all outputs reduce the same values with the same optional weights.
    pub(crate) weighted: Option<(usize, Option<usize>)>,
}

impl Program {
    /// Each operand has a side and the shape of a row. Each output names a node.
    ///
    /// # Errors
    /// A node names one that is not before it, or shapes disagree, are empty or are too large.
    pub fn new(
        nodes: &[Node],
        operands: &[(Side, [usize; 2])],
        outputs: &[(usize, Destination)],
    ) -> Result<Self, Error> {
        let mut lowered = Lowered::new(nodes, operands)?;
        let (mut shaped, mut values) = (Vec::new(), Vec::new());
        for &(node, destination) in outputs {
            let value = lowered.value(node)?;
            shaped.push((destination, value.shape));
            values.push(lowered.full(value));
        }
        let steps = &mut lowered.steps;
        let (mut plain, mut folding) = (Vec::new(), Vec::new());
        for (&value, &(_, destination)) in values.iter().zip(outputs) {
            let rows = steps.dense(value, Level::Edge);
            let adds = matches!(
                destination,
                Destination::Bins(Reduction::Sum | Reduction::Mean) | Destination::Total
            );
            plain.push(rows);
            folding.push(match adds && steps.len(value) >= LANES {
                true => steps.fold(value),
                false => rows,
            });
        }
        // A variance would multiply by its weights in a wider type than an expression does.
        let takes_weights = |&(_, destination): &(usize, Destination)| matches!(destination, Destination::Bins(it) if it != Reduction::Var && it != Reduction::Std);
        let is_alike =
            outputs.iter().all(takes_weights) && values.iter().all(|&it| it == values[0]);
        let operands = operands
            .iter()
            .map(|&(side, shape)| Ok((side, len_of(shape)?)));
        Ok(Self {
            operands: operands.collect::<Result<_, Error>>()?,
            outputs: shaped,
            plain: Code::new(steps, &plain)?,
            folding: Code::new(steps, &folding)?,
            weighted: (values.first().filter(|_| is_alike)).and_then(|&it| weighted(steps, it)),
        })
    }

    /// The shape of a row of each output.
    pub fn shapes(&self) -> impl Iterator<Item = [usize; 2]> {
        self.outputs.iter().map(|&(_, shape)| shape)
    }
}

/// The operands of a value that is a source's row, perhaps times one number for each edge.
fn weighted(steps: &Steps, value: usize) -> Option<(usize, Option<usize>)> {
    let operand = |value: usize, wanted| match steps.all[value].kernel {
        Kernel::Operand(number, side) if side == wanted => Some(number),
        _ => None,
    };
    if let Some(values) = operand(value, Side::Source) {
        return Some((values, None));
    }
    let factors = steps.made_by_binary(Binary::Mul, value);
    let [a, b] = factors.or(steps.made_by(Kernel::Scale, value))?;
    [[a, b], [b, a]].into_iter().find_map(|[values, weights]| {
        let [weights] = steps.made_by(Kernel::Repeat, weights).unwrap_or([weights]);
        let weights = operand(weights, Side::Edge).filter(|_| steps.len(weights) == 1)?;
        let is_whole = steps.len(values) == steps.len(value);
        Some((
            operand(values, Side::Source).filter(|_| is_whole)?,
            Some(weights),
        ))
    })
}
