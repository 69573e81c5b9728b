//! Keeps a barrier, vote or shuffle from being copied into the arms of the branch before it.
//!
//! Lanes meet only at one and the same instruction. LLVM knows that of the intrinsics, but until
//! they are inlined it sees ordinary Rust calls, and three passes copy a short block that follows a
//! branch:
//!
//! | Pass | Copies a block | Up to |
//! |---|---|---|
//! | MIR jump threading | between setting a value and matching on it | 4 calls |
//! | LLVM's CFG simplification | between two tests of one condition | 10 instructions |
//! | LLVM's call-site splitting | up to a call whose argument the branch decides | 4 instructions |
//!
//! [`together!`] makes the block too long for all three, with calls that vanish when the
//! intrinsics appear. That serves the library's own code whatever the flags. A function of the
//! user's that wraps a barrier is beyond its reach, and needs the flags that `build.rs` names.
//!
//! `build.rs` sets two `cfg`s, on NVPTX and AMDGPU only:
//! - `forces_inlining`: `#[rustc_force_inline]` works. Each public function that holds a barrier
//!   has it, so that the padding lands in the caller's own block.
//! - `copies_calls`: the flags are needed and missing. Cargo hides a build script's warning from
//!   those who got the crate from a registry, so the collectives are then marked as deprecated too,
//!   which is reported where they are called.

/// Evaluates `$call` where the lanes have met again. Its arguments must not branch.
macro_rules! together {
    ($call:expr) => {{
        #[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
        {
            use $crate::backend::together::padding as pad;
            let _ = [pad(), pad(), pad(), pad(), pad(), pad()];
            let _ = [pad(), pad(), pad(), pad(), pad(), pad()];
        }
        $call
    }};
}
pub(crate) use together;

#[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
#[rustc_no_mir_inline]
#[inline(always)]
pub(crate) fn padding() {}
