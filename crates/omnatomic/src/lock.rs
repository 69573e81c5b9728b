//! A value of any size behind a lock.

use core::cell::UnsafeCell;
use core::fmt;

use crate::Atomic;
#[cfg(not(cpu_device))]
use crate::backend::Active;
use crate::backend::emulate::lock;
// The lock's vote only serves lanes in lock step, which the CPU device's are not.
use crate::backend;
#[cfg(cpu_device)]
use crate::backend::subgroup::Alone as Active;
use crate::op::Operation;
use crate::order::Relaxed;
use crate::scope::{Device, Scope};
use crate::space::{Generic, Space};

/// A value of any size behind an explicit spin lock, for what no instruction can update at once.
///
/// Every access acquires and releases, so none takes an ordering. Lanes of one subgroup may contend
/// for it. It is not re-entrant: locking it again inside [`with`](Self::with) never returns. On a GPU
/// the closure must not take any other lock either, nor wait for another thread: a subgroup leaves a
/// lock together, so lanes that nest two can deadlock in any order.
///
/// The layout is a `u32`, zero when free, followed by the value, as in a `#[repr(C)]` struct.
///
/// ```
/// use omnatomic::Locked;
///
/// let bounds = Locked::new([f64::MAX, f64::MIN]);
/// bounds.with(|[low, high]| (*low, *high) = (low.min(2.0), high.max(2.0)));
/// assert_eq!(bounds.load(), [2.0, 2.0]);
///
/// let total = Locked::new(u128::MAX);
/// assert_eq!(total.add_fetch(2), 1);
/// ```
///
/// It is not safe through wgpu's naga or MoltenVK, which make every ordering relaxed.
/// `omnatomic-launch` refuses such a kernel on MoltenVK.
///
/// # Forward progress
/// A waiter needs the holder to keep running. NVIDIA promises that from sm_70. Older chips, AMD and
/// Vulkan do not, though desktop GPUs keep a started workgroup running; mobile and Apple GPUs may
/// not. On a CPU the lock spins and never sleeps, so keep the section short. On SPIR-V a panic inside
/// it ends the invocation and leaves the lock held.
#[repr(C)]
pub struct Locked<T, S = Device, M = Generic> {
    lock: Atomic<u32, S, M>,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives one thread at a time the value, which may therefore move between them.
unsafe impl<T: Copy + Send, S: Scope, M: Space> Sync for Locked<T, S, M> {}

// As with a mutex that does not poison, a panic leaves whatever the closure had written.
impl<T, S, M> core::panic::RefUnwindSafe for Locked<T, S, M> {}

impl<T: Copy> Locked<T> {
    /// An unlocked `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self {
            lock: Atomic::new(lock::FREE),
            value: UnsafeCell::new(value),
        }
    }
}

impl<T: Copy, S: Scope, M: Space> Locked<T, S, M> {
    /// Runs `f` on the value, holding the lock. A panic in `f` unlocks.
    #[inline(always)]
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the value is reached only under this lock.
        unsafe { lock::run::<Active, _, _, _>(self.lock.place(), self.value.get(), f) }
    }

    /// Reads the value.
    #[inline(always)]
    pub fn load(&self) -> T {
        self.with(move |value| *value)
    }

    /// Writes `new`.
    #[inline(always)]
    pub fn store(&self, new: T) {
        self.with(move |value| *value = new);
    }

    /// Writes `new`, and returns the old value.
    #[inline(always)]
    pub fn swap(&self, new: T) -> T {
        self.replace(move |_| new)
    }

    /// Writes `new` if the value equals `current`. Returns the value it found: `Ok` if it wrote.
    ///
    /// A `T` may have padding, so unlike [`Atomic::compare_exchange`] this goes by `==`, not by bits,
    /// and NaN matches nothing. In place of a loop around it, call [`with`](Self::with).
    #[inline(always)]
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T>
    where
        T: PartialEq,
    {
        let old = self.replace(move |old| if old == current { new } else { old });
        if old == current { Ok(old) } else { Err(old) }
    }

    /// Sets up a cell in memory that held anything, as workgroup memory does at first.
    ///
    /// # Safety
    /// No other access runs meanwhile, and the others are ordered after it, as by a barrier.
    #[inline(always)]
    pub unsafe fn init(&self, value: T) {
        self.lock.store(lock::FREE, Relaxed);
        // SAFETY: the caller promises exclusive access.
        unsafe { backend::write_guarded(self.value.get(), value) };
    }

    /// The value, which an exclusive borrow lets you use without the lock.
    #[inline(always)]
    pub const fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Unwraps the value.
    #[inline(always)]
    pub const fn into_inner(self) -> T {
        self.value.into_inner()
    }

    /// Applies the operation `O`, for code that is generic over [operations](crate::op).
    #[inline(always)]
    pub fn apply<O: Operation<T>>(&self, operand: O::Operand) {
        self.fetch_apply::<O>(operand);
    }

    /// [`apply`](Self::apply), returning the old value.
    #[inline(always)]
    pub fn fetch_apply<O: Operation<T>>(&self, operand: O::Operand) -> T {
        // A zero divisor panics here, before the lock is taken: a GPU would never release it.
        let x = O::prepare(operand);
        self.replace(move |old| O::combine(old, x))
    }

    /// [`apply`](Self::apply), returning the new value.
    #[inline(always)]
    pub fn apply_fetch<O: Operation<T>>(&self, operand: O::Operand) -> T {
        O::apply(self.fetch_apply::<O>(operand), operand)
    }

    #[inline(always)]
    fn replace(&self, f: impl Fn(T) -> T) -> T {
        self.with(move |value| {
            let old = *value;
            *value = f(old);
            old
        })
    }
}

impl<T: Copy + Default> Default for Locked<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Copy> Clone for Locked<T> {
    fn clone(&self) -> Self {
        Self::new(self.load())
    }
}

/// Takes the lock.
impl<T: Copy + fmt::Debug, S: Scope, M: Space> fmt::Debug for Locked<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load().fmt(f)
    }
}
