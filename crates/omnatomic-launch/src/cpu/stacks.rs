//! Stacks for coroutines. Mapping one is slow, so they are kept from launch to launch. Each takes two
//! of the 65,530 mappings that Linux allows a process, so all devices share one pool and one budget.

use super::coroutine::DefaultStack;
use crate::{Error, Result};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// Twice the local memory that CUDA allows a thread. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 1 << 20;
/// The stacks that launches may claim together.
const BUDGET: u32 = 12 << 10;
/// A launch that hangs never gives up its claim, so others wait no longer than this.
const PATIENCE: Duration = Duration::from_secs(10);
/// The stacks that a thread takes from the pool at once.
const HANDFUL: usize = 32;

struct Pool {
    free: Vec<DefaultStack>,
    claimed: u32,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    free: Vec::new(),
    claimed: 0,
});
static RELEASED: Condvar = Condvar::new();

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One launch's share of the budget. It claims all at once, since its workgroups may wait for each other.
pub(super) struct Stacks {
    count: u32,
    claimed: OnceLock<()>,
}

/// One thread's stacks, which go back when it is dropped.
pub(super) struct Loan<'a> {
    from: &'a Stacks,
    free: Vec<DefaultStack>,
    in_use: usize,
}

impl Stacks {
    pub(super) fn new(count: u32) -> Self {
        Self {
            count,
            claimed: OnceLock::new(),
        }
    }

    pub(super) fn borrow(&self) -> Loan<'_> {
        Loan {
            from: self,
            free: Vec::new(),
            in_use: 0,
        }
    }

    fn claim(&self) {
        let is_full = |pool: &mut Pool| pool.claimed > 0 && pool.claimed + self.count > BUDGET;
        let waited = RELEASED.wait_timeout_while(pool(), PATIENCE, is_full);
        waited.unwrap_or_else(PoisonError::into_inner).0.claimed += self.count;
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        if self.claimed.get().is_some() {
            pool().claimed -= self.count;
            RELEASED.notify_all();
        }
    }
}

impl Loan<'_> {
    pub(super) fn take(&mut self) -> Result<DefaultStack> {
        // One stack serves a kernel that never stops.
        if self.in_use > 0 {
            self.from.claimed.get_or_init(|| self.from.claim());
        }
        self.in_use += 1;
        if self.free.is_empty() {
            let free = &mut pool().free;
            self.free = free.split_off(free.len().saturating_sub(HANDFUL));
        }
        let stack = self
            .free
            .pop()
            .map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        stack.map_err(|error| {
            Error::OutOfMemory(format!("no stack for an invocation on cpu: {error}"))
        })
    }

    pub(super) fn put(&mut self, stack: DefaultStack) {
        self.in_use -= 1;
        self.free.push(stack);
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        pool().free.append(&mut self.free);
    }
}
