//! The lengths that a kernel sees, where the driver rounds each range up to words.

use std::process::Command;

use omnatomic_launch::{Device, Entry, Image};
use omnatomic_testing::{test_with, vulkan_tool};
use omnatomic_vulkan_proxy::DRIVER;

use crate::validation::validated;

fn assembled() -> Image {
    // It is installed with lavapipe, which lies in `lib`.
    let assembler = vulkan_tool(DRIVER).with_file_name("../bin/spirv-as");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/opinions/lengths.spvasm");
    let arguments = ["--target-env", "vulkan1.2", "-o", "-", source];
    let output = Command::new(assembler).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    Image::SpirV(output.stdout.leak())
}

fn padding_is_no_element(device: Device) {
    // SAFETY: the entry describes the module's kernel.
    let kernel = unsafe { device.kernel(&[assembled()], Entry::new("lengths", 1, 0, 4)) }.unwrap();
    let seen = device.zeroed::<u32>(3).unwrap();
    for len in [5, 3, 8, 6, 0] {
        let bytes = device.zeroed::<u8>(len).unwrap();
        let halves = device.zeroed::<u16>(len).unwrap();
        let words = device.zeroed::<u8>(len + 1).unwrap();
        let buffers = [bytes.bind(), halves.bind(), words.bind(), seen.bind()];
        // SAFETY: it has no parameters, and writes three words.
        unsafe { kernel.launch(1, &(), &buffers) }.unwrap();
        let expected = [len, len, (len + 1).div_ceil(4)].map(|len| len as u32);
        assert_eq!(seen.to_vec().unwrap(), expected);
    }
}

#[test_with(vulkan_tools)]
fn a_kernel_sees_only_the_narrow_elements_that_a_buffer_has() {
    validated(&["nullDescriptor"], padding_is_no_element);
}
