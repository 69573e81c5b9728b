//! The CPU's threads.

use anyhow::{Result, anyhow};

/// Runs `body` in a rayon pool of `threads`, or of one a core.
pub(crate) fn run<R: Send>(
    threads: Option<u16>,
    body: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from));
    let refused = |_| {
        anyhow!(
            "the system will not start so many threads: ask for fewer, with --threads or RAYON_NUM_THREADS"
        )
    };
    builder.build().map_err(refused)?.install(body)
}
