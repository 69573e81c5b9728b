//! Sizes launches so that each ends long before a system's watchdog would reset the GPU, which
//! Windows does after two seconds.
//!
//! Atomics on one address take turns. Instructions then cost time in proportion to their number, but
//! retry loops in proportion to its square, since each winner sends all the others round again. Any
//! stretch of the input may meet in one bin, so every launch is sized for that.

use omnatomic_launch::Target;

/// How a kernel updates a cell in a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Update {
    Instruction,
    Loop,
}

impl Update {
    /// The most updates in a launch over rows of `width` values.
    pub(crate) fn most(self, width: usize, target: &Target) -> usize {
        let instructions = match target {
            Target::Ptx { .. } => 1 << 24,
            // It may be a small, integrated GPU.
            _ => 1 << 22,
        };
        match self {
            Self::Instruction => instructions,
            // A bin has `width` cells, and `n` updates take `(n / width)²` turns at each.
            Self::Loop => instructions.min(width.max(1).isqrt() << 14),
        }
    }
}
