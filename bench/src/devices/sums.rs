//! Timed sums of made-up inputs on a GPU, for the sweep and for tuning.

use super::ladder::{self, LONG, STEP};
use crate::peers::Items;
use crate::timing::Method;
use crate::workloads::{Generator, Pattern};
use anyhow::{Result, ensure};
use omnatomic_scatter::{DeviceArray, Options, Reduction, Scatter, Strategy};
use std::iter;
use std::time::Instant;

/// So many values of 1 to 3 still add up exactly in an `f32`, in any order.
pub const MOST_VALUES: usize = 1 << 22;
/// The size that is tried first.
const FEW_VALUES: usize = 1 << 12;
/// One way takes the lead from another only by this factor, so that noise makes no crossover.
pub(super) const MARGIN: f64 = 1.05;

/// Uniform bins, unless a field says otherwise.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub(super) values: usize,
    pub(super) bins: usize,
    pub(super) width: usize,
    /// How many neighbours share a bin.
    pub(super) run: usize,
    /// The percentage of the items that go to the first `hot_bins` bins.
    pub(super) hot: usize,
    pub(super) hot_bins: u32,
}

/// Gives an input so much of one property.
pub(super) type Variation = fn(Input, usize) -> Input;

/// The start of an input, on the device.
pub(super) struct Rung {
    index: DeviceArray<u32>,
    values: DeviceArray<f32>,
    sums: Vec<f32>,
}

pub(super) struct Timed {
    pub(super) ran: Strategy,
    /// Millions of values a second.
    pub(super) rate: f64,
}

impl Input {
    /// So many single values, with nothing for a strategy to gain from.
    pub(super) fn spread(values: usize) -> Self {
        Self {
            values,
            bins: values.min(1 << 20),
            width: 1,
            run: 1,
            hot: 0,
            hot_bins: 1,
        }
    }

    /// Ever longer starts of the input, and then all of it.
    pub(super) fn upload(self, gpu: &Scatter) -> Result<Vec<Rung>> {
        let width = self.width;
        let pattern = Pattern::Runs {
            length: self.run,
            hot_percent: self.hot,
            hot_bins: self.hot_bins,
        };
        let mut generator = Generator::new(0);
        let index = generator.index(pattern, self.values.div_ceil(width), self.bins)?;
        let values = Vec::from_iter((0..index.len() * width).map(|_| generator.small()));

        let shorter = |&items: &usize| (items * width > FEW_VALUES).then(|| items / STEP as usize);
        let lengths: Vec<_> = iter::successors(Some(index.len()), shorter).collect();
        let rung = |&items: &usize| {
            let index = &index[..items];
            let values = &values[..items * width];
            let mut sums = vec![0.0; self.bins * width];
            Items {
                index,
                values,
                width,
            }
            .add_to(&mut sums);
            Ok(Rung {
                index: gpu.upload(index)?,
                values: gpu.upload(values)?,
                sums,
            })
        };
        lengths.iter().rev().map(rung).collect()
    }

    /// Times a sum of the first of its `rungs` that takes long enough, and checks the result.
    pub(super) fn time(
        self,
        gpu: &mut Scatter,
        rungs: &[Rung],
        forced: Option<Strategy>,
        repeat: usize,
    ) -> Result<Timed> {
        let options = Options::new().width(self.width).strategy(forced);
        let mut out = gpu.zeroed(self.bins * self.width)?;
        let mut ran = Strategy::Atomics;
        let mut time = |Rung { index, values, .. }: &Rung| {
            let start = Instant::now();
            ran = gpu
                .reduce(Reduction::Sum, index, values, &mut out, &options)?
                .strategy;
            Ok(start.elapsed())
        };
        let rung = ladder::climb(rungs, LONG, &mut time)?;
        let seconds = Method::warm(repeat).median(|| Ok(time(rung)?.as_secs_f64()))?;
        ensure!(out.to_vec()? == rung.sums, "{ran} gives wrong sums");
        let rate = rung.values.len() as f64 / seconds / 1e6;
        Ok(Timed { ran, rate })
    }
}
