//! The threads that a call runs on.
//!
//! PyTorch's OpenMP workers spin between operators, and a second pool would fight them for cores. So
//! tensors run on those workers. Arrays run on a pool that is started on demand, anew in a forked child.

use crate::interrupt::{self, Watch, checkpoint};
use omnatomic_scatter::HostThreads;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cell::Cell;
use std::ffi::{c_uint, c_void};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// `GOMP_parallel`, which GNU's, LLVM's and Intel's OpenMP all export.
type Parallel = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint);

/// The count that the user set, or 0.
static CHOSEN: AtomicUsize = AtomicUsize::new(0);
/// The address of PyTorch's [`Parallel`], or 0.
static OPENMP: AtomicUsize = AtomicUsize::new(0);
/// The count without a choice, or 0 before it is first needed.
static DEFAULT: AtomicUsize = AtomicUsize::new(0);
/// The forks that led to this process.
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// PyTorch's thread count, during a call on tensors.
    static TEAM: Cell<Option<usize>> = const { Cell::new(None) };
    /// Whether this thread is inside a task, whose own forks then run serially.
    static IN_TASK: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn install() {
    HostThreads {
        count,
        fork,
        checkpoint,
    }
    .install();
}

/// Runs `work` without the GIL. `team` is PyTorch's thread count, if it works on tensors.
pub(crate) fn detach<R: Send>(
    py: Python<'_>,
    team: Option<usize>,
    interruptible: bool,
    work: impl FnOnce() -> R + Send,
) -> PyResult<R> {
    // A signal's handler may make a call within another.
    let outer = TEAM.replace(team);
    let result = py.detach(|| interrupt::run(interruptible, work));
    TEAM.set(outer);
    result
}

fn count() -> usize {
    match (CHOSEN.load(Relaxed), TEAM.get()) {
        _ if IN_TASK.get() => 1,
        (0, Some(team)) => team,
        _ => get_num_threads(),
    }
}

/// Runs `task` on each number below `tasks`.
pub(crate) fn fork(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let working = AtomicUsize::new(0);
    let panic = Mutex::new(None);
    let threads = count();
    let watch = Watch::current();
    let work = || {
        let outer = IN_TASK.replace(true);
        working.fetch_add(1, Relaxed);
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        // A panic must not unwind into OpenMP.
        let all = watch.cover(|| numbers.take_while(|&nth| nth < tasks).for_each(task));
        if let (Err(payload), Ok(mut panic)) = (all, panic.lock()) {
            *panic = Some(payload);
        }
        working.fetch_sub(1, Relaxed);
        interrupt::wait_while(|| working.load(Relaxed) > 0);
        IN_TASK.set(outer);
    };
    match (threads.min(tasks), TEAM.get(), OPENMP.load(Relaxed)) {
        (0 | 1, _, _) => work(),
        // Always the whole team: GNU's OpenMP ends the workers that a smaller one leaves out.
        (_, Some(_), address @ 1..) => on_openmp(address, threads, &work),
        (used, _, _) => match pool(threads - 1) {
            Some(pool) => pool.in_place_scope(|scope| {
                (1..used).for_each(|_| scope.spawn(|_| work()));
                work();
            }),
            None => work(),
        },
    }
    if let Ok(Some(payload)) = panic.into_inner() {
        resume_unwind(payload);
    }
}

fn on_openmp(address: usize, threads: usize, mut work: &(dyn Fn() + Sync)) {
    extern "C" fn enter(work: *mut c_void) {
        // SAFETY: it is the argument below, which outlives the parallel region.
        unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() }
    }
    // SAFETY: `use_openmp` was given this function's address, in a library that is never unloaded.
    unsafe {
        let parallel = std::mem::transmute::<usize, Parallel>(address);
        parallel(enter, (&raw mut work).cast(), threads as c_uint, 0);
    }
}

/// `None` if the system refuses the threads, or another thread is here: waiting for it would never
/// end in a child that was forked at that moment.
fn pool(workers: usize) -> Option<Arc<ThreadPool>> {
    /// With the value of [`FORKS`] that it was made under.
    static POOL: Mutex<Option<(usize, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut kept = POOL.try_lock().ok()?;
    let forks = FORKS.load(Relaxed);
    // The parent's workers are gone, and cannot be told to stop.
    std::mem::forget(kept.take_if(|(made, _)| *made != forks));
    kept.take_if(|(_, pool)| pool.current_num_threads() != workers);
    if kept.is_none() {
        let builder = ThreadPoolBuilder::new().thread_name(|nth| format!("omnatomic-{nth}"));
        *kept = Some((forks, Arc::new(builder.num_threads(workers).build().ok()?)));
    }
    kept.as_ref().map(|(_, pool)| pool.clone())
}

#[pyfunction]
pub(crate) fn get_num_threads() -> usize {
    match (CHOSEN.load(Relaxed), DEFAULT.load(Relaxed)) {
        (0, 0) => {
            // Launchers such as torchrun and joblib share out a machine through this variable.
            let shared = std::env::var("OMP_NUM_THREADS")
                .ok()
                .and_then(|n| n.parse().ok());
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let count = shared.map_or(cores, |shared: usize| shared.clamp(1, cores));
            DEFAULT.store(count, Relaxed);
            count
        }
        (0, count) | (count, _) => count,
    }
}

#[pyfunction]
pub(crate) fn set_num_threads(count: usize) {
    CHOSEN.store(count, Relaxed);
}

#[pyfunction]
pub(crate) fn use_openmp(address: usize) {
    // GNU's OpenMP hangs in the child of a process that has used it.
    if FORKS.load(Relaxed) == 0 && !is_forked() {
        OPENMP.store(address, Relaxed);
    }
}

/// Whether Linux says that this process was forked and has run no new program since. No hook of ours
/// sees a fork that came before the import.
fn is_forked() -> bool {
    /// `PF_FORKNOEXEC`, in the seventh field after the program's name.
    const FORKED: u64 = 0x40;
    let flags = || {
        let status = std::fs::read("/proc/self/stat").ok()?;
        let fields = status.rsplit(|&byte| byte == b')').next()?;
        let flags = str::from_utf8(fields).ok()?.split_whitespace().nth(6)?;
        flags.parse::<u64>().ok()
    };
    flags().is_some_and(|flags| flags & FORKED != 0)
}

#[pyfunction]
pub(crate) fn after_fork() {
    FORKS.fetch_add(1, Relaxed);
    OPENMP.store(0, Relaxed);
}
