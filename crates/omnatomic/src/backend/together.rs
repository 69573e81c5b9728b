//! Keeps a barrier, vote or shuffle from being copied into the arms of the branch before it.
//!
//! Lanes meet only at one and the same instruction. LLVM knows that of the intrinsics, but until
//! they are inlined it sees ordinary Rust calls, and three passes copy the block that follows a
//! branch:
//!
//! | Pass | Copies what lies |
//! |---|---|
//! | MIR jump threading | between setting a value and matching on it |
//! | LLVM's CFG simplification | between two tests of one condition |
//! | LLVM's call-site splitting | before a call whose argument the branch decides, and the call |
//!
//! None of them looks past a loop. So [`together!`] puts one between the branch and the call. It
//! runs no turn, which LLVM finds out only when it inlines [`again`], and the intrinsics with it.
//!
//! A public function that holds a barrier must get that loop into its caller. So it is only
//! `together!` around a call that MIR does not inline, which leaves it small enough for MIR to inline.
//! A user's function around it is beyond this, and needs the flags that `build.rs` insists on.

/// Evaluates `$call` where the lanes have met again. Its arguments must not branch.
macro_rules! together {
    ($call:expr) => {{
        #[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
        while $crate::backend::together::again(&mut false) {}
        $call
    }};
}
pub(crate) use together;

/// The answer comes through memory, since LLVM propagates constants before it inlines.
#[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
#[rustc_no_mir_inline]
#[inline(always)]
pub(crate) fn again(answer: &mut bool) -> bool {
    *answer
}
