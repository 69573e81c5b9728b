//! Fork and join in the caller's rayon pool, with rayon's generic code compiled once.

use std::sync::Mutex;

/// Runs `task(0)` on this thread and the others in the pool.
fn fork(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    match tasks {
        0 => {}
        1 => task(0),
        _ => rayon::in_place_scope(|scope| {
            for nth in 1..tasks {
                scope.spawn(move |_| task(nth));
            }
            task(0);
        }),
    }
}

/// Runs one task for each input, and returns the results in order.
pub(crate) fn map<I: Send, R: Send>(
    inputs: impl IntoIterator<Item = I>,
    task: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    let inputs: Vec<_> = inputs.into_iter().map(|i| Slot::new(Some(i))).collect();
    let results: Vec<_> = inputs.iter().map(|_| Slot::new(None)).collect();
    fork(inputs.len(), &|nth| {
        results[nth].put(task(inputs[nth].take()))
    });
    results.iter().map(Slot::take).collect()
}

/// Hands one value to or from a task.
struct Slot<T>(Mutex<Option<T>>);

impl<T> Slot<T> {
    fn new(value: Option<T>) -> Self {
        Self(Mutex::new(value))
    }

    fn put(&self, value: T) {
        *self.0.lock().expect(NO_PANIC) = Some(value);
    }

    fn take(&self) -> T {
        let value = self.0.lock().expect(NO_PANIC).take();
        value.expect("each slot is filled and taken once")
    }
}

const NO_PANIC: &str = "nothing panics under this lock";

/// Work that threads take piece by piece, where it does not matter who does which.
pub(crate) struct Queue<I>(Mutex<I>);

impl<I: Iterator> Queue<I> {
    pub(crate) fn new(pieces: impl IntoIterator<IntoIter = I>) -> Self {
        Self(Mutex::new(pieces.into_iter()))
    }
}

impl<I: Iterator> Iterator for &Queue<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> {
        self.0.lock().expect(NO_PANIC).next()
    }
}

/// The threads that can each be given `grain` of `work`. Little work does not start the pool.
pub(crate) fn threads_for(work: usize, grain: usize) -> usize {
    match work / grain {
        0 | 1 => 1,
        most => most.min(rayon::current_num_threads()),
    }
}

/// `range` in pieces of `len`; the last may be shorter.
pub(crate) fn pieces(
    range: std::ops::Range<usize>,
    len: usize,
) -> impl Iterator<Item = std::ops::Range<usize>> + Send {
    let end = range.end;
    range
        .step_by(len)
        .map(move |start| start..end.min(start.saturating_add(len)))
}
