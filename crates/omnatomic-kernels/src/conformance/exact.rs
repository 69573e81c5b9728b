//! `ExactSum`, in steps that the host launches one after another.

use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{ExactSum, workgroup};

use super::sample::Sample;
use super::{Command, Outcome};

/// What each invocation does with its command's cell, `sum`. Its `op` only says whether it is idle.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Phase {
    /// Adds the operand to `sum`.
    Add,
    /// Adds the operand in workgroup memory. The total is merged into the first invocation's `sum`.
    AddThroughShared,
    /// Merges the sum that the operand numbers into `sum`.
    Merge,
    /// Returns the value of `sum`.
    Read,
}

macro_rules! exact {
    ($(#[$cfg:meta])? $kernel:ident, $T:ty) => {
        crate::kernel! {
            /// Carries out one [`Phase`].
            $(#[$cfg])?
            pub fn $kernel<128>(
                at: Invocation, phase: u32,
                commands: &[Command], sums: &[ExactSum<$T, Device, Global>], outcome: &mut Outcome
            ) shared(tile: [ExactSum<$T, Workgroup, Shared>; 1]) {
                let command = commands[at.index() as usize];
                let (sum, addend) = (&sums[command.cell as usize], <$T>::from_words(command.operand));
                let busy = command.op != Command::IDLE;
                if phase == Phase::AddThroughShared as u32 {
                    if at.local == 0 {
                        tile[0].clear();
                    }
                    // SAFETY: the phase is the launch's, and every invocation has an outcome.
                    unsafe { workgroup::barrier() };
                    if busy {
                        tile[0].add(addend);
                    }
                    // SAFETY: as above.
                    unsafe { workgroup::barrier() };
                    if at.local == 0 {
                        sum.merge(&tile[0]);
                    }
                } else if busy && phase == Phase::Add as u32 {
                    sum.add(addend);
                } else if busy && phase == Phase::Merge as u32 {
                    sum.merge(&sums[command.operand.0 as usize]);
                } else if busy {
                    outcome.value = sum.value().to_words();
                }
            }
        }
    };
}

exact!(
    #[cfg(not(any(
        target_feature = "Int8",
        target_feature = "Float64",
        target_feature = "GroupNonUniform",
        target_feature = "AtomicFloat32AddEXT"
    )))]
    exact_f32,
    f32
);
exact!(
    #[cfg(any(not(target_arch = "spirv"), target_feature = "Float64"))]
    exact_f64,
    f64
);

on_host! {
    /// Each kernel, with its float's name and format, and the bytes in a sum.
    pub const KERNELS: [(crate::Entry, &str, super::Format, usize); 2] = [
        (exact_f32(), "f32", f32::FORMAT, size_of::<ExactSum<f32>>()),
        (exact_f64(), "f64", f64::FORMAT, size_of::<ExactSum<f64>>()),
    ];
}
