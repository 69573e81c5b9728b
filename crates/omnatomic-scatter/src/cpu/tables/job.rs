//! One scatter into one table, with the value, index and operation types erased.

use super::source::Source;
use super::window::Window;
use crate::cpu::kernel::{Block, Kernels, Layout};
use crate::error::Checked;
use crate::runtime::filler::Filler;

#[derive(Clone, Copy)]
pub(super) struct Job<'a, A> {
    pub(super) window: Window<'a>,
    pub(super) source: &'a dyn Source<A>,
    pub(super) kernels: &'a dyn Kernels<A>,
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

    /// What applies blocks to a plain table.
    pub(super) fn applier<'t>(
        &'t self,
        table: &'t mut [A],
    ) -> impl FnMut(Block<A>) -> Checked + 't {
        let (lanes, layout) = (self.lanes(), Layout::of(table));
        move |block| self.kernels.scatter(table, lanes, layout, block)
    }
}
