//! A device array whose type is known only at run time, so that the engine is compiled once.

use super::array::DeviceArray;
use crate::{Dtype, Error, Index, Value};
use bytemuck::Pod;
use omnatomic_kernels::scatter::Encoding;
use omnatomic_launch::{Binding, Stream};

/// The alignment that a load or an add of four values needs.
pub(super) const VECTOR_ALIGN: usize = 16;

pub(super) struct Operand<'a> {
    /// Each but the last has `part_len` elements.
    pub(super) parts: Vec<Binding<'a>>,
    pub(super) part_len: usize,
    pub(super) len: usize,
    pub(super) encoding: Encoding,
}

impl<'a> Operand<'a> {
    pub(super) fn of_values<T: Value>(array: &'a DeviceArray<T>) -> Result<Self, Error> {
        let dtype = Dtype::of::<T>();
        Self::new(array, dtype.is_signed_integer(), dtype.fraction_bits())
    }

    pub(super) fn of_indices<I: Index>(array: &'a DeviceArray<I>) -> Result<Self, Error> {
        Self::new(array, I::with_value(-1).is_some(), 0)
    }

    fn new<T: Pod>(
        array: &'a DeviceArray<T>,
        signed: bool,
        fraction_bits: u32,
    ) -> Result<Self, Error> {
        let (mut parts, part_bytes) = (Vec::new(), array.part_len * size_of::<T>());
        for buffer in array.buffers() {
            let whole = buffer.bind();
            for start in (0..whole.bytes()).step_by(part_bytes) {
                parts.push(whole.slice(start, part_bytes.min(whole.bytes() - start))?);
            }
        }
        Ok(Self {
            parts,
            part_len: array.part_len,
            len: array.len(),
            encoding: Encoding {
                bits: 8 * size_of::<T>() as u32,
                signed: signed.into(),
                fraction_bits,
            },
        })
    }

    /// The elements in one of the parts.
    pub(super) fn len_of(&self, part: usize) -> usize {
        self.part_len.min(self.len - part * self.part_len)
    }

    pub(super) fn element_bytes(&self) -> usize {
        self.encoding.bits as usize / 8
    }

    /// Whether a kernel can take its elements four at a time. Borrowed memory may not allow that.
    pub(super) fn goes_in_fours(&self) -> bool {
        let is_aligned = |part: &Binding<'_>| part.alignment() >= VECTOR_ALIGN;
        self.part_len.is_multiple_of(4) && self.parts.iter().all(is_aligned)
    }

    /// Waits, and reads one index.
    pub(super) fn integer_at(&self, stream: &Stream, at: usize) -> Result<i128, Error> {
        let (size, mut bytes) = (self.element_bytes(), [0_u8; 16]);
        let element = self.parts[at / self.part_len].slice(at % self.part_len * size, size)?;
        stream.read(element, &mut bytes[..size])?;
        let signed = self.encoding.signed != 0;
        if signed && bytes[size - 1].cast_signed() < 0 {
            bytes[size..].fill(u8::MAX);
        }
        Ok(integer(u128::from_le_bytes(bytes), signed))
    }
}

/// The value of an index that has been extended to 128 bits, saturated for a `u128`.
pub(super) fn integer(bits: u128, signed: bool) -> i128 {
    match signed {
        true => bits.cast_signed(),
        false => bits.try_into().unwrap_or(i128::MAX),
    }
}
