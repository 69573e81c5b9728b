//! What a kernel sees of its buffers.

use omnatomic_check_kernels::{GROUP, ordering};
use omnatomic_launch::{Result, Target};

use crate::{Job, Rig, Status};

const EMPTY: &str = "an empty buffer has no elements";

pub(crate) fn jobs(_: &Target) -> Vec<Job> {
    vec![Job {
        subject: "buffers".into(),
        entry: ordering::messages_global(),
        tests: vec![EMPTY],
        absent: None,
        run: Box::new(|rig| Ok(vec![(EMPTY, empty(rig)?)])),
    }]
}

/// Only an invocation with an element of the last buffer runs, and it writes its own cell first.
fn empty(rig: &Rig) -> Result<Status> {
    let group = GROUP as usize;
    for elements in [1, 0] {
        let cells = rig.device.zeroed::<u32>(2 * group)?;
        let own = rig.device.zeroed::<u32>(elements)?;
        rig.launch(group, 0, &[cells.bind(), own.bind()])?;
        let ran = cells.to_vec()?[..group]
            .iter()
            .filter(|&&cell| cell != 0)
            .count();
        if ran != elements {
            return Ok(Status::failed(format!(
                "a kernel found {ran} elements in a buffer of {elements}"
            )));
        }
    }
    Ok(Status::passed(2))
}
