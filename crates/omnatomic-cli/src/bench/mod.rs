//! `omnatomic bench`: each section measures one thing and adds one key to the JSON object.

use crate::output;

/// Time scatter-reduce and single atomic operations on a device
#[derive(clap::Args)]
pub(crate) struct Args {
    /// cpu, vulkan[:N] or cuda[:N]
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Results {
    device: String,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let results = Results {
        device: args.device.clone(),
    };
    if args.json {
        return output::json(&results);
    }
    output::line(&results.device)
}
