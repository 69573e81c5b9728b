//! The files of `omnatomic scatter`, read and checked against each other.

use super::args::Args;
use crate::array::{Array, Dtype};
use crate::memory::Keep;
use crate::task::Task;
use crate::{files, index, npy};
use anyhow::{Context, Result, bail, ensure};
use omnatomic_scatter::Operation;
use std::path::{Path, PathBuf};

pub(super) struct Inputs {
    /// The index, or the offsets.
    grouping: Array,
    /// `None` for a count of the index alone.
    values: Option<Array>,
    sources: Option<Array>,
    weights: Option<Array>,
    pub(super) initial: Option<Array>,
    /// The dtype of the result.
    dtype: Dtype,
    /// The dtype in which it is saved, which differs only with --bf16.
    pub(super) stored: Dtype,
    dim: usize,
}

impl Inputs {
    pub(super) fn read(args: &Args) -> Result<Self> {
        args.destination.check_paths(args.paths())?;
        let is_bare_count = args.settings.reduce == Operation::Count && args.index.is_some();
        ensure!(
            args.values.is_some() || is_bare_count,
            "--values is needed, unless this is a count of an --index"
        );

        let keep = match args.repeat {
            1 => Keep::Anywhere,
            _ => Keep::InMemory,
        };
        let read = |path: &Option<PathBuf>| {
            path.as_deref()
                .map(|path| npy::read(path, keep))
                .transpose()
        };
        let mut values = read(&args.values)?;
        let mut weights = read(&args.weights)?;
        let mut grouping = match (&args.index, &args.offsets) {
            (Some(path), _) => index::read(path, "the index", keep)?,
            (_, Some(path)) => index::read_vector(path, "the file of offsets", keep)?,
            (None, None) => bail!("--index or --offsets is needed"),
        };
        let shape = &values.as_ref().unwrap_or(&grouping).shape;
        let dim = args.dim.checked_add(if args.dim < 0 {
            shape.len() as isize
        } else {
            0
        });
        let dim = dim
            .and_then(|dim| usize::try_from(dim).ok())
            .filter(|&dim| dim < shape.len());
        let dim = dim.with_context(|| {
            format!(
                "the values have shape {shape:?}, which has no axis {}",
                args.dim
            )
        })?;
        if dim == 0
            && let [len, 1] = grouping.shape[..]
        {
            grouping.shape = vec![len];
        }

        let saved = values.as_ref().unwrap_or(&grouping).dtype;
        for array in [&mut values, &mut weights]
            .into_iter()
            .flatten()
            .filter(|_| args.bf16)
        {
            ensure!(
                can_be_bf16(array.dtype),
                "--bf16 needs values and weights saved as 16-bit integers, not {}",
                array.dtype
            );
            array.dtype = Dtype::Bf16;
        }
        // It may be replaced, which Windows refuses for a mapped file.
        let initial = args
            .into
            .as_deref()
            .map(|path| npy::read(path, Keep::InMemory));
        let initial = initial.transpose()?;
        let default = args
            .settings
            .reduce
            .dtype(values.as_ref().unwrap_or(&grouping).dtype);
        let stored = match (&initial, default) {
            (Some(initial), _) => initial.dtype,
            (None, Dtype::Bf16) => saved,
            (None, _) => default,
        };
        let dtype = match args.bf16 && default == Dtype::Bf16 && can_be_bf16(stored) {
            true => Dtype::Bf16,
            false => stored,
        };
        let sources = args
            .source
            .as_deref()
            .map(|path| index::read_vector(path, "the source", keep));
        Ok(Self {
            grouping,
            values,
            sources: sources.transpose()?,
            weights,
            initial,
            dtype,
            stored,
            dim,
        })
    }

    /// The task, and its output, which is not yet filled.
    pub(super) fn task(&self, args: &Args) -> Result<(Task<'_>, Array)> {
        let values = self.values.as_ref().unwrap_or(&self.grouping);
        let dim = self.dim;
        if args.index.is_some()
            && self.sources.is_none()
            && let [items] = self.grouping.shape[..]
        {
            let rows = values.shape[dim];
            ensure!(
                items == rows,
                "lengths differ: the index has {items} items, but the values have {rows}"
            );
        }
        let (count, cause) = self.bins(args)?;
        if args.offsets.is_some()
            && let Some(bins) = args.bins
        {
            ensure!(
                bins == count,
                "there are offsets for {count} bins, but --bins is {bins}"
            );
        }
        let task = Task {
            operation: args.settings.reduce,
            grouping: &self.grouping,
            by_offsets: args.offsets.is_some(),
            bins: count,
            values,
            sources: self.sources.as_ref(),
            weights: self.weights.as_ref(),
            initial: self.initial.as_ref(),
            dim,
            planned: args.plan,
            options: args.options(),
            tuning: args.tuning.unwrap_or_default(),
        };
        let dtype = self.dtype;
        let shape = task.shape(task.operation)?;
        args.destination.check_result(dtype, &shape)?;
        if let Some(initial) = &self.initial {
            self.check_initial(args, initial, &shape)?;
            return Ok((task, Array::zeros(dtype, &shape)?));
        }
        // A softmax keeps two numbers for each bin, though its result has none.
        let mut by_bin = shape.clone();
        by_bin[dim] = by_bin[dim].max(count);
        args.settings.check_size(dtype, &by_bin, &cause)?;
        Ok((task, Array::zeros(dtype, &shape)?))
    }

    /// The number of bins, and what sets it.
    fn bins(&self, args: &Args) -> Result<(usize, String)> {
        let of_initial = self
            .initial
            .as_ref()
            .and_then(|initial| initial.shape.get(self.dim));
        Ok(match (args.bins, of_initial) {
            _ if args.offsets.is_some() => {
                (self.grouping.shape[0].saturating_sub(1), "--offsets".into())
            }
            (Some(bins), _) => (bins, format!("--bins {bins}")),
            (None, Some(&bins)) => (bins, "--into".into()),
            (None, None) => index::greatest(&self.grouping, args.ignore_index)?.map_or_else(
                Default::default,
                |(position, value)| {
                    let bins =
                        usize::try_from(value).map_or(usize::MAX, |value| value.saturating_add(1));
                    (bins, format!("index {value} at position {position}"))
                },
            ),
        })
    }

    fn check_initial(&self, args: &Args, initial: &Array, shape: &[usize]) -> Result<()> {
        let name = files::name(
            args.into.as_deref().unwrap_or(Path::new("-")),
            "from standard input",
        );
        let values = self.values.as_ref().unwrap_or(&self.grouping).dtype;
        let suits = args.settings.reduce.check_dtype(values, self.dtype);
        suits.with_context(|| format!("--into {name} cannot take the result"))?;
        if let (Some(bins), Some(&rows)) = (args.bins, initial.shape.get(self.dim)) {
            ensure!(
                bins == rows,
                "--into {name} has {rows} rows, but --bins is {bins}"
            );
        }
        // A vector and a column are as good as each other.
        let as_vector = |shape: &[usize]| match *shape {
            [len, 1] => vec![len],
            _ => shape.to_vec(),
        };
        let given = &initial.shape;
        ensure!(
            as_vector(given) == as_vector(shape),
            "--into {name} has shape {given:?}, but the result has {shape:?}"
        );
        Ok(())
    }
}

fn can_be_bf16(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::I16 | Dtype::U16 | Dtype::Bf16)
}
