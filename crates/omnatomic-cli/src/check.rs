//! `omnatomic check`: the conformance suite.

use crate::output;
use anyhow::{Result, ensure};
use omnatomic_check::{Report, Suite};
use omnatomic_launch::Device;
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  omnatomic check                                  every device found
  omnatomic check --device cuda --json
  omnatomic check --device vulkan:1 --only f32";

/// Test every atomic operation on a device, against a plain reference
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// cpu, vulkan[:N] or cuda[:N] [default: every device found]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// Only the rows whose name contains this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Seconds after which a kernel counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print one JSON object for each device
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let names = match &args.device {
        Some(name) => vec![name.clone()],
        None => omnatomic_launch::find()
            .devices
            .into_iter()
            .map(|info| info.id)
            .collect(),
    };
    let mut failed = Vec::new();
    for name in names {
        let report = check(args, &name)?;
        if args.json {
            output::json(&report)?;
        } else {
            output::line(format_args!("{report}\n"))?;
        }
        if !report.passed {
            failed.push(report.device);
        }
    }
    ensure!(failed.is_empty(), "checks failed on {}", failed.join(", "));
    Ok(())
}

fn check(args: &Args, name: &str) -> Result<Report> {
    let device = Device::open(name)?.with_timeout(Duration::from_secs(args.timeout.into()));
    let only = args.only.as_deref().unwrap_or_default();
    let suite = Suite::new(&device).only(only);
    ensure!(
        suite.steps() > 0,
        "no row's name on {name} contains {only:?}"
    );
    let bar = output::progress(suite.steps());
    Ok(suite.run_with(|subject| {
        bar.set_message(format!("{name}: {subject}"));
        bar.inc(1);
    }))
}
