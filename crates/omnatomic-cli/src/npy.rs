//! NumPy's `.npy` files.

use crate::array::{Array, Dtype};
use crate::files;
use crate::interrupts::Hold;
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};
use std::io::{Read, Write};
use std::path::Path;

/// NumPy has no bf16 of its own. `ml_dtypes`, which JAX uses, saves it as two raw bytes.
const DTYPES: [(Dtype, TypeChar); 15] = [
    (Dtype::Bool, TypeChar::Bool),
    (Dtype::Complex64, TypeChar::Complex),
    (Dtype::Complex128, TypeChar::Complex),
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

/// Reads an array of numbers.
pub(crate) fn read(path: &Path) -> Result<Array> {
    let array = files::open(path).and_then(|(reader, len)| read_from(reader, len));
    array.with_context(|| format!("cannot read {}", files::name(path, "standard input")))
}

/// `len` is the length of the whole file, if that is known.
fn read_from(reader: impl Read, len: Option<u64>) -> Result<Array> {
    let mut reader = reader.take(u64::MAX);
    let header = NpyHeader::from_reader(&mut reader).context(
        "it does not start with a .npy header (for .npz or text, save one array with numpy.save)",
    )?;
    let DType::Plain(descr) = header.dtype() else {
        bail!("it holds records, not plain numbers");
    };
    let matches = |&&(dtype, kind): &&(Dtype, TypeChar)| {
        kind == descr.type_char() && dtype.size() as u64 == descr.size_field()
    };
    let Some(&(dtype, _)) = DTYPES.iter().find(matches) else {
        bail!(
            "it holds {}: save integers, floats of up to 64 bits, complex numbers or bool",
            in_words(&descr)
        );
    };
    let shape = header.shape().iter().map(|&len| usize::try_from(len));
    let shape = shape.collect::<Result<Vec<_>, _>>()?;
    if let Some(len) = len {
        let present = len.saturating_sub(u64::MAX - reader.limit());
        let whole = Array::bytes_for(dtype, &shape).is_some_and(|bytes| bytes as u64 <= present);
        ensure!(
            whole,
            "it is truncated: {present} bytes of data cannot hold {shape:?} values of {dtype}"
        );
    }

    let mut array = Array::zeros(dtype, &shape)?;
    reader
        .read_exact(array.as_mut())
        .context("its data is truncated or unreadable")?;
    if ![Endianness::of_machine(), Endianness::Irrelevant].contains(&descr.endianness()) {
        let parts = if descr.type_char() == TypeChar::Complex {
            2
        } else {
            1
        };
        let numbers = array.as_mut::<u8>().chunks_exact_mut(dtype.size() / parts);
        numbers.for_each(<[u8]>::reverse);
    }
    match header.order() {
        Order::C => Ok(array),
        Order::Fortran => to_row_major(array),
    }
}

fn in_words(descr: &TypeStr) -> String {
    let bits = 8 * descr.size_field();
    match descr.type_char() {
        TypeChar::Float => format!("floats of {bits} bits"),
        TypeChar::Complex => format!("complex numbers of {bits} bits"),
        TypeChar::ByteStr | TypeChar::UnicodeStr => "text".into(),
        TypeChar::DateTime | TypeChar::TimeDelta => "dates or times".into(),
        TypeChar::Object => "Python objects".into(),
        _ => format!("raw elements of {bits} bits"),
    }
}

/// Brings each axis in turn from the inside of the column-major elements to the outside.
fn to_row_major(mut array: Array) -> Result<Array> {
    fn transpose_each<const SIZE: usize>(from: &Array, to: &mut Array, len: usize, rest: usize) {
        let (from, to) = (
            from.as_ref::<u8>().as_chunks::<SIZE>().0,
            to.as_mut::<u8>().as_chunks_mut().0,
        );
        for (from, to) in from.chunks(len * rest).zip(to.chunks_mut(len * rest)) {
            transpose::transpose(from, to, len, rest);
        }
    }
    let mut rest = array.as_ref::<u8>().len() / array.dtype.size();
    for len in array.shape.clone() {
        rest /= len.max(1);
        if len > 1 && rest > 1 {
            let mut moved = Array::zeros(array.dtype, &array.shape)?;
            match array.dtype.size() {
                1 => transpose_each::<1>(&array, &mut moved, len, rest),
                2 => transpose_each::<2>(&array, &mut moved, len, rest),
                4 => transpose_each::<4>(&array, &mut moved, len, rest),
                8 => transpose_each::<8>(&array, &mut moved, len, rest),
                _ => transpose_each::<16>(&array, &mut moved, len, rest),
            }
            array = moved;
        }
    }
    Ok(array)
}

/// Writes the file whole or not at all.
pub(crate) fn write(path: &Path, array: &Array) -> Result<Hold> {
    files::replace(path, |file| write_to(file, array))
}

fn write_to(file: &mut dyn Write, array: &Array) -> Result<()> {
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
