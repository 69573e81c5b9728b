//! Single atomic operations, from one hot address to no contention, timed by the device.

use super::ladder::{self, LONG, STEP};
use crate::timing::{Method, Samples};
use crate::workloads::LIST;
use anyhow::{Context, Result, ensure};
use omnatomic_bench_kernels::{ENTRIES, IMAGES, Params};
use omnatomic_launch::{Buffer, Device, Entry, Error, Image, Kernel};
use std::collections::BTreeMap;
use std::iter;
use std::time::Duration;

/// How many cells the invocations share. No launch has more invocations than the last.
const ADDRESSES: [u32; 5] = [1, 1 << 5, 1 << 10, 1 << 15, 1 << 20];
/// A launch grows until it takes this long.
const ENOUGH: Duration = Duration::from_millis(4);
/// The prefixes of a peer's kernels.
const PEERS: [&str; 2] = ["builtin", "libcudacxx"];
/// The name of our own kernel among them.
const OURS: &str = "omnatomic";

/// What to time.
#[derive(Default)]
pub struct Settings<'a> {
    /// The names of the cells, or none for all that the device has.
    pub cells: &'a [String],
    /// The timed launches behind each rate, if not the default.
    pub samples: Option<u16>,
    /// Other kernels to time.
    pub peers: Peers,
}

/// PTX with kernels named `builtin_CELL` or `libcudacxx_CELL`. The default has none.
#[derive(Clone, Copy, Default)]
pub struct Peers(&'static str);

impl Peers {
    /// Refuses PTX that has no such kernel.
    ///
    /// # Safety
    ///
    /// Each must take the parameters and the buffer of our kernel for that cell, and stay within it.
    pub unsafe fn new(ptx: String) -> Result<Self> {
        let has = |prefix: &&str| ptx.contains(&format!(".entry {prefix}_"));
        ensure!(
            PEERS.iter().any(has),
            "it has no kernel named builtin_CELL or libcudacxx_CELL"
        );
        Ok(Self(ptx.leak()))
    }
}

/// One operation at one level of contention. Rates are in millions of operations a second.
#[derive(serde::Serialize)]
pub struct Row {
    /// The operation.
    pub cell: &'static str,
    /// How many cells the invocations share.
    pub addresses: u32,
    invocations: u32,
    turns: u32,
    /// That of our kernel.
    pub rate: f64,
    /// The rates of other kernels, in launches of the same size unless those would take too long.
    pub peers: BTreeMap<&'static str, f64>,
    /// The rates behind each median. The kernels took turns, so samples pair up by position.
    samples: BTreeMap<&'static str, Samples>,
}

#[derive(Clone, Copy, PartialEq)]
struct Shape {
    groups: u32,
    turns: u32,
}

impl Shape {
    /// More workgroups first, up to `most` invocations, to fill the device. Then more turns.
    fn ladder(entry: &Entry, most: u32) -> impl Iterator<Item = Self> + Clone {
        let next = move |&Self { groups, turns }: &Self| {
            match groups * entry.workgroup_size < most {
                true => Some((groups * STEP, turns)),
                false => (turns < most.isqrt() / STEP).then_some((groups, turns * STEP)),
            }
            .map(|(groups, turns)| Self { groups, turns })
        };
        iter::successors(
            Some(Self {
                groups: 1,
                turns: 1,
            }),
            next,
        )
    }

    /// `cells` has four words for each address.
    fn time(self, kernel: &Kernel, cells: &Buffer<u32>) -> Result<Duration> {
        // A maximum that is already in place would cost only a read.
        let zeros = cells.bind();
        zeros.device().stream().fill(zeros, 0)?;
        let params = Params {
            mask: cells.len() as u32 / 4 - 1,
            turns: self.turns,
        };
        // SAFETY: each kernel takes `Params` and one buffer, and the mask keeps it within `cells`.
        // The caller of `Peers::new` vouched that the peers do the same.
        Ok(unsafe { kernel.launch(self.groups, &params, &[cells.bind()]) }?)
    }

    fn rate(self, kernel: &Kernel, cells: &Buffer<u32>) -> Result<f64> {
        let operations = self.groups * kernel.entry().workgroup_size * self.turns;
        Ok(f64::from(operations) / self.time(kernel, cells)?.as_secs_f64() / 1e6)
    }
}

/// One cell's kernel, and those of its peers.
struct Rivals {
    ours: Kernel,
    peers: Vec<(&'static str, Kernel)>,
}

impl Rivals {
    /// A peer that does not load is an error.
    fn find(device: &Device, ours: Kernel, Peers(peer_ptx): Peers) -> Result<Self> {
        let entry = *ours.entry();
        let mut peers = Vec::new();
        for prefix in PEERS {
            let name: &str = format!("{prefix}_{}", entry.name).leak();
            if peer_ptx.contains(&format!(".entry {name}(")) {
                let entry = Entry::new(
                    name,
                    entry.workgroup_size,
                    entry.params_bytes,
                    entry.buffers,
                );
                // SAFETY: the caller of `Peers::new` vouched for it.
                let kernel = unsafe { device.kernel(&[Image::Ptx(peer_ptx)], entry) };
                peers.push((
                    prefix,
                    kernel.with_context(|| format!("cannot load {name}"))?,
                ));
            }
        }
        Ok(Self { ours, peers })
    }

    fn measure(&self, cells: &Buffer<u32>, most: u32, samples: u16) -> Result<Row> {
        let ours = &self.ours;
        let entry = ours.entry();
        let shapes = Shape::ladder(entry, most);
        let shape = ladder::climb(shapes.clone(), ENOUGH, |shape| shape.time(ours, cells))?;
        let mut runners = vec![(OURS, ours, shape)];
        for (name, peer) in &self.peers {
            let up_to_ours = shapes
                .clone()
                .take_while(|&less| less != shape)
                .chain([shape]);
            let shape = ladder::climb(up_to_ours, LONG, |shape| shape.time(peer, cells))?;
            runners.push((name, peer, shape));
        }

        let rates = Method::warm(samples.into())
            .race(&runners, |&(_, kernel, shape)| shape.rate(kernel, cells))?;
        let rates = BTreeMap::from_iter(runners.iter().map(|runner| runner.0).zip(rates));
        let median = |name: &str| rates[name].median();
        Ok(Row {
            cell: entry.name,
            addresses: cells.len() as u32 / 4,
            invocations: shape.groups * entry.workgroup_size,
            turns: shape.turns,
            rate: median(OURS),
            peers: self
                .peers
                .iter()
                .map(|&(name, _)| (name, median(name)))
                .collect(),
            samples: rates,
        })
    }
}

/// Times the cells in the order of the list, which gives the steps of its progress.
pub fn measure(device: &Device, settings: &Settings, progress: impl Fn(&str)) -> Result<Vec<Row>> {
    // An emulator's times say nothing of a GPU, so it only shows that the kernels run.
    let emulated = device.info().emulated;
    let levels = if emulated {
        &ADDRESSES[..3]
    } else {
        &ADDRESSES
    };
    let samples = settings.samples.unwrap_or(if emulated { 1 } else { 15 });
    let most = levels[levels.len() - 1];

    let mut rows = Vec::new();
    let mut lacking = None;
    for name in &LIST.cells {
        progress(name);
        if !settings.cells.is_empty() && !settings.cells.contains(name) {
            continue;
        }
        let entry = ENTRIES.iter().find(|entry| entry.name == name);
        let entry = *entry.with_context(|| format!("there is no kernel named {name}"))?;
        // SAFETY: our images are valid and match their entries.
        let rivals = match unsafe { device.kernel(IMAGES, entry) } {
            Err(lack @ Error::Unsupported(_)) => {
                lacking = Some(lack);
                continue;
            }
            ours => Rivals::find(device, ours?, settings.peers)?,
        };
        for &addresses in levels {
            let cells = device.zeroed(4 * addresses as usize)?;
            rows.push(rivals.measure(&cells, most, samples)?);
        }
    }
    match lacking {
        Some(lack) if rows.is_empty() && settings.cells.is_empty() => Err(lack.into()),
        _ => Ok(rows),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use omnatomic_ptx_interpreter::Interpreter;

    fn check(device: &Device) {
        let rows = measure(device, &Settings::default(), |_| {}).unwrap();
        assert_eq!(rows.len(), 3 * ENTRIES.len());
        assert!(
            rows.iter()
                .all(|row| row.rate.is_finite() && row.rate > 0.0)
        );

        // A rate counts invocations × turns, so the kernels must do that many.
        let shape = Shape {
            groups: 1,
            turns: 2,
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
            // SAFETY: our images are valid and match their entries.
            let kernel = unsafe { device.kernel(IMAGES, entry) }.unwrap();
            shape.time(&kernel, &cells).unwrap();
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

    /// Two cells, beside our own kernels edited into peers.
    fn beside(edit: impl Fn(&str) -> String) -> Result<Vec<Row>> {
        let Image::Ptx(ours) = IMAGES[0] else {
            panic!("the first image is PTX");
        };
        let settings = Settings {
            cells: &["u32_add".into(), "u32_max".into()],
            samples: Some(2),
            // SAFETY: they are our own kernels.
            peers: unsafe { Peers::new(edit(ours)) }?,
        };
        measure(&Interpreter::default().device(), &settings, |_| {})
    }

    fn renamed(ptx: &str) -> String {
        ptx.replace("u32_max", "builtin_u32_max")
    }

    #[test]
    fn a_peer_is_timed_beside_the_cell_that_it_is_named_for() {
        let rows = beside(renamed).unwrap();
        assert_eq!(rows.len(), 2 * 3);
        for row in rows {
            let samples = row.samples.get("builtin").map(|samples| samples.0.len());
            assert_eq!(samples, (row.cell == "u32_max").then_some(2));
            assert_eq!(row.peers.contains_key("builtin"), samples.is_some());
        }
    }

    #[test]
    fn peers_that_cannot_run_are_an_error() {
        let message = |rows: Result<_>| format!("{:#}", rows.map(drop).unwrap_err());
        let too_new = beside(|ptx| renamed(ptx).replace(".version 8", ".version 9"));
        assert!(message(too_new).contains("lacks a driver that reads PTX 9."));
        assert!(message(beside(str::to_owned)).contains("has no kernel named"));
    }

    #[omnatomic_testing::test_with(vulkan)]
    fn every_cell_runs_on_vulkan() {
        check(&omnatomic_testing::vulkan().unwrap());
    }
}
