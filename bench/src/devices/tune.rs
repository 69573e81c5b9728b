//! Times each of the GPU planner's remedies, switched on and off, along the axis on which it starts to pay.

use super::sums::{Input, MARGIN, Variation};
use anyhow::{Context, Result, ensure};
use omnatomic_launch::Device;
use omnatomic_scatter::Scatter;
use omnatomic_scatter::gpu::Tuning;

/// The steps of its progress.
pub const STEPS: usize = THRESHOLDS.len();

/// One field of a [`Tuning`].
struct Threshold {
    name: &'static str,
    field: fn(&mut Tuning) -> &mut u32,
    points: &'static [u32],
    /// The input that has so much of what the field measures.
    input: Variation,
}

#[rustfmt::skip]
const THRESHOLDS: [Threshold; 4] = [
    Threshold { name: "least_values", field: |tuning| &mut tuning.least_values, points: &[1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20], input: |rest, values| Input { values, bins: 16, ..rest } },
    Threshold { name: "repeat_percent", field: |tuning| &mut tuning.repeat_percent, points: &[50, 75, 90, 98], input: |rest, percent| Input { run: 100 / (100 - percent), ..rest } },
    Threshold { name: "busy_percent", field: |tuning| &mut tuning.busy_percent, points: &[10, 20, 40, 80], input: |rest, hot| Input { hot, hot_bins: 32, ..rest } },
    Threshold { name: "hottest_percent", field: |tuning| &mut tuning.hottest_percent, points: &[1, 2, 5, 10, 20, 50], input: |rest, hot| Input { hot, ..rest } },
];

/// A device's tuning, and the rates that it came from.
#[derive(serde::Serialize)]
pub struct Tuned {
    /// As `--device` names it.
    pub device: String,
    /// Whether the device is imitated on the CPU.
    pub emulated: bool,
    /// As `--tuning` reads it.
    pub tuning: String,
    /// One for each field of the tuning.
    pub thresholds: Vec<Timings>,
}

/// The rates along one field's axis.
#[derive(serde::Serialize)]
pub struct Timings {
    /// The field's.
    pub name: &'static str,
    /// In rising order.
    pub points: Vec<Point>,
}

/// The rates of one input, in millions of values a second.
#[derive(serde::Serialize)]
pub struct Point {
    /// Its place on the axis.
    pub at: u32,
    /// With the remedy.
    pub with: f64,
    /// Without it.
    pub without: f64,
}

impl Threshold {
    fn time(&self, gpu: &mut Scatter, items: u32, repeat: usize) -> Result<Vec<Point>> {
        // Every input is surveyed, and no other remedy applies.
        let mut others = Tuning::default();
        THRESHOLDS
            .iter()
            .for_each(|other| *(other.field)(&mut others) = u32::MAX);
        others.least_values = 0;
        let point = |&at: &u32| {
            let input = (self.input)(Input::spread(items as usize), at as usize);
            let rungs = input.upload(gpu)?;
            let mut rate = |threshold| {
                let mut tuning = others;
                *(self.field)(&mut tuning) = threshold;
                gpu.set_tuning(tuning);
                let timed = input.time(gpu, &rungs, None, repeat);
                timed.with_context(|| format!("at {}: {at}", self.name))
            };
            Ok(Point {
                at,
                with: rate(0)?.rate,
                without: rate(u32::MAX)?.rate,
            })
        };
        self.points
            .iter()
            .filter(|&&at| at <= items)
            .map(point)
            .collect()
    }
}

/// Half way to the first point from which the remedy always pays, or never if it does not at the last.
fn crossover(points: &[Point]) -> u32 {
    let losing = points
        .iter()
        .rposition(|point| point.with < MARGIN * point.without);
    let (below, above) = match losing {
        Some(last) => (points[last].at, points.get(last + 1)),
        None => (0, points.first()),
    };
    above.map_or(u32::MAX, |point| (below + point.at).div_ceil(2))
}

/// Finds each threshold, from sums of `items` items.
pub fn measure(
    device: &Device,
    items: u32,
    repeat: usize,
    progress: impl Fn(&str),
) -> Result<Tuned> {
    ensure!(
        !device.is_cpu(),
        "only a GPU's strategies are tuned: name one with --device"
    );
    let mut gpu = Scatter::on(device)?;
    let mut tuning = Tuning::default();
    let mut thresholds = Vec::new();
    for threshold in &THRESHOLDS {
        let name = threshold.name;
        progress(name);
        let points = threshold.time(&mut gpu, items, repeat)?;
        *(threshold.field)(&mut tuning) = crossover(&points);
        thresholds.push(Timings { name, points });
    }
    Ok(Tuned {
        device: device.info().id.clone(),
        emulated: device.info().emulated,
        tuning: tuning.to_string(),
        thresholds,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remedy_is_used_from_where_it_always_pays() {
        let found = |rates: [f64; 4]| {
            let point = |(at, with)| Point {
                at,
                with,
                without: 1.0,
            };
            crossover(&Vec::from_iter(
                [10, 20, 40, 80].into_iter().zip(rates).map(point),
            ))
        };
        assert_eq!(found([2.0, 0.5, 2.0, 3.0]), 30);
        assert_eq!(found([2.0; 4]), 5);
        assert_eq!(found([2.0, 2.0, 2.0, 1.01]), u32::MAX);
    }
}
