//! From a problem of any rank to flat ones.
//!
//! The values are `[outer, items, inner]`. With one outer slice they are a matrix already. Several
//! large slices are run one by one, on one plan. Small ones are copied to `[items, outer × inner]`,
//! a batch at a time.

use super::flat::{Asked, Bins, Engine, Flat, Output};
use super::narrow::{self, Run};
use super::{Grouping, Problem};
use crate::reduction::Dtypes;
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::{self, NO_PANIC, pieces};
use crate::view::{Rows, elements};
use crate::{Error, Operation, Options, Plan, Report, View, ViewMut};
use std::sync::Mutex;

/// The fewest values in a slice that is run by itself.
const LARGE_SLICE: usize = 1 << 11;
/// The most values of small slices that are copied at once.
const BATCH: usize = 1 << 17;
/// The values that are worth one more thread.
const GRAIN: usize = 1 << 16;

impl Problem<'_> {
    pub(crate) fn run<E: Engine>(
        &self,
        engine: &mut E,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        self.shapes().items()?;
        for (operation, out) in &*outputs {
            self.shapes().check_output(*operation, out.form())?;
        }
        let mut copies = <[Buffer; 3]>::default();
        let [index_copy, values_copy, weights_copy] = &mut copies;
        let weights = self.weight_rows(weights_copy)?;
        let by_slices = self.has_large_slices(weights);
        // A batch would be written before the next is known to fit.
        let always_fits = |(operation, out): &(Operation, ViewMut)| {
            let (values, weighted) = (self.values.dtype(), self.is_weighted());
            Dtypes::of(*operation, values, out.dtype(), weighted, options)
                .is_ok_and(|dtypes| dtypes.made == dtypes.out)
        };
        let batch_axis = self
            .batch_axis()
            .filter(|_| outputs.iter().all(always_fits));
        let in_parts = by_slices || batch_axis.is_some();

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
                    vector => vector.filter(|_| !in_parts).map(|vector| (vector, *bins)),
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
            let by_item = outputs.iter().all(|out| out.0 == Operation::Softmax);
            plan = self.unweighted_plan(options, by_item)?;
            if by_slices {
                return self.with_outputs(outputs, 0, options, &mut |outputs| {
                    narrow::as_made(outputs, &mut |outputs| {
                        self.run_slices::<E>(&plan, weights, outputs, options)
                    })
                });
            }
            if let Some(axis) = batch_axis {
                return self.run_batches(engine, &plan, axis, outputs, options);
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
        index: &View,
        bins: usize,
        outputs: &mut [(Operation, ViewMut)],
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
        outputs: &mut [(Operation, ViewMut)],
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

    fn is_weighted(&self) -> bool {
        self.weights.is_some() || self.fixed_weights().is_some()
    }

    fn has_large_slices(&self, weights: Option<Rows>) -> bool {
        let (outer, slice) = self.values.shape().split_at(self.dim);
        if slice[1..].contains(&0) {
            return false;
        }
        let fixed = self.fixed_weights();
        // Heads are runs of a slice's columns, so slices cannot be joined.
        let has_heads = weights.or(fixed).is_some_and(|weights| weights.width() > 1);
        let is_direct = || self.values.nth_slice(self.dim, 0).as_rows(1).is_some();
        elements(outer) > 1 && (has_heads || elements(slice) >= LARGE_SLICE && is_direct())
    }

    /// The outer axis along which to cut values that would otherwise be copied all at once.
    fn batch_axis(&self) -> Option<usize> {
        let shape = self.values.shape();
        let axis = shape[..self.dim].iter().position(|&len| len > 1)?;
        let matrix = self.values.clone().move_axis_to_front(self.dim).as_rows(1);
        (elements(shape) > BATCH && matrix.is_none()).then_some(axis)
    }

    fn run_batches(
        &self,
        engine: &mut impl Engine,
        plan: &Plan,
        axis: usize,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        let (shape, mut whole) = (
            self.values.shape(),
            Report {
                passes: 0,
                ..Report::PLANNED
            },
        );
        let step = BATCH / (elements(shape) / shape[axis]);
        for range in pieces(0..shape[axis], step.max(1)) {
            let batch = Problem {
                weights: self.weights.clone(),
                ..Problem::by_plan(plan, self.values.narrow(axis, range.clone())).dim(self.dim)
            };
            let parts = outputs
                .iter_mut()
                .map(|(operation, out)| (*operation, out.narrow(axis, range.clone())));
            let report = batch.run(engine, &mut parts.collect::<Vec<_>>(), options)?;
            whole.threads = whole.threads.max(report.threads);
            whole.scratch_bytes = whole.scratch_bytes.max(report.scratch_bytes);
            whole.passes += report.passes;
        }
        Ok(whole)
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
