//! `omnatomic histogram`.

use crate::array::Array;
use crate::destination::Destination;
use crate::memory::Keep;
use crate::settings::Settings;
use crate::{files, npy, pool, progress};
use anyhow::{Context, Result, bail, ensure};
use omnatomic_benches::timing::timed;
use omnatomic_scatter::{Axis, Dtype, Histogram, Scatter, View};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  omnatomic histogram --sample x.npy --bins 100 --out counts.npy --png counts.png
  omnatomic histogram --sample xy.npy --bins 400,300 --range 0:4,-1:2 --weights w.npy --png mass.png --log
  omnatomic histogram --sample x.npy --sample y.npy --bins 500,edges.npy --values z.npy --reduce max --fill nan --out top.npy";

/// Count the items in each bin of a grid, or reduce their values, with numpy.histogramdd's bins
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The items' coordinates: [n] for one axis, or [n, axes]. Give it again for further axes
    #[arg(long, value_name = "X.npy", required = true)]
    sample: Vec<PathBuf>,
    /// A number of bins, or a .npy file of edges: one for all axes, or one for each
    #[arg(long, default_value = "10", value_name = "N|E.npy", value_delimiter = ',', value_parser = Cuts::parse)]
    bins: Vec<Cuts>,
    /// What a number of bins covers: one for all axes, or one for each. auto is from the least coordinate to the greatest
    #[arg(long, default_value = "auto", value_name = "LOW:HIGH", value_delimiter = ',', allow_hyphen_values = true, value_parser = Ends::parse)]
    range: Vec<Ends>,
    /// What is reduced, with the items along the first axis. With neither values nor weights, the items are counted
    #[arg(long, value_name = "V.npy")]
    values: Option<PathBuf>,
    /// With no values, these are summed. With values, they scale those of a sum
    #[arg(long, value_name = "W.npy")]
    weights: Option<PathBuf>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone)]
enum Cuts<E = PathBuf> {
    Count(usize),
    Edges(E),
}

impl Cuts {
    fn parse(text: &str) -> Result<Self, &'static str> {
        match text.parse() {
            Ok(count @ 1..) => Ok(Self::Count(count)),
            _ if text.is_empty() || text.parse::<f64>().is_ok() => {
                Err("expected a whole number of at least 1, or a file of edges")
            }
            _ => Ok(Self::Edges(text.into())),
        }
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::Count(_) => None,
            Self::Edges(path) => Some(path),
        }
    }

    fn read(&self) -> Result<Cuts<Array>> {
        Ok(match self {
            Self::Count(count) => Cuts::Count(*count),
            Self::Edges(path) => Cuts::Edges(read(path)?),
        })
    }
}

/// `None` for `auto`.
#[derive(Clone, Copy)]
struct Ends(Option<(f64, f64)>);

impl Ends {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let ends = text.split_once(':');
        match ends.and_then(|(low, high)| low.parse().ok().zip(high.parse().ok())) {
            None if text != "auto" => Err("expected two numbers, as in -1:2.5, or auto"),
            ends => Ok(Self(ends)),
        }
    }
}

#[derive(serde::Serialize)]
struct Summary {
    items: usize,
    bins: Vec<usize>,
    /// The first and the last edge of each axis.
    ranges: Vec<[f64; 2]>,
    ms: f64,
    strategy: &'static str,
    threads: usize,
    scratch_bytes: usize,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let summary = progress::show(|| pool::run(args.settings.threads, || histogram(args)))?;
    let bins = Vec::from_iter(summary.bins.iter().map(usize::to_string)).join(" x ");
    let range = |[low, high]: &[f64; 2]| format!("{low:?}:{high:?}");
    let ranges = Vec::from_iter(summary.ranges.iter().map(range)).join(",");
    let Summary { items, ms, .. } = summary;
    let text = format!("{items} items into {bins} bins over {ranges} in {ms:.3} ms");
    args.destination.report(&summary, text);
    Ok(())
}

fn histogram(args: &Args) -> Result<Summary> {
    let Args {
        destination,
        settings,
        ..
    } = args;
    destination.check_paths(args.paths())?;
    let samples = args.sample.iter().map(|path| read(path));
    let samples = samples.collect::<Result<Vec<_>>>()?;
    let cuts = args
        .bins
        .iter()
        .map(Cuts::read)
        .collect::<Result<Vec<_>>>()?;
    let values = args.values.as_deref().map(read).transpose()?;
    let weights = args.weights.as_deref().map(read).transpose()?;

    let mut columns = Vec::new();
    for (sample, path) in samples.iter().zip(&args.sample) {
        let name = || format!("--sample {}", files::name(path, "from standard input"));
        columns.extend(columns_of(sample).with_context(name)?);
    }
    let cuts = for_each_axis("--bins", &cuts, columns.len())?;
    let ranges = for_each_axis("--range", &args.range, columns.len())?;
    // Edges take memory too, so the least that a result could take is checked before they are made.
    let counts = cuts.clone().map(|cuts| match cuts {
        Cuts::Count(count) => *count,
        Cuts::Edges(edges) => edges.shape.first().map_or(0, |len| len.saturating_sub(1)),
    });
    let bins = Vec::from_iter(counts);
    let reduced = values.as_ref().or(weights.as_ref());
    let dtype = settings
        .reduce
        .dtype(reduced.map_or(Dtype::I64, |array| array.dtype));
    let row = values.iter().flat_map(|values| values.shape.iter().skip(1));
    let shape = Vec::from_iter(bins.iter().chain(row).copied());
    settings.check_size(dtype, &shape, "--bins")?;
    destination.check_result(dtype, &shape)?;

    let axes = columns.into_iter().zip(cuts).zip(ranges);
    let axes = Vec::from_iter(axes.map(|((column, cuts), range)| match (cuts, range.0) {
        (Cuts::Edges(edges), _) => Axis::edges(column, edges.view()),
        (Cuts::Count(count), Some((low, high))) => Axis::even(column, *count, low..=high),
        (Cuts::Count(count), None) => Axis::spanning(column, *count),
    }));
    let items = samples[0].shape[0];
    progress::stage("finding the range", items);
    let mut histogram = Histogram::new(&axes)?;
    if let Some(values) = &values {
        histogram = histogram.values(values.view());
    }
    if let Some(weights) = &weights {
        histogram = histogram.weights(weights.view());
    }

    progress::stage("reducing", items);
    let mut out = Array::zeros(histogram.dtype(settings.reduce)?, &shape)?;
    let outputs = &mut [(settings.reduce, out.view_mut())];
    let (report, ms) = timed(|| Scatter::new().histogram(&histogram, outputs, &settings.options()));
    let report = report?;

    let edges = Vec::from_iter((0..axes.len()).map(|axis| histogram.edges(axis)));
    destination.save(&out, destination.draw(&out, &edges)?)?;
    Ok(Summary {
        items,
        bins,
        ranges: Vec::from_iter(edges.iter().map(|all| [all[0], all[all.len() - 1]])),
        ms,
        strategy: report.strategy.name(),
        threads: report.threads,
        scratch_bytes: report.scratch_bytes,
    })
}

impl Args {
    /// Each input, after its flag.
    fn paths(&self) -> impl Iterator<Item = (&str, &Path)> {
        let samples = self.sample.iter().map(|path| ("--sample", &**path));
        let edges = self.bins.iter().filter_map(Cuts::path);
        samples
            .chain(edges.map(|path| ("--bins", path)))
            .chain(self.values.as_deref().map(|path| ("--values", path)))
            .chain(self.weights.as_deref().map(|path| ("--weights", path)))
    }
}

fn read(path: &Path) -> Result<Array> {
    npy::read(path, Keep::Anywhere)
}

fn columns_of(sample: &Array) -> Result<Vec<View<'_>>> {
    /// NumPy's limit. More are surely items that were saved along the wrong axis.
    const MOST_AXES: usize = 64;
    match sample.shape[..] {
        [_] => Ok(vec![sample.view()]),
        [_, axes @ 1..=MOST_AXES] => Ok(Vec::from_iter((0..axes).map(|nth| sample.column(nth)))),
        ref shape => {
            bail!("it has shape {shape:?}, not [n] or [n, axes] with 1 to {MOST_AXES} axes")
        }
    }
}

fn for_each_axis<'a, T>(
    flag: &str,
    given: &'a [T],
    axes: usize,
) -> Result<impl Iterator<Item = &'a T> + Clone + use<'a, T>> {
    let count = given.len();
    ensure!(
        count == 1 || count == axes,
        "{flag} has {count} entries: expected one, or one for each of {axes} axes"
    );
    Ok(given.iter().cycle().take(axes))
}
