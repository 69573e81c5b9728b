//! What kernels leave on the device for the host to ask for: errors, and the strategy.

use super::operand::{Operand, integer};
use super::workspace::Workspace;
use crate::{Dtype, Error};
use omnatomic_launch::{Binding, Buffer, Stream};
use omnatomic_scatter_kernels::record;

#[derive(Debug)]
pub(super) struct Record(Buffer<u32>);

/// A record's words, on the host.
pub(super) struct Findings([u32; record::WORDS]);

impl Record {
    pub(super) fn new(stream: &Stream, workspace: &Workspace) -> Result<Self, Error> {
        Ok(Self(workspace.zeroed(stream, record::WORDS)?))
    }

    pub(super) fn bind(&self) -> Binding<'_> {
        self.0.bind()
    }

    pub(super) fn clear(&self, stream: &Stream) -> Result<(), Error> {
        Ok(stream.fill(self.bind(), 0)?)
    }

    /// Waits for the stream.
    pub(super) fn read(&self, stream: &Stream) -> Result<Findings, Error> {
        Findings::read(stream, self.bind())
    }
}

impl Findings {
    /// Waits for the stream.
    pub(super) fn read(stream: &Stream, record: Binding<'_>) -> Result<Self, Error> {
        let mut words = [0; record::WORDS];
        stream.read(record, &mut words)?;
        Ok(Self(words))
    }

    /// A result that did not fit its output is an error.
    pub(super) fn check_overflow(&self) -> Result<(), Error> {
        let is_named = |dtype: &Dtype| dtype.encoding().code() == self.0[record::OVERFLOW];
        let named = Dtype::ALL.iter().copied().find(is_named);
        named.map_or(Ok(()), |dtype| Err(Error::Overflow { dtype }))
    }

    pub(super) fn first_bad_position(&self) -> Option<usize> {
        let complement = self.0[record::FIRST];
        (complement != 0).then_some(!complement as usize)
    }

    /// The one that a kernel described. It needs no second look at the index, which may be gone.
    pub(super) fn any_bad_index(&self) -> Option<Error> {
        let words = self.0[record::VALUE..][..4].iter();
        let bits = words.rfold(0, |high, &low| high << 32 | u128::from(low));
        (self.0[record::TAKEN] != 0).then(|| Error::IndexOutOfRange {
            position: self.0[record::POSITION] as usize,
            value: integer(bits, self.0[record::SIGNED] != 0),
            bins: self.0[record::BINS] as usize,
        })
    }

    pub(super) fn longest_bin(&self) -> usize {
        self.0[record::LONGEST] as usize
    }

    /// The first of `index` that named none of `bins` bins is an error.
    pub(super) fn check(
        &self,
        stream: &Stream,
        index: &Operand<'_>,
        bins: usize,
    ) -> Result<(), Error> {
        self.first_bad_position().map_or(Ok(()), |position| {
            let value = index.integer_at(stream, position)?;
            Err(Error::IndexOutOfRange {
                position,
                value,
                bins,
            })
        })
    }

    /// What the survey chose, or 0 if there was none.
    pub(super) fn choice(&self) -> u32 {
        self.0[record::CHOICE]
    }
}
