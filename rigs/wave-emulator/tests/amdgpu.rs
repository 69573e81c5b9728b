//! The conformance suite on the AMDGPU back end. `cargo xtask execute` builds the IR and the code
//! objects, and runs this.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use omnatomic_check::{Report, Status, Suite};
use omnatomic_launch::Device;
use omnatomic_wave_emulator::only_kernel;

/// A chip, and the lanes in its waves.
type Chip = (&'static str, u32);
const WAVE_64: Chip = ("gfx942", 64);
const WAVE_32: Chip = ("gfx1100", 32);

fn ir((gfx, _): Chip) -> String {
    let folder = env::var_os("STAND_IN_IR").expect("`cargo xtask execute` sets this");
    fs::read_to_string(PathBuf::from(folder).join(format!("{gfx}.ll"))).unwrap()
}

fn open(ir: &str, (gfx, lanes): Chip) -> Device {
    // SAFETY: the IR is that of the code object. No control changes an address.
    unsafe { omnatomic_wave_emulator::device(ir, gfx, lanes) }.unwrap()
}

fn run(device: &Device, only: &str) -> Report {
    Suite::new(device).only(only).run()
}

fn assert_all_pass(chip: Chip) {
    let report = run(&open(&ir(chip), chip), "");
    for check in &report.checks {
        let exact = matches!(check.status, Status::Passed { exceptions: 0, .. });
        // RDNA has no `f64` add, which a sum by vectors needs.
        let gave_way = chip == WAVE_32
            && check.subject.ends_with(" vector")
            && matches!(check.status, Status::Unsupported { .. });
        assert!(exact || gave_way, "{check:?}\n{report}");
    }
    assert!(report.checks.len() > 500);
}

#[test]
#[ignore = "needs the IR"]
fn everything_passes_in_waves_of_64() {
    assert_all_pass(WAVE_64);
}

#[test]
#[ignore = "needs the IR"]
fn everything_passes_in_waves_of_32() {
    assert_all_pass(WAVE_32);
}

#[track_caller]
fn assert_caught(ir: &str, chip: Chip, subject: &str, test: &str) {
    let report = run(
        &open(ir, chip).with_timeout(Duration::from_secs(5)),
        subject,
    );
    // A kernel that does not run at all fails under another name.
    let caught = report.failures().any(|check| check.test == test);
    assert!(caught, "{test} should fail:\n{report}");
}

#[test]
#[ignore = "needs the IR"]
fn each_fault_of_a_back_end_is_caught() {
    for chip in [WAVE_64, WAVE_32] {
        let ir = ir(chip);
        for (kernel, subject, test, right, wrong) in [
            (
                "i32_shared",
                "i32 shared",
                "max",
                "atomicrmw max",
                "atomicrmw umax",
            ),
            (
                "f32_tile",
                "f32 aggregate tile",
                "mixed",
                "tail call void @llvm.amdgcn.s.barrier()",
                ";",
            ),
            (
                "u32_subgroup",
                "u32 aggregate",
                "inc",
                "@llvm.ctpop.",
                "@llvm.bswap.",
            ),
        ] {
            let ir = only_kernel(&ir, kernel);
            assert!(ir.contains(right), "{kernel} no longer has {right}");
            assert_caught(&ir.replace(right, wrong), chip, subject, test);
        }
    }
}

#[test]
#[ignore = "needs the IR"]
fn code_for_waves_of_32_fails_in_waves_of_64() {
    let ir = only_kernel(&ir(WAVE_32), "u32_subgroup");
    assert_caught(&ir, (WAVE_32.0, 64), "u32 aggregate", "add");
}
