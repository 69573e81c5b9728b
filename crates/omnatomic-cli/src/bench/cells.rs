//! Single atomic operations, from one hot address to no contention, timed by the device.

use crate::output;
use anyhow::{Context, Result};
use omnatomic_kernels::bench::{ENTRIES, IMAGES, Params};
use omnatomic_launch::{Buffer, Device, Entry, Error, Image, Kernel};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// How many cells the invocations share. No launch has more invocations than the last.
const ADDRESSES: [u32; 5] = [1, 1 << 5, 1 << 10, 1 << 15, 1 << 20];
/// A launch grows until it takes this long. It cannot have a fixed size: on a hot address, a retry
/// loop takes time that is quadratic in the invocations.
const ENOUGH: Duration = Duration::from_millis(4);
/// The prefixes of a peer's kernels.
const PEERS: [&str; 2] = ["builtin", "libcudacxx"];

#[derive(clap::Args)]
#[group(id = "cells")]
#[command(next_help_heading = "Single operations")]
pub(super) struct Args {
    /// Also time the kernels builtin_CELL and libcudacxx_CELL of this file, as tools/compare_cuda.py does
    #[arg(long, value_name = "FILE.ptx")]
    peers: Option<PathBuf>,
}

/// One operation at one level of contention. Rates are in millions of operations a second.
#[derive(serde::Serialize)]
pub(super) struct Row {
    cell: &'static str,
    addresses: u32,
    invocations: u32,
    turns: u32,
    rate: f64,
    /// The rates of other kernels, in launches of the same size.
    peers: BTreeMap<&'static str, f64>,
}

#[derive(Clone, Copy)]
struct Shape {
    groups: u32,
    params: Params,
}

impl Shape {
    fn time(self, kernel: &Kernel, cells: &Buffer<u32>) -> Result<Duration> {
        // SAFETY: each kernel takes `Params` and one buffer, and the mask keeps it within `cells`.
        // Whoever names a file of peers vouches that they do the same.
        Ok(unsafe { kernel.launch(self.groups, &self.params, &[cells.bind()]) }?)
    }

    /// More workgroups first, to fill the device, and then more turns.
    fn grown(kernel: &Kernel, cells: &Buffer<u32>, mask: u32, most: u32) -> Result<Self> {
        let mut shape = Self {
            groups: 1,
            params: Params { mask, turns: 1 },
        };
        // The first launch may compile the kernel.
        shape.time(kernel, cells)?;
        while shape.params.turns < most.isqrt() / 4 && shape.time(kernel, cells)? < ENOUGH {
            if shape.groups * kernel.entry().workgroup_size < most {
                shape.groups *= 4;
            } else {
                shape.params.turns *= 4;
            }
        }
        Ok(shape)
    }

    fn rate(self, kernel: &Kernel, cells: &Buffer<u32>, repeat: usize) -> Result<f64> {
        let fresh = |_| {
            // A maximum that is already in place would cost only a read.
            cells.fill_words(0)?;
            self.time(kernel, cells)
        };
        let mut times = (0..repeat).map(fresh).collect::<Result<Vec<_>>>()?;
        times.sort();
        let operations = self.groups * kernel.entry().workgroup_size * self.params.turns;
        Ok(f64::from(operations) / times[repeat / 2].as_secs_f64() / 1e6)
    }
}

/// The kernel, or `None` if the device lacks what it needs.
fn find(device: &Device, images: &[Image], entry: Entry) -> Result<Option<Kernel>> {
    // SAFETY: our images are valid and match their entries. Whoever names a file of peers vouches
    // for it.
    match unsafe { device.kernel(images, entry) } {
        Err(Error::Unsupported(_)) => Ok(None),
        found => Ok(Some(found?)),
    }
}

pub(super) fn measure(args: &Args, device: &Device) -> Result<Vec<Row>> {
    let read = |path: &PathBuf| {
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let peer_image = args
        .peers
        .as_ref()
        .map(read)
        .transpose()?
        .map(|text| Image::Ptx(text.leak()));
    // An emulator's times say nothing of a GPU, so it only shows that the kernels run.
    let (levels, repeat) = if device.info().emulated {
        (&ADDRESSES[..3], 1)
    } else {
        (&ADDRESSES[..], 5)
    };
    let most = levels[levels.len() - 1];

    let (mut rows, progress) = (Vec::new(), output::progress(ENTRIES.len()));
    for &entry in progress.wrap_iter(ENTRIES.iter()) {
        progress.set_message(entry.name);
        let Some(kernel) = find(device, IMAGES, entry)? else {
            continue;
        };
        let mut peers = Vec::new();
        for (prefix, image) in PEERS
            .into_iter()
            .filter_map(|prefix| Some((prefix, peer_image?)))
        {
            let name = format!("{prefix}_{}", entry.name).leak();
            let entry = Entry::new(
                name,
                entry.workgroup_size,
                entry.params_bytes,
                entry.buffers,
            );
            peers.extend(find(device, &[image], entry)?.map(|kernel| (prefix, kernel)));
        }
        for &addresses in levels {
            let cells = device.zeroed(4 * addresses as usize)?;
            let shape = Shape::grown(&kernel, &cells, addresses - 1, most)?;
            let peers = peers
                .iter()
                .map(|(name, peer)| Ok((*name, shape.rate(peer, &cells, repeat)?)));
            rows.push(Row {
                cell: entry.name,
                addresses,
                invocations: shape.groups * entry.workgroup_size,
                turns: shape.params.turns,
                rate: shape.rate(&kernel, &cells, repeat)?,
                peers: peers.collect::<Result<_>>()?,
            });
        }
    }
    Ok(rows)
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
    let line = |name: &str, columns: Vec<String>| {
        let columns: String = columns.iter().map(|text| format!("{text:>11}")).collect();
        output::line(format_args!("{name:22}{columns}"))
    };
    for (index, rows) in rows.chunk_by(|a, b| a.cell == b.cell).enumerate() {
        if index == 0 {
            line(
                "cell",
                rows.iter().map(|row| row.addresses.to_string()).collect(),
            )?;
        }
        line(
            rows[0].cell,
            rows.iter().map(|row| format!("{:.1}", row.rate)).collect(),
        )?;
        for peer in rows[0].peers.keys() {
            line(
                &format!("  {peer}"),
                rows.iter()
                    .map(|row| format!("{:.1}", row.peers[peer]))
                    .collect(),
            )?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use omnatomic_ptx_interpreter::Interpreter;

    fn check(device: &Device) {
        let rows = measure(&Args { peers: None }, device).unwrap();
        assert_eq!(rows.len(), 3 * ENTRIES.len());
        assert!(
            rows.iter()
                .all(|row| row.rate.is_finite() && row.rate > 0.0)
        );

        // A rate counts invocations × turns, so the kernels must do that many.
        let shape = Shape {
            groups: 1,
            params: Params { mask: 0, turns: 2 },
        };
        let total: u32 = (0..256).map(|index| 2 * index + 1).sum();
        let float = (total as f32).to_bits();
        for (name, bits) in [
            ("u32_add", total),
            ("u64_add", total),
            ("f32_add", float),
            ("f32_add_aggregated", float),
        ] {
            let entry = *ENTRIES.iter().find(|entry| entry.name == name).unwrap();
            let cells = device.zeroed(4).unwrap();
            shape
                .time(&find(device, IMAGES, entry).unwrap().unwrap(), &cells)
                .unwrap();
            assert_eq!(cells.to_vec().unwrap(), [bits, 0, 0, 0], "{name}");
        }
    }

    #[test]
    fn every_cell_runs_on_the_ptx_interpreter() {
        for sm in [60, 70, 90] {
            check(
                &Interpreter {
                    sm,
                    ..Default::default()
                }
                .device(),
            );
        }
    }

    #[test]
    fn a_peer_is_timed_beside_the_cell_that_it_is_named_for() {
        let Image::Ptx(ours) = IMAGES[0] else {
            panic!("the first image is PTX");
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, ours.replace("u32_max", "builtin_u32_max")).unwrap();
        let args = Args {
            peers: Some(file.path().into()),
        };
        for row in measure(&args, &Interpreter::default().device()).unwrap() {
            assert_eq!(row.peers.contains_key("builtin"), row.cell == "u32_max");
        }
    }

    #[test]
    fn every_cell_runs_on_an_emulated_vulkan_device() {
        if let Some(device) = omnatomic_testing::vulkan().filter(|device| device.info().emulated) {
            check(&device);
        }
    }
}
