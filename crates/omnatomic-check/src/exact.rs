//! `ExactSum`, against a sum kept with one counter for each binary place.

use fastrand::Rng;
use omnatomic_check_kernels::exact::{KERNELS, Kernels, Phase};
use omnatomic_check_kernels::{self as conformance, Format, GROUP};
use omnatomic_launch::{Buffer, Result, Target};

use crate::oracle::float::{encode, fraction_bits, infinity, sign};
use crate::oracle::{self, exact_sum, show};
use crate::{Findings, Job, Rig, Status, wire};

const DIRECT: [&str; 2] = ["add, in any order", "merge"];
const SHARED: [&str; 1] = ["add in workgroup memory"];

/// Makes a sum of each list for each test, and reads them.
type Summer = fn(&Rig, usize, &[Vec<u128>], &mut Rng) -> Result<Vec<u128>>;

pub(crate) fn jobs(_: &Target) -> Vec<Job> {
    let jobs = KERNELS.into_iter().flat_map(|kernels| {
        let job = |entry, tests: &'static [&'static str], sum: Summer| Job {
            subject: format!("ExactSum<{}>", kernels.name),
            entry,
            tests: tests.into(),
            absent: None,
            run: Box::new(move |rig| check(rig, kernels, tests, sum)),
        };
        [
            job(kernels.direct, &DIRECT, add_and_merge),
            job(kernels.shared, &SHARED, add_through_shared),
        ]
    });
    jobs.collect()
}

/// Lists of addends, each for a sum of its own.
fn addends(format: Format, crowd: usize, random: &mut Rng) -> Vec<Vec<u128>> {
    let numbers = |values: &[f64]| {
        values
            .iter()
            .map(|&value| encode(format, value))
            .collect::<Vec<_>>()
    };
    let top = sign(format);
    let least_normal = 1 << fraction_bits(format);
    let largest = infinity(format) - 1;
    let last_exact = 2.0 * least_normal as f64;
    let mut lists = vec![
        vec![],
        numbers(&[-0.0]),
        numbers(&[1e8, 1.0, -1e8]),
        numbers(&[1e30, 1.0, -1e30]),
        // A plain sum stalls here; the next three are a tie down, a tie up and just past a tie.
        numbers(&[last_exact, 1.0, 1.0]),
        numbers(&[last_exact, 1.0]),
        numbers(&[last_exact, 3.0]),
        numbers(&[-last_exact, -1.0, -1e-30]),
        vec![least_normal | least_normal >> 7, top | least_normal],
        vec![largest, largest],
        vec![largest, largest, top | largest, 1],
        numbers(&[f64::NEG_INFINITY, 1.0]),
        numbers(&[f64::INFINITY, f64::NEG_INFINITY]),
        numbers(&[f64::NAN, 1.0]),
    ];
    // Subnormals, a narrow range, and nearly the whole one.
    for range in [
        0..least_normal,
        top / 2..top / 2 + 8 * least_normal,
        0..largest - 16 * least_normal,
    ] {
        lists.push(
            (0..crowd)
                .map(|_| random.u128(range.clone()) | if random.bool() { top } else { 0 })
                .collect(),
        );
    }
    // Enough full significands, at the top of a 32-bit digit, to overflow a 64-bit limb.
    for sign in [0, top] {
        lists.push(vec![sign | (65 * least_normal - 1); 4500]);
    }
    lists
}

fn add_and_merge(
    rig: &Rig,
    bytes: usize,
    lists: &[Vec<u128>],
    random: &mut Rng,
) -> Result<Vec<u128>> {
    let count = lists.len();
    // For each list: the two results, then two partial sums for the merge.
    let sums = rig.device.zeroed::<u8>(4 * count * bytes)?;
    let mut adds = Vec::new();
    for (list, addends) in lists.iter().enumerate() {
        for (index, &addend) in addends.iter().enumerate() {
            let part = (2 + index % 2) * count + list;
            adds.extend([(list, Some(addend)), (part, Some(addend))]);
        }
    }
    random.shuffle(&mut adds);
    launch(rig, &sums, Phase::Add, &adds)?;
    let merges: Vec<Command> = (2 * count..4 * count)
        .map(|part| (count + part % count, Some(part as u128)))
        .collect();
    launch(rig, &sums, Phase::Merge, &merges)?;
    read(rig, &sums, 2 * count)
}

fn add_through_shared(
    rig: &Rig,
    bytes: usize,
    lists: &[Vec<u128>],
    _: &mut Rng,
) -> Result<Vec<u128>> {
    let sums = rig.device.zeroed::<u8>(lists.len() * bytes)?;
    let mut adds = Vec::new();
    for (list, addends) in lists.iter().enumerate() {
        adds.extend(addends.iter().map(|&addend| (list, Some(addend))));
        adds.resize(adds.len().next_multiple_of(GROUP as usize), (list, None));
    }
    launch(rig, &sums, Phase::AddThroughShared, &adds)?;
    read(rig, &sums, lists.len())
}

fn read(rig: &Rig, sums: &Buffer<u8>, count: usize) -> Result<Vec<u128>> {
    let reads: Vec<Command> = (0..count).map(|sum| (sum, Some(0))).collect();
    launch(rig, sums, Phase::Read, &reads)
}

fn check(rig: &Rig, kernels: Kernels, tests: &[&'static str], sum: Summer) -> Result<Findings> {
    let format = kernels.format;
    let random = &mut Rng::with_seed(0);
    let lists = addends(format, rig.crowd(), random);
    let count = lists.len();
    let values = sum(rig, kernels.bytes, &lists, random)?;
    let wanted: Vec<u128> = lists
        .iter()
        .map(|addends| exact_sum(format, addends))
        .collect();
    let judge = |got: &[u128]| {
        let wrong = (0..count).find(|&list| !oracle::same(format, got[list], wanted[list]));
        wrong.map_or(Status::passed(count), |list| {
            Status::failed(format!(
                "{} addends gave {}, not {}",
                lists[list].len(),
                show(format, got[list]),
                show(format, wanted[list])
            ))
        })
    };
    Ok(tests
        .iter()
        .copied()
        .zip(values.chunks(count).map(judge))
        .collect())
}

/// A sum, and the operand unless the invocation sits out.
type Command = (usize, Option<u128>);

fn launch(rig: &Rig, sums: &Buffer<u8>, phase: Phase, commands: &[Command]) -> Result<Vec<u128>> {
    let commands = commands.iter().map(|&(sum, operand)| {
        wire::command(
            operand.map_or(conformance::Command::IDLE, |_| 0),
            0,
            sum,
            operand.unwrap_or(0),
        )
    });
    Ok(wire::exchange(rig, phase as u32, commands.collect(), sums)?
        .into_iter()
        .map(|reply| reply.value)
        .collect())
}
