//! Cuts the input and the output into pieces that each lie in one buffer.

use omnatomic_scatter_kernels::{Segment, Window};

/// Rows whose indices and values lie in parts of the given lengths.
#[derive(Clone, Copy)]
pub(crate) struct Input {
    pub(crate) items: usize,
    pub(crate) width: usize,
    pub(crate) index_part_len: usize,
    pub(crate) value_part_len: usize,
}

/// A segment, and the parts of the index and the values that hold it.
pub(crate) struct InputPiece {
    pub(crate) index_part: usize,
    pub(crate) value_part: usize,
    pub(crate) segment: Segment,
}

impl Input {
    /// The longest piece of at most `most` values from the value at `start` on, if any are left.
    pub(crate) fn piece(self, start: usize, most: usize) -> Option<InputPiece> {
        let item = start / self.width;
        let index_part = item / self.index_part_len;
        let first_value = start % self.value_part_len;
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
pub(crate) struct OutputPiece {
    pub(crate) part: usize,
    pub(crate) offset: usize,
    pub(crate) window: Window,
}

/// Covers an output of `len` elements, in parts of `part_len`, with windows of at most `window_len`.
pub(crate) fn output_pieces(
    len: usize,
    width: usize,
    part_len: usize,
    window_len: usize,
) -> impl Iterator<Item = OutputPiece> {
    (0..len).step_by(part_len).flat_map(move |base| {
        let in_part = part_len.min(len - base);
        (0..in_part).step_by(window_len).map(move |offset| {
            let start = base + offset;
            let len = window_len.min(in_part - offset);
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
