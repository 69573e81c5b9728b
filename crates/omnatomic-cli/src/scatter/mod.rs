//! `omnatomic scatter`.

mod args;

pub(crate) use args::Args;

use crate::array::{Array, Dtype, with_integer};
use crate::engine::{self, Engine, Operation, Task};
use crate::{npy, output};
use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use std::path::Path;

#[derive(serde::Serialize)]
struct Summary {
    device: String,
    strategy: &'static str,
    median_ms: f64,
    items: usize,
    bins: usize,
    width: usize,
    threads: usize,
    scratch_bytes: usize,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let summary = engine::in_pool(args.threads, || scatter(args))?;
    if args.json {
        return output::json(&summary);
    }
    let Summary {
        device,
        strategy,
        median_ms,
        items,
        bins,
        ..
    } = summary;
    output::line(format_args!(
        "{items} items into {bins} bins on {device} ({strategy}) in {median_ms:.3} ms"
    ))
}

fn scatter(args: &Args) -> Result<Summary> {
    let (engine, operation) = (Engine::open(&args.device)?, args.operation());
    ensure!(
        matches!(operation, Operation::Reduce(_)) || args.into.is_none() || args.exclude_self,
        "argmin and argmax give positions, which cannot take part as values: add --exclude-self to keep \
         the positions in --into where a bin receives nothing"
    );
    let progress = output::progress(args.repeat as usize + engine.warm_ups() as usize + 2)
        .with_message("reading");
    let index = read_index(&args.index)?;
    let mut values = npy::read(&args.values)?;
    let (items, rows, stored) = (index.shape[0], values.shape[0], values.dtype);
    ensure!(
        items == rows,
        "lengths differ: the index has {items} items, but the values have {rows}"
    );
    ensure!(
        values.width() > 0,
        "the values have shape {:?}: a row needs a column",
        values.shape
    );
    if args.bf16 {
        let fits = matches!(stored, Dtype::I16 | Dtype::U16 | Dtype::Bf16);
        ensure!(
            fits,
            "--bf16 needs values saved as 16-bit integers, not {stored}"
        );
        values.dtype = Dtype::Bf16;
    }
    let stored = operation.output_dtype(stored);
    let initial = args
        .into
        .as_deref()
        .map(|path| read_initial(path, args, &values, stored));
    let initial = initial.transpose()?;
    let shape = output_shape(args, &index, &values, initial.as_ref())?;
    let mut out = Array::zeros(stored, &shape)?;

    progress.inc(1);
    progress.set_message("reducing");
    let task = Task {
        operation,
        index: &index,
        values: &values,
        options: args.options(),
    };
    let mut runs = Vec::new();
    for _ in 0..args.repeat.saturating_add(engine.warm_ups()) {
        // Either way the output's pages exist before the clock starts.
        match &initial {
            Some(initial) => out.as_mut::<u8>().copy_from_slice(initial.as_ref()),
            None => out.as_mut::<u8>().fill(0),
        }
        runs.push(engine.run(&task, &mut out)?);
        progress.inc(1);
    }

    let runs = &runs[engine.warm_ups() as usize..];

    progress.set_message("writing");
    npy::write(&args.out, &out)?;
    let report = runs[0].0;
    Ok(Summary {
        device: engine.name(),
        strategy: report.strategy.name(),
        median_ms: engine::median_ms(runs.iter().map(|run| run.1).collect()),
        items,
        bins: shape[0],
        width: values.width(),
        threads: report.threads,
        scratch_bytes: report.scratch_bytes,
    })
}

pub(crate) fn read_index(path: &Path) -> Result<Array> {
    let (mut index, name) = (npy::read(path)?, path.display());
    ensure!(
        index.width() == 1,
        "the index {name} has shape {:?}, not [n] or [n, 1]",
        index.shape
    );
    // `numpy.array([])` holds floats.
    if index.shape[0] == 0 {
        index.dtype = Dtype::I64;
    }
    ensure!(
        index.dtype.is_integer(),
        "the index {name} holds {}, not integers",
        index.dtype
    );
    Ok(index)
}

fn read_initial(path: &Path, args: &Args, values: &Array, dtype: Dtype) -> Result<Array> {
    let (initial, name) = (npy::read(path)?, path.display());
    let (rows, width) = (initial.shape[0], values.width());
    ensure!(
        initial.dtype == dtype,
        "--into {name} holds {}, but the result is {dtype}",
        initial.dtype
    );
    ensure!(
        initial.width() == width,
        "--into {name} has shape {:?}, but the values have rows of {width}",
        initial.shape
    );
    let bins = args.bins.unwrap_or(rows);
    ensure!(
        bins == rows,
        "--into {name} has {rows} rows, but --bins is {bins}"
    );
    Ok(initial)
}

/// The first position of the greatest index, and that index. A negative one is an error.
pub(crate) fn greatest(index: &Array) -> Result<Option<(usize, u64)>> {
    fn scan<I: Copy + Into<i128>>(index: &[I]) -> Result<Option<(usize, u64)>> {
        let mut greatest = None;
        for (position, &value) in index.iter().enumerate() {
            let value = value.into();
            let bin = u64::try_from(value)
                .ok()
                .with_context(|| format!("index {value} at position {position} is negative"))?;
            if greatest.is_none_or(|(_, greatest)| bin > greatest) {
                greatest = Some((position, bin));
            }
        }
        Ok(greatest)
    }
    with_integer!(index.dtype, I => scan::<I>(index.as_ref()), unreachable!("an index holds integers"))
}

fn output_shape(
    args: &Args,
    index: &Array,
    values: &Array,
    initial: Option<&Array>,
) -> Result<Vec<usize>> {
    if let Some(initial) = initial {
        return Ok(initial.shape.clone());
    }
    let (bins, cause) = match args.bins {
        Some(bins) => (bins as u128, format!("--bins {bins}")),
        None => greatest(index)?.map_or_else(Default::default, |(position, value)| {
            (
                u128::from(value) + 1,
                format!("index {value} at position {position}"),
            )
        }),
    };
    let size = args.operation().output_dtype(values.dtype).size();
    let bytes = bins
        .saturating_mul(values.width() as u128)
        .saturating_mul(size as u128);
    let (needed, limit) = (
        ByteSize(bytes.try_into().unwrap_or(u64::MAX)),
        args.output_limit,
    );
    ensure!(
        needed <= limit,
        "{cause} implies a result of {needed} or more, over the memory limit of {limit} (--output-limit)"
    );
    Ok([&[usize::try_from(bins)?], &values.shape[1..]].concat())
}
