//! Ctrl-C during a call.
//!
//! Python runs a signal's handler only when asked to, on the main thread and with the GIL. So the
//! calling thread asks now and then. If a handler raises, each thread of the call unwinds at a
//! checkpoint, and the call raises that exception.

use pyo3::prelude::*;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

/// How often the calling thread asks. It may wait some milliseconds for the GIL each time.
const PERIOD: Duration = Duration::from_millis(100);
/// A thread that waits for the others does not sleep for this long, since most end together.
const SPIN: Duration = Duration::from_micros(500);
/// Reading the clock would slow blocks of work that are shorter than this.
const SHORT: Duration = Duration::from_micros(100);
/// After such a block, so many checkpoints are passed by.
const STRIDE: u8 = 15;

/// What a handler has raised during one call, or `None` for work that is not to be interrupted.
#[derive(Clone)]
pub(crate) struct Watch(Option<Arc<OnceLock<PyErr>>>);

thread_local! {
    /// That of the call which this thread works for.
    static WATCH: RefCell<Watch> = const { RefCell::new(Watch(None)) };
    /// When to ask next, and when the clock was last read, on the thread that made the call.
    static DUE: Cell<Option<(Instant, Instant)>> = const { Cell::new(None) };
    /// The checkpoints that this thread will pass by.
    static PASSES: Cell<u8> = const { Cell::new(0) };
}

impl Watch {
    /// This thread's. What a destructor starts while unwinding must run to its end.
    pub(crate) fn current() -> Self {
        match thread::panicking() {
            true => Self(None),
            false => WATCH.with_borrow(Self::clone),
        }
    }

    /// Runs `work` for this watch's call, and catches its unwinding.
    pub(crate) fn cover<R>(&self, work: impl FnOnce() -> R) -> thread::Result<R> {
        let outer = WATCH.replace(self.clone());
        let result = catch_unwind(AssertUnwindSafe(work));
        WATCH.set(outer);
        result
    }

    fn has_raised(&self) -> bool {
        self.0.as_ref().is_some_and(|raised| raised.get().is_some())
    }
}

/// Lets the handlers run, if this is the calling thread and it is time to.
fn ask() {
    let Some((due, last)) = DUE.get() else {
        return;
    };
    let now = Instant::now();
    PASSES.set(if now - last < SHORT { STRIDE } else { 0 });
    DUE.set(Some((due, now)));
    if now < due {
        return;
    }
    let Watch(Some(raised)) = Watch::current() else {
        return;
    };
    if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
        raised.get_or_init(|| error);
        DUE.set(None);
    } else {
        DUE.set(Some(from_now()));
    }
}

fn from_now() -> (Instant, Instant) {
    let now = Instant::now();
    (now + PERIOD, now)
}

/// Keeps the calling thread asking while only the others have work left.
pub(crate) fn wait_while(others_work: impl Fn() -> bool) {
    if DUE.get().is_none() || !others_work() {
        return;
    }
    let start = Instant::now();
    while others_work() {
        ask();
        match start.elapsed() {
            waited if waited < SPIN => thread::yield_now(),
            waited => thread::sleep(PERIOD.min(waited / 32)),
        }
    }
}

/// Unwinds if the call that this thread works for has been interrupted.
pub(crate) fn checkpoint() {
    if let Some(left) = PASSES.get().checked_sub(1) {
        return PASSES.set(left);
    }
    ask();
    if WATCH.with_borrow(Watch::has_raised) && !thread::panicking() {
        resume_unwind(Box::new(()));
    }
}

/// Runs `work`, or if it is `interruptible`, as much of it as comes before a handler raises.
pub(crate) fn run<R>(interruptible: bool, work: impl FnOnce() -> R) -> PyResult<R> {
    let watch = Watch(interruptible.then(Arc::default));
    let outer = DUE.replace(interruptible.then(from_now));
    PASSES.set(0);
    let result = watch.cover(work);
    DUE.set(outer);
    let raised = watch.0.and_then(Arc::into_inner);
    match raised.and_then(OnceLock::into_inner) {
        Some(error) => Err(error),
        None => Ok(result.unwrap_or_else(|panic| resume_unwind(panic))),
    }
}
