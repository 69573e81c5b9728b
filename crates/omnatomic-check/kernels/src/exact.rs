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

/// Two kernels for each float, since a device may have 64-bit atomics only in buffers.
macro_rules! exact {
    (#[$cfg:meta] $direct:ident, $shared:ident, $T:ty) => {
        kernel! {
            /// Carries out [`Phase::Add`], [`Phase::Merge`] or [`Phase::Read`].
            #[$cfg]
            #[cfg(not(without = "global"))]
            pub fn $direct<128>(
                at: Invocation, phase: u32,
                commands: &[Command], sums: &[ExactSum<$T, Device, Global>], outcome: &mut Outcome
            ) {
                let command = commands[at.index() as usize];
                let sum = &sums[command.cell as usize];
                let busy = command.op != Command::IDLE;
                if busy && phase == Phase::Add as u32 {
                    sum.add(<$T>::from_words(command.operand));
                } else if busy && phase == Phase::Merge as u32 {
                    sum.merge(&sums[command.operand.0 as usize]);
                } else if busy {
                    outcome.value = sum.value().to_words();
                }
            }

            /// Carries out [`Phase::AddThroughShared`] or [`Phase::Read`].
            #[$cfg]
            #[cfg(not(without = "shared"))]
            pub fn $shared<128>(
                at: Invocation, phase: u32,
                commands: &[Command], sums: &[ExactSum<$T, Device, Global>], outcome: &mut Outcome
            ) shared(tile: [ExactSum<$T, Workgroup, Shared>; 1]) {
                let command = commands[at.index() as usize];
                let sum = &sums[command.cell as usize];
                let busy = command.op != Command::IDLE;
                if phase == Phase::AddThroughShared as u32 {
                    if at.local == 0 {
                        tile[0].clear();
                    }
                    // SAFETY: the phase is the launch's, and every invocation has an outcome.
                    unsafe { workgroup::barrier() };
                    if busy {
                        tile[0].add(<$T>::from_words(command.operand));
                    }
                    // SAFETY: as above.
                    unsafe { workgroup::barrier() };
                    if at.local == 0 {
                        sum.merge(&tile[0]);
                    }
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
    exact_f32_shared,
    f32
);
exact!(
    #[cfg(any(
        not(target_arch = "spirv"),
        all(
            target_feature = "Float64",
            not(target_feature = "AtomicFloat64AddEXT")
        )
    ))]
    exact_f64,
    exact_f64_shared,
    f64
);

on_host! {
    /// The kernels for one type of float.
    #[derive(Clone, Copy)]
    pub struct Kernels {
        /// The float's name.
        pub name: &'static str,
        /// The float's format.
        pub format: super::Format,
        /// The bytes in a sum.
        pub bytes: usize,
        /// Adds and merges in a buffer.
        pub direct: omnatomic_kernel::Entry,
        /// Adds in workgroup memory.
        pub shared: omnatomic_kernel::Entry,
    }

    /// Those of each float.
    pub const KERNELS: [Kernels; 2] = [
        Kernels { name: "f32", format: f32::FORMAT, bytes: size_of::<ExactSum<f32>>(), direct: exact_f32(), shared: exact_f32_shared() },
        Kernels { name: "f64", format: f64::FORMAT, bytes: size_of::<ExactSum<f64>>(), direct: exact_f64(), shared: exact_f64_shared() },
    ];
}
