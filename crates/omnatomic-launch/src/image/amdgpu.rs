//! The metadata of an AMD code object: its chip, its kernels, and the arguments that each takes.
//! LLVM's "User Guide for AMDGPU Backend" describes it.

use crate::driver::MAX_PARAMS_BYTES;
use crate::{Entry, Target};
use elf::note::Note;
use elf::symbol::Symbol;
use elf::{ElfBytes, abi, endian::LittleEndian};
use omnatomic_kernel::entry::signature::SUFFIX;
use rmpv::Value;
use std::collections::HashMap;

const NT_AMDGPU_METADATA: u64 = 32;
/// The file's header counts versions of the format from this one.
const FIRST_VERSION: u32 = 2;

/// What a launch must supply for one of a kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Argument {
    Bytes(usize),
    Address,
    Other,
}

pub(super) struct CodeObject {
    /// The least device that runs it.
    pub(super) needs: Target,
    pub(super) kernels: HashMap<String, Vec<Argument>>,
    pub(super) signatures: HashMap<String, u32>,
}

pub(super) fn read(code: &[u8]) -> Option<CodeObject> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(code).ok()?;
    let notes = file.section_header_by_name(".note").ok()??;
    let mut notes = file.section_data_as_notes(&notes).ok()?;
    let mut packed = notes.find_map(|note| match note {
        Note::Unknown(note) if note.n_type == NT_AMDGPU_METADATA => Some(note.desc),
        _ => None,
    })?;
    let metadata = rmpv::decode::read_value(&mut packed).ok()?;
    // Such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    let (_, chip) = metadata["amdhsa.target"].as_str()?.split_once("--")?;
    let needs = Target::AmdGpu {
        chip: chip.split(':').next()?.into(),
        version: FIRST_VERSION + u32::from(file.ehdr.abiversion),
    };
    let mut kernels = HashMap::new();
    for kernel in metadata["amdhsa.kernels"].as_array()? {
        let name = kernel[".name"].as_str()?;
        let arguments = kernel[".args"].as_array().into_iter().flatten();
        kernels.insert(name.into(), arguments.filter_map(argument).collect());
    }
    (file.ehdr.e_machine == abi::EM_AMDGPU).then_some(CodeObject {
        needs,
        kernels,
        signatures: signatures(&file).unwrap_or_default(),
    })
}

fn signatures(file: &ElfBytes<'_, LittleEndian>) -> Option<HashMap<String, u32>> {
    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let sections = file.section_headers()?;
    let read = |symbol: Symbol| {
        let kernel = names
            .get(symbol.st_name as usize)
            .ok()?
            .strip_suffix(SUFFIX)?;
        let section = sections.get(symbol.st_shndx.into()).ok()?;
        let (data, _) = file.section_data(&section).ok()?;
        let value = data.get(symbol.st_value.checked_sub(section.sh_addr)? as usize..)?;
        Some((kernel.into(), u32::from_le_bytes(*value.first_chunk()?)))
    };
    Some(symbols.iter().filter_map(read).collect())
}

/// `None` for those that the runtime supplies.
fn argument(description: &Value) -> Option<Argument> {
    let kind = description[".value_kind"].as_str().unwrap_or_default();
    match (kind, description[".size"].as_u64()) {
        _ if kind.starts_with("hidden_") => None,
        ("by_value", Some(bytes)) => Some(Argument::Bytes(bytes as usize)),
        ("global_buffer", _) => Some(Argument::Address),
        _ => Some(Argument::Other),
    }
}

/// Whether a kernel takes what a launch of `entry` gives: the parameters by value, perhaps padded,
/// an address and a length for each buffer, and the number of workgroups along up to three axes.
pub(super) fn takes(arguments: &[Argument], entry: &Entry) -> bool {
    let [Argument::Bytes(params_bytes), rest @ ..] = arguments else {
        return false;
    };
    let buffers = [Argument::Address, Argument::Bytes(8)].repeat(entry.buffers);
    let is_a_grid = |grid: &[Argument]| [Argument::Bytes(4); 3].starts_with(grid);
    (entry.params_bytes..=MAX_PARAMS_BYTES).contains(params_bytes)
        && rest.strip_prefix(&*buffers).is_some_and(is_a_grid)
}
