//! One scatter into one table, with the value, index and operation types erased.

use super::source::Source;
use super::window::Window;
use crate::cpu::kernel::{Kernels, NewKeeper};
use crate::runtime::filler::Filler;

#[derive(Clone, Copy)]
pub(super) struct Job<'a, A> {
    pub(super) window: Window<'a>,
    pub(super) source: &'a dyn Source<A>,
    pub(super) kernels: &'a dyn Kernels<A>,
    /// Where each table needs one, it applies blocks in place of the kernels.
    pub(super) keeper: Option<NewKeeper<A>>,
}

impl<A: Copy> Job<'_, A> {
    pub(super) fn items(&self) -> usize {
        self.window.index.len()
    }

    pub(super) fn lanes(&self) -> usize {
        self.source.lanes()
    }

    pub(super) fn identity(&self) -> A {
        self.blank().value
    }

    pub(super) fn blank(&self) -> Filler<A> {
        self.kernels.blank()
    }
}
