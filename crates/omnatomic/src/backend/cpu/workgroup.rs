//! Workgroups on a CPU. A thread is a workgroup of its own, unless a [`Scheduler`] is running it as
//! one of many.

use core::alloc::Layout;
use core::panic::Location;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering};

/// How `omnatomic-launch` makes workgroups of coroutines.
///
/// This crate has no thread-local storage, so every thread calls these, and each function finds out
/// whether its caller is an invocation of a kernel.
pub struct Scheduler {
    /// Returns once the caller's whole workgroup has reached the barrier at this place.
    pub barrier: fn(&'static Location<'static>),
    /// Gives the other invocations a turn. False if the caller is not an invocation.
    pub pause: fn() -> bool,
    /// The memory of the caller's workgroup, if it is in one.
    pub memory: fn(Layout) -> Option<NonNull<u8>>,
}

/// What an access does to a cell.
#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "only the CPU device is told")]
pub enum Touch {
    /// It only reads.
    Load,
    /// It only writes.
    Store,
    /// It does both at once.
    Update,
}

static SCHEDULER: AtomicPtr<Scheduler> = AtomicPtr::new(ptr::null_mut());

impl Scheduler {
    /// Makes this the scheduler of the whole process.
    ///
    /// # Safety
    /// `memory` returns initialised memory of the layout asked for, which only the caller's workgroup
    /// uses, until that ends. `barrier` orders the accesses to it.
    pub unsafe fn install(&'static self) {
        SCHEDULER.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    #[inline(always)]
    fn installed() -> Option<&'static Self> {
        // SAFETY: it is null, or came from a `'static` reference.
        unsafe { SCHEDULER.load(Ordering::Acquire).as_ref() }
    }
}

/// Lets the rest of the caller's workgroup run. False if the caller is an ordinary thread, which is
/// then free to sleep.
#[inline]
pub(crate) fn yield_to_group() -> bool {
    Scheduler::installed().is_some_and(|scheduler| (scheduler.pause)())
}

/// # Safety
/// None here; see [`crate::workgroup::barrier`].
#[inline(always)]
#[track_caller]
pub(crate) unsafe fn barrier() {
    if let Some(scheduler) = Scheduler::installed() {
        (scheduler.barrier)(Location::caller());
    }
}

/// # Safety
/// See [`crate::workgroup::with_memory`].
#[inline(always)]
pub(crate) unsafe fn with_workgroup_memory<T, R>(f: impl FnOnce(&T) -> R) -> R {
    match Scheduler::installed().and_then(|scheduler| (scheduler.memory)(Layout::new::<T>())) {
        // SAFETY: the memory has `T`'s layout, and the caller promises that any bytes are a `T`.
        Some(memory) => f(unsafe { memory.cast().as_ref() }),
        // SAFETY: the caller's promise.
        None => unsafe { with_stack_memory(f) },
    }
}

/// Out of line, so that the invocations of a workgroup do not each make room for a `T`.
///
/// # Safety
/// Any bytes are a `T`.
#[inline(never)]
unsafe fn with_stack_memory<T, R>(f: impl FnOnce(&T) -> R) -> R {
    // SAFETY: the caller's promise.
    f(&unsafe { core::mem::zeroed() })
}
