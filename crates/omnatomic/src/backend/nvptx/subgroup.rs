//! Warps: `activemask`, `vote`, `shfl` and `match`. Before PTX 6.0 they take no member mask, and
//! warps run in lock step.

use core::arch::asm;

use super::chip::{PTX, SM};
use super::space;
use crate::backend::subgroup::Lanes;
use crate::backend::{emulate, gpu};
use crate::value::Bits;

/// The member mask.
#[derive(Clone, Copy)]
pub(crate) struct Active(u32);

impl Lanes for Active {
    type Mask = u32;

    #[inline(always)]
    fn here() -> Self {
        let mask;
        // SAFETY: it only reads which lanes are running.
        unsafe {
            if PTX >= 63 {
                asm!("activemask.b32 {};", out(reg32) mask, options(nostack));
            } else {
                asm!("vote.ballot.b32 {}, 1;", out(reg32) mask, options(nostack));
            }
        }
        Self(mask)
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
        let mask;
        let vote = u32::from(vote);
        // SAFETY: every lane of the mask makes this call; see `Lanes`.
        unsafe {
            if PTX >= 60 {
                asm!("{{ .reg .pred p; setp.ne.u32 p, {}, 0; vote.sync.ballot.b32 {}, p, {}; }}",
                    in(reg32) vote, out(reg32) mask, in(reg32) self.0, options(nostack));
            } else {
                asm!("{{ .reg .pred p; setp.ne.u32 p, {}, 0; vote.ballot.b32 {}, p; }}",
                    in(reg32) vote, out(reg32) mask, options(nostack));
            }
        }
        mask
    }

    #[inline(always)]
    fn shuffle(self, value: u32, from: u32) -> u32 {
        let read;
        // SAFETY: every lane of the mask makes this call, and `from` is one of them; see `Lanes`.
        unsafe {
            if PTX >= 60 {
                asm!("shfl.sync.idx.b32 {}, {}, {}, 31, {};",
                    out(reg32) read, in(reg32) value, in(reg32) from, in(reg32) self.0, options(nostack));
            } else {
                asm!("shfl.idx.b32 {}, {}, {}, 31;", out(reg32) read, in(reg32) value, in(reg32) from, options(nostack));
            }
        }
        read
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
        if SM < 70 {
            return emulate::subgroup::matching(self, key);
        }
        let peers;
        // SAFETY: every lane of the mask makes this call; see `Lanes`.
        unsafe {
            if size_of::<K>() <= 4 {
                asm!("match.any.sync.b32 {}, {}, {};", out(reg32) peers, in(reg32) key.to_word(), in(reg32) self.0, options(nostack));
            } else {
                asm!("match.any.sync.b64 {}, {}, {};", out(reg32) peers, in(reg64) key.widen(), in(reg32) self.0, options(nostack));
            }
        }
        peers
    }
}
