//! Results that may not fit their outputs. They are made in wider copies, and nothing is written
//! until all are known to fit.

use crate::array::{Used, convert, fit};
use crate::cpu::Cpu;
use crate::cpu::flat::{Bins, Flat, Output};
use crate::cpu::oneshot::update_narrow_sums;
use crate::reduce::{Combine, Passes};
use crate::runtime::memory::Buffer;
use crate::{Error, Initial, Options, Report};
use std::ops::Range;

pub(super) type Run<'a> = &'a mut dyn FnMut(&mut [Output]) -> Result<Report, Error>;

#[inline]
pub(super) fn may_not_fit(output: &Output) -> bool {
    output.dtypes.made != output.dtypes.out
}

impl Flat<'_> {
    pub(super) fn run_narrow(
        self,
        engine: &mut Cpu,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error> {
        if let Bins::Index { index, .. } = self.bins
            && let [output] = outputs
            && output.passes == Passes::Values(Combine::Sum)
            && self.weights.is_none()
            && let Some(report) =
                update_narrow_sums(index, self.values, output.dtypes.out, output.bytes, options)?
        {
            return Ok(report);
        }
        // A small update of a large output copies only the bins that it changes.
        let is_update =
            |output: &Output| output.initial != Initial::Ignore && output.passes != Passes::Softmax;
        if let Bins::Index { index, count } = self.bins
            && outputs.iter().all(is_update)
            && let Some(used) = Used::if_few(index, count)?
        {
            let bins = Bins::Index {
                index: &used.index(),
                count: used.bins.len(),
            };
            let width = self.values.width();
            let rows = used.bins.iter().map(|bin| bin * width..(bin + 1) * width);
            return in_copies(outputs, Some(&rows.collect::<Vec<_>>()), &mut |outputs| {
                engine.execute(Flat { bins, ..self }, outputs, options)
            });
        }
        in_copies(outputs, None, &mut |outputs| {
            engine.execute(self, outputs, options)
        })
    }
}

/// Lends `run` outputs of the dtypes that an engine makes.
pub(super) fn as_made(outputs: &mut [Output], run: Run) -> Result<Report, Error> {
    match outputs.iter().any(may_not_fit) {
        true => in_copies(outputs, None, run),
        false => run(outputs),
    }
}

/// A copy has the elements that `parts` name, or else all.
fn in_copies(
    outputs: &mut [Output],
    parts: Option<&[Range<usize>]>,
    run: Run,
) -> Result<Report, Error> {
    let mut copies = Vec::new();
    let mut given_infinities = Vec::new();
    for output in &*outputs {
        let (made, out) = (output.dtypes.made, output.dtypes.out);
        let bytes = places(output, parts).last().map_or(0, |[_, at]| at.end);
        let mut copy = Buffer::zeroed(bytes)?;
        if output.initial != Initial::Ignore {
            for [own, at] in places(output, parts) {
                convert(out, &output.bytes[own], made, &mut copy.as_mut()[at]);
            }
        }
        if let Some(fill) = output.fill.filter(|_| out.is_float()) {
            fill.write(copy.as_mut());
        }
        given_infinities.push(infinities(output, &copy));
        copies.push(copy);
    }

    let wide = outputs
        .iter()
        .zip(&mut copies)
        .map(|(output, copy)| Output {
            bytes: copy.as_mut(),
            ..*output
        });
    let report = run(&mut wide.collect::<Vec<_>>())?;

    for ((output, copy), given) in outputs.iter().zip(&copies).zip(given_infinities) {
        let dtype = output.dtypes.out;
        let is_too_large = may_not_fit(output) && !fit(output.dtypes.made, copy.as_ref(), dtype);
        if is_too_large || infinities(output, copy) > given {
            return Err(Error::Overflow { dtype });
        }
    }
    for (output, copy) in outputs.iter_mut().zip(&copies) {
        let (made, out) = (output.dtypes.made, output.dtypes.out);
        for [own, at] in places(output, parts) {
            convert(made, &copy.as_ref()[at], out, &mut output.bytes[own]);
        }
    }
    Ok(report)
}

/// The infinities in the copy of a float output that may not fit. A product of integers can add some.
fn infinities(output: &Output, copy: &Buffer) -> usize {
    if !(may_not_fit(output) && output.dtypes.out.is_float()) {
        return 0;
    }
    let numbers = copy.as_ref::<f64>().iter();
    numbers.filter(|number| number.is_infinite()).count()
}

/// The bytes of each part, in an output and in its copy.
fn places<'a>(
    output: &Output,
    parts: Option<&'a [Range<usize>]>,
) -> impl Iterator<Item = [Range<usize>; 2]> + use<'a> {
    let own_size = output.dtypes.out.size();
    let copy_size = output.dtypes.made.size();
    let whole = parts.is_none().then_some(0..output.bytes.len() / own_size);
    let parts = parts.into_iter().flatten().cloned().chain(whole);
    parts.scan(0, move |end, part| {
        let start = *end;
        *end += part.len() * copy_size;
        Some([part.start * own_size..part.end * own_size, start..*end])
    })
}
