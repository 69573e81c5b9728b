//! The collectives of a whole subgroup. Each is out of MIR's reach, so that its public function is
//! only `together!` around a call; see [`together`](super::together).

use super::Active;
use super::emulate::subgroup;
use super::subgroup::{Lanes, Mask};
use super::together::together;
use crate::access::Of;
use crate::op::Associative;
use crate::value::Numbers;

macro_rules! collectives {
    ($($function:item)*) => {$(
        #[cfg_attr(any(target_arch = "nvptx64", target_arch = "amdgpu"), rustc_no_mir_inline)]
        #[inline(always)]
        $function
    )*};
}

collectives! {
    pub(crate) fn ballot(vote: bool) -> <Active as Lanes>::Mask {
        Active::whole().ballot(vote)
    }

    pub(crate) fn shuffle<T: Numbers>(value: T, from: u32) -> T {
        subgroup::shuffle(Active::whole(), value, from)
    }

    pub(crate) fn scan<O: Associative<T>, T: Numbers>(value: T) -> T {
        let lanes = Active::whole();
        subgroup::scan(lanes, lanes.ballot(true), value, O::apply)
    }

    pub(crate) fn reduce<O: Associative<T>, T: Numbers>(value: T) -> T {
        let lanes = Active::whole();
        if const { size_of::<T>() == 4 && Active::REDUCES.has(O::CODE) } {
            return T::map_words(value, |word| lanes.reduce::<Of<O, T>>(word));
        }
        let present = lanes.ballot(true);
        let running = subgroup::scan(lanes, present, value, O::apply);
        together!(subgroup::shuffle(lanes, running, present.last()))
    }
}
