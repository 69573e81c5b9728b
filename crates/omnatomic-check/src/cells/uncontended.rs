//! Each operation, in each form, on every pair of notable values. A step has its cell to itself,
//! though narrow cells share their words with busy neighbours.

use omnatomic_check_kernels::{Format, Kind, Op};

use super::Cells;
use super::script::{Script, Step, exchange};
use crate::oracle::{self, Call, float, from_lanes, mask, whole};

pub(super) fn script(cells: Cells) -> Script {
    let format = cells.subject.format;
    let mut script = Script::default();
    for op in cells.ops() {
        let values = notable(format, op);
        let operands = if matches!(
            op,
            Op::Load | Op::Inc | Op::Dec | Op::Neg | Op::Abs | Op::Not
        ) {
            &values[..1]
        } else {
            &values
        };
        for &form in cells.forms(op) {
            for (index, &old) in values.iter().enumerate() {
                for &other in operands {
                    // An exchange is tried against every expected value, to store one that differs.
                    let call = match op {
                        Op::CompareExchange | Op::CompareExchangeWeak | Op::TryUpdate => {
                            exchange(format, op, values[(index + 1) % values.len()], other)
                        }
                        _ => Call {
                            op,
                            operand: other,
                            expected: 0,
                        },
                    };
                    if cells.survives_panics || !oracle::panics(format, call) {
                        let cell = script.grow(1, op.name(), old);
                        script.steps[cell] = Some(Step { call, form, cell });
                    }
                }
            }
        }
    }
    script
}

fn notable(format: Format, op: Op) -> Vec<u128> {
    let mut scalars = [0, 1, 2, 7, -1, -3]
        .map(|number| whole(format, number))
        .to_vec();
    let bits = u128::from(format.bits);
    let top = 1 << (format.bits - 1);
    match format.kind {
        Kind::Bool => {}
        // Wherever a product rounds, a fused multiply-add may change a complex result.
        Kind::Float(_) if format.lanes > 1 && matches!(op, Op::Mul | Op::Div) => {}
        Kind::Float(fraction) => {
            let infinity = float::infinity(format);
            let least_normal = 1 << fraction;
            let quiet_nan = infinity | least_normal >> 1;
            scalars.extend([0.1, -2.5].map(|number| float::encode(format, number)));
            scalars.extend([
                top,
                least_normal - 1,
                least_normal + 1,
                top | least_normal,
                infinity + 1,
            ]);
            scalars.extend(
                [1, infinity - 1, infinity, quiet_nan]
                    .into_iter()
                    .flat_map(|bits| [bits, top | bits]),
            );
        }
        Kind::Signed | Kind::Unsigned => {
            let patterns = [
                top - 1,
                top,
                top + 1,
                bits - 1,
                bits,
                bits + 1,
                0xffff_ffff,
                0x1_0000_0005,
                0x1234_5678_9abc_def0_a5c3_96e1_5a3c_691e,
            ];
            scalars.extend(patterns.map(|bits| bits & mask(format.bits)));
        }
    }
    scalars.sort_unstable();
    scalars.dedup();
    let value = |index| {
        from_lanes(format, |lane| {
            scalars[(index + 5 * lane as usize) % scalars.len()]
        })
    };
    (0..scalars.len()).map(value).collect()
}
