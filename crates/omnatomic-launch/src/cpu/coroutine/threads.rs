//! The part of `corosensei` that the CPU device uses, for Windows on ARM, which that crate lacks.
//!
//! A stack is a thread, and a coroutine and its caller take turns by sending each other a message. A
//! switch is far slower than `corosensei`'s, but needs no assembly, so it can be tested on any host.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, mem, thread};

type Task = Box<dyn FnOnce() + Send>;

/// A thread that runs one coroutine after another, and ends when this is dropped.
pub(crate) struct DefaultStack(Sender<Task>);

impl DefaultStack {
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        let (sender, tasks) = mpsc::channel::<Task>();
        let run = move || tasks.into_iter().for_each(|task| task());
        thread::Builder::new().stack_size(bytes).spawn(run)?;
        Ok(Self(sender))
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum CoroutineResult<Out> {
    Yield(Out),
    Return(()),
}

/// A coroutine's end of the two channels.
pub(crate) struct Yielder<In, Out> {
    inputs: Receiver<In>,
    outputs: Sender<thread::Result<CoroutineResult<Out>>>,
}

impl<In, Out> Yielder<In, Out> {
    /// Unwinds if the coroutine is dropped meanwhile.
    pub(crate) fn suspend(&self, output: Out) -> In {
        _ = self.outputs.send(Ok(CoroutineResult::Yield(output)));
        let resumed = self.inputs.recv();
        resumed.unwrap_or_else(|dropped| panic::resume_unwind(Box::new(dropped)))
    }
}

/// The caller's end of the two channels.
struct Caller<In, Out> {
    inputs: Option<Sender<In>>,
    outputs: Receiver<thread::Result<CoroutineResult<Out>>>,
}

impl<In, Out> Drop for Caller<In, Out> {
    /// Tells the coroutine to unwind, and waits until it has let go of all that it borrowed.
    fn drop(&mut self) {
        self.inputs = None;
        while self.outputs.recv().is_ok() {}
    }
}

pub(crate) struct Coroutine<In, Out> {
    caller: Caller<In, Out>,
    stack: DefaultStack,
}

type Body<'a, In, Out> = Box<dyn FnOnce(&Yielder<In, Out>, In) + 'a>;
type SentBody<In, Out> = Box<dyn FnOnce(&Yielder<In, Out>, In) + Send>;

impl<In: Send + 'static, Out: Send + 'static> Coroutine<In, Out> {
    /// # Safety
    /// What `body` borrows outlives the coroutine, and is not tied to the calling thread, as a lock's
    /// guard or a thread-local is.
    pub(crate) unsafe fn with_stack_unchecked(
        stack: DefaultStack,
        body: impl FnOnce(&Yielder<In, Out>, In),
    ) -> Self {
        // SAFETY: the caller's promise. The body runs only while the caller waits for it, so they can
        // share a `Cell` or an `Rc`, and the channels order their accesses.
        let body =
            unsafe { mem::transmute::<Body<'_, In, Out>, SentBody<In, Out>>(Box::new(body)) };
        let (to_body, inputs) = mpsc::channel();
        let (outputs, from_body) = mpsc::channel();
        let task = move || {
            let yielder = Yielder { inputs, outputs };
            let run = || {
                if let Ok(first) = yielder.inputs.recv() {
                    body(&yielder, first);
                }
            };
            let ended = panic::catch_unwind(AssertUnwindSafe(run));
            _ = yielder.outputs.send(ended.map(CoroutineResult::Return));
        };
        let started = stack.0.send(Box::new(task));
        started.expect("the thread lives as long as its stack");
        let caller = Caller {
            inputs: Some(to_body),
            outputs: from_body,
        };
        Self { caller, stack }
    }

    /// Runs the coroutine until it suspends or returns. Its panic goes on in the caller.
    pub(crate) fn resume(&mut self, input: In) -> CoroutineResult<Out> {
        if let Some(inputs) = &self.caller.inputs {
            _ = inputs.send(input);
        }
        let output = self.caller.outputs.recv();
        let output = output.expect("a coroutine is not resumed after it has ended");
        output.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    pub(crate) fn into_stack(self) -> DefaultStack {
        self.stack
    }
}

#[cfg(test)]
mod tests {
    use super::CoroutineResult::{Return, Yield};
    use super::*;
    use std::rc::Rc;

    fn start(body: impl FnOnce(&Yielder<u32, u32>, u32) + 'static) -> Coroutine<u32, u32> {
        let stack = DefaultStack::new(1 << 20).unwrap();
        // SAFETY: it borrows nothing.
        unsafe { Coroutine::with_stack_unchecked(stack, body) }
    }

    #[test]
    fn values_pass_both_ways_and_the_stack_serves_again() {
        let double = |yielder: &Yielder<u32, u32>, first| {
            let second = yielder.suspend(2 * first);
            yielder.suspend(2 * second);
        };
        let mut coroutine = start(double);
        for _ in 0..2 {
            let outputs = [3, 5, 0].map(|input| coroutine.resume(input));
            assert_eq!(outputs, [Yield(6), Yield(10), Return(())]);
            // SAFETY: it borrows nothing.
            coroutine = unsafe { Coroutine::with_stack_unchecked(coroutine.into_stack(), double) };
        }
    }

    #[test]
    fn a_panic_reaches_the_caller() {
        let mut coroutine = start(|_, _| panic!("inside"));
        let caught = panic::catch_unwind(AssertUnwindSafe(|| coroutine.resume(0)));
        assert_eq!(caught.unwrap_err().downcast_ref(), Some(&"inside"));
    }

    #[test]
    fn a_dropped_coroutine_has_let_go_of_what_it_held() {
        for is_started in [false, true] {
            let held = Rc::new(7);
            let copy = Rc::clone(&held);
            let mut coroutine = start(move |yielder, _| _ = yielder.suspend(*copy));
            if is_started {
                assert_eq!(coroutine.resume(0), Yield(7));
            }
            assert_eq!(Rc::strong_count(&held), 2);
            drop(coroutine);
            assert_eq!(Rc::strong_count(&held), 1);
        }
    }
}
