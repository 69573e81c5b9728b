//! What plans do beyond reducing rows: gather, scale, transpose, dot products and other axes.
//!
//! The values are small whole numbers, so every order of adding gives the bits of a plain loop.

use super::cause;
use crate::{Findings, Status};
use bytemuck::Pod;
use fastrand::Rng;
use omnatomic_check_kernels::Build;
use omnatomic_launch::{Device, Error};
use omnatomic_scatter::{
    self as library, DeviceArray, DevicePlan, Element, Initial, Options, Plan, Problem, Reduction,
    Scatter, View, ViewMut,
};

/// More than one digit of the sort, and for one bin more than one segment.
const BINS: usize = 70;
const ROWS: usize = 45;
const HEADS: usize = 2;
const IGNORED: i32 = -1;

#[derive(Clone, Copy, PartialEq)]
enum Use {
    FixedWeights,
    CallsWeights,
    Uploaded,
    Transposed,
    Offsets,
    Dot,
    Dim,
    Enqueued,
    Elementwise,
}

pub(crate) struct Row(&'static str, Use);

pub(crate) fn rows() -> [Row; 9] {
    [
        Row("scatter plan with weights", Use::FixedWeights),
        Row("scatter plan weighted by call", Use::CallsWeights),
        Row("scatter plan uploaded", Use::Uploaded),
        Row("scatter plan transposed", Use::Transposed),
        Row("scatter plan of offsets", Use::Offsets),
        Row("scatter plan dot", Use::Dot),
        Row("scatter plan along dim", Use::Dim),
        Row("scatter plan enqueued", Use::Enqueued),
        Row("scatter elementwise index", Use::Elementwise),
    ]
}

impl crate::Row for Row {
    fn subject(&self) -> &str {
        self.0
    }

    fn run(&self, device: &Device, _: &[Build]) -> Result<Findings, Error> {
        let scatter = &mut Scatter::on(device).map_err(cause)?;
        let graph = Graph::new(
            if device.info().emulated { 300 } else { 20_000 },
            self.1 == Use::Offsets,
        );
        let tests = [
            ("f32", graph.outcome::<f32>(scatter, self.1, 3 * HEADS)),
            (
                "f32 in fours",
                graph.outcome::<f32>(scatter, self.1, 4 * HEADS),
            ),
            ("f64", graph.outcome::<f64>(scatter, self.1, HEADS)),
        ];
        let judged = |(name, outcome): (&'static str, Result<Status, library::Error>)| match outcome
            .map_err(cause)
        {
            Err(Error::Unsupported(reason)) => Ok((name, Status::Unsupported { reason })),
            other => Ok((name, other?)),
        };
        tests.into_iter().map(judged).collect()
    }
}

struct Graph {
    index: Vec<i32>,
    sources: Vec<i64>,
    weights: Vec<f64>,
}

impl Graph {
    /// Half of the items go to one bin, and a few to none.
    fn new(items: usize, is_sorted: bool) -> Self {
        let random = &mut Rng::with_seed(1);
        let bin = |_| {
            if random.bool() {
                9
            } else {
                random.i32(IGNORED..BINS as i32)
            }
        };
        let mut index = Vec::from_iter((0..items).map(bin));
        if is_sorted {
            index.sort_unstable();
        }
        Self {
            index,
            sources: Vec::from_iter((0..items).map(|_| random.i64(0..ROWS as i64))),
            weights: numbers(items * HEADS),
        }
    }

    /// Each item that takes part, with its bin and its source.
    fn edges(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let ends = self.index.iter().zip(&self.sources).enumerate();
        ends.filter_map(|(item, (&bin, &row))| Some((item, bin.try_into().ok()?, row as usize)))
    }

    fn plan<T: Element + Pod>(
        &self,
        scatter: &Scatter,
        using: Use,
    ) -> Result<DevicePlan, library::Error> {
        let items = self.index.len();
        let weights = typed::<T>(&self.weights);
        let bare = match using {
            Use::Uploaded => {
                let plan = Plan::ignoring(&self.index, BINS, IGNORED)?
                    .with_sources(&self.sources, ROWS)?;
                return DevicePlan::upload(scatter, &plan.with_weights(&weights, HEADS)?);
            }
            Use::Offsets => {
                let start = |bin| self.index.partition_point(|&other| other < bin) as u32;
                DevicePlan::from_offsets(
                    scatter,
                    &scatter.upload(&Vec::from_iter((0..=BINS as i32).map(start)))?,
                    items,
                )?
            }
            _ => DevicePlan::ignoring(scatter, &scatter.upload(&self.index)?, BINS, IGNORED)?,
        };
        let gathering = bare.with_sources(scatter, &scatter.upload(&self.sources)?, ROWS)?;
        if using == Use::CallsWeights {
            return Ok(gathering);
        }
        let plan = gathering.with_weights(
            scatter,
            View::new(&scatter.upload(&weights)?, &[items, HEADS])?,
        )?;
        if using == Use::Transposed {
            plan.transposed(scatter)
        } else {
            Ok(plan)
        }
    }

    fn outcome<T: Element + Pod>(
        &self,
        scatter: &mut Scatter,
        using: Use,
        width: usize,
    ) -> Result<Status, library::Error> {
        let (got, wanted) = match using {
            Use::Dot => self.dots::<T>(scatter, width)?,
            Use::Elementwise => self.elements::<T>(scatter, width)?,
            _ => self.sums::<T>(scatter, using, width)?,
        };
        let got = got.to_vec()?;
        let wanted = typed::<T>(&wanted);
        Ok(
            match got
                .iter()
                .zip(&wanted)
                .position(|(got, wanted)| got != wanted)
            {
                Some(at) => Status::failed(format!(
                    "element {at} holds {:?}, not {:?}",
                    got[at], wanted[at]
                )),
                None => Status::Passed {
                    results: got.len(),
                    exceptions: 0,
                },
            },
        )
    }

    fn sums<T: Element + Pod>(&self, scatter: &mut Scatter, using: Use, width: usize) -> Both<T> {
        let plan = self.plan::<T>(scatter, using)?;
        let slices = if using == Use::Dim { 3 } else { 1 };
        let (rows, bins) = if using == Use::Transposed {
            (BINS, ROWS)
        } else {
            (ROWS, BINS)
        };
        let values = numbers(slices * rows * width);
        let mut wanted = vec![0.0; slices * bins * width];
        for (item, bin, row) in self.edges() {
            let (bin, row) = if using == Use::Transposed {
                (row, bin)
            } else {
                (bin, row)
            };
            for (slice, column) in (0..slices * width).map(|n| (n / width, n % width)) {
                let weight = self.weights[item * HEADS + column * HEADS / width];
                wanted[(slice * bins + bin) * width + column] +=
                    weight * values[(slice * rows + row) * width + column];
            }
        }
        let values = upload::<T>(scatter, &values)?;
        let weights = upload::<T>(scatter, &self.weights)?;
        let mut problem =
            Problem::by_plan(&plan, View::new(&values, &[slices, rows, width])?).dim(1);
        if using == Use::CallsWeights {
            problem = problem.weights(View::new(&weights, &[self.index.len(), HEADS])?);
        }
        if using != Use::Enqueued {
            return sum(scatter, &problem, wanted, &Options::new());
        }
        // Nothing waits between the two, and the second adds to what the first wrote.
        let mut out = upload::<T>(scatter, &wanted)?;
        let shape = [slices, bins, width];
        for initial in [Initial::Ignore, Initial::Include] {
            let sums = (Reduction::Sum.into(), ViewMut::new(&mut out, &shape)?);
            scatter.enqueue(&problem, &mut [sums], &Options::new().initial(initial))?;
        }
        scatter.wait()?;
        Ok((out, wanted.iter().map(|sum| 2.0 * sum).collect()))
    }

    fn dots<T: Element + Pod>(&self, scatter: &mut Scatter, width: usize) -> Both<T> {
        let plan = self.plan::<T>(scatter, Use::Dot)?;
        let items = self.index.len();
        let by_bin = numbers(BINS * width);
        let by_row = numbers(ROWS * width);
        let mut wanted = vec![0.0; items * HEADS];
        for (item, bin, row) in self.edges() {
            for column in 0..width {
                wanted[item * HEADS + column * HEADS / width] +=
                    by_bin[bin * width + column] * by_row[row * width + column];
            }
        }
        let by_bin = upload::<T>(scatter, &by_bin)?;
        let by_row = upload::<T>(scatter, &by_row)?;
        let mut out = upload(scatter, &self.weights)?;
        let by_bin = View::new(&by_bin, &[BINS, width])?;
        let by_row = View::new(&by_row, &[ROWS, width])?;
        scatter.dot(
            &plan,
            &by_bin,
            &by_row,
            &mut ViewMut::new(&mut out, &[items, HEADS])?,
        )?;
        Ok((out, wanted))
    }

    /// The index is `[2, items / 2]`, and is broadcast along the columns.
    fn elements<T: Element + Pod>(&self, scatter: &mut Scatter, width: usize) -> Both<T> {
        let items = self.index.len();
        let values = numbers(items * width);
        let mut wanted = vec![0.0; 2 * BINS * width];
        for (item, bin, _) in self.edges() {
            for column in 0..width {
                wanted[(2 * item / items * BINS + bin) * width + column] +=
                    values[item * width + column];
            }
        }
        let index = scatter.upload(&self.index)?;
        let values = upload::<T>(scatter, &values)?;
        let index = View::new(&index, &[2, items / 2])?;
        let values = View::new(&values, &[2, items / 2, width])?;
        sum(
            scatter,
            &Problem::by_index(index, BINS, values).dim(1),
            wanted,
            &Options::new().ignore_index(IGNORED),
        )
    }
}

/// What the device made, and what a plain loop did.
type Both<T> = Result<(DeviceArray<T>, Vec<f64>), library::Error>;

fn sum<T: Element + Pod>(
    scatter: &mut Scatter,
    problem: &Problem,
    wanted: Vec<f64>,
    options: &Options,
) -> Both<T> {
    let operation = Reduction::Sum.into();
    let mut out = upload(scatter, &numbers(wanted.len()))?;
    scatter.run(
        problem,
        &mut [(
            operation,
            ViewMut::new(&mut out, &problem.shape(operation)?)?,
        )],
        options,
    )?;
    Ok((out, wanted))
}

fn numbers(len: usize) -> Vec<f64> {
    let random = &mut Rng::with_seed(len as u64);
    Vec::from_iter((0..len).map(|_| random.i8(-9..=9).into()))
}

fn typed<T: Element + Pod>(numbers: &[f64]) -> Vec<T> {
    numbers.iter().copied().map(T::from_double).collect()
}

fn upload<T: Element + Pod>(
    scatter: &Scatter,
    numbers: &[f64],
) -> Result<DeviceArray<T>, library::Error> {
    scatter.upload(&typed(numbers))
}
