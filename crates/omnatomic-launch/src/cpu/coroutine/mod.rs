//! Coroutines, from `corosensei` wherever it compiles.

#[cfg(any(test, all(windows, target_arch = "aarch64")))]
mod threads;

#[cfg(all(windows, target_arch = "aarch64"))]
pub(super) use threads::{Coroutine, CoroutineResult, DefaultStack, Yielder};

#[cfg(not(all(windows, target_arch = "aarch64")))]
pub(super) use corosensei::{CoroutineResult, Yielder, stack::DefaultStack};
#[cfg(not(all(windows, target_arch = "aarch64")))]
pub(super) type Coroutine<In, Out> = corosensei::Coroutine<In, Out, ()>;
