//! One interface over the library's kinds of cell.

use omnatomic::op::Operation;
use omnatomic::order::{AcqRel, Acquire, Relaxed};
use omnatomic::value::{Narrow, Summand};
use omnatomic::{Atomic, AtomicSum, Locked, Packed, Value, scope::Scope, space::Space};

use super::run::{Run, flip, on};
use super::sample::Sample;
use super::{Form, Op, Outcome};

/// What the host needs to know of a cell's layout.
pub(super) trait Layout {
    /// How many values it holds.
    const LANES: usize = 1;
    /// The bytes before the value.
    const OFFSET: usize = 0;
    /// Whether only each lane of the value is atomic, and not the whole.
    const LANE_BY_LANE: bool = false;

    /// The cell and the lane that hold the value at `index`.
    #[inline(always)]
    fn locate(index: u32) -> (usize, usize) {
        (index as usize / Self::LANES, index as usize % Self::LANES)
    }
}

pub(super) trait Cell<T>: Layout {
    fn get(&self, lane: usize) -> T;
    fn set(&self, lane: usize, value: T);

    /// Gives a value to a cell that holds garbage.
    ///
    /// # Safety
    /// No other access runs meanwhile.
    #[inline(always)]
    unsafe fn initialise(&self, lane: usize, value: T) {
        self.set(lane, value);
    }

    /// `swap`, the exchanges and the updates.
    fn exchanges<const OPS: u32>(&self, run: &mut Run<T>);
}

pub(super) trait Operate<T>: Cell<T> {
    /// Applies `O` in the given [`Form`].
    fn operate<O: Operation<T>>(&self, operand: O::Operand, form: u32, run: &mut Run<T>);
}

#[inline(always)]
fn same_bits<T: Sample>(a: T, b: T) -> bool {
    let difference = flip(a, b).to_words();
    difference.0 | difference.1 | difference.2 | difference.3 == 0
}

#[inline(always)]
fn record<T>(run: &mut Run<T>, result: Result<T, T>) {
    (run.result, run.status) = match result {
        Ok(old) => (old, Outcome::DONE),
        Err(seen) => (seen, Outcome::REFUSED),
    };
}

/// The three forms of `O`. The last is ordered, so that each operation also runs in that shape.
macro_rules! forms {
    ($cell:expr, $operand:ident, $form:ident, $run:ident $(, $relaxed:ident, $ordered:ident)?) => {
        if $form == Form::Plain as u32 {
            $cell.apply::<O>($operand $(, $relaxed)?);
        } else if $form == Form::Old as u32 {
            $run.result = $cell.fetch_apply::<O>($operand $(, $relaxed)?);
        } else {
            $run.result = $cell.apply_fetch::<O>($operand $(, $ordered)?);
        }
    };
}

/// `Atomic` and the lanes of `Packed` have the same methods but share no trait.
macro_rules! lock_free {
    ($cell:ident<T: $bound:ident> $(.$view:ident)?) => {
        #[allow(unused_variables, reason = "an `Atomic` has only one lane")]
        impl<T: Sample + $bound, S: Scope, M: Space> Cell<T> for $cell<T, S, M> {
            #[inline(always)]
            fn get(&self, lane: usize) -> T {
                self$(.$view(lane))?.load(Relaxed)
            }

            #[inline(always)]
            fn set(&self, lane: usize, value: T) {
                self$(.$view(lane))?.store(value, Relaxed);
            }

            #[inline]
            fn exchanges<const OPS: u32>(&self, run: &mut Run<T>) {
                let cell = self$(.$view(run.lane))?;
                let operand = run.operand;
                let expected = run.expected;
                on!(run, Swap => run.result = cell.swap(operand, Relaxed));
                on!(run, CompareExchange => {
                    record(run, cell.compare_exchange(expected, operand, Relaxed, Relaxed))
                });
                // A weak exchange may fail for no reason, but not for ever.
                on!(run, CompareExchangeWeak => loop {
                    record(run, cell.compare_exchange_weak(expected, operand, AcqRel, Acquire));
                    if run.status == Outcome::DONE || !same_bits(run.result, expected) {
                        break;
                    }
                });
                on!(run, Update => run.result = cell.update(Relaxed, Relaxed, |old| flip(old, operand)));
                on!(run, TryUpdate => record(run, cell.try_update(AcqRel, Acquire, |old| {
                    if same_bits(old, expected) { None } else { Some(flip(old, operand)) }
                })));
            }
        }

        impl<T: Sample + $bound, S: Scope, M: Space> Operate<T> for $cell<T, S, M> {
            #[inline(always)]
            fn operate<O: Operation<T>>(&self, operand: O::Operand, form: u32, run: &mut Run<T>) {
                let cell = self$(.$view(run.lane))?;
                forms!(cell, operand, form, run, Relaxed, AcqRel);
            }
        }
    };
}

lock_free!(Atomic<T: Value>);
lock_free!(Packed<T: Narrow>.lane);

impl<T: Value, S, M> Layout for Atomic<T, S, M> {}

impl<T, S, M> Layout for Packed<T, S, M> {
    const LANES: usize = 4 / size_of::<T>();
}

impl<T, S, M> Layout for Locked<T, S, M> {
    const OFFSET: usize = 4usize.next_multiple_of(align_of::<T>());
}

impl<T: Sample, S: Scope, M: Space> Cell<T> for Locked<T, S, M> {
    #[inline(always)]
    fn get(&self, _: usize) -> T {
        self.load()
    }

    #[inline(always)]
    fn set(&self, _: usize, value: T) {
        self.store(value);
    }

    #[inline(always)]
    unsafe fn initialise(&self, _: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.init(value) };
    }

    #[inline]
    fn exchanges<const OPS: u32>(&self, run: &mut Run<T>) {
        let operand = run.operand;
        on!(run, Swap => run.result = self.swap(operand));
        on!(run, Update => run.result = self.with(|value| {
            let old = *value;
            *value = flip(old, operand);
            old
        }));
    }
}

impl<T: Sample, S: Scope, M: Space> Operate<T> for Locked<T, S, M> {
    #[inline(always)]
    fn operate<O: Operation<T>>(&self, operand: O::Operand, form: u32, run: &mut Run<T>) {
        forms!(self, operand, form, run);
    }
}

impl<T: Summand, S, M> Layout for AtomicSum<T, S, M> {
    const LANE_BY_LANE: bool = true;
}

impl<T: Sample + Summand, S: Scope, M: Space> Cell<T> for AtomicSum<T, S, M> {
    #[inline(always)]
    fn get(&self, _: usize) -> T {
        self.load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, _: usize, value: T) {
        self.store(value, Relaxed);
    }

    #[inline(always)]
    fn exchanges<const OPS: u32>(&self, run: &mut Run<T>) {
        on!(run, Swap => run.result = self.swap(run.operand, Relaxed));
    }
}
