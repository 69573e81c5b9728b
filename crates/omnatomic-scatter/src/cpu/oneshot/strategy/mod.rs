//! How items and bins are dealt to threads.

mod atomics;
mod copies;
mod ownership;
mod partition;

pub(super) use ownership::Direction;
pub(super) use partition::{Buckets, MOST_BUCKETS, MOST_CARRIED};

use super::job::Job;
use super::table::Destination;
use crate::error::Checked;
use crate::runtime::scratch::Room;

#[derive(Debug)]
pub(crate) enum Method {
    Copies {
        interleaved: bool,
    },
    /// Thread `t` owns the rows from `cuts[t]` to `cuts[t + 1]`. With a direction, the index is
    /// nearly in that order.
    Owners {
        cuts: Vec<usize>,
        direction: Option<Direction>,
    },
    Partition(Buckets),
    Atomics,
}

impl Method {
    /// Whether it has checked all of so many indices before it writes to its destination.
    pub(super) fn checks_first(&self, items: usize) -> bool {
        matches!(self, Self::Partition(buckets) if items <= buckets.round_items())
    }

    /// Carries out a job, given the room that the model asked for.
    pub(super) fn run<A: Copy + Send + Sync>(
        &self,
        job: Job<A>,
        threads: usize,
        destination: Destination<A>,
        room: Room,
    ) -> Checked {
        match self {
            Self::Copies { interleaved } => {
                copies::run(job, threads, *interleaved, destination, room)
            }
            Self::Owners { cuts, direction } => {
                ownership::run(job, cuts, *direction, destination, room)
            }
            Self::Partition(buckets) => partition::run(job, threads, buckets, destination, room),
            Self::Atomics => atomics::run(job, threads, destination, room),
        }
    }
}
