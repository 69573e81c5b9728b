//! Files of integers: an index, sources or offsets.

use crate::array::{Array, Dtype};
use crate::memory::Keep;
use crate::{files, npy, progress};
use anyhow::{Context, Result, bail, ensure};
use omnatomic_scatter::Kind;
use std::path::Path;

/// Reads integers of any shape. `what` names them in a message.
pub(crate) fn read(path: &Path, what: &str, keep: Keep) -> Result<Array> {
    let array = npy::read(path, keep)?;
    // `numpy.array([])` holds floats.
    if array.shape.contains(&0) {
        return Array::zeros(Dtype::I64, &array.shape);
    }
    ensure!(
        array.dtype.is_integer(),
        "{what} {} holds {}, not integers",
        files::name(path, "from standard input"),
        array.dtype
    );
    Ok(array)
}

/// Reads a vector of integers, which may be saved as a column.
pub(crate) fn read_vector(path: &Path, what: &str, keep: Keep) -> Result<Array> {
    let mut array = read(path, what, keep)?;
    let ([len] | [len, 1]) = array.shape[..] else {
        bail!(
            "{what} {} has shape {:?}, not [n] or [n, 1]",
            files::name(path, "from standard input"),
            array.shape
        );
    };
    array.shape = vec![len];
    Ok(array)
}

/// Calls `visit` with each position and its bin. A negative index is an error, unless it is ignored.
pub(crate) fn each_bin(
    index: &Array,
    ignored: Option<i128>,
    visit: impl FnMut(usize, u64),
) -> Result<()> {
    fn scan<I: bytemuck::Pod + Into<i128>>(
        index: &Array,
        ignored: Option<i128>,
        mut visit: impl FnMut(usize, u64),
    ) -> Result<()> {
        for (position, &value) in index.as_ref::<I>().iter().enumerate() {
            let value = value.into();
            if Some(value) != ignored {
                let negative = || format!("index {value} at position {position} is negative");
                visit(position, u64::try_from(value).ok().with_context(negative)?);
            }
        }
        Ok(())
    }
    let scan = match (index.dtype.kind() == Kind::Signed, index.dtype.size()) {
        (true, 1) => scan::<i8>,
        (true, 2) => scan::<i16>,
        (true, 4) => scan::<i32>,
        (true, 8) => scan::<i64>,
        (false, 1) => scan::<u8>,
        (false, 2) => scan::<u16>,
        (false, 4) => scan::<u32>,
        (false, 8) => scan::<u64>,
        (_, size) => bail!("an index cannot have integers of {size} bytes"),
    };
    scan(index, ignored, visit)
}

/// The first position of the greatest index, and that index.
pub(crate) fn greatest(index: &Array, ignored: Option<i128>) -> Result<Option<(usize, u64)>> {
    const STEP: usize = 1 << 16;
    let mut greatest = None;
    progress::stage("finding the number of bins", index.shape.iter().product());
    each_bin(index, ignored, |position, bin| {
        if position % STEP == STEP - 1 {
            progress::advance(STEP);
        }
        if greatest.is_none_or(|(_, greatest)| bin > greatest) {
            greatest = Some((position, bin));
        }
    })?;
    Ok(greatest)
}
