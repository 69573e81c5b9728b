//! The scatter workloads, beside the usual ways to write them.

use super::workloads::{Name, Workload};
use crate::array::{Array, Dtype};
use crate::engine::{self, Engine, Task};
use crate::peers::{self, Items};
use crate::{files, npy, output};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use omnatomic_scatter::{Arg, Operation, Options, Reduction};
use std::hint::black_box;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(id = "scatter")]
#[command(next_help_heading = "Scatter workloads")]
pub(super) struct Args {
    /// The workloads to run [default: all]
    #[arg(long, value_name = "W", value_delimiter = ',')]
    pub(super) workload: Vec<Name>,
    /// The items of each workload, or the most in the sweep
    #[arg(long, default_value_t = 1 << 24, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 28))]
    pub(super) items: u32,
    /// Use i64 indices, not i32
    #[arg(long)]
    i64: bool,
    /// The destination of each edge of a graph, for graph64 [default: a made-up graph]
    #[arg(long, value_name = "DST.npy")]
    graph: Option<PathBuf>,
    /// The timed runs behind each median
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) repeat: u16,
    /// Also save each workload there, as NAME.index.npy and NAME.values.npy
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Do not time the usual ways to sum on the CPU
    #[arg(long)]
    no_cpu_peers: bool,
}

/// One workload's medians.
#[derive(serde::Serialize)]
pub(super) struct Row {
    workload: String,
    items: usize,
    bins: usize,
    width: usize,
    /// That of the sum.
    strategy: &'static str,
    sum_ms: f64,
    max_ms: f64,
    argmax_ms: f64,
    /// NaN, which JSON shows as null, on a device with no 64-bit atomics.
    exact_ms: f64,
    #[serde(flatten)]
    peers: Peers,
}

/// Sums on the CPU, whatever the device.
#[derive(serde::Serialize)]
struct Peers {
    read_ms: f64,
    serial_ms: f64,
    rayon_ms: f64,
    atomic_float_ms: f64,
}

pub(super) fn measure(args: &Args, device: &str) -> Result<Vec<Row>> {
    let names = if args.workload.is_empty() {
        Name::value_variants()
    } else {
        &args.workload
    };
    engine::in_pool(None, || {
        let (engine, progress) = (Engine::open(device)?, output::progress(names.len()));
        let row = |&name: &Name| {
            progress.set_message(name.to_string());
            let row = row(args, &engine, name).with_context(|| format!("in workload {name}"));
            progress.inc(1);
            row
        };
        names.iter().map(row).collect()
    })
}

fn row(args: &Args, engine: &Engine, name: Name) -> Result<Row> {
    let (repeat, dtype) = (
        usize::from(args.repeat),
        if args.i64 { Dtype::I64 } else { Dtype::I32 },
    );
    let workload = Workload::new(name, args.items as usize, dtype, args.graph.as_deref())?;
    let Workload {
        index,
        values,
        bins,
    } = &workload;
    let shape = [&[*bins], &values.shape[1..]].concat();
    let mut expected = Array::zeros(Dtype::F32, &shape)?;
    let peer_runs = (!args.no_cpu_peers).then_some(repeat);
    let peers = match dtype {
        Dtype::I32 => time_peers::<i32>(&workload, expected.as_mut(), peer_runs),
        _ => time_peers::<i64>(&workload, expected.as_mut(), peer_runs),
    };
    let time = |operation: Operation, exact| {
        let task = Task {
            options: Options::new().exact(exact),
            ..Task::plain(operation, index, *bins, values)
        };
        let mut out = Array::zeros(operation.dtype(Dtype::F32), &shape)?;
        let measured = engine.measure(&task, &mut out, repeat)?;
        if let Operation::Reduce(Reduction::Sum) = operation {
            ensure!(
                close(out.as_ref(), expected.as_ref()),
                "the sum differs from the serial loop's"
            );
        }
        // The others have one right answer, which the CPU gives too.
        let rounds = operation == Reduction::Sum.into() && !exact;
        if !rounds && matches!(engine, Engine::Gpu(_)) {
            let mut on_cpu = Array::zeros(out.dtype, &shape)?;
            Engine::Cpu.prepare(&task)?.run(&mut on_cpu)?;
            ensure!(
                out.as_ref::<u8>() == on_cpu.as_ref::<u8>(),
                "{operation:?} differs from the CPU's"
            );
        }
        Ok(measured)
    };
    let (report, sum_ms) = time(Operation::Reduce(Reduction::Sum), false)?;
    let row = Row {
        workload: name.to_string(),
        items: index.shape[0],
        bins: *bins,
        width: values.width(),
        strategy: report.strategy.name(),
        sum_ms,
        max_ms: time(Operation::Reduce(Reduction::Max), false)?.1,
        argmax_ms: time(Operation::Arg(Arg::Max), false)?.1,
        exact_ms: match time(Operation::Reduce(Reduction::Sum), true) {
            Err(error) if engine::is_unsupported(&error) => f64::NAN,
            measured => measured?.1,
        },
        peers,
    };
    if let Some(directory) = &args.save {
        for (part, array) in [("index", index), ("values", values)] {
            let path = directory.join(format!("{name}.{part}.npy"));
            let is_input = args
                .graph
                .as_ref()
                .is_some_and(|graph| files::overwrites(&path, graph));
            ensure!(
                !is_input,
                "--save would overwrite --graph, {}",
                path.display()
            );
            npy::write(&path, array)?;
        }
    }
    Ok(row)
}

/// Leaves the serial loop's sums in `out`. With no runs to time, each time is NaN.
fn time_peers<I>(workload: &Workload, out: &mut [f32], runs: Option<usize>) -> Peers
where
    I: bytemuck::Pod + Into<i64> + Sync,
{
    let Workload { index, values, .. } = workload;
    let items = Items::<I> {
        index: index.as_ref(),
        values: values.as_ref(),
        width: values.width(),
    };
    let Some(repeat) = runs else {
        items.serial(out);
        return Peers {
            read_ms: f64::NAN,
            serial_ms: f64::NAN,
            rayon_ms: f64::NAN,
            atomic_float_ms: f64::NAN,
        };
    };
    let cells = peers::atomic_zeros(out.len());
    Peers {
        read_ms: engine::measure(repeat, || {
            _ = black_box(peers::read(index.as_ref(), values.as_ref()))
        }),
        serial_ms: engine::measure(repeat, || items.serial(out)),
        rayon_ms: engine::measure(repeat, || _ = black_box(items.fold_and_reduce(out.len()))),
        atomic_float_ms: engine::measure(repeat.min(3), || items.atomics(&cells)),
    }
}

/// Whether two sums differ by no more than rounding does, taken over all bins.
fn close(got: &[f32], expected: &[f32]) -> bool {
    let square = |x: f32| f64::from(x).powi(2);
    let error: f64 = got.iter().zip(expected).map(|(a, b)| square(a - b)).sum();
    error <= 1e-5 * expected.iter().map(|&x| square(x)).sum::<f64>()
}

pub(super) fn print(rows: &[Row], device: &str) -> Result<()> {
    output::line(format_args!(
        "Scatter, median ms. Left: f32 sums on the CPU. Right: omnatomic on {device}."
    ))?;
    output::line(
        "workload      read   serial    rayon  atomics |      sum      max   argmax    exact  sum's speed-up and strategy",
    )?;
    for row in rows {
        let Peers {
            read_ms,
            serial_ms,
            rayon_ms,
            atomic_float_ms,
        } = row.peers;
        let figure = |x: f64, unit| match x.is_nan() {
            true => "-".into(),
            false => format!("{x:.2}{unit}"),
        };
        let columns = |times: [f64; 4]| times.map(|ms| format!("{:>9}", figure(ms, ""))).concat();
        output::line(format_args!(
            "{:9}{} |{}  {:>6} {}",
            row.workload,
            columns([read_ms, serial_ms, rayon_ms, atomic_float_ms]),
            columns([row.sum_ms, row.max_ms, row.argmax_ms, row.exact_ms]),
            figure(
                serial_ms.min(rayon_ms).min(atomic_float_ms) / row.sum_ms,
                "x"
            ),
            row.strategy,
        ))?;
    }
    Ok(())
}
