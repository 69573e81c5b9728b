//! Exact sums. The device adds integer limbs, and the host rounds them with the CPU's own code.

use super::array::{DeviceArray, View};
use super::job::Job;
use super::method::{Accumulator, Gather, Tally};
use super::scratch::Scratch;
use super::split::Target;
use super::stage::launch;
use crate::reduction::{Exact, Recipe, Span};
use crate::{Error, Initial, Report, Value};
use omnatomic_kernels::scatter::{self as kernels, Limbs, Survey};
use rayon::prelude::*;

/// The cells brought to the host at a time.
const BATCH: usize = 1 << 19;

pub(super) fn run<T: Value>(
    job: &mut Job<'_>,
    output: &DeviceArray<T>,
    mean: bool,
) -> Result<Report, Error> {
    let include = job.options.initial == Initial::Include;
    let arrays = [&job.values, &job.output];
    let span = scan(job.scratch, &arrays[..1 + usize::from(include)])?;
    let exact = Exact::<T>::new(span, job.index.len as u64 + u64::from(include), mean);

    let straddled = (job.values.format.fraction_bits + exact.limb_bits).div_ceil(exact.limb_bits);
    let limbs = Limbs {
        base: exact.base,
        bits: exact.limb_bits,
        count: exact.limbs as u32,
        lanes: exact.lanes() as u32,
        touched: straddled
            .min(exact.limbs as u32)
            .max(if exact.span.special { 2 } else { 1 }),
    };
    let tally = exact.needs(job.options.initial).into();
    let gather = Gather {
        limbs,
        ..Gather::new(Accumulator::EXACT, tally)
    };
    job.by_windows(&gather, &mut |job, target| {
        round(job, target, &exact, tally, output)
    })
}

/// The magnitudes in some arrays, to the nearest power of two.
fn scan(scratch: &Scratch, arrays: &[&View<'_>]) -> Result<Span, Error> {
    let kernel = scratch.kernel(kernels::scan_exponents())?;
    scratch.answer.fill_words(0)?;
    for array in arrays {
        for (n, &part) in array.parts.iter().enumerate() {
            let survey = Survey {
                format: array.format,
                len: array.len_of(n) as u32,
            };
            // Each invocation ends in atomics on one address, so there are fewer than usual.
            launch(
                &kernel,
                array.len_of(n).div_ceil(16).min(1 << 20),
                &survey,
                &[part, scratch.answer.bind()],
            )?;
        }
    }
    let (found, fraction_bits) = (scratch.answer.to_vec()?, arrays[0].format.fraction_bits);
    let (greatest, least) = (found[0], (!found[1]).min(found[0]));
    Ok(Span {
        least: u64::from(least) << fraction_bits,
        greatest: (u64::from(greatest + 1) << fraction_bits) - 1,
        special: found[2] != 0,
    })
}

fn round<T: Value>(
    job: &Job<'_>,
    target: Target,
    exact: &Exact<T>,
    tally: Tally,
    output: &DeviceArray<T>,
) -> Result<(), Error> {
    let (window, lanes, part) = (target.window, exact.lanes(), &output.buffers()[target.part]);
    let (width, initial, batch) = (job.options.width, job.options.initial, BATCH / lanes);
    for start in (0..window.len as usize).step_by(batch) {
        let len = batch.min(window.len as usize - start);
        let mut cells = vec![0u64; len * lanes];
        job.scratch
            .cells
            .read(2 * start * lanes, bytemuck::cast_slice_mut(&mut cells))?;
        let flat = window.first_column as usize + start;
        let mut counts = vec![1; (flat % width + len).div_ceil(width)];
        if tally == Tally::Counts {
            job.scratch.tally.read(flat / width, &mut counts)?;
        }
        let mut results = vec![T::default(); len];
        if initial != Initial::Ignore {
            part.read(target.offset + start, &mut results)?;
        }
        results
            .par_iter_mut()
            .with_min_len(1 << 12)
            .enumerate()
            .for_each(|(n, result)| {
                let received = counts[(flat % width + n) / width];
                *result = exact.finish(
                    &cells[n * lanes..][..lanes],
                    received.into(),
                    initial,
                    *result,
                );
            });
        part.write(target.offset + start, &results)?;
    }
    Ok(())
}
