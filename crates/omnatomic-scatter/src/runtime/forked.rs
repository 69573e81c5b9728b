//! Work in the child of a `fork`, which inherits rayon's pools without their threads.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{panic, process, thread};

/// The process that loaded this code, or 0 where there is no `fork`.
static LOADER: AtomicU32 = AtomicU32::new(0);

/// The first call would be too late to ask: the program may have used rayon, and forked, before it.
#[cfg(unix)]
#[used]
// SAFETY: the loader calls what this section lists before `main`, and this needs nothing set up.
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn note_loader() {
        LOADER.store(process::id(), Relaxed);
    }
    note_loader
};

pub(super) fn is_child() -> bool {
    let loader = LOADER.load(Relaxed);
    loader != 0 && loader != process::id()
}

/// Runs `task(0)` on this thread, and each other on a new one, or here too if the system refuses.
pub(super) fn on_new_threads(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    thread::scope(|scope| {
        let spawn = |nth| {
            let spawned = thread::Builder::new().spawn_scoped(scope, move || task(nth));
            spawned.map_err(|_| task(nth)).ok()
        };
        let others: Vec<_> = (1..tasks).filter_map(spawn).collect();
        task(0);
        for other in others {
            other.join().unwrap_or_else(|why| panic::resume_unwind(why));
        }
    });
}
