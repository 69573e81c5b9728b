//! State spaces and their addresses.
//!
//! Every variable and buffer has a slot of addresses to itself, so an access that strays from one
//! meets unmapped space rather than a neighbour.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Space {
    Generic,
    Global,
    Shared,
    /// A thread's stack, and its copy of the parameters.
    Local,
    /// A module's `.global` and `.const` variables. They are read-only here.
    Constant,
}

/// What registers, stacks and shared memory hold before they are written.
pub(crate) const GARBAGE: u64 = 0xcdcd_cdcd_cdcd_cdcd;

const WINDOW_BITS: u32 = 44;
const BUFFER_BITS: u32 = 40;
/// Small enough for a shared address to fit a 32-bit register.
const VARIABLE_BITS: u32 = 20;

impl Space {
    /// Where the space starts among generic addresses; `cvta` adds or subtracts this.
    pub(crate) fn window(self) -> u64 {
        match self {
            Self::Shared => 1 << WINDOW_BITS,
            Self::Local => 2 << WINDOW_BITS,
            Self::Generic | Self::Global | Self::Constant => 0,
        }
    }

    /// The space that a generic address lies in.
    pub(crate) fn of(address: u64) -> Self {
        match address >> WINDOW_BITS {
            0 => Self::Constant,
            1 => Self::Shared,
            2 => Self::Local,
            _ => Self::Global,
        }
    }
}

/// Where the variables of one space lie in the bytes that back it.
#[derive(Default)]
pub(crate) struct Layout {
    /// The offset of each variable in its slot, and its bytes.
    variables: Vec<(u64, Range<usize>)>,
}

impl Layout {
    pub(crate) fn size(&self) -> usize {
        self.variables.last().map_or(0, |(_, bytes)| bytes.end)
    }

    /// Returns an address that has the alignment asked for and no more.
    pub(crate) fn add(&mut self, size: usize, align: usize) -> u64 {
        self.variables
            .push((align as u64, self.size()..self.size() + size));
        ((self.variables.len() as u64) << VARIABLE_BITS) + align as u64
    }

    pub(crate) fn resize_last(&mut self, size: usize) {
        if let Some((_, bytes)) = self.variables.last_mut() {
            bytes.end = bytes.start + size;
        }
    }

    pub(crate) fn find(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let (skip, bytes) = self
            .variables
            .get(((address >> VARIABLE_BITS) as usize).checked_sub(1)?)?;
        let start = bytes.start + (address % (1 << VARIABLE_BITS)).checked_sub(*skip)? as usize;
        (start + size <= bytes.end).then_some(start..start + size)
    }
}

/// The device's buffers. One that was freed is empty.
#[derive(Default)]
pub(crate) struct Global {
    buffers: Vec<Vec<u8>>,
}

impl Global {
    const FIRST: u64 = 3 << WINDOW_BITS;

    pub(crate) fn allocate(&mut self, contents: Vec<u8>) -> u64 {
        self.buffers.push(contents);
        Self::FIRST + ((self.buffers.len() as u64 - 1) << BUFFER_BITS)
    }

    pub(crate) fn release(&mut self, address: u64) -> Option<usize> {
        let (buffer, offset) = self.locate(address)?;
        (offset == 0 && !buffer.is_empty()).then(|| std::mem::take(buffer).len())
    }

    pub(crate) fn find(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (buffer, offset) = self.locate(address)?;
        buffer.get_mut(offset..offset.checked_add(size)?)
    }

    fn locate(&mut self, address: u64) -> Option<(&mut Vec<u8>, usize)> {
        let slot = address.checked_sub(Self::FIRST)? >> BUFFER_BITS;
        let offset = address % (1 << BUFFER_BITS);
        Some((self.buffers.get_mut(slot as usize)?, offset as usize))
    }
}

pub(crate) fn read(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub(crate) fn write(bytes: &mut [u8], value: u64) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
