//! A device array whose type is known only at run time, so that the engine is compiled once.

use super::array::part_bytes;
use crate::array::MOST_BINS;
use crate::{Dtype, Error, Kind};
use omnatomic_launch::{Binding, Buffer, Stream};
use omnatomic_scatter_kernels::{Bits, Encoding, IndexRule, IndexValue};

/// The alignment that a load or an add of four values needs.
pub(super) const VECTOR_ALIGN: usize = 16;

pub(super) const TOO_LARGE: Error = Error::Unsupported(
    "a plan on a GPU needs each array to have under 2^31 elements, and to fit in one of the device's buffers",
);

#[derive(Clone)]
pub(super) struct Operand<'a> {
    /// Each but the last has `part_len` elements.
    pub(super) parts: Vec<Binding<'a>>,
    /// All of it, if it lies in one buffer.
    whole: Option<Binding<'a>>,
    pub(super) part_len: usize,
    pub(super) len: usize,
    pub(super) encoding: Encoding,
}

impl Dtype {
    /// Of a real dtype.
    pub(super) fn encoding(self) -> Encoding {
        Encoding {
            bits: 8 * self.size() as u32,
            kind: match self.kind() {
                Kind::Bool => Encoding::BOOL,
                Kind::Signed => Encoding::SIGNED,
                Kind::Unsigned | Kind::Float | Kind::Complex => 0,
            },
            fraction_bits: self.fraction_bits(),
        }
    }
}

impl<'a> Operand<'a> {
    pub(super) fn of_words(words: &'a Buffer<u32>) -> Result<Self, Error> {
        let (whole, encoding) = (words.bind(), Dtype::U32.encoding());
        Self::new(&[whole], part_bytes(whole.device()), words.len(), encoding)
    }

    pub(super) fn new(
        buffers: &[Binding<'a>],
        part_bytes: usize,
        len: usize,
        encoding: Encoding,
    ) -> Result<Self, Error> {
        let mut parts = Vec::new();
        for whole in buffers {
            for start in (0..whole.bytes()).step_by(part_bytes) {
                parts.push(whole.slice(start, part_bytes.min(whole.bytes() - start))?);
            }
        }
        Ok(Self {
            parts,
            whole: buffers.first().copied().filter(|_| buffers.len() == 1),
            part_len: part_bytes / (encoding.bits as usize / 8),
            len,
            encoding,
        })
    }

    /// All of it, for a kernel that may read any element. `spare` stands for an empty one.
    pub(super) fn whole(&self, spare: Binding<'a>) -> Result<Binding<'a>, Error> {
        match self.whole {
            _ if self.len == 0 => Ok(spare.slice(0, 0)?),
            Some(whole) if self.len < MOST_BINS => Ok(whole),
            _ => Err(TOO_LARGE),
        }
    }

    /// Which of these indices name one of `bins` bins. An ignored one that their type cannot hold
    /// matches nothing.
    pub(super) fn rule(&self, bins: usize, ignored: Option<i128>) -> IndexRule {
        let signed = self.encoding.kind == Encoding::SIGNED;
        let value = ignored.unwrap_or_default();
        IndexRule {
            bits: self.encoding.bits,
            signed: signed.into(),
            bins: bins as u32,
            ignored: IndexValue {
                lower: Bits::wide(value as u64),
                upper: Bits::wide((value >> 64) as u64),
            },
            ignoring: (ignored.is_some() && (signed || value >= 0)).into(),
        }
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
        let signed = self.encoding.kind == Encoding::SIGNED;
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
