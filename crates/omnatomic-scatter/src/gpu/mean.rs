//! Integer means. Values are cut into limbs whose sums cannot wrap, and the device divides those.

use super::job::Job;
use super::method::{Accumulator, Gather, Method, Tally};
use crate::{Error, Report};
use omnatomic_kernels::scatter::{self as kernels, Finish, Limbs};

pub(super) fn of_integers(job: &mut Job<'_>) -> Result<Report, Error> {
    // The old output may be one more value, and the division needs one more bit.
    let headroom = (job.index.len as u64 + 1).ilog2() + 2;
    let bits = job.values.format.bits;
    // Wide cells save atomics, but values of up to 32 bits must not need them.
    let is_wide =
        bits == 64 || bits + headroom > 32 && job.scratch.kernel(kernels::finish_u64()).is_ok();
    let (accumulator, finisher) = if is_wide {
        (Accumulator::ADD_U64, kernels::finish_u64())
    } else {
        (Accumulator::ADD_U32, kernels::finish_u32())
    };
    let limb_bits = (32 * accumulator.words as u32).saturating_sub(headroom);
    if limb_bits == 0 {
        return Err(Error::Unsupported(
            "without 64-bit atomics, an integer mean takes at most 2^30 - 2 items",
        ));
    }
    let count = bits.div_ceil(limb_bits);
    let limbs = Limbs {
        base: 0,
        bits: limb_bits,
        count,
        lanes: count,
        touched: count,
    };
    job.reduce(&Method {
        gather: Gather {
            limbs,
            ..Gather::new(accumulator, Tally::Counts)
        },
        finish: Some((finisher, Finish::MEAN)),
    })
}
