//! Single bits and pointer offsets, with a crowd on one cell.

use fastrand::Rng;
use omnatomic_check_kernels::offsets::{self, BitOp, Move, Pointee};
use omnatomic_launch::{Result, Target};

use crate::{Job, Rig, Status};

const BIT_OPS: [(&str, BitOp); 3] = [
    ("bit_set", BitOp::Set),
    ("bit_clear", BitOp::Clear),
    ("bit_toggle", BitOp::Toggle),
];
const MOVES: [(&str, Move); 4] = [
    ("fetch_ptr_add", Move::PtrAdd),
    ("fetch_ptr_sub", Move::PtrSub),
    ("fetch_byte_add", Move::ByteAdd),
    ("fetch_byte_sub", Move::ByteSub),
];

pub(crate) fn jobs(target: &Target) -> Vec<Job> {
    let pointers = Job::of_each("pointer offsets", offsets::pointer_offsets(), &MOVES, moves);
    vec![
        Job::of_each("single bits", offsets::single_bits(), &BIT_OPS, bits),
        Job {
            absent: matches!(target, Target::SpirV { .. }).then_some("SPIR-V has no pointers"),
            ..pointers
        },
    ]
}

/// Whatever the order, each bit is found set the same number of times.
fn bits(rig: &Rig, op: BitOp) -> Result<Status> {
    const FIRST: u32 = 0xa5c3_96e1;
    // The numbers wrap at 32, and every fourth bit is left alone.
    let mut random = Rng::with_seed(0);
    let numbers = (0..rig.crowd()).map(|_| 4 * random.u32(..24) + random.u32(1..4));
    let numbers = Vec::from_iter(numbers);
    let cell = rig.device.upload(&[FIRST])?;
    let own = rig.device.upload(&numbers)?;
    rig.launch(numbers.len(), op as u32, &[cell.bind(), own.bind()])?;

    let mut word = FIRST;
    let mut wanted = [0; 32];
    let mut found = [0; 32];
    for (number, was_set) in numbers.iter().zip(own.to_vec()?) {
        let bit = *number as usize % 32;
        found[bit] += u64::from(was_set);
        wanted[bit] += u64::from(word >> bit & 1);
        word = match op {
            BitOp::Set => word | 1 << bit,
            BitOp::Clear => word & !(1 << bit),
            BitOp::Toggle => word ^ 1 << bit,
        };
    }
    let last = cell.to_vec()?[0];
    Ok(match (0..32).find(|&bit| found[bit] != wanted[bit]) {
        _ if last != word => Status::failed(format!("the crowd left {last:#x}, not {word:#x}")),
        Some(bit) => Status::failed(format!(
            "bit {bit} was found set {} times, not {}",
            found[bit], wanted[bit]
        )),
        None => Status::passed(numbers.len()),
    })
}

/// Each old address is a different step of one walk, which crosses a multiple of 2³².
fn moves(rig: &Rig, how: Move) -> Result<Status> {
    const DISTANCE: usize = 5;
    let bytes = match how {
        Move::PtrAdd => size_of::<Pointee>() as isize,
        Move::PtrSub => -(size_of::<Pointee>() as isize),
        Move::ByteAdd => 1,
        Move::ByteSub => -1,
    };
    let address = |steps: usize| {
        let origin = (7_u64 << 32) as usize;
        origin.wrapping_add_signed((steps as isize - 100) * bytes * DISTANCE as isize)
    };
    let crowd = rig.crowd();
    let cell = rig.device.upload(&[address(0)])?;
    let own = rig.device.upload(&vec![DISTANCE; crowd])?;
    rig.launch(crowd, how as u32, &[cell.bind(), own.bind()])?;

    let mut found = [own.to_vec()?, cell.to_vec()?].concat();
    let mut wanted = Vec::from_iter((0..=crowd).map(address));
    found.sort_unstable();
    wanted.sort_unstable();
    Ok(match found.iter().zip(&wanted).find(|(a, b)| a != b) {
        Some((found, wanted)) => {
            Status::failed(format!("the pointer was at {found:#x}, not at {wanted:#x}"))
        }
        None => Status::passed(crowd),
    })
}
