//! `omnatomic tune`.

use crate::output;
use anyhow::Result;
use omnatomic_benches::devices::MOST_VALUES;
use omnatomic_benches::devices::tune::{self, Point, Timings, Tuned};
use omnatomic_launch::Device;

const EXAMPLES: &str = "\
Examples:
  omnatomic tune --device cuda
  omnatomic scatter --index i.npy --values v.npy --out o.npy --device cuda --tuning repeat_percent=75";

/// Time the crossovers between a GPU's scatter strategies, and print them for `scatter --tuning`
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// vulkan[:N], cuda[:N] or hip[:N]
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

pub(crate) fn run(args: &Args) -> Result<()> {
    let device = Device::open(&args.device)?;
    let progress = output::steps(tune::STEPS);
    let tuned = tune::measure(&device, args.items, args.repeat.into(), progress)?;
    if args.json {
        output::json(&tuned)
    } else {
        print(&tuned)
    }
}

fn print(tuned: &Tuned) -> Result<()> {
    output::line(format_args!(
        "Sums of f32 on {}, in millions of values a second, with each remedy and without it.",
        tuned.device
    ))?;
    if tuned.emulated {
        output::line("This GPU is imitated on the CPU, so the times say nothing of a real one.")?;
    }
    for Timings { name, points } in &tuned.thresholds {
        output::line("")?;
        output::columns(name, ["with", "without"])?;
        for Point { at, with, without } in points {
            output::columns(at, [with, without].map(|rate| format!("{rate:.1}")))?;
        }
    }
    output::line(format_args!("\n--tuning {}", tuned.tuning))
}
