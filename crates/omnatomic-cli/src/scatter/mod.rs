//! `omnatomic scatter`.

mod args;
mod inputs;

pub(crate) use args::Args;
pub(crate) use inputs::{greatest, read_index};

use crate::engine::{self, Bins, Engine};
use crate::{files, npy, output};
use anyhow::{Result, ensure};
use inputs::Inputs;
use omnatomic_scatter::Operation;
use std::io::{self, Write};

#[derive(serde::Serialize)]
struct Summary {
    device: String,
    strategy: &'static str,
    median_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan_ms: Option<f64>,
    items: usize,
    bins: usize,
    width: usize,
    threads: usize,
    scratch_bytes: usize,
    /// The CPU's vector instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    simd: Option<&'static str>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let summary = engine::in_pool(args.threads, || scatter(args))?;
    let Summary {
        device,
        strategy,
        median_ms,
        items,
        bins,
        ..
    } = &summary;
    let text = if args.json {
        serde_json::to_string(&summary)?
    } else {
        let plan = summary
            .plan_ms
            .map_or(String::new(), |ms| format!(", after {ms:.3} ms to plan"));
        format!(
            "{items} items into {bins} bins on {device} ({strategy}) in {median_ms:.3} ms{plan}"
        )
    };
    // The result is written, so nothing may fail now: a retry would add to --into twice.
    if files::is_standard_output(&args.out) {
        // The result is there, and must stay a whole file.
        let _ = writeln!(io::stderr(), "{text}");
    } else if let Err(error) = output::line(text) {
        let _ = writeln!(
            io::stderr(),
            "warning: the result is saved, but not its report: {}",
            crate::describe(&error)
        );
    }
    Ok(())
}

fn scatter(args: &Args) -> Result<Summary> {
    let engine = Engine::open(&args.device)?;
    ensure!(
        !matches!(args.operation(), Operation::Arg(_)) || args.into.is_none() || args.exclude_self,
        "argmin and argmax give positions, which cannot take part as values: add --exclude-self to keep \
         the positions in --into where a bin receives nothing"
    );
    let (repeat, warm_ups) = (args.repeat as usize, engine.warm_ups() as usize);
    let progress = output::progress(repeat + warm_ups + 2).with_message("reading");
    let inputs = Inputs::read(args)?;
    let (task, mut out) = inputs.task(args)?;

    progress.inc(1);
    progress.set_message("reducing");
    let mut prepared = engine.prepare(&task)?;
    let plans = if task.planned { repeat + warm_ups } else { 0 };
    let mut plan_times = (0..plans)
        .map(|_| prepared.plan())
        .collect::<Result<Vec<_>>>()?;
    prepared.tune(args.tuning.unwrap_or_default());
    let (mut reports, mut times) = (Vec::new(), Vec::new());
    for nth in 0..repeat + warm_ups {
        match &inputs.initial {
            Some(initial) => out.as_mut::<u8>().copy_from_slice(initial.as_ref()),
            // So that the output's pages exist before the clock starts.
            None if nth == 0 => out.as_mut::<u8>().fill(0),
            None => {}
        }
        let (report, time) = prepared.run(&mut out)?;
        reports.push(report);
        times.push(time);
        progress.inc(1);
    }

    let by_item = task.problem().shape(Operation::Softmax)?;
    let report = reports[warm_ups];
    let summary = Summary {
        device: engine.name(),
        strategy: report.strategy.name(),
        median_ms: engine::median_ms(times.split_off(warm_ups)),
        plan_ms: args
            .plan
            .then(|| engine::median_ms(plan_times.split_off(warm_ups))),
        items: by_item[task.dim],
        bins: match task.bins {
            Bins::Index { count, .. } => count,
            Bins::Offsets(offsets) => offsets.shape[0] - 1,
        },
        width: (0..by_item.len())
            .filter(|&axis| axis != task.dim)
            .fold(1, |width, axis| by_item[axis].saturating_mul(width)),
        threads: report.threads,
        scratch_bytes: report.scratch_bytes,
        simd: matches!(engine, Engine::Cpu).then(omnatomic_scatter::simd),
    };

    progress.set_message("writing");
    out.dtype = inputs.stored;
    if let Some(initial) = &inputs.initial {
        out.shape.clone_from(&initial.shape);
    }
    npy::write(&args.out, &out)?.conclude();
    Ok(summary)
}
