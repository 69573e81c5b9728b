//! From a problem of any rank to flat ones.
//!
//! The values are `[outer, items, inner]`. With one outer slice they are a matrix already. Several
//! large slices are run one by one, on one plan. Small ones are copied to `[items, outer × inner]`.

use super::flat::{Bins, Flat, Output};
use super::{Grouping, Problem};
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::{self, NO_PANIC};
use crate::view::{Rows, elements};
use crate::{Error, Operation, Options, Plan, Report, ViewMut};
use std::sync::Mutex;

/// The fewest values in a slice that is run by itself.
const LARGE_SLICE: usize = 1 << 11;
/// The values that are worth one more thread.
const GRAIN: usize = 1 << 16;

/// What executes flat problems. Slices that run side by side get a new one each.
pub(crate) trait Engine: Default {
    fn execute(
        &mut self,
        flat: Flat,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error>;
}

impl Problem<'_> {
    pub(crate) fn run<E: Engine>(
        &self,
        engine: &mut E,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        self.check(outputs)?;
        let mut copies = <[Buffer; 3]>::default();
        let [index_copy, values_copy, weights_copy] = &mut copies;
        let weights = self.weight_rows(weights_copy)?;
        let by_slices = self.has_large_slices(weights);

        let (index, plan);
        let bare = match &self.grouping {
            Grouping::Index { index, bins } if self.sources.is_none() => {
                match self.along_dim(index)? {
                    None if weights.is_none() => {
                        return self.run_elementwise(engine, index, *bins, outputs, options);
                    }
                    vector => vector.filter(|_| !by_slices).map(|vector| (vector, *bins)),
                }
            }
            _ => None,
        };
        let bins = if let Some((vector, count)) = bare {
            index = vector.to_indices("the index", options.ignored, index_copy)?;
            Bins::Index {
                index: &*index,
                count,
            }
        } else {
            plan = self.unweighted_plan(options)?;
            if by_slices {
                return self.with_outputs(outputs, 0, options, &mut |outputs| {
                    self.run_slices::<E>(&plan, weights, outputs, options)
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
            engine.execute(flat, outputs, options)
        })
    }

    fn check(&self, outputs: &[(Operation, ViewMut)]) -> Result<(), Error> {
        for (operation, out) in outputs {
            let (dtype, shape) = (
                operation.dtype(self.values.dtype()),
                self.shape(*operation)?,
            );
            if out.dtype() != dtype {
                return Err(Error::dtype("the output", out.dtype(), dtype));
            }
            if out.shape() != shape {
                return Err(Error::shape(
                    "the output",
                    out.shape(),
                    format_args!("{shape:?}"),
                ));
            }
        }
        Ok(())
    }

    /// Lends `run` the outputs as bytes, in row-major order with `axis` first.
    pub(super) fn with_outputs(
        &self,
        outputs: &mut [(Operation, ViewMut)],
        axis: usize,
        options: &Options,
        run: &mut dyn FnMut(&mut [Output]) -> Result<Report, Error>,
    ) -> Result<Report, Error> {
        let all: Vec<_> = outputs.iter().map(|(operation, _)| *operation).collect();
        let standard = outputs.iter_mut().map(|(_, out)| out.standard(axis));
        let mut standard = standard.collect::<Result<Vec<_>, _>>()?;
        let flat = standard.iter_mut().zip(&all).map(|(out, &operation)| {
            Output::new(operation, &all, self.values.dtype(), options, out.bytes())
        });
        run(&mut flat.collect::<Result<Vec<_>, _>>()?)
    }

    fn has_large_slices(&self, weights: Option<Rows>) -> bool {
        let (outer, slice) = self.values.shape().split_at(self.dim);
        let fixed = match self.grouping {
            Grouping::Plan(plan) => plan.weights(),
            Grouping::Index { .. } | Grouping::Offsets(_) => None,
        };
        // Heads are runs of a slice's columns, so slices cannot be joined.
        let has_heads = weights.or(fixed).is_some_and(|weights| weights.width() > 1);
        let is_direct = || self.values.nth_slice(self.dim, 0).as_rows(1).is_some();
        elements(outer) > 1 && (has_heads || elements(slice) >= LARGE_SLICE && is_direct())
    }

    fn run_slices<E: Engine>(
        &self,
        plan: &Plan,
        weights: Option<Rows>,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error> {
        let count = elements(&self.values.shape()[..self.dim]);
        let slices = (0..count).map(|nth| {
            let outputs = outputs.iter_mut().map(|output| output.split(count - nth));
            (
                self.values.nth_slice(self.dim, nth),
                outputs.collect::<Vec<_>>(),
            )
        });
        let threads = parallel::threads_for(elements(self.values.shape()), GRAIN).min(count);
        let whole = Mutex::new(Ok(Report {
            threads,
            passes: count,
            ..Report::PLANNED
        }));
        parallel::each(threads, slices, |(values, mut outputs)| {
            let copy = &mut Buffer::default();
            let flat = values.to_rows(1, copy).map(|values| Flat {
                bins: Bins::Plan(plan),
                values,
                weights,
            });
            let result = flat.and_then(|flat| E::default().execute(flat, &mut outputs, options));
            let mut whole = whole.lock().expect(NO_PANIC);
            match (&mut *whole, result) {
                (Ok(whole), Ok(slice)) => {
                    whole.threads = whole.threads.max(slice.threads);
                    whole.scratch_bytes = whole.scratch_bytes.max(threads * slice.scratch_bytes);
                }
                (Ok(_), error) => *whole = error,
                (Err(_), _) => {}
            }
        });
        whole.into_inner().expect(NO_PANIC)
    }
}
