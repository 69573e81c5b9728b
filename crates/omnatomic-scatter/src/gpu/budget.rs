//! How much of the output is made at once, within the limit on scratch.

use super::method::{Layout, Method, Tally};
use super::request::Request;
use crate::Error;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// The most elements in a window.
    pub(super) window_len: usize,
    pub(super) cells_bytes: usize,
    pub(super) tally_bytes: usize,
}

impl Budget {
    /// The largest window whose scratch is at most `limit` bytes, in buffers of at most `part_bytes`.
    pub(super) fn new(
        method: &Method,
        request: &Request<'_>,
        limit: usize,
        part_bytes: usize,
    ) -> Result<Self, Error> {
        let output = &request.output;
        if method.finisher.is_none() {
            return Ok(Self {
                window_len: output.part_len,
                cells_bytes: 0,
                tally_bytes: 0,
            });
        }
        let cell_bytes = method.cells.cell_bytes;
        let most = cell_bytes * method.layout.most().lanes as usize;
        // An exact sum's window is sized for one limb an element. With more, it takes several rounds.
        let least = match method.layout {
            Layout::Fixed(_) => most,
            Layout::Scanned(_) => cell_bytes,
        };
        let tally = if method.tally == Tally::Nothing { 0 } else { 4 };
        if limit < most + tally {
            return Err(Error::ScratchLimit {
                needed: most + tally,
            });
        }
        let fit = ((limit - (most - least)) / (least + tally))
            .min(part_bytes / least)
            .min(output.part_len)
            .min(output.len)
            .max(1);
        // Whole vectors where possible, unless that would split an output which fits.
        let window_len = if fit > 4 && fit < output.len {
            fit / 4 * 4
        } else {
            fit
        };
        let tally_bytes = tally
            * match method.tally {
                Tally::Counts => window_len.min(window_len.div_ceil(request.options.width) + 1),
                Tally::Nothing | Tally::Winners => window_len,
            };
        let room = (window_len * most).min(limit - tally_bytes).min(part_bytes);
        Ok(Self {
            window_len,
            cells_bytes: room.max(most) / cell_bytes * cell_bytes,
            tally_bytes,
        })
    }
}
