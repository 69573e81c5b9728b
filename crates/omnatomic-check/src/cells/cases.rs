//! Faults that other atomics libraries have had, each with its right value written down.

use omnatomic_check_kernels::{Form, GROUP, Kind, Op, Place};

use super::Cells;
use super::script::{Script, Step};
use crate::oracle::{Call, float, from_lanes, mask, whole};

/// A step as `(cell, operation, operand)`, or an invocation that sits out.
type Move = Option<(usize, Op, u128)>;

pub(super) fn script(cells: Cells) -> Script {
    let format = cells.subject.format;
    let number = |value: f64| match format.kind {
        Kind::Float(_) => float::encode(format, value),
        _ => whole(format, value as i64),
    };
    let lanes = |values: &[f64]| from_lanes(format, |lane| number(values[lane as usize]));
    let mut script = Script::default();
    let mut case = |name, form, before: &[u128], moves: &[Move], after: &[u128]| {
        if !moves
            .iter()
            .flatten()
            .all(|&(_, op, _)| cells.ops().any(|built| built == op))
        {
            return;
        }
        let first = script.grow(moves.len().next_multiple_of(GROUP as usize), name, 0);
        for (start, (&before, &after)) in script.cells[first..]
            .iter_mut()
            .zip(before.iter().zip(after))
        {
            (start.value, start.stated) = (before, Some(after));
        }
        for (step, &planned) in script.steps[first..].iter_mut().zip(moves) {
            *step = planned.map(|(cell, op, operand)| Step {
                call: Call {
                    op,
                    operand,
                    expected: 0,
                },
                form,
                cell: first + cell,
            });
        }
    };
    let one = |op, operand| [Some((0, op, operand))];
    let plain = Form::Plain;
    let old = Form::Old;

    match (cells.subject.name, cells.place) {
        ("f32", Place::Global) => {
            let nan = number(f64::NAN);
            let three = number(3.0);
            case(
                "update on a NaN returns",
                old,
                &[nan],
                &one(Op::Update, 1),
                &[nan],
            );
            let products = [Some((0, Op::Mul, nan)), Some((0, Op::Mul, number(2.0)))];
            case(
                "mul by NaN and by 2 returns",
                plain,
                &[three],
                &products,
                &[nan],
            );
            let rising: Vec<Move> = (0..512)
                .map(|value| Some((0, Op::Max, number(value.into()))))
                .collect();
            case(
                "max from -1 over 0 to 511",
                plain,
                &[number(-1.0)],
                &rising,
                &[number(511.0)],
            );
            let policies = [Some((0, Op::Max, three)), Some((1, Op::Maximum, three))];
            case(
                "max skips NaN, maximum keeps it",
                old,
                &[nan, nan],
                &policies,
                &[three, nan],
            );
            case(
                "a subnormal sum is kept, or its loss is listed",
                plain,
                &[0x0081_0000],
                &one(Op::Add, 0x8080_0000),
                &[0x0001_0000],
            );
        }
        ("f64" | "AtomicSum<f64>", Place::Global) => {
            case(
                "128 threads add 1.0",
                plain,
                &[0],
                &[Some((0, Op::Add, number(1.0))); 128],
                &[number(128.0)],
            );
        }
        ("u64", Place::Global) => case(
            "min stays unsigned",
            plain,
            &[1 << 63],
            &one(Op::Min, 100),
            &[100],
        ),
        ("i64", Place::Global) => {
            case(
                "max stays signed",
                plain,
                &[5],
                &one(Op::Max, number(-1.0)),
                &[5],
            );
            let bin = |item: usize| {
                if item % 160 < 144 {
                    0
                } else {
                    item % 160 - 143
                }
            };
            let ones: Vec<Move> = (0..200_000)
                .map(|item| Some((bin(item), Op::Add, 1)))
                .collect();
            let counts: Vec<u128> = (0..17)
                .map(|bin| if bin == 0 { 180_000 } else { 1250 })
                .collect();
            case(
                "200,000 ones, nine in ten to one bin",
                plain,
                &[0; 17],
                &ones,
                &counts,
            );
            let keys: Vec<Move> = (0..256)
                .map(|key| Some((key % 2, Op::CompareExchange, mask(64) - key as u128)))
                .collect();
            case("a failed insert returns another key", old, &[], &keys, &[]);
        }
        ("u8" | "Packed<u8>", Place::Global) => {
            case(
                "swap leaves its neighbours",
                old,
                &[0xaa, 0xbb, 0xcc, 0xdd],
                &one(Op::Swap, 0xff),
                &[0xff, 0xbb, 0xcc, 0xdd],
            );
        }
        ("f16" | "Packed<f16>", Place::Global) => {
            let before = [number(-0.0), 0];
            let unit = number(1.0);
            case(
                "add leaves a neighbouring -0",
                plain,
                &before,
                &[Some((1, Op::Add, unit))],
                &[before[0], unit],
            );
            case(
                "the lane follows the address",
                plain,
                &[0; 4],
                &[Some((2, Op::Add, unit))],
                &[0, 0, unit, 0],
            );
        }
        ("AtomicSum<[f16; 3]>", Place::Global) => {
            let zeros = lanes(&[-0.0; 3]);
            let middle = lanes(&[0.0, 1.0, 0.0]);
            case(
                "a row at 2 mod 4 keeps to its lanes",
                plain,
                &[zeros, 0, zeros],
                &[Some((1, Op::Add, middle))],
                &[zeros, middle, zeros],
            );
        }
        ("Locked<Complex<f64>>", Place::Global) => {
            let odd: Vec<Move> = (0..32)
                .map(|lane| (lane % 2 == 1).then_some((0, Op::Add, lanes(&[1.0, 0.0]))))
                .collect();
            case(
                "odd lanes share a lock",
                plain,
                &[0],
                &odd,
                &[lanes(&[16.0, 0.0])],
            );
        }
        ("u32", Place::Stack) => case("fetch_add on a local", old, &[0], &one(Op::Add, 1), &[1]),
        ("u32", Place::GenericGlobal) => {
            case("min takes effect", plain, &[100], &one(Op::Min, 7), &[7])
        }
        ("u32", Place::Subgroup) => {
            case(
                "whole subgroups take tickets",
                old,
                &[0],
                &[Some((0, Op::Inc, 0)); 256],
                &[256],
            );
            let keys: Vec<Move> = (0..256)
                .map(|lane| Some((lane * lane % 13, Op::Add, lane as u128)))
                .collect();
            case(
                "whole subgroups add to groups of uneven size",
                plain,
                &[],
                &keys,
                &[],
            );
        }
        _ => {}
    }
    script
}
