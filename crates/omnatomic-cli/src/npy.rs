//! NumPy's `.npy` files.

use crate::array::{Array, Dtype, with_dtype};
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::Path;

/// NumPy has no bf16 of its own. `ml_dtypes`, which JAX uses, saves it as two raw bytes.
const DTYPES: [(Dtype, TypeChar); 12] = [
    (Dtype::I8, TypeChar::Int),
    (Dtype::I16, TypeChar::Int),
    (Dtype::I32, TypeChar::Int),
    (Dtype::I64, TypeChar::Int),
    (Dtype::U8, TypeChar::Uint),
    (Dtype::U16, TypeChar::Uint),
    (Dtype::U32, TypeChar::Uint),
    (Dtype::U64, TypeChar::Uint),
    (Dtype::F16, TypeChar::Float),
    (Dtype::F32, TypeChar::Float),
    (Dtype::F64, TypeChar::Float),
    (Dtype::Bf16, TypeChar::RawData),
];

/// Reads a vector or a matrix of numbers.
pub(crate) fn read(path: &Path) -> Result<Array> {
    let array = File::open(path).map_err(Into::into).and_then(read_file);
    array.with_context(|| format!("cannot read {}", path.display()))
}

fn read_file(mut file: File) -> Result<Array> {
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "it is a directory");
    let header = NpyHeader::from_reader(&mut file).context(
        "it does not start with a .npy header (for .npz or text, save one array with numpy.save)",
    )?;
    let DType::Plain(descr) = header.dtype() else {
        bail!("it holds records, not plain numbers");
    };
    let matches = |&&(dtype, kind): &&(Dtype, TypeChar)| {
        kind == descr.type_char() && dtype.size() as u64 == descr.size_field()
    };
    let Some(&(dtype, _)) = DTYPES.iter().find(matches) else {
        bail!("its dtype is {descr}, not an integer or a float of up to 64 bits");
    };
    let shape = header.shape().iter().map(|&len| usize::try_from(len));
    let shape = shape.collect::<Result<Vec<_>, _>>()?;
    ensure!(
        matches!(shape.len(), 1 | 2),
        "its shape is {shape:?}, but it must have one or two dimensions"
    );
    if metadata.is_file() {
        let present = metadata.len().saturating_sub(file.stream_position()?);
        let whole = Array::bytes_for(dtype, &shape).is_some_and(|bytes| bytes as u64 <= present);
        ensure!(
            whole,
            "it is truncated: {present} bytes of data cannot hold {shape:?} values of {dtype}"
        );
    }

    let mut array = Array::zeros(dtype, &shape)?;
    file.read_exact(array.as_mut())
        .context("its data is truncated or unreadable")?;
    if ![Endianness::of_machine(), Endianness::Irrelevant].contains(&descr.endianness()) {
        array
            .as_mut::<u8>()
            .chunks_exact_mut(dtype.size())
            .for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran && shape[0] > 1 && array.width() > 1 {
        let mut rows = Array::zeros(dtype, &shape)?;
        with_dtype!(dtype, T => transpose::transpose::<T>(array.as_ref(), rows.as_mut(), shape[0], shape[1]));
        return Ok(rows);
    }
    Ok(array)
}

/// Writes the file whole or not at all.
pub(crate) fn write(path: &Path, array: &Array) -> Result<()> {
    replace(path, |file| write_file(file, array))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn write_file(file: &mut File, array: &Array) -> Result<()> {
    let (dtype, kind) = DTYPES
        .iter()
        .find(|known| known.0 == array.dtype)
        .expect("each is listed");
    let order = if dtype.size() == 1 {
        Endianness::Irrelevant
    } else {
        Endianness::of_machine()
    };
    let descr = format!("{order}{kind}{}", dtype.size()).parse()?;
    let shape: Vec<u64> = array.shape.iter().map(|&len| len as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(DType::Plain(descr));
    header
        .shape(&shape)
        .writer(&mut *file)
        .write_header_only()?;
    Ok(file.write_all(array.as_ref())?)
}

/// Fills a file beside `path`, and then renames it.
fn replace(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // Renaming over a pipe or a device would destroy it.
        return fill(&mut File::create(path)?);
    }
    // A symbolic link stays, and its target is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().context("it has no directory")?;
    let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    fill(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
