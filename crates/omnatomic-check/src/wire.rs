//! Commands and outcomes, as the words that kernels read and write.

use omnatomic_check_kernels::{self as conformance, GROUP, Outcome};
use omnatomic_launch::{Buffer, Result};

use crate::Rig;
use crate::job::MAX_INVOCATIONS;

pub(crate) type Command = [u32; size_of::<conformance::Command>() / 4];

/// The command of an invocation that sits out.
pub(crate) const IDLE: Command = command(conformance::Command::IDLE, 0, 0, 0);

pub(crate) const fn command(op: u32, form: u32, cell: usize, operand: u128) -> Command {
    [
        op,
        form,
        cell as u32,
        operand as u32,
        (operand >> 32) as u32,
        (operand >> 64) as u32,
        (operand >> 96) as u32,
    ]
}

/// The value of four words, the least significant first.
pub(crate) fn join(words: [u32; 4]) -> u128 {
    let append = |value, &word| value << 32 | u128::from(word);
    words.iter().rfold(0, append)
}

/// An [`Outcome`].
#[derive(Clone, Copy)]
pub(crate) struct Reply {
    pub value: u128,
    pub status: u32,
}

/// Gives each command to an invocation, filling up the last workgroup with idle ones.
///
/// A long list takes several launches, so its kernel must find cells by its commands alone.
pub(crate) fn exchange(
    rig: &Rig,
    parameter: u32,
    mut commands: Vec<Command>,
    cells: &Buffer<u8>,
) -> Result<Vec<Reply>> {
    commands.resize(commands.len().next_multiple_of(GROUP as usize), IDLE);
    let mut replies = Vec::with_capacity(commands.len());
    for commands in commands.chunks(MAX_INVOCATIONS) {
        replies.extend(launch(rig, parameter, commands, cells)?);
    }
    Ok(replies)
}

fn launch(
    rig: &Rig,
    parameter: u32,
    commands: &[Command],
    cells: &Buffer<u8>,
) -> Result<Vec<Reply>> {
    let length = commands.len();
    let commands = rig.device.upload(commands)?;
    let outcomes = rig
        .device
        .zeroed::<[u32; size_of::<Outcome>() / 4]>(length)?;
    rig.launch(
        length,
        parameter,
        &[commands.bind(), cells.bind(), outcomes.bind()],
    )?;
    let reply = |[words @ .., status]: [u32; 5]| Reply {
        value: join(words),
        status,
    };
    Ok(outcomes.to_vec()?.into_iter().map(reply).collect())
}
