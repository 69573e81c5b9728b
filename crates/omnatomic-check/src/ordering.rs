//! Litmus tests. A device that keeps its orderings never shows the forbidden outcome; one that does
//! not may still get lucky, so these can find a fault but cannot prove there is none.

use omnatomic_check_kernels::GROUP;
use omnatomic_check_kernels::ordering::{self, Handover, MESSAGE, UNSEEN};
use omnatomic_launch::{Result, Target};

use crate::job::MAX_INVOCATIONS;
use crate::{Job, Rig, Status};

const HANDOVERS: [(&str, Handover); 3] = [
    ("message passing by store and load", Handover::StoreLoad),
    ("message passing by read-modify-write", Handover::Modify),
    ("message passing by fences", Handover::Fences),
];
const STORE_BUFFERING: &str = "SeqCst stores are not passed by later loads";

pub(crate) fn jobs(target: &Target) -> Vec<Job> {
    let message_passing = |subject: &str, entry| Job {
        subject: subject.into(),
        entry,
        tests: HANDOVERS.map(|(test, _)| test).into(),
        absent: None,
        run: Box::new(|rig| {
            HANDOVERS
                .iter()
                .map(|&(test, handover)| Ok((test, repeated(rig, || messages(rig, handover))?)))
                .collect()
        }),
    };
    vec![
        message_passing("ordering global", ordering::messages_global()),
        message_passing("ordering shared", ordering::messages_shared()),
        Job {
            subject: "ordering system".into(),
            entry: ordering::store_buffering(),
            tests: vec![STORE_BUFFERING],
            absent: matches!(target, Target::SpirV { .. })
                .then_some("Vulkan has no SeqCst and no System scope"),
            run: Box::new(|rig| {
                Ok(vec![(
                    STORE_BUFFERING,
                    repeated(rig, || store_buffering(rig))?,
                )])
            }),
        },
    ]
}

/// A reordering is rare, so a real device gets many tries.
fn repeated(rig: &Rig, attempt: impl Fn() -> Result<Status>) -> Result<Status> {
    let mut status = attempt()?;
    for _ in 1..if rig.device.info().emulated { 1 } else { 8 } {
        status.merge(attempt()?);
    }
    Ok(status)
}

/// Returns what each invocation saw.
fn observe(rig: &Rig, parameter: u32) -> Result<Vec<u32>> {
    let invocations = if rig.device.info().emulated {
        8 * GROUP as usize
    } else {
        MAX_INVOCATIONS
    };
    let cells = rig.device.zeroed::<u32>(2 * invocations)?;
    let seen = rig.device.zeroed(invocations)?;
    rig.launch(invocations, parameter, &[cells.bind(), seen.bind()])?;
    seen.to_vec()
}

fn messages(rig: &Rig, handover: Handover) -> Result<Status> {
    let mut seen = observe(rig, handover as u32)?;
    seen.retain(|&value| value != UNSEEN);
    Ok(match seen.iter().find(|&&value| value != MESSAGE) {
        Some(stale) => Status::failed(format!(
            "a reader acquired the flag, then read {stale}, not {MESSAGE}"
        )),
        None if seen.is_empty() => Status::Inconclusive {
            reason: "no reader saw a flag".into(),
        },
        None => Status::passed(seen.len()),
    })
}

fn store_buffering(rig: &Rig) -> Result<Status> {
    let seen = observe(rig, 0)?;
    let both_missed = |&(index, &value): &(usize, &u32)| {
        value != MESSAGE && seen[ordering::partner(index, seen.len())] != MESSAGE
    };
    Ok(match seen.iter().enumerate().find(both_missed) {
        Some((index, _)) => Status::failed(format!(
            "invocation {index} and its partner each missed the other's store"
        )),
        None => Status::passed(seen.len() / 2),
    })
}
