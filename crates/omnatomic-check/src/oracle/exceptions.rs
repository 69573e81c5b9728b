//! The listed ways in which hardware may differ from the oracle. Nothing else is tolerated.

use omnatomic_check_kernels::{Format, Kind, Op};

use super::float::{decode, fraction_bits, infinity, sign};
use super::{Call, after, from_lanes, lane};

/// Beyond these, any device may give any NaN where arithmetic gives one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exceptions {
    None,
    /// An f32 add in NVIDIA's global memory flushes subnormals, as on AMD's gfx908 and gfx90a.
    NvidiaGlobal,
    /// Vulkan's arithmetic may flush subnormals, and its division is approximate.
    Vulkan,
    /// The same, on a device that may also assume that there is no -0, infinity or NaN.
    VulkanWithoutSpecials,
}

/// How a value compares with the oracle's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Match {
    Right,
    Excepted,
    Wrong,
}

impl Exceptions {
    /// Judges `got`, as the value that `call` made of `old`.
    pub(crate) fn judge(self, format: Format, old: u128, call: Call, got: u128) -> Match {
        let wanted = after(format, old, call);
        if got == wanted {
            return Match::Right;
        }
        let adds = matches!(call.op, Op::Add | Op::Sub | Op::Inc | Op::Dec);
        let rounds = adds || matches!(call.op, Op::Mul | Op::Div | Op::Rem);
        let selects = matches!(call.op, Op::Min | Op::Max | Op::Minimum | Op::Maximum);
        if !matches!(format.kind, Kind::Float(_)) || !rounds && !selects {
            return Match::Wrong;
        }
        let each_lane_among = |allowed: &[u128], close: bool| {
            (0..format.lanes).all(|index| {
                let got = lane(format, got, index);
                allowed
                    .iter()
                    .any(|&value| equal(format, got, lane(format, value, index), close))
            })
        };
        if each_lane_among(&[wanted], false) {
            return Match::Right;
        }
        if self == Self::VulkanWithoutSpecials {
            let some_lane = |value, is: fn(f64) -> bool| {
                (0..format.lanes).any(|index| is(decode(format, lane(format, value, index))))
            };
            let unbounded = [old, call.operand, wanted]
                .into_iter()
                .any(|value| some_lane(value, |x| !x.is_finite()));
            let other_zeros = from_lanes(format, |index| match lane(format, wanted, index) {
                zero if zero & !sign(format) == 0 => zero ^ sign(format),
                other => other,
            });
            let is_excepted = unbounded || each_lane_among(&[wanted, other_zeros], false);
            return if rounds && call.op != Op::Rem && is_excepted {
                Match::Excepted
            } else {
                Self::Vulkan.judge(format, old, call, got)
            };
        }
        let flushes = match self {
            Self::None => false,
            Self::NvidiaGlobal => adds && format.bits == 32 && format.lanes == 1,
            Self::Vulkan | Self::VulkanWithoutSpecials => rounds && call.op != Op::Rem,
        };
        let either = |value| [value, flush(format, value)];
        let allowed: Vec<u128> = either(old)
            .into_iter()
            .flat_map(|old| {
                either(call.operand).map(|operand| after(format, old, Call { operand, ..call }))
            })
            .flat_map(either)
            .collect();
        let divides = self == Self::Vulkan && call.op == Op::Div;
        if flushes && each_lane_among(&allowed, divides) || divides && is_huge(format, call.operand)
        {
            Match::Excepted
        } else {
            Match::Wrong
        }
    }
}

fn flush(format: Format, value: u128) -> u128 {
    from_lanes(format, |index| {
        let bits = lane(format, value, index);
        if bits & infinity(format) == 0 {
            bits & sign(format)
        } else {
            bits
        }
    })
}

/// `close` allows Vulkan's 2.5 units in the last place of an f32, from a rounded reference.
pub(crate) fn equal(format: Format, a: u128, b: u128, close: bool) -> bool {
    let slack = match fraction_bits(format).checked_sub(23) {
        _ if !close => 0,
        Some(finer) => 3 << finer,
        None => 1,
    };
    match [a, b].map(|bits| decode(format, bits).is_nan()) {
        [false, false] => a.abs_diff(b) <= slack,
        [a, b] => a && b,
    }
}

/// Vulkan promises no precision for a finite divisor above 2^126.
fn is_huge(format: Format, divisor: u128) -> bool {
    let size = decode(format, lane(format, divisor, 0)).abs();
    size.is_finite() && size > 2f64.powi(126)
}

#[cfg(test)]
mod tests {
    use super::Exceptions::{None, NvidiaGlobal, Vulkan, VulkanWithoutSpecials};
    use super::Match::{Excepted, Right, Wrong};
    use super::*;

    #[test]
    fn each_exception_holds_only_where_it_is_listed() {
        let format = Format {
            kind: Kind::Float(23),
            bits: 32,
            lanes: 1,
        };
        let one = 0x3f80_0000;
        let three = 0x4040_0000;
        let third = 0x3eaa_aaab;
        let nan = 0x7fc0_0000;
        for (op, old, operand, got, verdicts) in [
            (Op::Add, 1, 1, 0, [Wrong, Excepted, Excepted]),
            (Op::Mul, 1, one, 0, [Wrong, Wrong, Excepted]),
            (Op::Max, 1, 0, 0, [Wrong; 3]),
            (Op::Add, one, 0, one + 1, [Wrong; 3]),
            (Op::Div, one, three, third + 2, [Wrong, Wrong, Excepted]),
            (Op::Div, one, three, third + 4, [Wrong; 3]),
            (Op::Add, nan, one, nan + 1, [Right; 3]),
            (Op::Swap, one, nan, nan + 1, [Wrong; 3]),
        ] {
            let call = Call {
                op,
                operand,
                expected: 0,
            };
            assert_eq!(
                [None, NvidiaGlobal, Vulkan].map(|device| device.judge(format, old, call, got)),
                verdicts,
                "{call:?}"
            );
        }
        for (op, old, operand, got, verdicts) in [
            (Op::Add, nan, one, one, [Wrong, Excepted]),
            (Op::Mul, 1 << 31, one, 0, [Wrong, Excepted]),
            (Op::Mul, 0, one, one, [Wrong; 2]),
            (Op::Max, nan, one, nan, [Wrong; 2]),
        ] {
            let call = Call {
                op,
                operand,
                expected: 0,
            };
            let judge = |device: Exceptions| device.judge(format, old, call, got);
            assert_eq!(
                [Vulkan, VulkanWithoutSpecials].map(judge),
                verdicts,
                "{call:?}"
            );
        }
    }
}
