//! `omnatomic check`: the conformance suite.

use crate::output;
use anyhow::{Result, ensure};
use omnatomic_check::{Report, Status, Suite};
use omnatomic_launch::Device;
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  omnatomic check                                  every device found
  omnatomic check --device cuda --json
  omnatomic check --device vulkan:1 --only f32
  omnatomic check --only scatter";

/// Test every atomic operation and scatter on a device, against a plain reference
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// cpu, vulkan[:N], cuda[:N] or hip[:N] [default: every device found]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// Only the rows whose name contains this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Leave out the rows whose name contains this
    #[arg(long, value_name = "TEXT")]
    skip: Option<String>,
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
    let mut unchecked = Vec::new();
    for name in &names {
        let report = match check(args, name) {
            Ok(report) => report,
            Err(error) if args.device.is_some() => return Err(error),
            // One device that will not open must not hide the others' results.
            Err(error) => {
                eprintln!("error: {name}: {error}");
                failed.push(name.clone());
                continue;
            }
        };
        if !report.passed && report.failures().next().is_none() {
            unchecked.push(why_unchecked(args, &report));
            continue;
        }
        if args.json {
            output::json(&report)?;
        } else {
            output::line(format_args!("{report}\n"))?;
        }
        if !report.passed {
            failed.push(report.device);
        }
    }
    ensure!(unchecked.len() < names.len(), "{}", unchecked.join("; "));
    unchecked.iter().for_each(|why| eprintln!("note: {why}"));
    ensure!(failed.is_empty(), "checks failed on {}", failed.join(", "));
    Ok(())
}

fn check(args: &Args, name: &str) -> Result<Report> {
    let device = Device::open(name)?.with_timeout(Duration::from_secs(args.timeout.into()));
    if let Some(fault) = device.info().known_fault() {
        eprintln!("note: {name}: {fault}");
    }
    let device = device.despite_known_fault();
    let suite = Suite::new(&device).only(args.only.as_deref().unwrap_or_default());
    let suite = args.skip.iter().fold(suite, |suite, text| suite.skip(text));
    let progress = output::steps(suite.steps());
    Ok(suite.run_with(|subject| progress(&format!("{name}: {subject}"))))
}

/// For a report in which nothing passed and nothing failed.
fn why_unchecked(args: &Args, report: &Report) -> String {
    let why = match (report.checks.first().map(|check| &check.status), &args.skip) {
        (Some(Status::Unsupported { reason } | Status::Inconclusive { reason }), _) => {
            reason.clone()
        }
        (_, Some(skip)) => format!("no row is left after skipping {skip:?}"),
        (_, None) => format!(
            "no row's name contains {:?}",
            args.only.as_deref().unwrap_or_default()
        ),
    };
    format!("nothing was checked on {}: {why}", report.device)
}
