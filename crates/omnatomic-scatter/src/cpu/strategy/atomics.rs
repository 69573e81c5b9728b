//! Atomics: all threads update one table.

use super::copies::{merge_and_close, share};
use crate::cpu::Checked;
use crate::cpu::feed::Feeder;
use crate::cpu::job::Job;
use crate::cpu::kernel::Block;
use crate::cpu::parallel;
use crate::cpu::scratch::Room;
use crate::cpu::table::Target;

pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    threads: usize,
    target: Target<A>,
    room: Room,
) -> Checked {
    let table = target.open(room, job.lanes(), job.blank());
    let shared = job.kernels.share(table.cells, job.lanes());
    let apply = shared.expect("the planner asks whether the operation has atomics");
    parallel::try_fork(threads, &|thread| {
        let mut feeder = Feeder::new(job);
        share(job.items(), thread, threads)
            .try_for_each(|items| feeder.all(items, &mut |block: Block<A>| apply(block)))
    })?;
    drop(apply);
    merge_and_close(job, table, &[], threads)
}
