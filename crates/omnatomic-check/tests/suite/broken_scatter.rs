//! The scatter rows, on a driver that gets one instruction of the scatter kernels wrong.

use std::time::Duration;

use omnatomic_check::{Report, Suite};
use omnatomic_launch::driver::{Driver, Handle, Launch};
use omnatomic_launch::{Device, Entry, Image, Result};
use omnatomic_ptx_interpreter::{Interpreter, Machine};
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{Options, Reduction};

use crate::assert_caught;

struct Miscompiling {
    machine: Machine,
    from: &'static str,
    to: &'static str,
}

impl Driver for Miscompiling {
    fn load(&mut self, image: Image) -> Result<Handle> {
        let Image::Ptx(text) = image else {
            unreachable!()
        };
        self.machine
            .load(Image::Ptx(text.replace(self.from, self.to).leak()))
    }

    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        self.machine.alloc(bytes)
    }

    fn free(&mut self, buffer: Handle) {
        self.machine.free(buffer);
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        self.machine.fill(buffer, words, word)
    }

    fn write(&mut self, buffer: Handle, data: &[u8]) -> Result<()> {
        self.machine.write(buffer, data)
    }

    fn read(&mut self, buffer: Handle, data: &mut [u8]) -> Result<()> {
        self.machine.read(buffer, data)
    }

    fn kernel(&mut self, module: Handle, entry: &Entry) -> Result<Handle> {
        self.machine.kernel(module, entry)
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        // SAFETY: the caller's promise.
        unsafe { self.machine.launch(launch) }
    }
}

fn miscompiling(from: &'static str, to: &'static str) -> Device {
    let settings = Interpreter::default();
    let driver = Miscompiling {
        machine: Machine::new(settings),
        from,
        to,
    };
    Device::from_driver(settings.device().info().clone(), driver)
}

fn run(rows: &str, from: &'static str, to: &'static str) -> Report {
    Suite::new(&miscompiling(from, to))
        .only(rows)
        .skip("auto")
        .run()
}

#[track_caller]
fn assert_only_fails(report: &Report, row: &str, value: &str) {
    assert_caught(report, value, " holds ");
    assert!(
        report.failures().all(|check| check.subject == row),
        "{report}"
    );
}

#[test]
fn a_fault_in_workgroup_memory_fails_only_the_tiles() {
    let report = run("scatter max ", "shared.max.u32", "shared.min.u32");
    assert_only_fails(&report, "scatter max tiles", "f32");
}

#[test]
fn a_fault_in_a_shuffle_fails_the_subgroups() {
    let report = run("scatter prod subgroup", "shfl.sync.idx", "shfl.sync.bfly");
    assert_only_fails(&report, "scatter prod subgroup", "i64");
}

#[test]
fn a_fault_in_a_wide_load_fails_the_specialised_sums() {
    // Only the kernels that take four items at a time load four words at once.
    let report = run(
        "scatter sum atomics",
        "ld.global.v4.b32",
        "ld.global.v4.b16",
    );
    assert_only_fails(&report, "scatter sum atomics", "f32");
}

#[test]
fn a_lost_carry_fails_an_exact_sum() {
    let report = run(
        "scatter exact sum atomics",
        "global.add.u64",
        "global.or.b64",
    );
    assert_only_fails(&report, "scatter exact sum atomics", "f64");
}

#[test]
fn a_tie_that_goes_to_the_wrong_item_is_caught() {
    // Keys of 64 bits stay right, so only the choice among positions changes.
    let report = run("scatter argmin atomics", "global.max.u32", "global.or.b32");
    assert_only_fails(&report, "scatter argmin atomics", "i64");
}

/// A real driver takes seconds to compile them all.
#[test]
fn a_float_mean_loads_no_module_of_other_reductions() {
    for (kernel, reduction, exact) in [
        (".entry greatest_u32", Reduction::Max, false),
        (".entry add_exact_tiled", Reduction::Sum, true),
    ] {
        let mut gpu = GpuScatter::new(&miscompiling(kernel, "this does not parse")).unwrap();
        let index = gpu.upload(&[0; 5]).unwrap();
        let values = gpu.upload(&[1_f32; 5]).unwrap();
        let mut out = gpu.zeroed(1).unwrap();
        let mut run = |reduction, exact| {
            gpu.reduce(
                reduction,
                &index,
                &values,
                &mut out,
                &Options::new().exact(exact),
            )
        };
        run(Reduction::Mean, false).unwrap();
        run(reduction, exact).unwrap_err();
    }
}
