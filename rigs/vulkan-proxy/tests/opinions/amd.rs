//! Every kernel of every committed image, through ACO, the shader compiler of Mesa's AMD driver.
//!
//! RADV compiles for a chip that it is told to pretend to have. ACO prints an error for what it
//! cannot compile, and the call still succeeds.

use std::fs;
use std::path::Path;

use omnatomic_launch::{Device, Entry, Error, Image};
use omnatomic_testing::{spirv_mutant, test_with, vulkan_tool};
use rspirv::dr::{Instruction, Operand, load_bytes};
use rspirv::spirv::{GLOp, Op};

use crate::process::Process;

const FOLDERS: [&str; 5] = [
    "bench/kernels/images",
    "crates/omnatomic-check/kernels/images",
    "crates/omnatomic-scatter-kernels/images",
    "examples/images",
    "examples/mpm/images",
];
/// Only RDNA 3 has the first, and RADV offers the second on no chip.
const FLOAT_ADDS: [&str; 2] = ["shaderBufferFloat32AtomicAdd", "Float64AtomicAdd"];

/// `mesa` is the variable that names a folder of Mesa's libraries.
fn on_chip(mesa: &str, family: &str) -> Process {
    let libraries = vulkan_tool(mesa);
    Process::on(&libraries.join("libvulkan_radeon.so"))
        .with("LD_LIBRARY_PATH", libraries)
        .with("RADV_FORCE_FAMILY", family)
        .with("RADV_DEBUG", "nocache")
}

fn committed() -> Vec<(String, &'static [u8])> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = FOLDERS
        .iter()
        .flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let images = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|e| e == "spv"));
    let read = |path: std::path::PathBuf| {
        let name = path.file_name().unwrap().display().to_string();
        (name, &*fs::read(path).unwrap().leak())
    };
    images.map(read).collect()
}

/// Compiles each kernel, naming it first so that an error can be traced.
fn compile(device: &Device, file: &str, module: &'static [u8]) -> Result<(), Error> {
    let image = Image::SpirV(module);
    for entry in load_bytes(module).unwrap().entry_points {
        let name = entry.operands[2].unwrap_literal_string();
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
            match compile(&device, &file, module) {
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
    let process = on_chip("OLD_MESA", "navi21");
    let body = |device: Device| {
        let (file, module) = committed()
            .into_iter()
            .find(|(file, _)| file == "scatter.f64.spv")
            .unwrap();
        let parsed = load_bytes(module).unwrap();
        let is_ballot = |line: &&Instruction| line.class.opcode == Op::GroupNonUniformBallot;
        let ballot = parsed.all_inst_iter().find(is_ballot).unwrap();
        let mutant = spirv_mutant(module, Op::ExtInst, |call, lanes| {
            if call.operands[1] != Operand::LiteralExtInstInteger(GLOp::FindILsb as u32) {
                return vec![call];
            }
            let four_words = vec![call.operands[2].clone(); 4];
            let among_lanes = vec![ballot.operands[0].clone(), Operand::IdRef(lanes)];
            vec![
                Instruction::new(
                    Op::CompositeConstruct,
                    ballot.result_type,
                    Some(lanes),
                    four_words,
                ),
                Instruction::new(
                    Op::GroupNonUniformBallotFindLSB,
                    call.result_type,
                    call.result_id,
                    among_lanes,
                ),
            ]
        });
        compile(&device, &file, mutant).unwrap();
    };
    process.run(body, |printed| {
        assert!(printed.contains("ACO ERROR"), "{printed}")
    });
}
