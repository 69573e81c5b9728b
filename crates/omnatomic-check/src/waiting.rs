//! `wait`, latches, barriers and semaphores. One that never lets its threads go ends in a time-out.

use omnatomic_check_kernels::GROUP;
use omnatomic_check_kernels::waiting::{self, MEETING, RAISED, ROUNDS, Wait};
use omnatomic_launch::{Result, Target};

use crate::{Job, Rig, Status};

const WAITS: [(&str, Wait); 4] = [
    ("wait returns the new value", Wait::Flag),
    ("a latch opens at zero", Wait::Latch),
    ("a barrier separates its rounds", Wait::Barrier),
    ("a semaphore of one excludes", Wait::Semaphore),
];
const GROUPS: usize = 8;

pub(crate) fn jobs(_: &Target) -> Vec<Job> {
    vec![Job::of_each("waiting", waiting::waits(), &WAITS, check)]
}

fn check(rig: &Rig, wait: Wait) -> Result<Status> {
    let invocations = GROUPS * GROUP as usize;
    let meetings = rig.device.upload(&[MEETING; GROUPS])?;
    let seen = rig.device.zeroed::<u32>(invocations)?;
    rig.launch(invocations, wait as u32, &[meetings.bind(), seen.bind()])?;
    let (found, wanted) = match wait {
        Wait::Flag => (seen.to_vec()?, RAISED + 1),
        Wait::Latch => (seen.to_vec()?, GROUP),
        Wait::Barrier => (seen.to_vec()?, GROUP * (1..=ROUNDS).sum::<u32>()),
        Wait::Semaphore => (vec![meetings.to_vec()?[0][0]], GROUPS as u32 * ROUNDS),
    };
    Ok(match found.iter().find(|&&count| count != wanted) {
        Some(count) => Status::failed(format!(
            "after waiting, the count was {count}, not {wanted}"
        )),
        None => Status::passed(found.len()),
    })
}
