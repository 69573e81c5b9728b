//! The safe launch, on the code object of the examples. `cargo xtask execute` builds it.

use omnatomic::scope::Workgroup;
use omnatomic::{Atomic, space::Shared};
use omnatomic_launch::{Device, Image, Images, SharedLen};
use omnatomic_stand_in::test_hip;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

omnatomic_kernel::kernel! {
    /// As the examples declare it.
    fn remainders<64>(_at: Invocation, _least: u32, _values: &[u32], _counts: &[Atomic<u32>])
    dynamic_shared(_bins: [Atomic<u32, Workgroup, Shared>]) {}

    /// The examples' takes `u32`s.
    fn square<32>(_at: Invocation, _values: &[f32], _squares: &mut [f32]) {}
}

fn folder() -> PathBuf {
    let all = env::var_os("OMNATOMIC_HIP_KERNELS").expect("`cargo xtask execute` sets this");
    PathBuf::from(all).join("examples")
}

#[test]
#[ignore = "needs a code object"]
fn a_kernel_of_its_own_signature_gets_its_workgroup_memory() {
    test_hip(&[("STAND_IN_IR", folder().to_str().unwrap())], || {
        let code = [Image::AmdGpu(
            fs::read(folder().join("gfx942.elf")).unwrap().leak(),
        )];
        // SAFETY: `kernel!` made it, and the launcher refuses the kernel that differs.
        let images = unsafe { Images::new(&code) };
        let device = Device::open("hip").unwrap();
        let error = device.load::<square>(images).unwrap_err().to_string();
        assert!(error.contains("another signature"), "{error}");

        let values = device.upload(&Vec::from_iter(0..900)).unwrap();
        let mut counts = device.zeroed(201).unwrap();
        let kernel = device.load::<remainders>(images).unwrap();
        let arguments = (300, &values, &mut counts, SharedLen(200));
        kernel.run(values.len(), arguments).unwrap();
        assert_eq!(counts.to_vec().unwrap(), [vec![3; 200], vec![300]].concat());
    });
}

#[test]
#[ignore = "needs a code object"]
fn only_the_kernel_with_launch_bounds_has_its_own_workgroup_size() {
    let mut readelf = Command::new("llvm-readelf-22");
    let notes = readelf
        .arg("--notes")
        .arg(folder().join("gfx942.elf"))
        .output()
        .unwrap();
    let notes = String::from_utf8(notes.stdout).unwrap();
    let notes = Vec::from_iter(notes.split_whitespace()).join(" ");
    for kernel in ["64 .name: remainders ", "1024 .name: square "] {
        assert!(
            notes.contains(&format!(".max_flat_workgroup_size: {kernel}")),
            "{notes}"
        );
    }
}
