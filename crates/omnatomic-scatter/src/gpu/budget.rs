//! The scratch that one result takes.

#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    /// The most elements in a window.
    pub(crate) window_len: usize,
    pub(crate) cells_bytes: usize,
    pub(crate) tally_bytes: usize,
}

impl Budget {
    pub(crate) fn bytes(self) -> usize {
        self.cells_bytes + self.tally_bytes
    }

    /// The scratch that serves each of these in turn.
    pub(crate) fn covering(all: &[Self]) -> Self {
        all.iter().fold(Self::default(), |most, next| Self {
            window_len: 0,
            cells_bytes: most.cells_bytes.max(next.cells_bytes),
            tally_bytes: most.tally_bytes.max(next.tally_bytes),
        })
    }
}
