//! How much of the output is made at once, within the limit on scratch.

use super::method::{Method, Tally};
use super::request::Request;
use crate::Error;
use crate::gpu::budget::Budget;

impl Budget {
    /// The largest window whose scratch is at most `limit` bytes, in buffers of at most `part_bytes`.
    pub(crate) fn new(
        method: &Method,
        request: &Request<'_>,
        limit: usize,
        part_bytes: usize,
    ) -> Result<Self, Error> {
        let output = &request.output;
        if output.len == 0 {
            return Ok(Self::default());
        }
        // An exact sum's window is sized for one limb an element. With more, it takes several rounds.
        let least = method.cell_bytes();
        let most = least * method.most_limbs().lanes as usize;
        let tally = if method.tally == Tally::Nothing { 0 } else { 4 };
        let columns = method.columns();
        let needed = columns * (most + tally);
        if limit < needed {
            return Err(Error::ScratchLimit { needed });
        }
        let fit = ((limit - (most - least)) / (least + tally))
            .min(part_bytes / least.max(tally))
            .min(output.part_len)
            .min(output.len);
        let window_len = (fit / columns).max(1) * columns;
        let tally_bytes = tally
            * match method.tally {
                Tally::Counts | Tally::Ends => {
                    window_len.min(window_len.div_ceil(request.options.width) + 1)
                }
                Tally::Nothing | Tally::Winners => window_len,
            };
        let room = (window_len * most).min(limit - tally_bytes).min(part_bytes);
        Ok(Self {
            window_len,
            cells_bytes: (room / least.max(1) * least).max(columns * most),
            tally_bytes,
        })
    }
}
