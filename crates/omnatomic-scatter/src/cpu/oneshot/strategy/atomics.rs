//! Atomics: all threads update one table.

use super::copies::{merge_and_close, share};
use crate::cpu::kernel::Block;
use crate::cpu::oneshot::feed::Feeder;
use crate::cpu::oneshot::job::Job;
use crate::cpu::oneshot::table::Destination;
use crate::error::Checked;
use crate::runtime::parallel;
use crate::runtime::scratch::Room;

pub(super) fn run<A: Copy + Send + Sync>(
    job: Job<A>,
    threads: usize,
    destination: Destination<A>,
    room: Room,
) -> Checked {
    let table = destination.open(room, &job);
    let shared = job.kernels.share(table.cells, job.lanes());
    let apply = shared.expect("the model asks whether the operation has atomics");
    parallel::try_fork(threads, &|thread| {
        let mut feeder = Feeder::new(job);
        share(job.items(), thread, threads)
            .try_for_each(|items| feeder.all(items, &mut |block: Block<A>| apply(block)))
    })?;
    drop(apply);
    merge_and_close(job, table, &[], threads)
}
