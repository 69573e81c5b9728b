//! On NVPTX, what a workgroup or a warp does together must appear once. rustc does not mark `asm!`
//! convergent, so LLVM copies it into the two sides of a repeated test.

use super::listing::Listing;
use super::source;
use super::target::{Kernel, Target, Told};
use anyhow::{Result, ensure};

const TOGETHER: [&str; 3] = [
    "workgroup::barrier();",
    "let cell = &*(shared(cells, 4) as *const Atomic<u32>);",
    // The control, which must be copied.
    "core::arch::asm!(\"bar.sync 0;\");",
];

/// The kernels from `first` on, and how many they are.
pub(super) fn kernels(target: Target, first: usize) -> (String, usize) {
    // Rust-CUDA's route is another compiler's, which rustc cannot stand in for.
    if !matches!(
        target,
        Target::Ptx {
            told: Told::Chip | Told::Version,
            ..
        }
    ) {
        return (String::new(), 0);
    }
    let kernel = |(index, together)| {
        let body = format!(
            "if thread() == 0 {{ *out = x }} {together} if thread() == 0 {{ cell.as_ptr().write(y) }} else {{ *out = *cell.as_ptr() }}"
        );
        source::kernel(target, index, "Atomic<u32>", "u32", "argument", &body)
    };
    (
        (first..).zip(TOGETHER).map(kernel).collect(),
        TOGETHER.len(),
    )
}

fn count(code: &Listing, words: [&str; 2]) -> usize {
    code.lines
        .iter()
        .filter(|line| words.iter().any(|word| line.contains(word)))
        .count()
}

/// Checks what [`kernels`] compiled to, and the vote of one `lock`.
pub(super) fn check(kernels: &[Kernel], lock: &Listing) -> Result<()> {
    let [barrier, memory, control] = kernels else {
        return Ok(());
    };
    let barriers = ["bar.sync", "barrier.sync"];
    ensure!(count(&barrier.code, barriers) == 1, "a barrier was copied");
    ensure!(
        count(&memory.code, ["omnatomic_shared"; 2]) == 1,
        "workgroup memory is declared twice"
    );
    // One finds the lanes, and one ends the loop.
    ensure!(
        count(lock, ["activemask", "vote."]) == 2,
        "the lock's vote was copied"
    );
    ensure!(
        count(&control.code, barriers) > 1,
        "the control was not copied"
    );
    Ok(())
}
