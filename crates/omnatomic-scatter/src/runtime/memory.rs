//! Allocations that report a refusal, and buffers that grow on demand.

use crate::Error;
use bytemuck::{Pod, Zeroable};

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Like `vec![value; len]`, but it reports a refusal, and asks for huge pages where it spans some.
pub(crate) fn filled_vec<A: Copy>(len: usize, value: A) -> Result<Vec<A>, Error> {
    let bytes = len.saturating_mul(size_of::<A>());
    let mut vec = Vec::new();
    vec.try_reserve_exact(len)
        .map_err(|_| Error::OutOfMemory { bytes })?;
    ask_for_huge_pages(vec.spare_capacity_mut());
    vec.resize(len, value);
    Ok(vec)
}

/// Tables are used at random, so small pages cost a fault each and then a TLB miss an item.
pub(super) fn ask_for_huge_pages<A>(memory: &mut [A]) {
    let skip = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let bytes = size_of_val(memory).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is ours, and this advice changes no contents. A refusal is harmless.
        unsafe {
            libc::madvise(
                memory.as_mut_ptr().byte_add(skip).cast(),
                bytes,
                libc::MADV_HUGEPAGE,
            );
        }
    }
}

/// Like [`filled_vec`] with zeros, but the first thread to use a page pays for it.
pub(crate) fn zeroed_vec<A: Zeroable>(len: usize) -> Result<Vec<A>, Error> {
    let bytes = len.saturating_mul(size_of::<A>());
    let mut vec = bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { bytes })?;
    ask_for_huge_pages(&mut vec);
    Ok(vec)
}

/// The first `len` elements of a buffer that grows on demand.
pub(crate) fn at_least<A: Copy>(buffer: &mut Vec<A>, len: usize, filler: A) -> &mut [A] {
    if buffer.len() < len {
        buffer.resize(len, filler);
    }
    &mut buffer[..len]
}

/// Bytes that are aligned for any element or cell.
#[derive(Default)]
pub(crate) struct Buffer {
    words: Vec<u128>,
    len: usize,
}

impl Buffer {
    pub(crate) fn zeroed(len: usize) -> Result<Self, Error> {
        let words = zeroed_vec(len.div_ceil(size_of::<u128>()))?;
        Ok(Self { words, len })
    }

    /// Makes it `len` elements long, with any contents. For a thread's small buffers.
    pub(crate) fn resize<A: Pod>(&mut self, len: usize) -> &mut [A] {
        self.len = len * size_of::<A>();
        at_least(&mut self.words, self.len.div_ceil(size_of::<u128>()), 0);
        self.as_mut()
    }

    /// Like [`resize`](Self::resize), but the bytes that it lends start a cache line.
    pub(crate) fn resize_in_lines(&mut self, len: usize) -> &mut [u8] {
        const LINE: usize = 64;
        let bytes = self.resize::<u8>(len + LINE);
        let skip = bytes.as_ptr().addr().wrapping_neg() % LINE;
        &mut bytes[skip..][..len]
    }

    pub(crate) fn as_ref<A: Pod>(&self) -> &[A] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(&self.words)[..self.len])
    }

    pub(crate) fn as_mut<A: Pod>(&mut self) -> &mut [A] {
        let bytes = bytemuck::cast_slice_mut::<_, u8>(&mut self.words);
        bytemuck::cast_slice_mut(&mut bytes[..self.len])
    }
}
