//! `omnatomic bench`: each section measures one thing and adds one key to the JSON object.

mod scatter;
mod workloads;

use crate::output;

const EXAMPLES: &str = "\
Examples:
  omnatomic bench
  omnatomic bench --device cuda --json
  omnatomic bench --workload hot,zipf1M --items 1000000 --i64";

/// Time scatter-reduce and single atomic operations on a device
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// cpu, vulkan[:N] or cuda[:N]
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scatter: scatter::Args,
}

#[derive(serde::Serialize)]
struct Results {
    device: String,
    scatter: Vec<scatter::Row>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let results = Results {
        device: args.device.clone(),
        scatter: scatter::measure(&args.scatter, &args.device)?,
    };
    if args.json {
        return output::json(&results);
    }
    scatter::print(&results.scatter, &results.device)
}
