//! `omnatomic tune`: times each of the planner's remedies, switched on and off, along the axis on
//! which it starts to pay.

use super::sweep::{MARGIN, MOST_VALUES, Pattern};
use crate::output;
use anyhow::{Context, Result, ensure};
use omnatomic_launch::Device;
use omnatomic_scatter::gpu::{GpuScatter, Tuning};

const EXAMPLES: &str = "\
Examples:
  omnatomic tune --device cuda
  omnatomic scatter --index i.npy --values v.npy --out o.npy --device cuda --tuning repeat_percent=75";

/// Time the crossovers between a GPU's scatter strategies, and print them for `scatter --tuning`
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// vulkan[:N] or cuda[:N]
    #[arg(long, value_name = "D")]
    device: String,
    /// The items of each timed sum
    #[arg(long, default_value_t = MOST_VALUES as u32, value_name = "N", value_parser = clap::value_parser!(u32).range(1 << 10..=MOST_VALUES as i64))]
    items: u32,
    /// Take the median of N runs
    #[arg(long, default_value_t = 9, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
}

/// One field of a [`Tuning`].
struct Threshold {
    name: &'static str,
    field: fn(&mut Tuning) -> &mut u32,
    points: &'static [u32],
    /// The input that has so much of what the field measures.
    input: fn(Pattern, usize) -> Pattern,
}

#[rustfmt::skip]
const THRESHOLDS: [Threshold; 4] = [
    Threshold { name: "least_values", field: |tuning| &mut tuning.least_values, points: &[1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20], input: |rest, values| Pattern { values, bins: 16, ..rest } },
    Threshold { name: "repeat_percent", field: |tuning| &mut tuning.repeat_percent, points: &[50, 75, 90, 98], input: |rest, percent| Pattern { run: 100 / (100 - percent), ..rest } },
    Threshold { name: "busy_percent", field: |tuning| &mut tuning.busy_percent, points: &[10, 20, 40, 80], input: |rest, hot| Pattern { hot, hot_bins: 32, ..rest } },
    Threshold { name: "hottest_percent", field: |tuning| &mut tuning.hottest_percent, points: &[1, 2, 5, 10, 20, 50], input: |rest, hot| Pattern { hot, ..rest } },
];

#[derive(serde::Serialize)]
struct Results {
    device: String,
    emulated: bool,
    tuning: String,
    thresholds: Vec<Timings>,
}

#[derive(serde::Serialize)]
struct Timings {
    name: &'static str,
    points: Vec<Point>,
}

/// Millions of values a second, with the remedy and without it.
#[derive(serde::Serialize)]
struct Point {
    at: u32,
    with: f64,
    without: f64,
}

impl Threshold {
    fn time(&self, gpu: &mut GpuScatter, args: &Args) -> Result<Vec<Point>> {
        // Every input is surveyed, and no other remedy applies.
        let mut others = Tuning::default();
        THRESHOLDS
            .iter()
            .for_each(|other| *(other.field)(&mut others) = u32::MAX);
        others.least_values = 0;
        let point = |&at: &u32| {
            let input = (self.input)(Pattern::spread(args.items as usize), at as usize);
            let rungs = input.upload(gpu)?;
            let mut rate = |threshold| {
                let mut tuning = others;
                *(self.field)(&mut tuning) = threshold;
                gpu.set_tuning(tuning);
                let timed = input.time(gpu, &rungs, None, args.repeat.into());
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
            .filter(|&&at| at <= args.items)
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

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(
        args.device != "cpu",
        "only a GPU's strategies are tuned: name one with --device"
    );
    let device = Device::open(&args.device)?;
    let (mut gpu, mut tuning) = (GpuScatter::new(&device)?, Tuning::default());
    let (mut thresholds, progress) = (Vec::new(), output::progress(THRESHOLDS.len()));
    for threshold in progress.wrap_iter(THRESHOLDS.iter()) {
        let (name, points) = (threshold.name, threshold.time(&mut gpu, args)?);
        *(threshold.field)(&mut tuning) = crossover(&points);
        thresholds.push(Timings { name, points });
    }
    let results = Results {
        device: device.info().id.clone(),
        emulated: device.info().emulated,
        tuning: tuning.to_string(),
        thresholds,
    };
    if args.json {
        output::json(&results)
    } else {
        print(&results)
    }
}

fn print(results: &Results) -> Result<()> {
    output::line(format_args!(
        "Sums of f32 on {}, in millions of values a second, with each remedy and without it.",
        results.device
    ))?;
    if results.emulated {
        output::line("This GPU is imitated on the CPU, so the times say nothing of a real one.")?;
    }
    for Timings { name, points } in &results.thresholds {
        output::line(format_args!("\n{name:>16}{:>11}{:>11}", "with", "without"))?;
        for Point { at, with, without } in points {
            output::line(format_args!("{at:16}{with:11.1}{without:11.1}"))?;
        }
    }
    output::line(format_args!("\n--tuning {}", results.tuning))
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
