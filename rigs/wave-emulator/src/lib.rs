//! Runs the LLVM IR that enters AMDGPU code generation on the CPU, as a [`Device`].
//!
//! `retarget` rewrites the IR for x86-64, and clang compiles it. Each lane is then a coroutine, which
//! stops before every atomic, wave operation, barrier and turn of a loop. `sites` numbers those
//! stops so that `workgroup` keeps a wave in lock step by always running the lanes at the lowest.
//! Waves interleave at random, and workgroups run one after another.
//!
//! It checks values. It says nothing of instruction selection, address spaces or orderings, and it
//! does not check addresses.

mod driver;
mod machine;
mod retarget;
mod sites;
mod workgroup;

use omnatomic_launch::{Device, Info, Result, Target};

pub use machine::Machine;
pub use retarget::only_kernel;

/// Compiles `ir` with `clang-22`, and opens a device that runs it in waves of `lanes`.
///
/// The launcher takes it for a card with this chip, and checks each kernel against a code object. The
/// device then runs its own kernel of the same name. `omnatomic-stand-in` puts a [`Machine`] behind
/// the real HIP launcher.
///
/// # Safety
/// The IR becomes native code in this process. Its kernels have the signatures of those in the code
/// objects, and stay within their buffers.
pub unsafe fn device(ir: &str, chip: &str, lanes: u32) -> Result<Device> {
    let target = Target::AmdGpu {
        chip: chip.into(),
        version: 6,
    };
    let mut info = Info::new("amdgpu", format!("AMDGPU IR, in waves of {lanes}"), target);
    info.limits.subgroup_size = lanes;
    info.limits.shared_bytes = machine::LDS_BYTES as u32;
    let mut machine = Machine::new(lanes);
    // SAFETY: the caller's promise.
    let module = unsafe { machine.compile(ir) }?;
    Ok(Device::from_driver(
        info,
        driver::Emulator { machine, module },
    ))
}
