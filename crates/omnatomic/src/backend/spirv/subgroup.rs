//! Subgroups: `OpGroupNonUniformBallot` and `OpGroupNonUniformShuffle`. A build without both
//! capabilities treats each invocation as a subgroup of its own.

#[cfg(not(all(
    target_feature = "GroupNonUniformBallot",
    target_feature = "GroupNonUniformShuffle"
)))]
pub(crate) use crate::backend::subgroup::Alone as Active;
#[cfg(all(
    target_feature = "GroupNonUniformBallot",
    target_feature = "GroupNonUniformShuffle"
))]
pub(crate) use capable::Active;

#[cfg(all(
    target_feature = "GroupNonUniformBallot",
    target_feature = "GroupNonUniformShuffle"
))]
mod capable {
    use core::arch::asm;

    use crate::backend::subgroup::{Lanes, Mask};

    /// Up to 128 lanes.
    #[rust_gpu::vector::v1]
    #[derive(Clone, Copy)]
    #[repr(C)]
    pub(crate) struct Ballot(u32, u32, u32, u32);

    /// The bits of `Ballot::up_to(lane)` in the word that starts at lane `start`.
    #[inline(always)]
    fn word_up_to(lane: u32, start: u32) -> u32 {
        if lane < start {
            0
        } else {
            u32::up_to((lane - start).min(31))
        }
    }

    /// The bits of `Ballot::below(lane)` in the word that starts at lane `start`.
    #[inline(always)]
    fn word_below(lane: u32, start: u32) -> u32 {
        if lane == 0 {
            0
        } else {
            word_up_to(lane - 1, start)
        }
    }

    impl Mask for Ballot {
        #[inline(always)]
        fn below(lane: u32) -> Self {
            Self(
                word_below(lane, 0),
                word_below(lane, 32),
                word_below(lane, 64),
                word_below(lane, 96),
            )
        }

        #[inline(always)]
        fn last(self) -> u32 {
            if self.3 != 0 {
                96 + self.3.last()
            } else if self.2 != 0 {
                64 + self.2.last()
            } else if self.1 != 0 {
                32 + self.1.last()
            } else {
                self.0.last()
            }
        }

        #[inline(always)]
        fn up_to(lane: u32) -> Self {
            Self(
                word_up_to(lane, 0),
                word_up_to(lane, 32),
                word_up_to(lane, 64),
                word_up_to(lane, 96),
            )
        }

        #[inline(always)]
        fn and(self, other: Self) -> Self {
            Self(
                self.0 & other.0,
                self.1 & other.1,
                self.2 & other.2,
                self.3 & other.3,
            )
        }

        #[inline(always)]
        fn without(self, other: Self) -> Self {
            self.and(Self(!other.0, !other.1, !other.2, !other.3))
        }

        #[inline(always)]
        fn count(self) -> u32 {
            self.0.count() + self.1.count() + self.2.count() + self.3.count()
        }

        #[inline(always)]
        fn is_empty(self) -> bool {
            self.0 | self.1 | self.2 | self.3 == 0
        }

        // Not `OpGroupNonUniformBallotFindLSB`, which Debian 12's RADV cannot compile.
        #[inline(always)]
        fn first(self) -> u32 {
            if self.0 != 0 {
                self.0.first()
            } else if self.1 != 0 {
                32 + self.1.first()
            } else if self.2 != 0 {
                64 + self.2.first()
            } else {
                96 + self.3.first()
            }
        }
    }

    /// Counts the lanes of a full mask: all, or those below the caller. The built-in variables cannot
    /// be used: the entry point may declare them too, and Vulkan allows each once.
    macro_rules! count_lanes {
        ($which:literal) => {{
            let all = Ballot(u32::MAX, u32::MAX, u32::MAX, u32::MAX);
            let mut count = 0;
            // SAFETY: it writes the caller's own variable.
            unsafe {
                asm!(
                    "%u32 = OpTypeInt 32 0",
                    "%subgroup = OpConstant %u32 3",
                    "%all = OpLoad _ {}",
                    concat!("%count = OpGroupNonUniformBallotBitCount %u32 %subgroup ", $which, " %all"),
                    "OpStore {} %count",
                    in(reg) &all, in(reg) &mut count,
                );
            }
            count
        }};
    }

    /// The instructions act on whichever invocations are active.
    #[derive(Clone, Copy)]
    pub(crate) struct Active;

    impl Lanes for Active {
        type Mask = Ballot;

        #[inline(always)]
        fn here() -> Self {
            Self
        }

        #[inline(always)]
        fn size() -> u32 {
            count_lanes!("Reduce")
        }

        #[inline(always)]
        fn lane() -> u32 {
            count_lanes!("ExclusiveScan")
        }

        #[inline(always)]
        fn ballot(self, vote: bool) -> Ballot {
            let mut mask = Ballot(0, 0, 0, 0);
            // SAFETY: it writes the caller's own variable.
            unsafe {
                asm!(
                    "%u32 = OpTypeInt 32 0",
                    "%subgroup = OpConstant %u32 3",
                    "%vote = OpLoad _ {vote}",
                    "%mask = OpGroupNonUniformBallot typeof*{mask} %subgroup %vote",
                    "OpStore {mask} %mask",
                    vote = in(reg) &vote,
                    mask = in(reg) &mut mask,
                );
            }
            mask
        }

        #[inline(always)]
        fn shuffle(self, value: u32, from: u32) -> u32 {
            let mut read = 0;
            // SAFETY: it writes the caller's own variable.
            unsafe {
                asm!(
                    "%u32 = OpTypeInt 32 0",
                    "%subgroup = OpConstant %u32 3",
                    "%read = OpGroupNonUniformShuffle %u32 %subgroup {} {}",
                    "OpStore {} %read",
                    in(reg) value, in(reg) from, in(reg) &mut read,
                );
            }
            read
        }
    }
}
