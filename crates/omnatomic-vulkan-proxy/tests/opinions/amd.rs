//! Every kernel of every committed image, through ACO, the shader compiler of Mesa's AMD driver.
//!
//! RADV compiles for a chip that it is told to pretend to have. ACO prints an error for what it
//! cannot compile, and the call still succeeds.

use std::fs;
use std::path::Path;

use omnatomic_launch::{Device, Entry, Error, Image};
use omnatomic_testing::{test_with, vulkan_tool};

use crate::process::Process;

const FOLDERS: [&str; 2] = ["crates/omnatomic-kernels/images", "examples/images"];
/// Only RDNA 3 has the first, and RADV offers the second on no chip.
const FLOAT_ADDS: [&str; 2] = ["shaderBufferFloat32AtomicAdd", "Float64AtomicAdd"];
const ENTRY_POINT: u32 = 15;

/// `mesa` is the variable that names a folder of Mesa's libraries.
fn on_chip(mesa: &str, family: &str) -> Process {
    let libraries = vulkan_tool(mesa);
    Process::on(&libraries.join("libvulkan_radeon.so"))
        .with("LD_LIBRARY_PATH", libraries)
        .with("RADV_FORCE_FAMILY", family)
        .with("RADV_DEBUG", "nocache")
}

fn committed() -> Vec<(String, Vec<u32>)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = FOLDERS
        .iter()
        .flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let images = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|e| e == "spv"));
    let read = |path: std::path::PathBuf| {
        let bytes = fs::read(&path).unwrap();
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        (
            path.file_name().unwrap().display().to_string(),
            words.collect(),
        )
    };
    images.map(read).collect()
}

/// Where each instruction with this opcode starts.
fn find(module: &[u32], opcode: u32) -> Vec<usize> {
    let next = |&at: &usize| Some(at + (module[at] >> 16) as usize).filter(|&at| at < module.len());
    let starts = std::iter::successors(Some(5), next);
    starts.filter(|&at| module[at] & 0xffff == opcode).collect()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Compiles each kernel, naming it first so that an error can be traced.
fn compile(device: &Device, file: &str, module: &[u32]) -> Result<(), Error> {
    let image = Image::SpirV(bytes(module).leak());
    for at in find(module, ENTRY_POINT) {
        let name = bytes(&module[at + 3..at + (module[at] >> 16) as usize]);
        let name = std::ffi::CStr::from_bytes_until_nul(&name)
            .unwrap()
            .to_str()
            .unwrap();
        let name = name.rsplit("::").next().unwrap().to_owned().leak();
        eprintln!("compiling {name} of {file}");
        // SAFETY: the layout has room for any kernel, and none is launched.
        unsafe { device.kernel(&[image], Entry::new(name, 1, 128, 8)) }?;
    }
    Ok(())
}

/// Only an image that needs one of the features that the chip `lacks` may be left out.
fn assert_compiles(mesa: &str, family: &str, lacks: &[&str]) {
    let process = on_chip(mesa, family);
    let body = |device: Device| {
        for (file, module) in committed() {
            match compile(&device, &file, &module) {
                Err(Error::Unsupported(why)) if lacks.iter().any(|lack| why.contains(lack)) => {}
                other => other.expect(&file),
            }
        }
    };
    process.run(body, |printed| {
        assert!(
            printed.contains("compiling add_fixed_point of scatter."),
            "{printed}"
        );
        assert!(!printed.contains("ACO ERROR"), "{printed}");
    });
}

#[test_with(vulkan_tools)]
fn debian_12s_driver_compiles_every_kernel_for_gcn_5() {
    assert_compiles("OLD_MESA", "vega10", &FLOAT_ADDS);
}

#[test_with(vulkan_tools)]
fn debian_12s_driver_compiles_every_kernel_for_rdna_2() {
    assert_compiles("OLD_MESA", "navi21", &FLOAT_ADDS);
}

#[test_with(vulkan_tools)]
fn a_newer_driver_compiles_every_kernel_for_rdna_3() {
    assert_compiles("NEW_MESA", "navi31", &FLOAT_ADDS[1..]);
}

/// Finds lanes with `OpGroupNonUniformBallotFindLSB`, which is valid SPIR-V, in place of `FindILsb`.
#[test_with(vulkan_tools)]
fn an_instruction_that_aco_lacks_is_caught() {
    const ID_BOUND: usize = 3;
    const EXTENDED: u32 = 12;
    const FIND_I_LSB: u32 = 73;
    const CONSTRUCT: u32 = 80;
    const BALLOT: u32 = 339;
    const BALLOT_FIND_LSB: u32 = 343;
    let process = on_chip("OLD_MESA", "navi21");
    let body = |device: Device| {
        let (file, mut module) = committed()
            .into_iter()
            .find(|(file, _)| file == "scatter.f64.spv")
            .unwrap();
        let ballot = find(&module, BALLOT)[0];
        let (four_words, subgroup) = (module[ballot + 1], module[ballot + 3]);
        for at in find(&module, EXTENDED).into_iter().rev() {
            if let [_, word, result, _, FIND_I_LSB, x] = module[at..at + 6] {
                let lanes = module[ID_BOUND];
                module[ID_BOUND] += 1;
                let construct = [7 << 16 | CONSTRUCT, four_words, lanes, x, x, x, x];
                let find = [5 << 16 | BALLOT_FIND_LSB, word, result, subgroup, lanes];
                module.splice(at..at + 6, construct.into_iter().chain(find));
            }
        }
        compile(&device, &file, &module).unwrap();
    };
    process.run(body, |printed| {
        assert!(printed.contains("ACO ERROR"), "{printed}")
    });
}
