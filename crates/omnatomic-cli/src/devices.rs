//! `omnatomic devices`.

use crate::output;
use indicatif::HumanBytes;
use omnatomic_launch::{Info, Target};

const INDENT: &str = "          ";

pub(crate) fn run() -> anyhow::Result<()> {
    let found = omnatomic_launch::find();
    for device in &found.devices {
        let emulated = if device.emulated {
            ", emulated on the CPU"
        } else {
            ""
        };
        output::line(format_args!(
            "{:9} {} ({}{emulated})",
            device.id, device.name, device.driver
        ))?;
        for detail in details(device) {
            output::line(format_args!("{INDENT}{detail}"))?;
        }
    }
    found
        .unavailable
        .iter()
        .try_for_each(|why| output::line(format_args!("note: {why}")))
}

fn details(device: &Info) -> Vec<String> {
    let abilities = match &device.target {
        Target::Ptx { sm, version } => vec![format!(
            "sm_{sm}, PTX up to {}.{}",
            version / 10,
            version % 10
        )],
        Target::SpirV { features } => Vec::from_iter(features.iter().copied())
            .chunks(3)
            .map(|names| names.join(" "))
            .collect(),
        Target::AmdGpu { chip, version } => {
            let kernels = omnatomic_bench_kernels::installed(chip);
            let note = kernels.err().map(|why| format!("note: {why}"));
            let code = format!("{chip}, code objects up to version {version}");
            [code].into_iter().chain(note).collect()
        }
        _ => return Vec::new(),
    };
    let limits = device.limits;
    let sizes = format!(
        "{} of memory, {} a buffer, {} a workgroup, subgroups of {}",
        HumanBytes(limits.memory_bytes),
        HumanBytes(limits.buffer_bytes),
        HumanBytes(limits.shared_bytes.into()),
        limits.subgroup_size
    );
    let fault = device.known_fault().map(|fault| format!("note: {fault}"));
    [vec![sizes], abilities, Vec::from_iter(fault)].concat()
}
