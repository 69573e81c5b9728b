//! A list of commands with the cells they act on, and its trip to the device.

use omnatomic_check_kernels::{Form, Format, GROUP, Op, Place, TWIST, Words};
use omnatomic_launch::Result;

use super::Cells;
use crate::Rig;
use crate::job::MAX_INVOCATIONS;
use crate::oracle::Call;
use crate::wire::{self, Reply};

/// What one invocation does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub call: Call,
    pub form: Form,
    pub cell: usize,
}

/// A call that expects `expected`. A 128-bit one has no room for an `operand` of its own.
pub(super) fn exchange(format: Format, op: Op, operand: u128, expected: u128) -> Call {
    let Words(a, b, c, d) = TWIST;
    let twisted = expected ^ wire::join([a, b, c, d]);
    Call {
        op,
        operand: if format.bits == 128 { twisted } else { operand },
        expected,
    }
}

/// A cell as it starts.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub value: u128,
    /// The test that the cell counts toward.
    pub test: &'static str,
    /// Its final value, where a case writes that down. The oracle must agree.
    pub stated: Option<u128>,
}

/// There are as many cells as steps, so that a workgroup's steps can use the cells at their indices.
#[derive(Default)]
pub(super) struct Script {
    pub cells: Vec<Start>,
    /// An invocation with no step sits out.
    pub steps: Vec<Option<Step>>,
}

/// What the device did.
pub(super) struct Trace {
    pub cells: Vec<u128>,
    pub replies: Vec<Reply>,
}

impl Script {
    /// Adds `length` cells, and returns the first one's index.
    pub(super) fn grow(&mut self, length: usize, test: &'static str, value: u128) -> usize {
        let first = self.cells.len();
        self.cells.resize(
            first + length,
            Start {
                value,
                test,
                stated: None,
            },
        );
        self.steps.resize(first + length, None);
        first
    }

    pub(super) fn run(&self, cells: Cells, rig: &Rig) -> Result<Trace> {
        let subject = cells.subject;
        let length = self.steps.len().next_multiple_of(GROUP as usize);
        // Elsewhere a kernel finds a cell by its invocation's index.
        debug_assert!(cells.place == Place::Global || length <= MAX_INVOCATIONS);
        let size = (subject.format.bits * subject.format.lanes / 8) as usize;
        let value_bytes = subject.offset..subject.offset + size;

        let mut memory = vec![0u8; length * subject.stride];
        for (bytes, start) in memory.chunks_mut(subject.stride).zip(&self.cells) {
            bytes[value_bytes.clone()].copy_from_slice(&start.value.to_le_bytes()[..size]);
        }
        let command = |Step { call, form, cell }| {
            let beside = if size == 16 { 0 } else { call.expected << 64 };
            wire::command(call.op as u32, form as u32, cell, call.operand | beside)
        };
        let commands = self
            .steps
            .iter()
            .map(|step| step.map_or(wire::IDLE, command))
            .collect();
        let memory = rig.device.upload(&memory)?;
        let replies = wire::exchange(rig, cells.place as u32, commands, &memory)?;

        let value = |bytes: &[u8]| {
            bytes[value_bytes.clone()]
                .iter()
                .rfold(0, |value, &byte| value << 8 | u128::from(byte))
        };
        Ok(Trace {
            cells: memory.to_vec()?.chunks(subject.stride).map(value).collect(),
            replies,
        })
    }
}
