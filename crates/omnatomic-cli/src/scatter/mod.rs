//! `omnatomic scatter`.

mod args;
mod inputs;

pub(crate) use args::Args;

use crate::{pool, progress};
use anyhow::{Result, ensure};
use inputs::Inputs;
use omnatomic_benches::timing::Method;
use omnatomic_scatter::{Device, Operation};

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
    let summary = progress::show(|| pool::run(args.settings.threads, || scatter(args)))?;
    let Summary {
        device,
        strategy,
        median_ms,
        items,
        bins,
        ..
    } = &summary;
    let plan = summary
        .plan_ms
        .map_or(String::new(), |ms| format!(", after {ms:.3} ms to plan"));
    let text = format!(
        "{items} items into {bins} bins on {device} ({strategy}) in {median_ms:.3} ms{plan}"
    );
    args.destination.report(&summary, text);
    Ok(())
}

fn scatter(args: &Args) -> Result<Summary> {
    let device = Device::open(&args.device)?;
    let is_position = matches!(args.settings.reduce, Operation::Arg(_));
    ensure!(
        !is_position || args.into.is_none() || args.exclude_self,
        "{} gives positions, which cannot take part as values: add --exclude-self to keep \
         the positions in --into where a bin receives nothing",
        args.settings.reduce
    );
    let method = Method {
        // A GPU's driver compiles each kernel when it is first used.
        warm_ups: usize::from(!device.is_cpu()),
        turns: args.repeat as usize,
    };
    let inputs = Inputs::read(args)?;
    let (task, mut out) = inputs.task(args)?;
    let by_item = task.shape(Operation::Softmax)?;
    let items = by_item[task.dim];

    progress::stage("reducing", items);
    // So that the output's pages exist before the clock starts.
    out.as_mut::<u8>().fill(0);
    // The CPU counts its own items.
    let after_run = || progress::advance(if device.is_cpu() { 0 } else { items });
    let measured = task.run(&device, &mut out, method, after_run)?;

    let report = measured.report;
    let summary = Summary {
        device: device.info().id.clone(),
        strategy: report.strategy.name(),
        median_ms: measured.ms,
        plan_ms: measured.plan_ms,
        items,
        bins: task.bins,
        width: (0..by_item.len())
            .filter(|&axis| axis != task.dim)
            .fold(1, |width, axis| by_item[axis].saturating_mul(width)),
        threads: report.threads,
        scratch_bytes: report.scratch_bytes,
        simd: device.is_cpu().then(omnatomic_scatter::simd),
    };

    let picture = args.destination.draw(&out, &[])?;
    out.dtype = inputs.stored;
    if let Some(initial) = &inputs.initial {
        out.shape.clone_from(&initial.shape);
    }
    args.destination.save(&out, picture)?;
    Ok(summary)
}
