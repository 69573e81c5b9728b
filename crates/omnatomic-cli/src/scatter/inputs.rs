//! The files of `omnatomic scatter`, read and checked against each other.

use super::Args;
use crate::array::{Array, Dtype, with_integer};
use crate::engine::{Bins, Task};
use crate::{files, npy};
use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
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
        check_paths(args)?;
        let is_bare_count = args.operation() == Operation::Count && args.index.is_some();
        ensure!(
            args.values.is_some() || is_bare_count,
            "--values is needed, unless this is a count of an --index"
        );

        let read = |path: &Option<PathBuf>| path.as_deref().map(npy::read).transpose();
        let (mut values, mut weights) = (read(&args.values)?, read(&args.weights)?);
        let mut grouping = match (&args.index, &args.offsets) {
            (Some(path), _) => read_integers(path, "the index")?,
            (_, Some(path)) => read_index(path, "the file of offsets")?,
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
        if let (0, &[len, 1]) = (dim, &grouping.shape[..]) {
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
        let initial = read(&args.into)?;
        let default = args
            .operation()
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
            .map(|path| read_index(path, "the source"));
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
        let (values, dim) = (self.values.as_ref().unwrap_or(&self.grouping), self.dim);
        if let (Some(_), &[items], None) = (&args.index, &self.grouping.shape[..], &self.sources) {
            let rows = values.shape[dim];
            ensure!(
                items == rows,
                "lengths differ: the index has {items} items, but the values have {rows}"
            );
        }
        let (count, cause) = self.bins(args)?;
        if let (Some(bins), true) = (args.bins, args.offsets.is_some()) {
            ensure!(
                bins == count,
                "there are offsets for {count} bins, but --bins is {bins}"
            );
        }
        let task = Task {
            operation: args.operation(),
            bins: match args.index {
                Some(_) => Bins::Index {
                    index: &self.grouping,
                    count,
                },
                None => Bins::Offsets(&self.grouping),
            },
            values,
            sources: self.sources.as_ref(),
            weights: self.weights.as_ref(),
            dim,
            planned: args.plan,
            options: args.options(),
        };
        let dtype = self.dtype;
        let shape = task.problem().shape(task.operation)?;
        if let Some(initial) = &self.initial {
            self.check_initial(args, initial, &shape)?;
            return Ok((task, Array::zeros(dtype, &shape)?));
        }
        // A softmax keeps two numbers for each bin, though its result has none.
        let mut by_bin = shape.clone();
        by_bin[dim] = by_bin[dim].max(count);
        let bytes = Array::bytes_for(dtype, &by_bin).map_or(u64::MAX, |bytes| bytes as u64);
        let (needed, limit) = (ByteSize(bytes), args.output_limit);
        ensure!(
            needed <= limit,
            "{cause} implies a result of {needed} or more, over the memory limit of {limit} (--output-limit)"
        );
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
            (None, None) => greatest(&self.grouping, args.ignore_index)?.map_or_else(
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
        let suits = args.operation().check_dtype(values, self.dtype);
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

fn check_paths(args: &Args) -> Result<()> {
    let inputs = [
        ("--index", &args.index),
        ("--offsets", &args.offsets),
        ("--values", &args.values),
        ("--source", &args.source),
        ("--weights", &args.weights),
        ("--into", &args.into),
    ];
    let mut piped = 0;
    for (flag, path) in inputs {
        let Some(path) = path else { continue };
        piped += usize::from(files::is_dash(path));
        // Standard output is written in place, so it cannot update a file whole or not at all.
        let is_update = flag == "--into" && !files::is_standard_output(&args.out);
        ensure!(
            is_update || !files::overwrites(&args.out, path),
            "--out {} is the same file as {flag} {}, which would be lost",
            args.out.display(),
            path.display()
        );
    }
    ensure!(piped <= 1, "only one file can come from standard input");
    Ok(())
}

fn read_integers(path: &Path, what: &str) -> Result<Array> {
    let (array, name) = (npy::read(path)?, files::name(path, "from standard input"));
    // `numpy.array([])` holds floats.
    if array.shape.contains(&0) {
        return Array::zeros(Dtype::I64, &array.shape);
    }
    ensure!(
        array.dtype.is_integer(),
        "{what} {name} holds {}, not integers",
        array.dtype
    );
    Ok(array)
}

/// Reads a vector of integers, which may be saved as a column. `what` names it in a message.
pub(crate) fn read_index(path: &Path, what: &str) -> Result<Array> {
    let (mut array, name) = (
        read_integers(path, what)?,
        files::name(path, "from standard input"),
    );
    let ([len] | [len, 1]) = array.shape[..] else {
        bail!(
            "{what} {name} has shape {:?}, not [n] or [n, 1]",
            array.shape
        );
    };
    array.shape = vec![len];
    Ok(array)
}

/// The first position of the greatest index, and that index. A negative one is an error, unless it is ignored.
pub(crate) fn greatest(index: &Array, ignored: Option<i128>) -> Result<Option<(usize, u64)>> {
    fn scan<I: Copy + Into<i128>>(
        index: &[I],
        ignored: Option<i128>,
    ) -> Result<Option<(usize, u64)>> {
        let mut greatest = None;
        for (position, &value) in index.iter().enumerate() {
            let value = value.into();
            if Some(value) == ignored {
                continue;
            }
            let bin = u64::try_from(value)
                .ok()
                .with_context(|| format!("index {value} at position {position} is negative"))?;
            if greatest.is_none_or(|(_, greatest)| bin > greatest) {
                greatest = Some((position, bin));
            }
        }
        Ok(greatest)
    }
    with_integer!(index.dtype, I => scan::<I>(index.as_ref(), ignored), unreachable!("an index holds integers"))
}
