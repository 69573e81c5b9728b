//! Searches finished code for a barrier, vote or shuffle that stands in both arms of a branch, where
//! the lanes that part at the branch would not meet.

use super::listing::{self, Listing};
use super::read::{ptx, spirv};
use anyhow::{Result, ensure};
use std::collections::{BTreeSet, HashMap};

/// A collective that two arms of a branch both hold, and the branch.
///
/// `name` gives copies of a collective the same name. An arm is followed no further than a line that
/// `regroups`: what follows acts only among the lanes that came that way, unless it is a barrier.
fn find(
    code: &Listing,
    name: impl Fn(&str) -> Option<String>,
    regroups: impl Fn(&str) -> bool,
) -> Option<String> {
    let names: Vec<_> = code.lines.iter().map(|line| name(line)).collect();
    if names.iter().flatten().count() < 2 {
        return None;
    }
    code.branches().find_map(|branch| {
        let arms = code.arms(branch, &regroups);
        let alone = |arm: usize| -> BTreeSet<&String> {
            let elsewhere =
                |at| (0..arms.len()).any(|other| other != arm && arms[other].contains(at));
            let own = arms[arm].iter().filter(|&at| !elsewhere(at));
            own.filter_map(|&at| names[at].as_ref()).collect()
        };
        let mut seen = BTreeSet::new();
        let twice = (0..arms.len())
            .flat_map(alone)
            .find(|&name| !seen.insert(name))?;
        Some(format!("`{twice}` in two arms of `{}`", code.lines[branch]))
    })
}

fn barrier(line: &str) -> Option<String> {
    let is_barrier = ["bar.sync", "barrier.sync", "OpControlBarrier"]
        .iter()
        .any(|word| line.contains(word));
    is_barrier.then(|| "barrier".into())
}

pub(super) fn in_ptx_kernel(code: &Listing) -> Option<String> {
    // The member mask, which comes last, tells one group of lanes from another.
    let masked = |line: &str| {
        let opcode = ptx::opcode(line);
        let mask = line.rsplit(' ').next()?;
        let is_collective = ["vote.", "shfl.", "match."]
            .iter()
            .any(|word| opcode.starts_with(word));
        is_collective.then(|| format!("{opcode} {mask}"))
    };
    find(code, barrier, |_| false).or_else(|| find(code, masked, |_| false))
}

fn in_spirv_kernel(code: &Listing) -> Option<String> {
    // There are no masks, but each of the library's collectives starts with a vote of all, or is a loop.
    let starts = |line: &str| {
        line.starts_with("OpLoopMerge") || line.contains("Ballot ") && line.ends_with("%true")
    };
    let subgroup = |line: &str| {
        let meeting = ["OpGroupNonUniformBallot", "OpGroupNonUniformShuffle"];
        let opcode = line.split(' ').find(|word| meeting.contains(word))?;
        Some(opcode.into())
    };
    find(code, barrier, |_| false).or_else(|| find(code, subgroup, starts))
}

fn refuse(kernels: HashMap<String, Listing>, find: fn(&Listing) -> Option<String>) -> Result<()> {
    let found = kernels
        .iter()
        .filter_map(|(name, code)| Some(format!("{name}: {}", find(code)?)));
    let found = Vec::from_iter(BTreeSet::from_iter(found));
    ensure!(found.is_empty(), "copied:\n{}", found.join("\n"));
    Ok(())
}

/// Fails if a kernel of this PTX holds a copy.
pub fn none_in_ptx(text: &str) -> Result<()> {
    refuse(listing::parse(text, &ptx::SYNTAX), in_ptx_kernel)
}

/// Fails if a function of this output of `spirv-dis` holds a copy.
pub fn none_in_spirv(text: &str) -> Result<()> {
    let text = spirv::name_kernels(text);
    refuse(listing::parse(&text, &spirv::SYNTAX), in_spirv_kernel)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a branch passes, with these in its two arms and after them.
    fn ptx(left: &str, right: &str, after: &str) -> bool {
        let lines = ["@%p1 bra LEFT;", right, "bra.uni JOIN;", "LEFT:", left];
        let lines = lines.join("\n");
        none_in_ptx(&format!(
            ".visible .entry k(\n{lines}\nJOIN:\n{after}\nret;"
        ))
        .is_ok()
    }

    fn spirv(left: &str, right: &str, after: &str) -> bool {
        none_in_spirv(&format!(
            "%k = OpFunction %void\nOpBranchConditional %c %1 %2\n%1 = OpLabel\n{left}\nOpBranch %3\n\
             %2 = OpLabel\n{right}\nOpBranch %3\n%3 = OpLabel\n{after}\nOpReturn"
        ))
        .is_ok()
    }

    #[test]
    fn a_collective_in_both_arms_is_found_and_one_in_sequence_is_not() {
        let shuffle = "shfl.sync.idx.b32 %r1, %r2, %r3, 31, %r9;";
        let vote = "vote.sync.ballot.b32 %r1, %p2, %r9;";
        for line in [shuffle, vote, "bar.sync 0;", "barrier.sync 0;"] {
            assert!(!ptx(line, line, ""), "{line}");
            assert!(ptx(line, "", line), "{line}");
        }
        for line in [
            "%9 = OpGroupNonUniformShuffle %uint %uint_3 %7 %8",
            "%9 = OpGroupNonUniformBallot %v4uint %uint_3 %7",
            "OpControlBarrier %uint_2 %uint_2 %uint_24904",
        ] {
            assert!(!spirv(line, line, ""), "{line}");
            assert!(spirv(line, "", line), "{line}");
        }
    }

    #[test]
    fn each_arm_may_have_a_group_of_its_own() {
        let group =
            |mask| format!("activemask.b32 {mask};\nvote.sync.ballot.b32 %r1, %p2, {mask};");
        assert!(ptx(&group("%r8"), &group("%r9"), ""));
        let group = "%6 = OpGroupNonUniformBallot %v4uint %uint_3 %true\n\
                     %9 = OpGroupNonUniformShuffle %uint %uint_3 %7 %8";
        assert!(spirv(group, group, ""));
    }
}
