//! The float functions, each within its bound of the correctly rounded result.

mod reference;

use omnatomic_check_kernels::GROUP;
use omnatomic_check_kernels::math::{FUNCTIONS, math_f32, math_f64};
use omnatomic_launch::{Entry, Result, Target};

use crate::job::MAX_INVOCATIONS;
use crate::{Job, Rig, Status};
use reference::{Case, Real};

/// The manual's table, in ulps.
const BOUNDS: &str = include_str!("bounds.md");

pub(crate) fn jobs(_: &Target) -> Vec<Job> {
    vec![
        job::<f32>("math f32", math_f32(), include_bytes!("f32.bin")),
        job::<f64>("math f64", math_f64(), include_bytes!("f64.bin")),
    ]
}

fn job<T: Real>(subject: &str, entry: Entry, references: &'static [u8]) -> Job {
    let run = move |rig: &Rig| {
        let finding = |(index, &function)| {
            let cases = reference::cases::<T>(references, function);
            let results = results(rig, index, &cases)?;
            Ok((
                function,
                judge(&rig.device.info().target, function, &cases, &results),
            ))
        };
        FUNCTIONS.iter().enumerate().map(finding).collect()
    };
    Job {
        subject: subject.into(),
        entry,
        tests: FUNCTIONS.to_vec(),
        absent: None,
        run: Box::new(run),
    }
}

fn results<T: Real>(rig: &Rig, function: usize, cases: &[Case<T>]) -> Result<Vec<T>> {
    let mut results = Vec::new();
    for cases in cases.chunks(MAX_INVOCATIONS) {
        let mut operands = vec![[T::zeroed(); 3]; cases.len()];
        for (operands, case) in operands.iter_mut().zip(cases) {
            operands[..case.arguments.len()].copy_from_slice(&case.arguments);
        }
        let own = rig.device.upload(&operands)?;
        let invocations = cases.len().next_multiple_of(GROUP as usize);
        rig.launch(invocations, function as u32, &[own.bind()])?;
        results.extend(own.to_vec()?.iter().map(|operands| operands[0]));
    }
    Ok(results)
}

fn bound(target: &Target, bits: usize, function: &str) -> u64 {
    let column = match target {
        Target::Cpu => 1,
        Target::SpirV { .. } => 5,
        _ if bits == 64 => 4,
        Target::AmdGpu { .. } => 3,
        _ => 2,
    };
    let name = format!("`{function}`");
    let row = BOUNDS.lines().find(|row| row.contains(&name));
    let cell = row.and_then(|row| row.split('|').nth(column + 1)?.trim().parse().ok());
    cell.expect("every function has a bound")
}

/// Where `std`, and so the CPU, is known to stray. Its inverse hyperbolic functions are plain
/// formulas, and glibc's reduction of a huge angle can lose a few bits.
fn std_strays(function: &str, x: f64) -> bool {
    match function {
        _ if x.is_infinite() || x.abs() == 1.0 => false,
        "sin" | "cos" | "tan" | "sin_cos" => x.abs() > 1e200,
        "asinh" => x.abs() > 1e18,
        "acosh" => x > 1e18 || x > 1.0 && x < 1.5,
        "atanh" => x > -1.0 && x < -0.5,
        _ => false,
    }
}

fn judge<T: Real>(target: &Target, function: &str, cases: &[Case<T>], results: &[T]) -> Status {
    let bits = 8 * size_of::<T>();
    let bound = bound(target, bits, function);
    let preserves = format!("shaderSignedZeroInfNanPreserveFloat{bits}");
    let excused = |case: &Case<T>, found: T| match target {
        Target::SpirV { features } => {
            case.allows_for_subnormals(found)
                || case.has_specials() && !features.contains(&*preserves)
        }
        _ => false,
    };
    let counts = |case: &Case<T>| {
        !(matches!(target, Target::Cpu) && std_strays(function, case.arguments[0].into()))
    };
    let judged = cases.iter().zip(results).filter(|(case, _)| counts(case));
    let (exceptions, wrong): (Vec<_>, Vec<_>) = (judged.clone())
        .filter(|&(case, &found)| case.error(found) > bound)
        .partition(|&(case, &found)| excused(case, found));
    let worst = wrong
        .into_iter()
        .max_by_key(|&(case, &found)| case.error(found));
    let Some((case, &found)) = worst else {
        return Status::Passed {
            results: judged.count(),
            exceptions: exceptions.len(),
        };
    };
    let arguments = Vec::from_iter(
        case.arguments
            .iter()
            .map(|argument| format!("{argument:e}")),
    );
    let distance = match case.error(found) {
        u64::MAX => String::new(),
        ulps => format!(", which is {ulps} ulps away, and the bound is {bound}"),
    };
    Status::failed(format!(
        "{} gave {found:e}, not {:e}{distance}",
        arguments.join(" and "),
        case.result
    ))
}
