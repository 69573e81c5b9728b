//! The scatter workloads, beside the usual ways to write them.

use crate::array::{Array, Dtype};
use crate::memory::Keep;
use crate::task::{self, Task};
use crate::{files, index, npy, output, pool};
use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use omnatomic_benches::peers::{self, Items};
use omnatomic_benches::timing::Method;
use omnatomic_benches::workloads::{Generator, LIST, Workload};
use omnatomic_scatter::{Arg, Device, Operation, Options, Reduction};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[group(id = "scatter")]
#[command(next_help_heading = "Scatter workloads")]
pub(super) struct Args {
    /// The workloads to run [default: the standard ones]
    #[arg(long, value_name = "W", value_delimiter = ',', value_parser = workloads())]
    pub(super) workload: Vec<&'static Workload>,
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

fn workloads() -> impl TypedValueParser<Value = &'static Workload> {
    let value = |each: &'static Workload| PossibleValue::new(each.name.as_str()).help(&each.about);
    PossibleValuesParser::new(LIST.indices.iter().map(value)).map(|name| {
        let named = LIST.indices.iter().find(|each| each.name == name);
        named.expect("only those are possible")
    })
}

/// One workload's medians.
#[derive(serde::Serialize)]
pub(super) struct Row {
    workload: &'static str,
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

pub(super) fn measure(args: &Args, device: &Device) -> Result<Vec<Row>> {
    let mut workloads = args.workload.clone();
    if workloads.is_empty() {
        let is_standard = |each: &&Workload| each.suites.iter().any(|suite| suite == "scatter");
        workloads.extend(LIST.indices.iter().filter(is_standard));
    }
    pool::run(None, || {
        let progress = output::steps(workloads.len());
        let row = |&workload: &&'static Workload| {
            progress(&workload.name);
            row(args, device, workload).with_context(|| format!("in workload {}", workload.name))
        };
        workloads.iter().map(row).collect()
    })
}

/// A workload's data, in memory like that of `omnatomic scatter`.
struct Arrays {
    index: Array,
    values: Array,
    bins: usize,
}

impl Arrays {
    fn new(args: &Args, workload: &Workload) -> Result<Self> {
        let mut generator = Generator::new(workload.seed);
        let items = (args.items as usize).min(workload.most_items.unwrap_or(usize::MAX));
        let (bins, bin_of) = match &args.graph {
            Some(path) if workload.is_graph => destinations(path)?,
            _ => (
                workload.bins,
                generator.index(workload.pattern, items, workload.bins)?,
            ),
        };
        let mut shape = vec![bin_of.len()];
        let index = match args.i64 {
            true => Array::collect(&shape, bin_of.into_iter().map(i64::from)),
            false => Array::collect(&shape, bin_of.into_iter().map(|bin| bin as i32)),
        }?;
        shape.extend((workload.width > 1).then_some(workload.width));
        let values = Array::collect(&shape, std::iter::repeat_with(|| generator.normal()))?;
        Ok(Self {
            index,
            values,
            bins,
        })
    }
}

/// The number of a graph's nodes, and the destination of each edge.
fn destinations(path: &Path) -> Result<(usize, Vec<u32>)> {
    let given = index::read_vector(path, "the graph", Keep::InMemory)?;
    let greatest = index::greatest(&given, None)?.filter(|greatest| greatest.1 < 1 << 22);
    let (_, greatest) = greatest.context("the graph must have an edge, and at most 2^22 nodes")?;
    let mut nodes = Vec::new();
    index::each_bin(&given, None, |_, node| nodes.push(node as u32))?;
    Ok((greatest as usize + 1, nodes))
}

fn row(args: &Args, device: &Device, workload: &'static Workload) -> Result<Row> {
    let name = &workload.name;
    let repeat = usize::from(args.repeat);
    let arrays = Arrays::new(args, workload)?;
    let Arrays {
        index,
        values,
        bins,
    } = &arrays;
    let shape = [&[*bins], &values.shape[1..]].concat();
    let mut expected = Array::zeros(Dtype::F32, &shape)?;
    let peer_runs = (!args.no_cpu_peers).then_some(repeat);
    let peers = match args.i64 {
        true => time_peers::<i64>(&arrays, expected.as_mut(), peer_runs),
        false => time_peers::<i32>(&arrays, expected.as_mut(), peer_runs),
    };
    let time = |operation: Operation, exact| {
        let task = Task {
            options: Options::new().exact(exact),
            ..Task::plain(operation, index, *bins, values)
        };
        let mut out = Array::zeros(operation.dtype(Dtype::F32), &shape)?;
        let measured = task.run(device, &mut out, Method::turns(repeat), || {})?;
        if let Operation::Reduce(Reduction::Sum) = operation {
            ensure!(
                close(out.as_ref(), expected.as_ref()),
                "the sum differs from the serial loop's"
            );
        }
        // The others have one right answer, which the CPU gives too.
        let rounds = operation == Reduction::Sum.into() && !exact;
        if !rounds && !device.is_cpu() {
            let mut on_cpu = Array::zeros(out.dtype, &shape)?;
            task.run(&Device::open("cpu")?, &mut on_cpu, Method::warm(1), || {})?;
            ensure!(
                out.as_ref::<u8>() == on_cpu.as_ref::<u8>(),
                "{operation} differs from the CPU's"
            );
        }
        Ok(measured)
    };
    let sum = time(Operation::Reduce(Reduction::Sum), false)?;
    let row = Row {
        workload: name,
        items: index.shape[0],
        bins: *bins,
        width: values.width(),
        strategy: sum.report.strategy.name(),
        sum_ms: sum.ms,
        max_ms: time(Operation::Reduce(Reduction::Max), false)?.ms,
        argmax_ms: time(Operation::Arg(Arg::Max), false)?.ms,
        exact_ms: match time(Operation::Reduce(Reduction::Sum), true) {
            Err(error) if task::is_unsupported(&error) => f64::NAN,
            measured => measured?.ms,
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
fn time_peers<I>(arrays: &Arrays, out: &mut [f32], runs: Option<usize>) -> Peers
where
    I: bytemuck::Pod + Into<i64> + Sync,
{
    let Arrays { index, values, .. } = arrays;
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
    let method = Method::turns(repeat);
    Peers {
        read_ms: method.median_ms(|| peers::read(index.as_ref(), values.as_ref())),
        serial_ms: method.median_ms(|| items.serial(out)),
        rayon_ms: method.median_ms(|| items.fold_and_reduce(out.len())),
        atomic_float_ms: Method::turns(repeat.min(3)).median_ms(|| items.atomics(&cells)),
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
