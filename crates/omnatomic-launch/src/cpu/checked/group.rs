//! A workgroup of a checked launch.

use super::lane::Stage;
use super::subgroup::{Events, Subgroup};
use crate::Result;
use crate::cpu::stacks::Loan;
use crate::cpu::workgroup::Workgroup;
use omnatomic_kernel::Invocation;
use std::rc::Rc;

pub(super) struct Group<'a> {
    stage: &'a Stage<'a>,
    at: Invocation,
    workgroup: Rc<Workgroup>,
    /// Those in which some lane has not returned.
    subgroups: Vec<Subgroup<'a>>,
    times_opened: u64,
}

impl<'a> Group<'a> {
    pub(super) fn new(stage: &'a Stage<'a>, group: u32) -> Self {
        let at = stage.job().first_invocation(group);
        let workgroup = Rc::new(Workgroup::new(at.group_size));
        let subgroup = |first| {
            let mut at = at;
            at.local = first;
            Subgroup::new(stage, at, Rc::clone(&workgroup))
        };
        let firsts = (0..at.group_size).step_by(stage.subgroup_size as usize);
        Self {
            stage,
            at,
            subgroups: firsts.map(subgroup).collect(),
            workgroup,
            times_opened: 0,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.subgroups.is_empty()
    }

    /// Gives each subgroup a turn, and opens the barrier if all have reached it.
    pub(super) fn turn(&mut self, stacks: &mut Loan<'_>) -> Result<Events> {
        let mut events = Events::default();
        let mut waiting = std::mem::take(&mut self.subgroups);
        while let Some(mut subgroup) = self.stage.random.take(&mut waiting) {
            subgroup.turn(stacks, &mut events)?;
            if !subgroup.has_ended() {
                self.subgroups.push(subgroup);
            }
        }
        let times_opened = (self.workgroup)
            .report(events.arrivals.iter().copied(), events.returned)
            .map_err(|why| self.stage.job().would_hang(self.at, &why))?;
        if times_opened > self.times_opened {
            self.times_opened = times_opened;
            self.stage.trial.passed().insert(events.arrivals[0]);
            self.subgroups.iter_mut().for_each(Subgroup::pass_barrier);
        }
        Ok(events)
    }
}
