//! A command, decoded, and its result.

use super::sample::Sample;
use super::{Command, Outcome, TWIST, Words};

/// A command being carried out.
pub(super) struct Run<T> {
    pub op: u32,
    pub form: u32,
    /// Which lane of a packed word is meant.
    pub lane: usize,
    pub count: u32,
    pub operand: T,
    pub expected: T,
    pub result: T,
    pub status: u32,
}

impl<T: Sample> Run<T> {
    #[inline(always)]
    pub(super) fn new(command: Command, lane: usize) -> Self {
        let Command {
            op,
            form,
            operand: words,
            ..
        } = command;
        let operand = T::from_words(words);
        let expected = if const { size_of::<T>() == 16 && !cfg!(target_arch = "spirv") } {
            flip(operand, T::from_words(TWIST))
        } else {
            T::from_words(Words(words.2, words.3, 0, 0))
        };
        Self {
            op,
            form,
            lane,
            count: words.0,
            operand,
            expected,
            result: operand,
            status: Outcome::DONE,
        }
    }

    #[inline(always)]
    pub(super) fn outcome(&self) -> Outcome {
        Outcome {
            value: self.result.to_words(),
            status: self.status,
        }
    }
}

/// Runs `$body` if the kernel holds `$op` and the command names it.
macro_rules! on {
    ($run:ident, $op:ident => $body:expr) => {
        if const { $crate::sets::holds(OPS, Op::$op) } && $run.op == Op::$op as u32 {
            $body;
        }
    };
}
pub(super) use on;

/// The function given to `update`. It suits every type, and turns a NaN into a NaN.
#[inline(always)]
pub(super) fn flip<T: Sample>(value: T, mask: T) -> T {
    let a = value.to_words();
    let b = mask.to_words();
    T::from_words(Words(a.0 ^ b.0, a.1 ^ b.1, a.2 ^ b.2, a.3 ^ b.3))
}
