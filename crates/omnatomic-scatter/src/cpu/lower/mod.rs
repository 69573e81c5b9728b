//! From a problem of any rank to flat ones.
//!
//! The values are `[outer, items, inner]`. With one outer slice they are a matrix already. A few values
//! are copied to one, `[items, outer × inner]`, and `slices.rs` takes the rest.

mod describe;
mod elementwise;
mod ends;
mod narrow;
mod slices;
mod transpose;

pub(crate) use describe::HostProblem;

use crate::array::{Rows, Strided, StridedMut};
use crate::cpu::Cpu;
use crate::cpu::flat::{Bins, Flat, Output};
use crate::problem::shapes::Grouping;
use crate::reduce::Asked;
use crate::runtime::memory::Buffer;
use crate::{Error, Operation, Options, Report};
use narrow::Run;

impl HostProblem<'_> {
    /// The shapes and dtypes of the outputs have been checked.
    pub(crate) fn run(
        &self,
        engine: &mut Cpu,
        outputs: &mut [(Operation, StridedMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        let mut copies = <[Buffer; 3]>::default();
        let [index_copy, values_copy, weights_copy] = &mut copies;
        let weights = self.weight_rows(weights_copy)?;
        let heads = weights
            .or(self.fixed_weights())
            .map_or(1, |weights| weights.width());
        let at_once = self.slices_at_once(heads, options);

        let (index, plan);
        let bare = match &self.grouping {
            Grouping::Index { index, bins } if self.sources.is_none() => {
                if weights.is_none() && outputs.iter().all(|(_, out)| out.shape().contains(&0)) {
                    return self.run_empty(index, *bins, outputs, options);
                }
                match self.along_dim(index)? {
                    None if weights.is_none() => {
                        return self.run_elementwise(engine, index, *bins, outputs, options);
                    }
                    vector => vector.map(|vector| (vector, *bins)),
                }
            }
            _ => None,
        };
        if let (Some((vector, count)), [(operation, out)], None) = (&bare, &*outputs, weights)
            && let Some(end) = self.copied_end(*operation, out.dtype(), *count, options)
        {
            let index = vector.to_indices("the index", options.ignored, index_copy)?;
            return self.with_outputs(outputs, 0, options, &mut |outputs| {
                self.copy_ends(engine, end, (&*index, *count), &mut outputs[0], options)
            });
        }
        let bins = if let (Some((vector, count)), None) = (bare, at_once) {
            index = vector.to_indices("the index", options.ignored, index_copy)?;
            Bins::Index {
                index: &*index,
                count,
            }
        } else {
            let by_item = outputs.iter().all(|out| out.0.is_per_item());
            plan = self.unweighted_plan(options, by_item)?;
            if let Some(at_once) = at_once {
                return self.with_outputs(outputs, 0, options, &mut |outputs| {
                    narrow::as_made(outputs, &mut |outputs| {
                        self.run_slices(&plan, weights, at_once, outputs, options)
                    })
                });
            }
            Bins::Plan(&plan)
        };
        let values = self
            .values
            .clone()
            .move_axis_to_front(self.dim)
            .to_rows(1, values_copy)?;
        let flat = Flat {
            bins,
            values,
            weights,
        };
        self.with_outputs(outputs, self.dim, options, &mut |outputs| {
            flat.run(engine, outputs, options)
        })
    }

    /// Only checks. An index that is repeated along an axis is read once, however long that is.
    fn run_empty(
        &self,
        index: &Strided,
        bins: usize,
        outputs: &mut [(Operation, StridedMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        options.check_cpu()?;
        if index.shape().len() != 1 && index.broadcast(self.values.shape()).is_none() {
            return Err(self.shapes().does_not_broadcast(index.shape()));
        }
        let distinct = index.keep_axes(|axis| index.varies_along(axis));
        let copy = &mut Buffer::default();
        let distinct = distinct.to_indices("the index", options.ignored, copy)?;
        distinct.check(bins)?;
        self.with_outputs(outputs, 0, options, &mut |_| Ok(Report::DIRECT))
    }

    /// Lends `run` the outputs as bytes, in row-major order with `axis` first.
    pub(super) fn with_outputs(
        &self,
        outputs: &mut [(Operation, StridedMut)],
        axis: usize,
        options: &Options,
        run: Run,
    ) -> Result<Report, Error> {
        let all: Vec<_> = outputs.iter().map(|(operation, _)| *operation).collect();
        let standard = outputs.iter_mut().map(|(_, out)| out.standard(axis));
        let mut standard = standard.collect::<Result<Vec<_>, _>>()?;
        let asked = Asked {
            operations: &all,
            values: self.values.dtype(),
            weighted: self.is_weighted(),
            options,
        };
        let flat = standard.iter_mut().zip(&all);
        let flat = flat.map(|(out, &operation)| asked.output(operation, out.dtype(), out.bytes()));
        run(&mut flat.collect::<Result<Vec<_>, _>>()?)
    }

    fn fixed_weights(&self) -> Option<Rows<'_>> {
        match self.grouping {
            Grouping::Plan(plan) => plan.weights(),
            Grouping::Index { .. } | Grouping::Offsets(_) => None,
        }
    }
}

impl Flat<'_> {
    /// Executes it, into outputs of any dtype.
    #[inline]
    pub(crate) fn run(
        self,
        engine: &mut Cpu,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error> {
        match outputs.iter().any(narrow::may_not_fit) {
            true => self.run_narrow(engine, outputs, options),
            false => engine.execute(self, outputs, options),
        }
    }
}
