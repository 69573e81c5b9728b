//! `omnatomic bench`: each section measures one thing and adds one key to the JSON object.
//! The workloads and the method are those of `omnatomic-benches`.

mod cells;
mod scatter;
mod sweep;

use crate::output;
use omnatomic_benches::devices;
use omnatomic_launch::{Checks, Device};

const EXAMPLES: &str = "\
Examples:
  omnatomic bench
  omnatomic bench --device cuda --json
  omnatomic bench --device vulkan --only cells
  omnatomic bench --device cuda --only sweep
  omnatomic bench --workload hot,zipf1M --items 1000000 --i64";

/// Time scatter-reduce and single atomic operations on a device
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// cpu, vulkan[:N], cuda[:N] or hip[:N]
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
    /// Run one section [default: scatter and cells, but only scatter if --workload is given]
    #[arg(long, value_name = "SECTION")]
    only: Option<Section>,
    #[command(flatten)]
    scatter: scatter::Args,
    #[command(flatten)]
    cells: cells::Args,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Section {
    /// The standard workloads
    Scatter,
    /// Single atomic operations
    Cells,
    /// Each strategy of a GPU, forced, and where one overtakes another
    Sweep,
}

#[derive(serde::Serialize)]
struct Results {
    device: String,
    scatter: Vec<scatter::Row>,
    cells: Vec<devices::cells::Row>,
    sweep: Vec<devices::sweep::Axis>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let named = !args.scatter.workload.is_empty();
    let only = args.only.or(named.then_some(Section::Scatter));
    let device = Device::open(&args.device)?.with_checks(Checks::Off);
    let mut results = Results {
        device: args.device.clone(),
        scatter: Vec::new(),
        cells: Vec::new(),
        sweep: Vec::new(),
    };
    if matches!(only, None | Some(Section::Scatter)) {
        results.scatter = scatter::measure(&args.scatter, &device)?;
        if !args.json {
            scatter::print(&results.scatter, &results.device)?;
        }
    }
    if matches!(only, None | Some(Section::Cells)) {
        results.cells = cells::measure(&args.cells, &device)?;
        if !args.json {
            cells::print(&results.cells, &device)?;
        }
    }
    if only == Some(Section::Sweep) {
        let scatter::Args { items, repeat, .. } = args.scatter;
        results.sweep = sweep::measure(&device, items as usize, repeat.into())?;
        if !args.json {
            sweep::print(&results.sweep, &results.device)?;
        }
    }
    if args.json {
        output::json(&results)?;
    }
    Ok(())
}
