//! Stacks for coroutines. Mapping one is slow, so a device keeps them from launch to launch.

use crate::{Error, Result};
use corosensei::stack::DefaultStack;
use std::sync::{Mutex, PoisonError};

/// Twice the local memory that CUDA allows a thread. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 1 << 20;

/// One heap of stacks for each thread that has run.
#[derive(Default)]
pub(super) struct Stacks(Mutex<Vec<Vec<DefaultStack>>>);

/// One thread's stacks, which go back when it is dropped.
pub(super) struct Loan<'a> {
    from: &'a Stacks,
    free: Vec<DefaultStack>,
}

impl Stacks {
    pub(super) fn borrow(&self) -> Loan<'_> {
        let free = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Loan {
            from: self,
            free: free.unwrap_or_default(),
        }
    }
}

impl Loan<'_> {
    pub(super) fn take(&mut self) -> Result<DefaultStack> {
        let stack = self
            .free
            .pop()
            .map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        stack.map_err(|error| {
            Error::OutOfMemory(format!("no stack for an invocation on cpu: {error}"))
        })
    }

    pub(super) fn put(&mut self, stack: DefaultStack) {
        self.free.push(stack);
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let heaps = &mut *self.from.0.lock().unwrap_or_else(PoisonError::into_inner);
        heaps.push(std::mem::take(&mut self.free));
    }
}
