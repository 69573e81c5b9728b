//! A device's threads. Starting one takes longer than a small launch, so they last as long as it does.

use super::job::Job;
use crate::{Error, Result};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// After a time-out no invocation starts, and those under way get this long to return.
const GRACE: Duration = Duration::from_secs(1);
/// A thread looks for more work for this long before it sleeps, since launches come in runs.
const LINGER: Duration = Duration::from_micros(100);

type Task = Box<dyn FnOnce() + Send>;

/// Its threads end once it is dropped. None is joined, since nothing can stop an invocation that hangs.
#[derive(Default)]
pub(super) struct Pool {
    threads: Vec<Sender<Task>>,
}

/// Wakes the launching thread once, when the last of a job's threads has ended.
struct Finish {
    tally: Mutex<Tally>,
    all_ended: Condvar,
}

struct Tally {
    running: u32,
    /// The longest time that a thread took, or the first error.
    outcome: Result<Duration>,
}

impl Pool {
    /// Calls `work` on each of the job's threads, and returns the longest time that it gave.
    pub(super) fn run(
        &mut self,
        job: Job,
        timeout: Duration,
        work: impl Fn(&Job, u32) -> Result<Duration> + Clone + Send + 'static,
    ) -> Result<Duration> {
        self.grow_to(job.threads as usize)?;
        let job = Arc::new(job);
        let finish = Arc::new(Finish::new(job.threads));
        for (thread, sender) in (0..job.threads).zip(&self.threads) {
            let job = Arc::clone(&job);
            let finish = Arc::clone(&finish);
            let work = work.clone();
            let task = move || {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&job, thread)))
                    .unwrap_or_else(|_| Err(Error::Driver(format!("{} panicked", job.entry.name))));
                finish.report(outcome.inspect_err(|_| job.cancel()));
            };
            let sent = sender.send(Box::new(task));
            sent.expect("a thread lasts as long as its sender");
        }
        let time_left = || timeout.saturating_sub(job.timed_from().elapsed());
        loop {
            if let Some(outcome) = finish.wait(time_left()) {
                return outcome;
            }
            if time_left().is_zero() {
                job.cancel();
                finish.wait(GRACE);
                return Err(Error::TimedOut(timeout));
            }
        }
    }

    fn grow_to(&mut self, threads: usize) -> Result<()> {
        while self.threads.len() < threads {
            let (sender, tasks) = mpsc::channel();
            let serve = move || {
                while let Some(task) = next(&tasks) {
                    task();
                }
            };
            thread::Builder::new()
                .spawn(serve)
                .map_err(|error| Error::Driver(format!("could not start a thread: {error}")))?;
            self.threads.push(sender);
        }
        Ok(())
    }
}

fn next(tasks: &Receiver<Task>) -> Option<Task> {
    let start = Instant::now();
    while start.elapsed() < LINGER {
        if let Ok(task) = tasks.try_recv() {
            return Some(task);
        }
        thread::yield_now();
    }
    tasks.recv().ok()
}

impl Finish {
    fn new(running: u32) -> Self {
        let outcome = Ok(Duration::ZERO);
        Self {
            tally: Mutex::new(Tally { running, outcome }),
            all_ended: Condvar::new(),
        }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, outcome: Result<Duration>) {
        let mut tally = self.tally();
        if let Ok(longest) = tally.outcome {
            tally.outcome = outcome.map(|time| time.max(longest));
        }
        tally.running -= 1;
        if tally.running == 0 {
            drop(tally);
            self.all_ended.notify_one();
        }
    }

    /// The job's outcome, if it ends in time.
    fn wait(&self, time: Duration) -> Option<Result<Duration>> {
        let is_running = |tally: &mut Tally| tally.running > 0;
        let waited = (self.all_ended).wait_timeout_while(self.tally(), time, is_running);
        let (tally, _) = waited.unwrap_or_else(PoisonError::into_inner);
        (tally.running == 0).then(|| tally.outcome.clone())
    }
}
