//! Every GPU strategy, forced, along each axis on which the planner chooses between them.

use super::ladder::{self, LONG, STEP};
use crate::{engine, output};
use anyhow::{Context, Result, ensure};
use omnatomic_launch::Device;
use omnatomic_scatter::gpu::{DeviceArray, GpuScatter};
use omnatomic_scatter::{Options, Reduction, Strategy};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::collections::BTreeMap;
use std::iter;
use std::time::Instant;

/// So many values of 1 to 3 still add up exactly in an `f32`, in any order.
pub(super) const MOST_VALUES: usize = 1 << 22;
/// The size that is tried first.
const FEW_VALUES: usize = 1 << 12;
/// A strategy takes the lead only by this factor, so that noise makes no crossover.
pub(super) const MARGIN: f64 = 1.05;
const AUTO: &str = "auto";

/// An input: uniform bins, unless a field says otherwise.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    pub(super) values: usize,
    pub(super) bins: usize,
    pub(super) width: usize,
    /// How many neighbours share a bin.
    pub(super) run: usize,
    /// The percentage of the items that go to the first `hot_bins` bins.
    pub(super) hot: usize,
    pub(super) hot_bins: usize,
}

type Variation = fn(Pattern, usize) -> Pattern;

#[rustfmt::skip]
const AXES: [(&str, &[usize], Variation); 5] = [
    ("bins", &[1, 16, 256, 2048, 4096, 1 << 14, 1 << 16, 1 << 20], |rest, bins| Pattern { bins, ..rest }),
    ("run length", &[1, 2, 3, 4, 8, 16, 64], |rest, run| Pattern { run, ..rest }),
    ("% in one bin", &[0, 1, 2, 5, 10, 20, 50, 90], |rest, hot| Pattern { hot, ..rest }),
    ("width", &[4, 16, 64], |rest, width| Pattern { width, bins: rest.bins.div_ceil(width), ..rest }),
    ("items in 16 bins", &[1 << 10, 1 << 13, 1 << 15, 1 << 17, 1 << 20], |rest, values| Pattern { values, bins: 16, ..rest }),
];

#[derive(serde::Serialize)]
pub(super) struct Axis {
    axis: &'static str,
    points: Vec<Point>,
    crossovers: Vec<Crossover>,
}

#[derive(serde::Serialize)]
struct Point {
    at: usize,
    /// The planner's choice.
    chosen: &'static str,
    /// Millions of values a second, for `auto` and for each strategy that applies.
    rates: BTreeMap<&'static str, f64>,
}

/// The lead passes from one strategy to another between two points.
#[derive(Debug, PartialEq, serde::Serialize)]
struct Crossover {
    from: &'static str,
    to: &'static str,
    between: [usize; 2],
}

/// The start of an input, on the device.
pub(super) struct Rung {
    index: DeviceArray<u32>,
    values: DeviceArray<f32>,
    sums: Vec<f32>,
}

pub(super) struct Timed {
    ran: Strategy,
    /// Millions of values a second.
    pub(super) rate: f64,
}

impl Pattern {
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
    pub(super) fn upload(self, gpu: &mut GpuScatter) -> Result<Vec<Rung>> {
        let (rng, width) = (&mut Xoshiro256PlusPlus::seed_from_u64(0), self.width);
        let bin = || match rng.random_range(0..100) < self.hot {
            true => rng.random_range(..self.hot_bins as u32),
            false => rng.random_range(..self.bins as u32),
        };
        let runs = iter::repeat_with(bin).flat_map(|bin| iter::repeat_n(bin, self.run));
        let index: Vec<u32> = runs.take(self.values.div_ceil(width)).collect();
        let value = |_| f32::from(rng.random_range(1..=3_u8));
        let values: Vec<f32> = (0..index.len() * width).map(value).collect();

        let shorter = |&items: &usize| (items * width > FEW_VALUES).then(|| items / STEP as usize);
        let lengths: Vec<_> = iter::successors(Some(index.len()), shorter).collect();
        let rung = |&items: &usize| {
            let (index, values) = (&index[..items], &values[..items * width]);
            let mut sums = vec![0.0; self.bins * width];
            for (at, value) in values.iter().enumerate() {
                sums[index[at / width] as usize * width + at % width] += value;
            }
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
        gpu: &mut GpuScatter,
        rungs: &[Rung],
        forced: Option<Strategy>,
        repeat: usize,
    ) -> Result<Timed> {
        let options = Options::new().width(self.width).strategy(forced);
        let (mut out, mut ran) = (gpu.zeroed(self.bins * self.width)?, Strategy::Atomics);
        let mut time = |Rung { index, values, .. }: &Rung| {
            let start = Instant::now();
            ran = gpu
                .reduce(Reduction::Sum, index, values, &mut out, &options)?
                .strategy;
            Ok(start.elapsed())
        };
        let rung = ladder::climb(rungs, LONG, &mut time)?;
        let times = (0..repeat).map(|_| time(rung)).collect::<Result<_>>()?;
        ensure!(out.to_vec()? == rung.sums, "{ran} gives wrong sums");
        let rate = rung.values.len() as f64 / engine::median_ms(times) / 1e3;
        Ok(Timed { ran, rate })
    }

    fn measure(self, gpu: &mut GpuScatter, at: usize, repeat: usize) -> Result<Point> {
        let rungs = self.upload(gpu)?;
        let mut point = Point {
            at,
            chosen: "",
            rates: BTreeMap::new(),
        };
        for forced in iter::once(None).chain(Strategy::GPU.iter().copied().map(Some)) {
            let Timed { ran, rate } = self.time(gpu, &rungs, forced, repeat)?;
            match forced {
                None => point.chosen = ran.name(),
                // It does not apply, and gave way to another.
                Some(strategy) if strategy != ran => continue,
                Some(_) => {}
            }
            point
                .rates
                .insert(forced.map_or(AUTO, Strategy::name), rate);
        }
        Ok(point)
    }
}

fn crossovers(points: &[Point]) -> Vec<Crossover> {
    let fastest = |point: &Point| {
        let forced = point.rates.iter().filter(|(name, _)| **name != AUTO);
        let best = forced.max_by(|a, b| a.1.total_cmp(b.1));
        best.map_or(AUTO, |(name, _)| *name)
    };
    let (mut found, mut leader) = (Vec::new(), points.first().map_or(AUTO, fastest));
    for (before, point) in points.iter().zip(points.iter().skip(1)) {
        let (best, to_beat) = (fastest(point), point.rates.get(leader));
        if point.rates[best] > MARGIN * to_beat.unwrap_or(&0.0) {
            found.push(Crossover {
                from: leader,
                to: best,
                between: [before.at, point.at],
            });
            leader = best;
        }
    }
    found
}

pub(super) fn measure(device: &str, values: usize, repeat: usize) -> Result<Vec<Axis>> {
    ensure!(
        device != "cpu",
        "the sweep is of a GPU's strategies: name one with --device"
    );
    let mut gpu = GpuScatter::new(&Device::open(device)?)?;
    let values = values.min(MOST_VALUES);
    let spread = Pattern::spread(values);
    let progress = output::progress(AXES.len());
    let axis = |(axis, steps, vary): (&'static str, &[usize], Variation)| {
        progress.set_message(axis);
        let point = |&at: &usize| {
            let point = vary(spread, at).measure(&mut gpu, at, repeat);
            point.with_context(|| format!("in the sweep, at {axis}: {at}"))
        };
        let within = steps.iter().filter(|&&at| at <= values);
        let points = within.map(point).collect::<Result<Vec<_>>>()?;
        Ok(Axis {
            axis,
            crossovers: crossovers(&points),
            points,
        })
    };
    progress.wrap_iter(AXES.into_iter()).map(axis).collect()
}

pub(super) fn print(axes: &[Axis], device: &str) -> Result<()> {
    output::line(format_args!(
        "Sums of f32 on {device}, in millions of values a second, by strategy."
    ))?;
    let names = || Strategy::GPU.iter().map(|each| each.name()).chain([AUTO]);
    for axis in axes {
        let heading: String = names().map(|name| format!("{name:>11}")).collect();
        output::line(format_args!("\n{:>16}{heading}", axis.axis))?;
        for Point { at, chosen, rates } in &axis.points {
            let column = |name| match rates.get(name) {
                Some(rate) => format!("{rate:11.1}"),
                None => format!("{:>11}", "-"),
            };
            let columns: String = names().map(column).collect();
            output::line(format_args!("{at:16}{columns} ({chosen})"))?;
        }
        for Crossover { from, to, between } in &axis.crossovers {
            let [low, high] = between;
            output::line(format_args!(
                "{to} overtakes {from} between {low} and {high}"
            ))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crossover_needs_a_clear_lead() {
        let point = |(at, atomics, tiles)| Point {
            at,
            chosen: "",
            rates: [("atomics", atomics), ("tiles", tiles), (AUTO, 99.0)].into(),
        };
        let rates = [(1, 1.0, 9.0), (2, 9.1, 9.0), (4, 8.9, 9.0), (8, 9.0, 5.0)];
        let expected = Crossover {
            from: "tiles",
            to: "atomics",
            between: [4, 8],
        };
        assert_eq!(crossovers(&rates.map(point)), [expected]);
    }
}
