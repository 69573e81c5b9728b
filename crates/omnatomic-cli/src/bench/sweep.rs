//! Each strategy of a GPU, forced.

use crate::output;
use anyhow::Result;
use omnatomic_benches::devices::sweep::{self, AUTO, Axis, Crossover, Point};
use omnatomic_launch::Device;
use omnatomic_scatter::Strategy;

pub(super) fn measure(device: &Device, values: usize, repeat: usize) -> Result<Vec<Axis>> {
    sweep::measure(device, values, repeat, output::steps(sweep::STEPS))
}

pub(super) fn print(axes: &[Axis], device: &str) -> Result<()> {
    output::line(format_args!(
        "Sums of f32 on {device}, in millions of values a second, by strategy."
    ))?;
    let names = || Strategy::GPU.iter().map(|each| each.name()).chain([AUTO]);
    for axis in axes {
        output::line("")?;
        output::columns(axis.axis, names().chain(["chosen"]))?;
        for Point { at, chosen, rates } in &axis.points {
            let rate = |name| {
                rates
                    .get(name)
                    .map_or("-".into(), |rate| format!("{rate:.1}"))
            };
            output::columns(at, names().map(rate).chain([chosen.to_string()]))?;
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
