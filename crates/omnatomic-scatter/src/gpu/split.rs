//! Cuts the input and the output into pieces that each lie in one buffer.

use omnatomic_kernels::scatter::{Segment, Window};

/// Rows whose indices and values lie in parts of the given lengths.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub(super) items: usize,
    pub(super) width: usize,
    pub(super) index_part_len: usize,
    pub(super) value_part_len: usize,
}

/// A segment, and the parts of the index and the values that hold it.
pub(super) struct InputPiece {
    pub(super) index_part: usize,
    pub(super) value_part: usize,
    pub(super) segment: Segment,
}

impl Input {
    /// The longest piece of at most `most` values from the value at `start` on, if any are left.
    pub(super) fn piece(self, start: usize, most: usize) -> Option<InputPiece> {
        let item = start / self.width;
        let (index_part, first_value) = (item / self.index_part_len, start % self.value_part_len);
        let end_item = self.items.min((index_part + 1) * self.index_part_len);
        let len = (end_item * self.width - start)
            .min(self.value_part_len - first_value)
            .min(most);
        (len > 0).then_some(InputPiece {
            index_part,
            value_part: start / self.value_part_len,
            segment: Segment {
                len: len as u32,
                first_value: first_value as u32,
                first_index: (item % self.index_part_len) as u32,
                first_column: (start % self.width) as u32,
                first_position: item as u32,
            },
        })
    }
}

/// A window, and where it lies in the output.
#[derive(Clone, Copy)]
pub(super) struct OutputPiece {
    pub(super) part: usize,
    pub(super) offset: usize,
    pub(super) window: Window,
}

/// Covers an output of `len` elements, in parts of `part_len`, with windows of at most `window_len`.
pub(super) fn output_pieces(
    len: usize,
    width: usize,
    part_len: usize,
    window_len: usize,
) -> impl Iterator<Item = OutputPiece> {
    (0..len).step_by(part_len).flat_map(move |base| {
        let in_part = part_len.min(len - base);
        (0..in_part).step_by(window_len).map(move |offset| {
            let (start, len) = (base + offset, window_len.min(in_part - offset));
            let window = Window {
                first_bin: (start / width) as u32,
                first_column: (start % width) as u32,
                bins: (start % width + len).div_ceil(width) as u32,
                len: len as u32,
            };
            OutputPiece {
                part: base / part_len,
                offset,
                window,
            }
        })
    })
}
