//! Every GPU strategy, forced, along each axis on which the planner chooses between them.

use super::sums::{Input, MARGIN, MOST_VALUES, Timed, Variation};
use anyhow::{Context, Result, ensure};
use omnatomic_launch::Device;
use omnatomic_scatter::{Scatter, Strategy};
use std::collections::BTreeMap;

/// The name of the planner's choice, among those of the strategies.
pub const AUTO: &str = "auto";
/// The steps of its progress.
pub const STEPS: usize = AXES.len();

#[rustfmt::skip]
const AXES: [(&str, &[usize], Variation); 5] = [
    ("bins", &[1, 16, 256, 2048, 4096, 1 << 14, 1 << 16, 1 << 20], |rest, bins| Input { bins, ..rest }),
    ("run length", &[1, 2, 3, 4, 8, 16, 64], |rest, run| Input { run, ..rest }),
    ("% in one bin", &[0, 1, 2, 5, 10, 20, 50, 90], |rest, hot| Input { hot, ..rest }),
    ("width", &[4, 16, 64], |rest, width| Input { width, bins: rest.bins.div_ceil(width), ..rest }),
    ("items in 16 bins", &[1 << 10, 1 << 13, 1 << 15, 1 << 17, 1 << 20], |rest, values| Input { values, bins: 16, ..rest }),
];

/// The rates along one axis.
#[derive(serde::Serialize)]
pub struct Axis {
    /// What varies.
    pub axis: &'static str,
    /// In rising order.
    pub points: Vec<Point>,
    /// Likewise.
    pub crossovers: Vec<Crossover>,
}

/// The rates of one input.
#[derive(serde::Serialize)]
pub struct Point {
    /// Its place on the axis.
    pub at: usize,
    /// The planner's choice.
    pub chosen: &'static str,
    /// Millions of values a second, for [`AUTO`] and for each strategy that applies.
    pub rates: BTreeMap<&'static str, f64>,
}

/// The lead passes from one strategy to another.
#[derive(Debug, PartialEq, serde::Serialize)]
pub struct Crossover {
    /// The leader before.
    pub from: &'static str,
    /// The leader after.
    pub to: &'static str,
    /// The points on either side.
    pub between: [usize; 2],
}

fn point(gpu: &mut Scatter, input: Input, at: usize, repeat: usize) -> Result<Point> {
    let rungs = input.upload(gpu)?;
    let auto = input.time(gpu, &rungs, None, repeat)?;
    let mut rates = BTreeMap::from([(AUTO, auto.rate)]);
    for &forced in Strategy::GPU {
        let Timed { ran, rate } = input.time(gpu, &rungs, Some(forced), repeat)?;
        // One that does not apply gives way to another.
        if ran == forced {
            rates.insert(forced.name(), rate);
        }
    }
    Ok(Point {
        at,
        chosen: auto.ran.name(),
        rates,
    })
}

fn crossovers(points: &[Point]) -> Vec<Crossover> {
    let fastest = |point: &Point| {
        let forced = point.rates.iter().filter(|(name, _)| **name != AUTO);
        let best = forced.max_by(|a, b| a.1.total_cmp(b.1));
        best.map_or(AUTO, |(name, _)| *name)
    };
    let mut found = Vec::new();
    let mut leader = points.first().map_or(AUTO, fastest);
    for (before, point) in points.iter().zip(points.iter().skip(1)) {
        let best = fastest(point);
        let to_beat = point.rates.get(leader);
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

/// Sums up to `values` values at each point, and checks every result.
pub fn measure(
    device: &Device,
    values: usize,
    repeat: usize,
    progress: impl Fn(&str),
) -> Result<Vec<Axis>> {
    ensure!(
        !device.is_cpu(),
        "the sweep is of a GPU's strategies: name one with --device"
    );
    let mut gpu = Scatter::on(device)?;
    let values = values.min(MOST_VALUES);
    let axis = |(axis, steps, vary): (&'static str, &[usize], Variation)| {
        progress(axis);
        let point = |&at: &usize| {
            let point = point(&mut gpu, vary(Input::spread(values), at), at, repeat);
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
    AXES.into_iter().map(axis).collect()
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
