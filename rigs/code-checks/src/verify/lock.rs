//! The lock's critical section must lie inside its loop. Lanes in lock step wait for each other at
//! a loop's exit, so one that left holding the lock would never release it.

use super::listing::Listing;
use super::source;
use super::target::Target;
use anyhow::{Context, Result, ensure};

/// Each critical section multiplies floats, which nothing else in its kernel does.
const LOCKED: &str = "*out = cell.with(move |value| { *value *= x; *value });";
/// The usual spin lock, which must fail the check.
const NAIVE: &str = "while cell.0.swap(1, Acquire) != 0 {} \
    cell.1.store(cell.1.load(Relaxed) * x, Relaxed); cell.0.store(0, Release);";

pub(super) const KERNELS: usize = 4;

/// Three locks and the control, as the kernels from `first` on.
pub(super) fn kernels(target: Target, first: usize) -> String {
    let kernels: [_; KERNELS] = [
        ("Locked<f32, Device, Generic>", "anywhere", LOCKED),
        ("Locked<f32, Device, Global>", "argument", LOCKED),
        ("Locked<f32, Workgroup, Shared>", "shared", LOCKED),
        (
            "(Atomic<u32, Device, Global>, Atomic<f32, Device, Global>)",
            "argument",
            NAIVE,
        ),
    ];
    let kernel =
        |(index, (holder, place, body))| source::kernel(target, index, holder, "f32", place, body);
    (first..).zip(kernels).map(kernel).collect()
}

fn section_is_inside(code: &Listing) -> Result<bool> {
    let take = [
        ".exch.",
        "_swap",
        "ds_wrxchg",
        "ds_storexchg",
        "OpAtomicExchange",
    ];
    let take = code.find(&take).context("no instruction takes the lock")?;
    let section = code
        .find(&["mul.rn.f32", "_mul_f32", "OpFMul"])
        .context("no critical section")?;
    let writes = |&at: &usize| {
        ["st.", "_store_", "ds_write", "OpAtomicStore"]
            .iter()
            .any(|op| code.lines[at].contains(op))
    };
    // Before the loop's head comes round again, the lock must be given back.
    let released = code
        .after(section, |line| line == code.lines[take])
        .into_iter()
        .filter(writes);
    Ok(
        code.in_one_loop(take, section)
            && released.into_iter().any(|at| code.in_one_loop(take, at)),
    )
}

/// Checks what [`kernels`] compiled to.
pub(super) fn check<'a>(code: impl Iterator<Item = &'a Listing>) -> Result<()> {
    let inside = code.map(section_is_inside).collect::<Result<Vec<_>>>()?;
    ensure!(
        inside[..3] == [true; 3],
        "a critical section lies outside its lock's loop: {inside:?}"
    );
    ensure!(!inside[3], "the naive lock passes the check too");
    Ok(())
}
