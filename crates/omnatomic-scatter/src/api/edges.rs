//! The calls that run an expression, and the checks on their arrays.

use super::expr::Expr;
use super::on_cpu::{Input, Target};
use super::plan::AsPlan;
use super::view::{View, ViewMut};
use crate::array::{Rows, elements};
use crate::cpu::planned::{self, Rowwise};
use crate::expr::{Destination, Program, Side};
use crate::reduce::Asked;
use crate::runtime::float_mode;
use crate::runtime::memory::Buffer;
use crate::{Dtype, Error, Initial, Operation, Options, Plan, Reduction, Report};

/// These run on the CPU. They give the same bits on any number of threads, and any error comes before
/// anything is written.
///
/// An output has a row of the expression's [shape](Expr::shape) for each bin or edge, and may be flat.
/// The arrays may be of different floats. The arithmetic is that of `f64` if any of them is, and that of
/// `f32` if not.
impl Plan {
    /// Reduces the values that an expression has on the edges of each bin, without storing them.
    ///
    /// [`Expr`] has an example. The options are those of [`reduce`](Self::reduce), but for the width.
    ///
    /// # Errors
    /// Shapes that disagree, an array that is not of floats, options that cannot be met, or a plan that has
    /// weights, or lacks the sources that the expression needs.
    pub fn edge_reduce<'a>(
        &self,
        reduction: Reduction,
        expr: &Expr,
        out: impl Into<ViewMut<'a>>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.evaluate([(expr, Destination::Bins(reduction), out.into())], options)
    }

    /// Writes the value that an expression has on each edge, or 0 for one that takes no part.
    ///
    /// ```
    /// use omnatomic_scatter::{Along, Expr, Plan};
    ///
    /// let graph = Plan::new(&[1, 2], 3)?.with_sources(&[0, 0], 3)?;
    /// let points = [0.0, 0.0, 3.0, 4.0, 0.0, 2.0];
    /// let apart = Expr::target(&points, [1, 2]) - Expr::source(&points, [1, 2]);
    ///
    /// let mut lengths = [0.0; 2];
    /// graph.edge_map(&apart.powf(2.0).sum(Along::Width).sqrt(), &mut lengths)?;
    /// assert_eq!(lengths, [5.0, 2.0]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`edge_reduce`](Self::edge_reduce).
    pub fn edge_map<'a>(&self, expr: &Expr, out: impl Into<ViewMut<'a>>) -> Result<Report, Error> {
        self.evaluate([(expr, Destination::Edges, out.into())], &Options::new())
    }

    /// Makes several outputs in one pass over the edges. What their expressions have in common is
    /// computed once. The options apply to the outputs for the bins.
    ///
    /// # Errors
    /// As for [`edge_reduce`](Self::edge_reduce).
    pub fn evaluate<'a, 'b: 'a, 'c>(
        &self,
        outputs: impl IntoIterator<Item = (&'a Expr<'b>, Destination, ViewMut<'c>)>,
        options: &Options,
    ) -> Result<Report, Error> {
        let outputs = outputs.into_iter().map(|(expr, to, out)| ((expr, to), out));
        let (wanted, mut outs): (Vec<_>, Vec<_>) = outputs.unzip();
        let (program, operands) = Expr::compile(&wanted)?;
        program.run(self, &operands, &mut outs, options)
    }
}

impl Program {
    /// Like [`Plan::evaluate`], with an array for each operand and each output.
    ///
    /// # Errors
    /// As for that.
    pub fn run(
        &self,
        plan: &impl AsPlan,
        operands: &[View],
        outs: &mut [ViewMut],
        options: &Options,
    ) -> Result<Report, Error> {
        let plan = plan.as_plan().0.on_host()?;
        float_mode::standard(|| self.run_on_host(&plan, operands, outs, options))
    }

    fn run_on_host(
        &self,
        plan: &Plan,
        operands: &[View],
        outs: &mut [ViewMut],
        options: &Options,
    ) -> Result<Report, Error> {
        let dtype = self.check(plan, operands, outs, options)?;
        let shaped = operands
            .iter()
            .zip(&self.operands)
            .map(|(view, &(side, len))| match (side, view.shape()) {
                (Side::Shared, _) | (_, [_, _, ..]) => Ok(view.clone()),
                _ => (view.clone()).reshaped(view.dtype(), &[rows_of(plan, side), len]),
            });
        let shaped = shaped.collect::<Result<Vec<_>, _>>()?;
        let inputs = shaped
            .iter()
            .map(Input::of)
            .collect::<Result<Vec<_>, _>>()?;
        let mut copies: Vec<[Buffer; 2]> = inputs.iter().map(|_| Default::default()).collect();
        let mut rows = Vec::with_capacity(inputs.len());
        for ((input, &(side, len)), [copy, wide]) in
            inputs.iter().zip(&self.operands).zip(&mut copies)
        {
            let given = input
                .lend()
                .to_rows(usize::from(side != Side::Shared), copy)?;
            // A node's row is converted once, and an edge's when it is needed.
            rows.push(match side == Side::Edge || given.dtype() == dtype {
                true => given,
                false => {
                    *wide = converted(given, dtype)?;
                    Rows::from_bytes(wide.as_ref(), dtype, [given.len(), len])
                }
            });
        }

        let mut targets = outs
            .iter_mut()
            .map(Target::of)
            .collect::<Result<Vec<_>, _>>()?;
        let mut lent: Vec<_> = targets.iter_mut().map(Target::lend).collect();
        let standard = lent.iter_mut().map(|out| out.standard(0));
        let mut standard = standard.collect::<Result<Vec<_>, _>>()?;
        let outs = standard.iter_mut().map(|out| Rowwise {
            dtype: out.dtype(),
            bytes: out.bytes(),
        });
        let report = self.write(plan, dtype, &rows, outs.collect(), options)?;
        drop(standard);
        drop(lent);
        targets.iter().try_for_each(Target::finish)?;
        Ok(report)
    }

    /// An output for the bins that is not of `dtype` is made in a copy that is.
    fn write(
        &self,
        plan: &Plan,
        dtype: Dtype,
        operands: &[Rows],
        outs: Vec<Rowwise>,
        options: &Options,
    ) -> Result<Report, Error> {
        let (mut operations, mut by_bin, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (out, &(destination, _)) in outs.into_iter().zip(&self.outputs) {
            let Destination::Bins(reduction) = destination else {
                others.push(out);
                continue;
            };
            let shape = [1, out.bytes.len() / out.dtype.size()];
            let copy = match options.initial {
                _ if out.dtype == dtype || out.bytes.is_empty() => None,
                Initial::Ignore => Some(Buffer::zeroed(shape[1] * dtype.size())?),
                _ => Some(converted(
                    Rows::from_bytes(out.bytes, out.dtype, shape),
                    dtype,
                )?),
            };
            operations.push(Operation::from(reduction));
            by_bin.push((out, copy));
        }
        let asked = Asked {
            operations: &operations,
            values: dtype,
            weighted: false,
            options,
        };
        let outputs = by_bin
            .iter_mut()
            .zip(&operations)
            .map(|((out, copy), &operation)| {
                let bytes = copy.as_mut().map_or(&mut *out.bytes, Buffer::as_mut);
                asked.output(operation, dtype, bytes)
            });
        let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        let report = planned::evaluate(plan, self, dtype, operands, &mut outputs, others, options)?;
        for (out, copy) in by_bin {
            if let Some(copy) = copy {
                crate::array::convert(dtype, copy.as_ref(), out.dtype, out.bytes);
            }
        }
        Ok(report)
    }

    /// Returns the dtype of the arithmetic.
    fn check(
        &self,
        plan: &Plan,
        operands: &[View],
        outs: &[ViewMut],
        options: &Options,
    ) -> Result<Dtype, Error> {
        options.check_cpu()?;
        plan.check_ignored(options.ignored)?;
        if operands.len() != self.operands.len() || outs.len() != self.outputs.len() {
            return Err(Error::Expression(format!(
                "there are {} operands and {} outputs: expected {} and {}",
                operands.len(),
                outs.len(),
                self.operands.len(),
                self.outputs.len()
            )));
        }
        let mut dtype = Dtype::F32;
        let mut check = |what, view: &View, side, len: usize| {
            let (shape, rows) = (view.shape(), rows_of(plan, side));
            let has_rows = side == Side::Shared || shape.len() < 2 || shape[0] == rows;
            if !view.dtype().is_float() {
                return Err(Error::dtype(what, view.dtype(), "a real float"));
            } else if !has_rows || rows.checked_mul(len) != Some(elements(shape)) {
                return Err(Error::shape(
                    what,
                    shape,
                    format_args!("{rows} rows of {len}"),
                ));
            } else if view.dtype() == Dtype::F64 {
                dtype = Dtype::F64;
            }
            Ok(())
        };
        for (view, &(side, len)) in operands.iter().zip(&self.operands) {
            let what = match side {
                Side::Source if plan.rows_by_item().is_none() => {
                    return Err(Error::Unsupported(
                        "the plan has no sources to take rows from",
                    ));
                }
                Side::Source => "an operand of the sources",
                Side::Target => "an operand of the targets",
                Side::Edge => "an operand of the edges",
                Side::Shared => "a shared operand",
            };
            check(what, view, side, len)?;
        }
        for (out, &(destination, [heads, width])) in outs.iter().zip(&self.outputs) {
            let side = match destination {
                Destination::Bins(_) => Side::Target,
                Destination::Edges => Side::Edge,
                Destination::Total => Side::Shared,
            };
            check("an output", out.contents(), side, heads * width)?;
        }
        let is_total = |&(destination, _): &_| destination == Destination::Total;
        let why = if plan.weights().is_some() {
            "an expression takes no plan that has weights: make them an operand"
        } else if operands.iter().any(|view| view.validity.is_some()) {
            "an expression takes no nulls"
        } else if options.exact && outs.iter().any(|out| out.dtype() != dtype) {
            "an exact output must be f32, or f64 if any array is"
        } else if options.exact && self.outputs.iter().any(is_total) {
            "a total cannot be exact"
        } else {
            return Ok(dtype);
        };
        Err(Error::Unsupported(why))
    }
}

fn rows_of(plan: &Plan, side: Side) -> usize {
    match side {
        Side::Source => plan.rows(),
        Side::Target => plan.bins(),
        Side::Edge => plan.items(),
        Side::Shared => 1,
    }
}

fn converted(rows: Rows, dtype: Dtype) -> Result<Buffer, Error> {
    let mut copy = Buffer::zeroed((rows.len() * rows.width()).saturating_mul(dtype.size()))?;
    rows.convert_to(dtype, copy.as_mut());
    Ok(copy)
}
