//! Cuts the input and the output into pieces that each lie in one buffer.

use omnatomic_kernels::scatter::{Segment, Window};

/// A segment, and the parts of the index and the values that hold it.
pub(super) struct Source {
    pub(super) index_part: usize,
    pub(super) value_part: usize,
    pub(super) segment: Segment,
}

/// Covers `items` rows of `width`, whose indices and values lie in parts of the given lengths.
/// Each segment has at most as many values as `most` then returns.
pub(super) fn sources(
    items: usize,
    width: usize,
    index_part: usize,
    value_part: usize,
    most: impl Fn() -> usize,
) -> impl Iterator<Item = Source> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let item = start / width;
        let last_item = items.min((item / index_part + 1) * index_part);
        let len = (last_item * width - start)
            .min(value_part - start % value_part)
            .min(most());
        let source = Source {
            index_part: item / index_part,
            value_part: start / value_part,
            segment: Segment {
                len: len as u32,
                first_value: (start % value_part) as u32,
                first_index: (item % index_part) as u32,
                first_column: (start % width) as u32,
                first_position: item as u32,
            },
        };
        start += len;
        (len > 0).then_some(source)
    })
}

/// A window, and where it lies in the output.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) part: usize,
    pub(super) offset: usize,
    pub(super) window: Window,
}

/// Covers an output of `len` elements, in parts of `part_len`, with windows of at most `capacity`.
pub(super) fn targets(
    len: usize,
    width: usize,
    part_len: usize,
    capacity: usize,
) -> impl Iterator<Item = Target> {
    (0..len).step_by(part_len).flat_map(move |base| {
        let in_part = part_len.min(len - base);
        (0..in_part).step_by(capacity).map(move |offset| {
            let (start, len) = (base + offset, capacity.min(in_part - offset));
            let window = Window {
                first_bin: (start / width) as u32,
                first_column: (start % width) as u32,
                bins: (start % width + len).div_ceil(width) as u32,
                len: len as u32,
            };
            Target {
                part: base / part_len,
                offset,
                window,
            }
        })
    })
}
