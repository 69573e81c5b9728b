//! The functions of `subgroup`, in full subgroups and in ones that some lanes have left.

use fastrand::Rng;
use omnatomic_check_kernels::GROUP;
use omnatomic_check_kernels::lanes::{self, ANSWERS, NO_LANE, float_of};
use omnatomic_launch::{Result, Target};

use crate::{Findings, Job, Rig, Status};

/// How many lanes in eight stay, in each workgroup.
const STAYING: [u32; 6] = [8, 8, 7, 4, 2, 1];

/// The kernel's `Input`, and its `Answers`.
type Input = [u32; 3];
type Answers = [u32; ANSWERS.len()];

pub(crate) fn jobs(_: &Target) -> Vec<Job> {
    vec![Job {
        subject: "subgroup".into(),
        entry: lanes::collectives(),
        tests: ANSWERS.into(),
        absent: None,
        run: Box::new(check),
    }]
}

fn check(rig: &Rig) -> Result<Findings> {
    let mut random = Rng::with_seed(0);
    let input = |index: usize| {
        let stays = random.u32(..8) < STAYING[index / GROUP as usize];
        [stays.into(), random.u32(..), random.u32(..)]
    };
    let inputs: Vec<Input> = (0..STAYING.len() * GROUP as usize).map(input).collect();
    let sent = rig.device.upload(&inputs)?;
    let answers = rig.device.zeroed(inputs.len())?;
    rig.launch(inputs.len(), 0, &[sent.bind(), answers.bind()])?;
    let answers: Vec<Answers> = answers.to_vec()?;

    // The driver chooses the size. If the first lane is wrong about it, the lanes' numbers show that.
    let size = answers[0][0].clamp(1, GROUP).next_power_of_two() as usize;
    let mut findings = Findings::from(ANSWERS.map(|test| (test, Status::passed(0))));
    for (index, found) in answers.iter().enumerate() {
        let subgroup = &inputs[index / size * size..][..size];
        let wanted = expected(subgroup, index % size);
        for (((_, status), &found), wanted) in findings.iter_mut().zip(found).zip(wanted) {
            status.merge(match wanted {
                Some(wanted) if found != wanted => Status::failed(format!(
                    "invocation {index} got {found:#x}, not {wanted:#x}"
                )),
                _ => Status::passed(wanted.is_some().into()),
            });
        }
    }
    Ok(findings)
}

/// What `lane` must answer, where that is specified.
fn expected(subgroup: &[Input], lane: usize) -> [Option<u32>; ANSWERS.len()] {
    let value_of = |lane: usize| (subgroup[lane][0] != 0).then_some(subgroup[lane][1]);
    if value_of(lane).is_none() {
        return [Some(0); ANSWERS.len()];
    }
    let size = subgroup.len();
    let other = subgroup[lane][2] as usize % subgroup.len();
    let all = || (0..size).filter_map(value_of);
    let so_far = || (0..=lane).filter_map(value_of);
    let votes = |lane: &usize| value_of(*lane).is_some_and(|value| value % 2 == 1);
    let number = |lane: Option<usize>| Some(lane.map_or(NO_LANE, |lane| lane as u32));
    [
        Some(size as u32),
        Some(lane as u32),
        Some((0..size).filter(votes).count() as u32),
        Some((0..other).filter(votes).count() as u32),
        Some(votes(&other).into()),
        number((0..size).find(votes)),
        number((0..size).rfind(votes)),
        value_of(other),
        all().reduce(u32::wrapping_add),
        all().min_by_key(|&value| value as i32),
        Some(all().map(float_of).sum::<f32>().to_bits()),
        so_far().reduce(u32::wrapping_add),
        so_far().map(float_of).reduce(f32::max).map(f32::to_bits),
    ]
}
