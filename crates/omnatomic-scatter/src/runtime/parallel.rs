//! Fork and join in the caller's rayon pool, with rayon's generic code compiled once.

use super::{float_mode, forked};
use crate::error::Checked;
use std::sync::{Mutex, OnceLock};

/// Threads to use in place of rayon's, for a binding whose host has its own.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct HostThreads {
    /// How many the calling thread may use.
    pub count: fn() -> usize,
    /// Runs a task once for each number below the first argument, and waits for them all.
    pub fork: fn(usize, &(dyn Fn(usize) + Sync)),
    /// Every thread calls it between blocks of work. It may unwind to abandon the call, whose
    /// outputs then hold anything.
    pub checkpoint: fn(),
}

static HOST: OnceLock<HostThreads> = OnceLock::new();

impl HostThreads {
    /// For the rest of the process. Only the first call counts.
    pub fn install(self) {
        HOST.get_or_init(|| self);
    }
}

/// The threads that a call may use.
pub(crate) fn available() -> usize {
    HOST.get()
        .map_or_else(rayon::current_num_threads, |host| (host.count)())
}

/// Lets the host interrupt a long call. No lock may be held.
#[inline]
pub(crate) fn checkpoint() {
    if let Some(host) = HOST.get() {
        (host.checkpoint)();
    }
}

/// Runs `task(0)` on this thread and the others in the pool, all in the standard float mode.
pub(crate) fn fork(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    let task = |nth| float_mode::standard(|| task(nth));
    match (tasks, HOST.get()) {
        (0, _) => {}
        (1, _) => task(0),
        (_, Some(host)) => (host.fork)(tasks, &task),
        (_, None) if forked::is_child() => forked::on_new_threads(tasks, &task),
        (_, None) => rayon::in_place_scope(|scope| {
            for nth in 1..tasks {
                scope.spawn(move |_| task(nth));
            }
            task(0);
        }),
    }
}

/// Like [`fork`], for tasks that can meet a bad index.
pub(crate) fn try_fork(tasks: usize, task: &(dyn Fn(usize) -> Checked + Sync)) -> Checked {
    let failed = OnceLock::new();
    fork(tasks, &|nth| {
        if let Err(bad) = task(nth) {
            failed.get_or_init(|| bad);
        }
    });
    failed.into_inner().map_or(Ok(()), Err)
}

/// Runs `task` on each input, on `threads` threads.
pub(crate) fn each<I: Iterator + Send>(threads: usize, inputs: I, task: impl Fn(I::Item) + Sync) {
    let queue = Queue::new(inputs);
    fork(threads, &|_| (&queue).for_each(&task));
}

/// Like [`each`], for a task that can meet a bad index.
pub(crate) fn try_each<I: Iterator + Send>(
    threads: usize,
    inputs: I,
    task: impl Fn(I::Item) -> Checked + Sync,
) -> Checked {
    let queue = Queue::new(inputs);
    try_fork(threads, &|_| {
        for input in &queue {
            task(input)?;
        }
        Ok(())
    })
}

/// Like [`try_each`], but it returns the results, in order.
pub(crate) fn map<I: Iterator + Send, R: Send>(
    threads: usize,
    inputs: I,
    task: impl Fn(I::Item) -> Checked<R> + Sync,
) -> Checked<Vec<R>> {
    let results = Mutex::new(Vec::new());
    try_each(threads, inputs.enumerate(), |(nth, input)| {
        let result = Some(task(input)?);
        let mut results = results.lock().expect(NO_PANIC);
        while results.len() <= nth {
            results.push(None);
        }
        results[nth] = result;
        Ok(())
    })?;
    Ok(results
        .into_inner()
        .expect(NO_PANIC)
        .into_iter()
        .flatten()
        .collect())
}

pub(crate) const NO_PANIC: &str = "nothing panics under this lock";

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
        checkpoint();
        self.0.lock().expect(NO_PANIC).next()
    }
}

/// The threads that can each be given `grain` of `work`. Little work does not start the pool.
pub(crate) fn threads_for(work: usize, grain: usize) -> usize {
    match work / grain {
        0 | 1 => 1,
        most => most.min(available()),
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

/// About `count` places below `len`, to sample. A jitter keeps periodic data from fooling it.
pub(crate) fn spread(len: usize, count: usize) -> impl Iterator<Item = usize> + Clone {
    let stride = (len / count).max(1);
    let jitter = |nth: usize| (nth as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24;
    (0..len / stride).map(move |nth| nth * stride + jitter(nth) as usize % stride)
}
