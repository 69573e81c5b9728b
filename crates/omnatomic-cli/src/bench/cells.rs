//! Single atomic operations.

use crate::output;
use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use omnatomic_benches::devices::cells::{self, Peers, Row, Settings};
use omnatomic_benches::workloads::LIST;
use omnatomic_launch::Device;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[group(id = "cells")]
#[command(next_help_heading = "Single operations")]
pub(super) struct Args {
    /// The operations to time [default: all]
    #[arg(long, value_name = "C", value_delimiter = ',', value_parser = PossibleValuesParser::new(LIST.cells.iter().map(String::as_str)))]
    cell: Vec<String>,
    /// The timed launches behind each rate [default: 15, or 1 on an emulated device]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    samples: Option<u16>,
    /// Also time the kernels builtin_CELL and libcudacxx_CELL of this file, as tools/try-gpu does
    #[arg(long, value_name = "FILE.ptx")]
    peers: Option<PathBuf>,
}

pub(super) fn measure(args: &Args, device: &Device) -> Result<Vec<Row>> {
    let read = |path: &Path| {
        let ptx = std::fs::read_to_string(path).map_err(Into::into);
        // SAFETY: whoever names a file of peers vouches for it.
        let peers = ptx.and_then(|ptx| unsafe { Peers::new(ptx) });
        peers.with_context(|| format!("cannot read {}", path.display()))
    };
    let settings = Settings {
        cells: &args.cell,
        samples: args.samples,
        peers: args
            .peers
            .as_deref()
            .map(read)
            .transpose()?
            .unwrap_or_default(),
    };
    cells::measure(device, &settings, output::steps(LIST.cells.len()))
}

pub(super) fn print(rows: &[Row], device: &Device) -> Result<()> {
    let info = device.info();
    let caveat = if info.emulated {
        " It is emulated, so these are not a GPU's speeds."
    } else {
        ""
    };
    output::line(format_args!(
        "Single operations on {}, in millions a second, by how many addresses they share.{caveat}",
        info.name
    ))?;
    for (nth, rows) in rows.chunk_by(|a, b| a.cell == b.cell).enumerate() {
        if nth == 0 {
            output::columns("cell", rows.iter().map(|row| row.addresses))?;
        }
        output::columns(
            rows[0].cell,
            rows.iter().map(|row| format!("{:.1}", row.rate)),
        )?;
        for peer in rows[0].peers.keys() {
            let rates = rows.iter().map(|row| format!("{:.1}", row.peers[peer]));
            output::columns(format!("  {peer}"), rates)?;
        }
    }
    Ok(())
}
