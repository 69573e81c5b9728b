//! Warps: `activemask`, `vote`, `shfl`, `match` and `redux`. Before PTX 6.0 they take no member
//! mask, and warps run in lock step.
//!
//! These are intrinsics because rustc does not mark `asm!` convergent, so LLVM would copy it into
//! branches and split the lanes that must meet there.

use core::arch::asm;

use super::chip::{PTX, SM};
use super::space;
use crate::backend::subgroup::Lanes;
use crate::backend::{Code, Codes, Instruction, emulate, gpu};
use crate::value::Bits;

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.activemask"]
    safe fn activemask() -> u32;
    #[link_name = "llvm.nvvm.vote.ballot"]
    safe fn vote_ballot(vote: bool) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn vote_ballot_sync(members: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.shfl.idx.i32"]
    safe fn shfl(value: u32, from: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shfl_sync(members: u32, value: u32, from: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.match.any.sync.i32"]
    fn match_32(members: u32, key: u32) -> u32;
    #[link_name = "llvm.nvvm.match.any.sync.i64"]
    fn match_64(members: u32, key: u64) -> u32;
}

macro_rules! reductions {
    ($($code:ident $name:literal)*) => {
        /// Rust-CUDA's LLVM lacks them, so its `compute_80` does not count.
        const REDUX: Codes = Codes::of(&[$(Code::$code),*]).when(cfg!(target_feature = "sm_80"));

        /// # Safety
        /// Every lane of `members` makes this call.
        #[inline(always)]
        unsafe fn redux<I: Instruction>(value: u32, members: u32) -> u32 {
            $(if const { matches!(I::CODE, Code::$code) } {
                unsafe extern "unadjusted" {
                    #[link_name = concat!("llvm.nvvm.redux.sync.", $name)]
                    fn call(value: u32, members: u32) -> u32;
                }
                // SAFETY: the caller's promise.
                unsafe { call(value, members) }
            } else)* {
                unreachable!("not in `Lanes::REDUCES`")
            }
        }
    };
}

reductions! {
    Add "add" And "and" Or "or" Xor "xor"
    SignedMin "min" SignedMax "max" UnsignedMin "umin" UnsignedMax "umax"
}

/// The running lanes whose `vote` is true, before PTX 6.2.
#[inline(always)]
fn unmasked_ballot(vote: bool) -> u32 {
    if const { PTX >= 60 } {
        return vote_ballot(vote);
    }
    // LLVM has no vote for this version. The shuffle keeps the `asm!` beside it from being copied.
    shfl(0, 0, 31);
    let mask;
    // SAFETY: it only reads registers.
    unsafe {
        asm!("{{ .reg .pred p; setp.ne.u32 p, {}, 0; vote.ballot.b32 {}, p; }}",
            in(reg32) u32::from(vote), out(reg32) mask, options(nostack));
    }
    mask
}

/// The member mask.
#[derive(Clone, Copy)]
pub(crate) struct Active(u32);

impl Lanes for Active {
    type Mask = u32;

    const REDUCES: Codes = REDUX;

    #[inline(always)]
    fn here() -> Self {
        if cfg!(target_feature = "compute_60") {
            let mask;
            // SAFETY: it only reads which lanes are running. Rust-CUDA's LLVM lacks the intrinsic.
            unsafe { asm!("activemask.b32 {};", out(reg32) mask, options(nostack)) };
            Self(mask)
        } else if const { PTX >= 63 } {
            Self(activemask())
        } else {
            Self(unmasked_ballot(true))
        }
    }

    // From sm_70 lanes drift apart at will. A full mask waits for all that have not exited.
    #[inline(always)]
    fn whole() -> Self {
        super::padding();
        Self(u32::MAX)
    }

    #[inline(always)]
    fn size() -> u32 {
        32
    }

    #[inline(always)]
    fn reduce<I: Instruction>(self, value: u32) -> u32 {
        // SAFETY: every lane of the mask makes this call; see `Lanes`.
        unsafe { redux::<I>(value, self.0) }
    }

    #[inline(always)]
    fn lane() -> u32 {
        let lane;
        // SAFETY: it reads a special register.
        unsafe { asm!("mov.u32 {}, %laneid;", out(reg32) lane, options(pure, nomem, nostack)) };
        lane
    }

    #[inline(always)]
    fn ballot(self, vote: bool) -> u32 {
        if const { PTX >= 60 } {
            // SAFETY: every lane of the mask makes this call; see `Lanes`.
            unsafe { vote_ballot_sync(self.0, vote) }
        } else {
            unmasked_ballot(vote)
        }
    }

    #[inline(always)]
    fn shuffle(self, value: u32, from: u32) -> u32 {
        if const { PTX >= 60 } {
            // SAFETY: every lane of the mask makes this call; see `Lanes`.
            unsafe { shfl_sync(self.0, value, from, 31) }
        } else {
            shfl(value, from, 31)
        }
    }

    #[inline(always)]
    fn identify<C>(cell: &C, _index: usize) -> usize {
        gpu::identify(
            cell,
            space::on_stack((&raw const *cell).cast_mut()),
            Self::lane(),
        )
    }

    #[inline(always)]
    fn matching<K: Bits>(self, key: K) -> u32 {
        if const { SM < 70 } {
            return emulate::subgroup::matching(self, key);
        }
        // SAFETY: every lane of the mask makes this call; see `Lanes`.
        unsafe {
            if size_of::<K>() <= 4 {
                match_32(self.0, key.to_word())
            } else {
                match_64(self.0, key.widen())
            }
        }
    }
}
