//! Typed access to a [`Place`]: encodes values, and picks an instruction or an emulation.
//!
//! Throughout, a place is only ever written with encoded values of `T`, or by an instruction that
//! [`Operation`] names for `T`, so what is read from it decodes.

use core::marker::PhantomData;

use crate::backend::{Code, Instruction, Place, Wake, emulate};
use crate::op::Operation;
use crate::order::{LoadOrder, Order, Relaxed, StoreOrder};
use crate::value::Encoded;

/// A place that holds a valid `T`.
#[derive(Clone, Copy)]
pub(crate) struct Access<T, P>(P, PhantomData<T>);

/// The instruction of operation `O` on `T`.
pub(crate) struct Of<O, T>(PhantomData<(O, T)>);

impl<O: Operation<T>, T> Instruction for Of<O, T> {
    const CODE: Code = O::CODE;
}

impl<T: Encoded, P: Place<Bits = T::Bits>> Access<T, P> {
    /// # Safety
    /// `place` holds a valid `T`, and is written with nothing else.
    #[inline(always)]
    pub(crate) unsafe fn new(place: P) -> Self {
        Self(place, PhantomData)
    }

    #[inline(always)]
    fn decode(bits: T::Bits) -> T {
        // SAFETY: called only on bits read from the place; see `new`.
        unsafe { T::decode(bits) }
    }

    // A `match`, since rust-gpu cannot compile `Result::map` here.
    #[inline(always)]
    fn decode_both(result: Result<T::Bits, T::Bits>) -> Result<T, T> {
        match result {
            Ok(bits) => Ok(Self::decode(bits)),
            Err(bits) => Err(Self::decode(bits)),
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn load(self, order: impl LoadOrder) -> T {
        Self::decode(self.0.load(order.for_load()))
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn store(self, value: T, order: impl StoreOrder) {
        self.0.store(value.encode(), order.for_store());
    }

    #[inline(always)]
    pub(crate) fn swap(self, value: T, order: impl Order) -> T {
        Self::decode(self.0.swap(value.encode(), order))
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn compare_exchange<const WEAK: bool>(
        self,
        current: T,
        new: T,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<T, T> {
        let (current, new, failure) = (current.encode(), new.encode(), failure.for_load());
        Self::decode_both(if WEAK {
            self.0.compare_exchange_weak(current, new, success, failure)
        } else {
            self.0.compare_exchange(current, new, success, failure)
        })
    }

    #[inline(always)]
    #[track_caller]
    #[allow(clippy::manual_map)]
    pub(crate) fn try_update(
        self,
        set: impl Order,
        fetch: impl LoadOrder,
        mut f: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        Self::decode_both(self.0.try_update(set, fetch.for_load(), |bits| {
            match f(Self::decode(bits)) {
                Some(new) => Some(new.encode()),
                None => None,
            }
        }))
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn update(
        self,
        set: impl Order,
        fetch: impl LoadOrder,
        mut f: impl FnMut(T) -> T,
    ) -> T {
        Self::decode(
            self.0
                .update(set, fetch.for_load(), |bits| f(Self::decode(bits)).encode()),
        )
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn wait(self, old: T, order: impl LoadOrder) -> T {
        let (place, old, order) = (self.0, old.encode(), order.for_load());
        let mut seen = old;
        place.wait_until(|| {
            seen = place.load(order);
            seen != old
        });
        Self::decode(seen)
    }

    #[inline(always)]
    pub(crate) fn notify(self, wake: Wake) {
        self.0.notify(wake);
    }

    pub(crate) const fn is_native<O: Operation<T>>() -> bool {
        P::NATIVE.has(O::CODE)
    }

    // Conditions on constants come first, so that rust-gpu never sees the branch
    // that its build has no instruction for.
    #[inline(always)]
    fn fetch_prepared<O: Operation<T>>(self, x: T, order: impl Order) -> T {
        if const { P::MAY_BE_PRIVATE } && self.0.is_private() {
            return self.update(Relaxed, Relaxed, |old| O::combine(old, x));
        }
        if const { P::DIRECT.has(O::CODE) } {
            return Self::decode(self.0.fetch::<Of<O, T>>(x.encode(), order));
        }
        if const { emulate::extremum::applies::<P>(O::CODE) }
            && let Some(old) = emulate::extremum::attempt::<P, Of<O, T>>(self.0, x.encode(), order)
        {
            return Self::decode(old);
        }
        self.update(order, Relaxed, |old| O::combine(old, x))
    }

    #[inline(always)]
    pub(crate) fn fetch_apply<O: Operation<T>>(self, operand: O::Operand, order: impl Order) -> T {
        self.fetch_prepared::<O>(O::prepare(operand), order)
    }

    #[inline(always)]
    pub(crate) fn apply_fetch<O: Operation<T>>(self, operand: O::Operand, order: impl Order) -> T {
        let x = O::prepare(operand);
        O::combine(self.fetch_prepared::<O>(x, order), x)
    }

    #[inline(always)]
    pub(crate) fn apply<O: Operation<T>>(self, operand: O::Operand, order: impl Order) {
        let x = O::prepare(operand);
        if const { O::MAY_SKIP && Self::would_loop::<O>() } && order.is_relaxed() {
            // Losers only read, so the cache line stays shared among them.
            let _ = self.0.try_update(Relaxed, Relaxed, |bits| {
                let old = Self::decode(bits);
                // Only a CPU's float comparison can be trusted with NaN.
                if const { !cfg!(gpu) } && O::plainly_loses(old, x) {
                    return None;
                }
                let new = O::combine(old, x).encode();
                if new == bits { None } else { Some(new) }
            });
        } else if const { P::MAY_BE_PRIVATE } && self.0.is_private() {
            self.fetch_prepared::<O>(x, Relaxed);
        } else if const { P::DIRECT.has(O::CODE) } {
            self.0.reduce::<Of<O, T>>(x.encode(), order);
        } else {
            self.fetch_prepared::<O>(x, order);
        }
    }

    const fn would_loop<O: Operation<T>>() -> bool {
        !Self::is_native::<O>() && !emulate::extremum::applies::<P>(O::CODE)
    }
}

/// The methods that `Atomic` and `Lane` share, over their `access()`.
macro_rules! basics {
    () => {
        /// Reads the value.
        #[inline(always)]
        #[track_caller]
        pub fn load(&self, order: impl $crate::order::LoadOrder) -> T {
            self.access().load(order)
        }

        /// Writes `value`.
        #[inline(always)]
        #[track_caller]
        pub fn store(&self, value: T, order: impl $crate::order::StoreOrder) {
            self.access().store(value, order)
        }

        /// Writes `value`, and returns the old value.
        #[inline(always)]
        pub fn swap(&self, value: T, order: impl $crate::order::Order) -> T {
            self.access().swap(value, order)
        }

        /// Writes `new` if the value has the bits of `current`. Returns the value it found: `Ok`
        /// if it wrote, and otherwise `Err`, whose bits always differ from `current`'s.
        ///
        /// As bits are compared, a NaN matches itself, and -0 does not match +0.
        #[inline(always)]
        #[track_caller]
        pub fn compare_exchange(
            &self,
            current: T,
            new: T,
            success: impl $crate::order::Order,
            failure: impl $crate::order::LoadOrder,
        ) -> Result<T, T> {
            self.access()
                .compare_exchange::<false>(current, new, success, failure)
        }

        /// [`compare_exchange`](Self::compare_exchange) that may fail even on a match, which is
        /// cheaper in a loop on some CPUs.
        #[inline(always)]
        #[track_caller]
        pub fn compare_exchange_weak(
            &self,
            current: T,
            new: T,
            success: impl $crate::order::Order,
            failure: impl $crate::order::LoadOrder,
        ) -> Result<T, T> {
            self.access()
                .compare_exchange::<true>(current, new, success, failure)
        }

        /// Replaces the value by `f` of it, and returns the old value. `f` runs again whenever
        /// another thread gets in between.
        #[inline(always)]
        #[track_caller]
        pub fn update(
            &self,
            set_order: impl $crate::order::Order,
            fetch_order: impl $crate::order::LoadOrder,
            f: impl FnMut(T) -> T,
        ) -> T {
            self.access().update(set_order, fetch_order, f)
        }

        /// [`update`](Self::update) that gives up, with `Err` of the value it saw, when `f` returns
        /// `None`.
        #[inline(always)]
        #[track_caller]
        pub fn try_update(
            &self,
            set_order: impl $crate::order::Order,
            fetch_order: impl $crate::order::LoadOrder,
            f: impl FnMut(T) -> Option<T>,
        ) -> Result<T, T> {
            self.access().try_update(set_order, fetch_order, f)
        }

        /// Waits until the value has other bits than `old`, and returns it.
        ///
        /// Whoever changes it must then call [`notify_one`](Self::notify_one) or
        /// [`notify_all`](Self::notify_all). A change that is soon undone may go unseen.
        ///
        /// With the `std` feature a CPU thread sleeps, and only its own process can wake it.
        /// Otherwise, and in a kernel, it polls with [`backoff`](crate::backoff).
        ///
        /// ```
        /// use omnatomic::{Atomic, order::{Acquire, Release}};
        ///
        /// let answer = Atomic::new(f32::NAN);
        /// std::thread::scope(|threads| {
        ///     threads.spawn(|| {
        ///         answer.store(4.2, Release);
        ///         answer.notify_one();
        ///     });
        ///     assert_eq!(answer.wait(f32::NAN, Acquire), 4.2);
        /// });
        /// ```
        ///
        /// # Forward progress
        /// A kernel hangs if it waits for a workgroup that has not started, and on AMD, Vulkan and
        /// NVIDIA's chips before sm_70, if it waits for what a lane of its own subgroup has yet to
        /// do. Those three do not promise that a started workgroup keeps running either, though
        /// desktop GPUs do.
        #[inline(always)]
        #[track_caller]
        pub fn wait(&self, old: T, order: impl $crate::order::LoadOrder) -> T {
            self.access().wait(old, order)
        }

        /// Wakes at least one thread that [waits](Self::wait) on this cell, if any does. Where
        /// waiters poll it is no code at all, and with none asleep it makes no system call.
        #[inline(always)]
        pub fn notify_one(&self) {
            self.access().notify($crate::backend::Wake::ONE)
        }

        /// Wakes every thread that [waits](Self::wait) on this cell.
        #[inline(always)]
        pub fn notify_all(&self) {
            self.access().notify($crate::backend::Wake::ALL)
        }

        /// Applies the operation `O`, for code that is generic over [operations](crate::op).
        #[inline(always)]
        pub fn apply<O: $crate::op::Operation<T>>(
            &self,
            operand: O::Operand,
            order: impl $crate::order::Order,
        ) {
            self.access().apply::<O>(operand, order)
        }

        /// [`apply`](Self::apply), returning the old value.
        #[inline(always)]
        pub fn fetch_apply<O: $crate::op::Operation<T>>(
            &self,
            operand: O::Operand,
            order: impl $crate::order::Order,
        ) -> T {
            self.access().fetch_apply::<O>(operand, order)
        }

        /// [`apply`](Self::apply), returning the new value.
        #[inline(always)]
        pub fn apply_fetch<O: $crate::op::Operation<T>>(
            &self,
            operand: O::Operand,
            order: impl $crate::order::Order,
        ) -> T {
            self.access().apply_fetch::<O>(operand, order)
        }
    };
}

pub(crate) use basics;
