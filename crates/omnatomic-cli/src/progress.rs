//! What a long reduction is doing, on standard error if that is a terminal.
//!
//! The work only counts. A thread of its own looks at the count, and draws.

use crate::output;
use indicatif::ProgressStyle;
use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Work that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const PERIOD: Duration = Duration::from_millis(100);

/// The name of the stage, and the work in one pass of it.
static STAGE: Mutex<(String, usize)> = Mutex::new((String::new(), 0));
static DONE: AtomicUsize = AtomicUsize::new(0);

/// Begins a stage. One that goes on beyond `work` shows each further pass by its number.
pub(crate) fn stage(name: impl Into<String>, work: usize) {
    let mut stage = STAGE.lock().expect(NO_PANIC);
    *stage = (name.into(), work);
    DONE.store(0, Relaxed);
}

pub(crate) fn advance(work: usize) {
    DONE.fetch_add(work, Relaxed);
}

/// Shows the stages of `body`, and leaves nothing on the screen.
pub(crate) fn show<R>(body: impl FnOnce() -> R) -> R {
    if !io::stderr().is_terminal() {
        return body();
    }
    omnatomic_scatter::observe_progress(advance);
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        let is_running = move |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        // If the system has no thread to spare, the work goes on unseen.
        let _ = thread::Builder::new().spawn_scoped(scope, || draw(is_running));
        body()
    })
}

fn draw(is_running: impl Fn(Duration) -> bool) {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {elapsed} {wide_msg}");
    let bar = output::progress(1).with_style(style.expect("the template is valid"));
    let mut wait = DELAY;
    while is_running(wait) {
        wait = PERIOD;
        let (name, work) = STAGE.lock().expect(NO_PANIC).clone();
        let (done, work) = (DONE.load(Relaxed), work.max(1));
        let passes = done.saturating_sub(1) / work;
        bar.update(|state| {
            state.set_len(work as u64);
            state.set_pos((done - passes * work) as u64);
        });
        bar.set_message(match passes {
            0 => name,
            _ => format!("{name}, pass {}", passes + 1),
        });
    }
    if wait == DELAY {
        // Finishing a bar would draw it.
        bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }
}

const NO_PANIC: &str = "nothing panics under this lock";
