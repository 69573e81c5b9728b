//! NumPy's `.npy` files.

use crate::array::{Array, Dtype};
use crate::memory::{Keep, Memory};
use crate::{files, progress};
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

/// NumPy's letter for a dtype. It has no bf16 of its own: `ml_dtypes`, which JAX uses, saves that as raw bytes.
fn letter(dtype: Dtype) -> char {
    dtype.numpy_letter().unwrap_or(b'V').into()
}

const RECORDS: &str = "it holds records, not plain numbers";

/// A plain array's header opens two, and each byte of its length may look like one.
const MOST_BRACKETS: usize = 6;

/// Ends a header that opens too many brackets, since each one that is nested doubles the parser's time.
struct Shallow<R> {
    reader: R,
    brackets: usize,
}

impl<R: Read> Read for Shallow<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.reader.read(bytes)?;
        self.brackets += bytes[..len]
            .iter()
            .filter(|byte| b"([{".contains(byte))
            .count();
        match self.brackets <= MOST_BRACKETS {
            true => Ok(len),
            false => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// A file up to this size is read whole, which is as fast as mapping it.
const SMALL: usize = 16 << 20;
/// The bytes that are copied between two reports of progress. No number lies across two pieces.
const PIECE: usize = 1 << 20;

/// Reads an array of numbers.
pub(crate) fn read(path: &Path, keep: Keep) -> Result<Array> {
    let name = files::name(path, "standard input");
    let array = files::open(path).and_then(|file| read_from(&file, &name, keep));
    array.with_context(|| format!("cannot read {name}"))
}

fn read_from(mut file: &File, name: &str, keep: Keep) -> Result<Array> {
    progress::stage(format!("waiting for {name}"), 0);
    let mut shallow = Shallow {
        reader: file,
        brackets: 0,
    };
    let header = NpyHeader::from_reader(&mut shallow);
    ensure!(shallow.brackets <= MOST_BRACKETS, RECORDS);
    let header = header.context(
        "it does not start with a .npy header (for .npz or text, save one array with numpy.save)",
    )?;
    let DType::Plain(descr) = header.dtype() else {
        bail!(RECORDS);
    };
    let matches = |&&dtype: &&Dtype| {
        descr.type_char().to_str().starts_with(letter(dtype))
            && dtype.size() as u64 == descr.size_field()
    };
    let Some(&dtype) = Dtype::ALL.iter().find(matches) else {
        bail!(
            "it holds {}: save integers, floats of up to 64 bits, complex numbers or bool",
            in_words(&descr)
        );
    };
    let shape = header.shape().iter().map(|&len| usize::try_from(len));
    let shape = shape.collect::<Result<Vec<_>, _>>()?;
    let len = Array::bytes_for(dtype, &shape).unwrap_or(usize::MAX);
    let is_swapped =
        ![Endianness::of_machine(), Endianness::Irrelevant].contains(&descr.endianness());
    let mut lent = None;
    if let Some(metadata) = file.metadata().ok().filter(Metadata::is_file) {
        let start = file.stream_position()?;
        let present = metadata.len().saturating_sub(start);
        ensure!(
            len as u64 <= present,
            "it is truncated: {present} bytes of data cannot hold {shape:?} values of {dtype}"
        );
        if keep == Keep::Anywhere && len > SMALL && !is_swapped {
            lent = Memory::of_file(file, start, len);
        }
    }
    let memory = match lent {
        Some(memory) => memory,
        None => {
            progress::stage(format!("reading {name}"), len);
            let parts = if descr.type_char() == TypeChar::Complex {
                2
            } else {
                1
            };
            let memory = Memory::for_copy(len, keep);
            let mut memory =
                memory.with_context(|| format!("cannot allocate {shape:?} values of {dtype}"))?;
            copy(
                file,
                memory.as_mut(),
                is_swapped.then_some(dtype.size() / parts),
            )?;
            memory
        }
    };
    let array = Array::new(dtype, &shape, memory);
    match header.order() {
        Order::C => Ok(array),
        Order::Fortran => {
            progress::stage(format!("transposing {name}"), 0);
            to_row_major(array, keep)
        }
    }
}

/// `swapped` is the size of the numbers, if their bytes are to be reversed.
fn copy(mut file: &File, bytes: &mut [u8], swapped: Option<usize>) -> Result<()> {
    for piece in bytes.chunks_mut(PIECE) {
        file.read_exact(piece)
            .context("its data is truncated or unreadable")?;
        if let Some(size) = swapped {
            piece.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        progress::advance(piece.len());
    }
    Ok(())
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
fn to_row_major(mut array: Array, keep: Keep) -> Result<Array> {
    fn transpose_each<const SIZE: usize>(from: &Array, to: &mut Array, len: usize, rest: usize) {
        let from = from.as_ref::<u8>().as_chunks::<SIZE>().0;
        let to = to.as_mut::<u8>().as_chunks_mut().0;
        for (from, to) in from.chunks(len * rest).zip(to.chunks_mut(len * rest)) {
            transpose::transpose(from, to, len, rest);
        }
    }
    let mut rest = array.as_ref::<u8>().len() / array.dtype.size();
    for len in array.shape.clone() {
        rest /= len.max(1);
        if len > 1 && rest > 1 {
            let memory = Memory::for_copy(array.as_ref::<u8>().len(), keep)?;
            let mut moved = Array::new(array.dtype, &array.shape, memory);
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
pub(crate) fn write(path: &Path, array: &Array) -> Result<()> {
    files::replace(&[(path, &|file| write_to(file, array))]).map(drop)
}

pub(crate) fn write_to(file: &mut dyn Write, array: &Array) -> Result<()> {
    let dtype = array.dtype;
    let order = if dtype.size() == 1 {
        Endianness::Irrelevant
    } else {
        Endianness::of_machine()
    };
    let descr = format!("{order}{}{}", letter(dtype), dtype.size()).parse()?;
    let shape: Vec<u64> = array.shape.iter().map(|&len| len as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(DType::Plain(descr));
    header
        .shape(&shape)
        .writer(&mut *file)
        .write_header_only()?;
    for piece in array.as_ref().chunks(PIECE) {
        file.write_all(piece)?;
        progress::advance(piece.len());
    }
    Ok(())
}
