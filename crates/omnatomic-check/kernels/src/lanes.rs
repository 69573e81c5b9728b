//! The functions of `subgroup`, after some lanes have returned.

use omnatomic::{op, subgroup};

/// What a lane brings.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Input {
    /// Zero if it returns at once.
    pub stays: u32,
    /// It votes for its lowest bit.
    pub value: u32,
    /// The lane that it reads from and asks about, modulo the subgroup's size.
    pub other: u32,
}

/// What [`Ballot::first`](subgroup::Ballot::first) and `last` give for `None`.
pub const NO_LANE: u32 = u32::MAX;

macro_rules! answers {
    ($($field:ident $name:literal,)*) => {
        /// What a lane finds out. Floats are given as their bits.
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct Answers {
            $(#[doc = $name] pub $field: u32),*
        }

        /// What each word of [`Answers`] is.
        pub const ANSWERS: [&str; size_of::<Answers>() / 4] = [$($name),*];
    };
}

answers! {
    size "size",
    lane "lane",
    count "ballot's count",
    count_below "ballot's count_below",
    contains "ballot's contains",
    first "ballot's first",
    last "ballot's last",
    shuffle "shuffle",
    sum "reduce by u32 add",
    least "reduce by i32 min",
    float_sum "reduce by f32 add",
    running_sum "scan by u32 add",
    running_peak "scan by f32 max",
}

/// A whole number, small enough that a subgroup's sum is exact in any order.
#[inline(always)]
pub fn float_of(value: u32) -> f32 {
    (value as i32 >> 16) as f32
}

#[inline(always)]
#[allow(clippy::manual_unwrap_or, reason = "rust-gpu needs a match")]
fn or_no_lane(lane: Option<u32>) -> u32 {
    match lane {
        Some(lane) => lane,
        None => NO_LANE,
    }
}

kernel! {
    /// Calls each function once.
    pub fn collectives<128>(at: Invocation, _unused: u32, inputs: &[Input], answers: &mut Answers) {
        let Input { stays, value, other } = inputs[at.index() as usize];
        if stays == 0 {
            return;
        }
        let other = other % subgroup::size();
        let votes = subgroup::ballot(value & 1 == 1);
        *answers = Answers {
            size: subgroup::size(),
            lane: subgroup::lane(),
            count: votes.count(),
            count_below: votes.count_below(other),
            contains: votes.contains(other) as u32,
            first: or_no_lane(votes.first()),
            last: or_no_lane(votes.last()),
            shuffle: subgroup::shuffle(value, other),
            sum: subgroup::reduce(op::Add, value),
            least: subgroup::reduce(op::Min, value as i32) as u32,
            float_sum: subgroup::reduce(op::Add, float_of(value)).to_bits(),
            running_sum: subgroup::scan(op::Add, value),
            running_peak: subgroup::scan(op::Max, float_of(value)).to_bits(),
        };
    }
}
