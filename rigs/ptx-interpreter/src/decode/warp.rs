//! `vote`, `shfl`, `match`, `redux` and `bar.warp`.

use super::opcode::Opcode;
use super::{Decoder, elements, unknown};
use crate::memory::GARBAGE;
use crate::program::{Collective, Meeting, Op, SINK, WarpFunction};
use crate::syntax::Argument;

impl Decoder<'_> {
    pub(super) fn collective(
        &mut self,
        opcode: &mut Opcode,
        arguments: &[Argument],
    ) -> Result<(), String> {
        opcode.require(&["sync"])?;
        let (results, from, members): (&[_], &[_], _) = match arguments {
            [results, from @ .., members] => (elements(results), from, members),
            [members] => (&[], &[], members),
            [] => return Err(unknown()),
        };
        let mut to = [SINK; 2];
        for (to, result) in to.iter_mut().zip(results) {
            *to = self.register(result)?;
        }
        let (members, from) = (self.operand(members)?, self.operands(from)?);
        self.emit(Op::Collective(Collective {
            opcode: opcode.text.into(),
            members,
            from,
            to,
            function: function(opcode)?,
        }));
        Ok(())
    }
}

/// The mask of the lanes whose value passes `test`.
fn ballot(meeting: &Meeting, test: impl Fn(u64) -> bool) -> u64 {
    meeting
        .values
        .iter()
        .map(|&(lane, value)| u64::from(test(value)) << lane)
        .sum()
}

fn function(opcode: &mut Opcode) -> Result<WarpFunction, String> {
    if opcode.name == "bar" {
        return Ok(Box::new(|_| (0, false)));
    }
    let ty = opcode.ty()?;
    let differs =
        move |meeting: &Meeting, value: u64| (value ^ meeting.operands[0]) & ty.mask() != 0;
    let modes = [
        "ballot", "all", "any", "up", "down", "bfly", "idx", "add", "min", "max", "and", "or",
        "xor",
    ];
    Ok(match (opcode.name, opcode.require(&modes)?) {
        ("vote", "ballot") => Box::new(|meeting| (ballot(meeting, |vote| vote & 1 == 1), false)),
        ("vote", "any") => {
            Box::new(|meeting| ((ballot(meeting, |vote| vote & 1 == 1) != 0).into(), false))
        }
        ("vote", "all") => {
            Box::new(|meeting| ((ballot(meeting, |vote| vote & 1 == 0) == 0).into(), false))
        }
        ("match", "any") => {
            Box::new(move |meeting| (ballot(meeting, |value| !differs(meeting, value)), false))
        }
        ("match", "all") => Box::new(move |meeting| {
            let same = ballot(meeting, |value| differs(meeting, value)) == 0;
            (ballot(meeting, |_| same), same)
        }),
        ("shfl", mode @ ("up" | "down" | "bfly" | "idx")) => {
            Box::new(move |meeting| shuffle(mode, meeting))
        }
        ("redux", name) if !ty.is_float() => {
            let combine: fn(i128, i128) -> i128 = match name {
                "add" => |a, b| a + b,
                "min" => i128::min,
                "max" => i128::max,
                "and" => |a, b| a & b,
                "or" => |a, b| a | b,
                "xor" => |a, b| a ^ b,
                _ => return Err(unknown()),
            };
            Box::new(move |meeting| {
                let total = meeting
                    .values
                    .iter()
                    .map(|&(_, value)| ty.integer(value))
                    .reduce(combine);
                (
                    total.expect("the lane itself takes part") as u64 & ty.mask(),
                    false,
                )
            })
        }
        _ => return Err(unknown()),
    })
}

fn shuffle(mode: &str, meeting: &Meeting) -> (u64, bool) {
    let [own, distance, packed] = meeting.operands;
    let [distance, clamp, segment] = [distance, packed, packed >> 8].map(|field| field as i32 & 31);
    let lane = meeting.lane as i32;
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        "up" => lane - distance,
        "down" => lane + distance,
        "bfly" => lane ^ distance,
        _ => lane & segment | distance & !segment,
    };
    if if mode == "up" {
        source < bound
    } else {
        source > bound
    } {
        return (own, false);
    }
    // A lane that takes no part yields an undefined value.
    let found = meeting
        .values
        .iter()
        .find(|&&(lane, _)| lane as i32 == source);
    (found.map_or(GARBAGE, |&(_, value)| value), true)
}
