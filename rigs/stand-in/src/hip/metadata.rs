//! What a code object says of itself. LLVM's own tool reads it, so the launcher's reading has a judge.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::slice;

#[derive(Default)]
pub(super) struct Metadata {
    pub chip: String,
    /// Of the format.
    pub version: u32,
    /// The size of each argument that the caller supplies, by kernel.
    pub kernels: HashMap<String, Vec<usize>>,
}

/// HIP is given no length, and takes it from the header: the table of sections comes last.
///
/// # Safety
/// `start` points to a whole ELF file.
pub(super) unsafe fn whole_file<'a>(start: *const u8) -> &'a [u8] {
    // SAFETY: these are `e_shoff`, `e_shentsize` and `e_shnum`.
    unsafe {
        let half = |offset| usize::from(start.add(offset).cast::<u16>().read_unaligned());
        let table = start.add(0x28).cast::<u64>().read_unaligned() as usize;
        slice::from_raw_parts(start, table + half(0x3a) * half(0x3c))
    }
}

pub(super) fn read(code: &[u8]) -> io::Result<Metadata> {
    let mut tool = Command::new("llvm-readelf-22")
        .args(["--file-header", "--notes", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    tool.stdin.take().expect("it is piped").write_all(code)?;
    let listing = String::from_utf8(tool.wait_with_output()?.stdout).map_err(io::Error::other)?;
    let number = |text: &str| text.parse::<usize>().map_err(io::Error::other);

    // The keys of each map are sorted, so a size comes before its kind, and arguments before their kernel's name.
    let (mut metadata, mut sizes) = (Metadata::default(), Vec::new());
    for (key, value) in listing.lines().filter_map(|line| line.split_once(':')) {
        let (of_a_kernel, value) = (key.starts_with("    ."), value.trim_matches([' ', '\'']));
        match key.trim_start_matches([' ', '-']) {
            "ABI Version" => metadata.version = number(value)? as u32 + 2,
            ".size" => sizes.push(number(value)?),
            ".value_kind" if value.starts_with("hidden_") => _ = sizes.pop(),
            ".name" if of_a_kernel => {
                let sizes = std::mem::take(&mut sizes);
                metadata.kernels.insert(value.into(), sizes);
            }
            "amdhsa.target" => {
                let chip = value.split([':', '-']).find(|word| word.starts_with("gfx"));
                metadata.chip = chip.unwrap_or_default().into();
            }
            _ => {}
        }
    }
    Ok(metadata)
}
