//! What a call with no options promises: accurate sums at any count, variances, products and means at
//! any size, results that are wider than the values, and outputs that an error leaves alone.
//!
//! Each test is a few bins whose true results are known.

use super::array::{Array, Call};
use super::cause;
use crate::{Findings, Status};
use bytemuck::Pod;
use omnatomic_check_kernels::Build;
use omnatomic_launch::{Device, Error, Target};
use omnatomic_scatter::Reduction::{self, Mean, Min, Prod, Std, Sum, Var};
use omnatomic_scatter::{
    self as library, Dtype, Element, Initial, Options, Scatter, Strategy, bf16,
};

#[derive(Clone, Copy)]
enum Promise {
    LongSums,
    Variances,
    Range,
    ResultTypes,
    Errors,
}

pub(crate) struct Row {
    subject: String,
    promise: Promise,
    strategy: Option<Strategy>,
}

pub(crate) fn rows(target: &Target) -> Vec<Row> {
    let unplanned = match target {
        Target::Cpu => Strategy::CPU,
        _ => Strategy::GPU,
    };
    let both = [Some(Strategy::Planned), None];
    let all = Vec::from_iter(unplanned.iter().copied().map(Some).chain(both));
    let promises = [
        ("long sums", Promise::LongSums, &all[..]),
        ("far variances", Promise::Variances, &[None]),
        ("range", Promise::Range, &both),
        ("result types", Promise::ResultTypes, &both),
        ("errors", Promise::Errors, &both),
    ];
    let mut rows = Vec::new();
    for (name, promise, strategies) in promises {
        rows.extend(strategies.iter().map(|&strategy| Row {
            subject: format!("scatter {name} {}", strategy.map_or("auto", Strategy::name)),
            promise,
            strategy,
        }));
    }
    rows
}

impl crate::Row for Row {
    fn subject(&self) -> &str {
        &self.subject
    }

    fn run(&self, device: &Device, _: &[Build]) -> Result<Findings, Error> {
        let scatter = &mut Scatter::on(device).map_err(cause)?;
        let tests = match self.promise {
            Promise::LongSums if device.info().emulated => long_sums(1 << 10),
            Promise::LongSums => long_sums(1 << 19),
            Promise::Variances => variances(),
            Promise::Range => range(),
            Promise::ResultTypes => result_types(),
            Promise::Errors => errors(),
        };
        let judged = |(name, test): (&'static str, Test)| match test
            .run(scatter, self.strategy)
            .map_err(cause)
        {
            Err(Error::Unsupported(reason)) => Ok((name, Status::Unsupported { reason })),
            other => Ok((name, other?)),
        };
        tests.into_iter().map(judged).collect()
    }
}

type Tests = Vec<(&'static str, Test)>;

struct Test {
    reduction: Reduction,
    index: Vec<i32>,
    values: Array,
    width: usize,
    /// The output before the call.
    old: Array,
    /// From the bits of an element of the output.
    as_number: fn(u64) -> f64,
    initial: Initial,
    wanted: Vec<f64>,
    /// As a share of what is wanted.
    tolerance: f64,
    /// Part of the error's text, if there is to be one.
    error: Option<&'static str>,
}

impl Test {
    /// All the values go to the first bin, and a second gets none.
    fn new<T: Element + Pod, O: Element + Pod>(
        reduction: Reduction,
        values: &[T],
        wanted: [O; 2],
    ) -> Self {
        Self {
            reduction,
            index: vec![0; values.len()],
            values: Array::of(values),
            width: 1,
            old: Array::of(&[O::from_double(7.0); 2]),
            as_number: |bits| {
                bytemuck::pod_read_unaligned::<O>(&bits.to_le_bytes()[..size_of::<O>()]).as_double()
            },
            initial: Initial::Ignore,
            wanted: wanted.map(O::as_double).into(),
            tolerance: 0.0,
            error: None,
        }
    }

    fn within(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The old output takes part.
    fn including(self) -> Self {
        Self {
            initial: Initial::Include,
            ..self
        }
    }

    fn failing(self, error: &'static str) -> Self {
        Self {
            error: Some(error),
            ..self
        }
    }

    fn of_bools(mut self) -> Self {
        self.values.dtype = Dtype::Bool;
        self
    }

    fn run(
        self,
        scatter: &mut Scatter,
        strategy: Option<Strategy>,
    ) -> Result<Status, library::Error> {
        let options = Options::new().initial(self.initial).strategy(strategy);
        let mut out = self.old;
        let call = Call {
            operation: self.reduction.into(),
            index: &Array::of(&self.index),
            values: &self.values,
            bins: self.wanted.len() / self.width,
            width: self.width,
        };
        let result = call.run(scatter, &mut out, &options);
        let got = match result {
            Err(error @ library::Error::Device(_)) => return Err(error),
            Err(error) => Some(error.to_string()),
            Ok(_) => None,
        };
        match (&got, self.error) {
            (None, None) => {}
            (Some(got), Some(wanted)) if got.contains(wanted) => {}
            _ => {
                return Ok(Status::failed(format!(
                    "the error is {got:?}, not {:?}",
                    self.error
                )));
            }
        }
        for (element, (got, wanted)) in out
            .bits()
            .into_iter()
            .map(self.as_number)
            .zip(&self.wanted)
            .enumerate()
        {
            let is_near = (got - wanted).abs() <= self.tolerance * wanted.abs();
            if !is_near {
                return Ok(Status::failed(format!(
                    "element {element} holds {got:e}, not {wanted:e}"
                )));
            }
        }
        Ok(Status::Passed {
            results: self.wanted.len(),
            exceptions: 0,
        })
    }
}

/// An `f32` total that has reached 2^24 takes no notice of the ones that follow.
fn long_sums(items: usize) -> Tests {
    const STALLED: f32 = (1 << 24) as f32;
    let mut values = vec![1_f32; items];
    values[0] = STALLED;
    let sum = f64::from(STALLED) + (items - 1) as f64;
    let halves = Vec::from_iter(values.iter().map(|&value| bf16::from_f32(value)));
    let mut rows = Test::new(Sum, &values, [0_f32; 2]);
    rows.values = Array::of(&Vec::from_iter(values.iter().flat_map(|&value| [value; 4])));
    rows.width = 4;
    rows.old = Array::of(&[0_f32; 4]);
    rows.wanted = vec![sum; 4];
    let mut onto = Test::new(Sum, &values[1..], [sum as f32, 0.0]).including();
    onto.old = Array::of(&[STALLED, 0.0]);
    let least = f32::from_bits(1);
    let tests = [
        ("f32 sum", Test::new(Sum, &values, [sum as f32, 0.0])),
        (
            "f32 mean",
            Test::new(Mean, &values, [(sum / items as f64) as f32, 0.0]),
        ),
        ("bf16 sum", Test::new(Sum, &halves, [sum as f32, 0.0])),
        ("f32 rows", rows),
        ("onto a total", onto),
        (
            "subnormals",
            Test::new(Sum, &[least; 100], [f32::from_bits(100), 0.0]),
        ),
    ];
    tests.map(|(name, test)| (name, test.within(1e-5))).into()
}

fn variances() -> Tests {
    let offset = [1_000_000_f32, 1_000_000.25].repeat(100);
    let tests = [
        (
            "large f32",
            Test::new(Std, &[1e20_f32, -1e20], [1e20_f32, 0.0]),
        ),
        (
            "small f32",
            Test::new(Std, &[1e-30_f32, -1e-30], [1e-30_f32, 0.0]),
        ),
        (
            "greatest f32",
            Test::new(Std, &[f32::MAX, f32::MIN], [f32::MAX, 0.0]),
        ),
        ("offset f32", Test::new(Var, &offset, [0.015_625_f32, 0.0])),
        ("large f64", Test::new(Std, &[1e200, -1e200], [1e200, 0.0])),
        (
            "small f64",
            Test::new(Std, &[1e-200, -1e-200], [1e-200, 0.0]),
        ),
    ];
    tests.map(|(name, test)| (name, test.within(1e-4))).into()
}

/// Plain arithmetic would overflow or underflow on its way to each result.
fn range() -> Tests {
    fn product<T: Element + Pod>(exponent: i32) -> Test {
        let factor = 2_f64.powi(exponent);
        let values = [vec![factor; 100], vec![1.0 / factor; 100], vec![3.0]].concat();
        let values = Vec::from_iter(values.into_iter().map(T::from_double));
        Test::new(Prod, &values, [3.0, 1.0].map(T::from_double))
    }
    let large = 2_f64.powi(1023);
    vec![
        ("large f32 product", product::<f32>(100)),
        ("small f32 product", product::<f32>(-100)),
        ("bf16 product", product::<bf16>(100)),
        ("large f64 product", product::<f64>(1000)),
        ("small f64 product", product::<f64>(-1000)),
        ("f64 mean", Test::new(Mean, &[large; 200], [large, 0.0])),
    ]
}

fn result_types() -> Tests {
    let halves = [2.0, 6.0].map(bf16::from_f32);
    let mut all = Test::new(Min, &[1_u8, 0], [0_u8, 1]).of_bools();
    all.old = Array::of(&[0_u8; 2]);
    all.old.dtype = Dtype::Bool;
    vec![
        ("u8 sum", Test::new(Sum, &[200_u8, 100], [300_u64, 0])),
        (
            "i8 sum that fits",
            Test::new(Sum, &[100_i8, 100, -90], [110_i8, 0]),
        ),
        (
            "i16 product",
            Test::new(Prod, &[-300_i16, 300], [-90_000_i64, 1]),
        ),
        (
            "u8 product of zero",
            Test::new(Prod, &[255_u8, 255, 255, 255, 255, 0], [0_u8, 1]),
        ),
        ("i32 mean", Test::new(Mean, &[1, 2], [1.5, 0.0])),
        (
            "i64 mean",
            Test::new(Mean, &[i64::MIN; 3], [i64::MIN as f64, 0.0]),
        ),
        (
            "bool sum",
            Test::new(Sum, &[1_u8, 0, 1, 1], [3_i64, 0]).of_bools(),
        ),
        (
            "bool mean",
            Test::new(Mean, &[1_u8, 0, 1, 1], [0.75, 0.0]).of_bools(),
        ),
        ("bf16 mean", Test::new(Mean, &halves, [4_f32, 0.0])),
        ("all", all),
    ]
}

fn errors() -> Tests {
    let with_bad_index = |mut test: Test| {
        test.index[150] = 2;
        test.including().failing("index 2 at position 150")
    };
    let overflowing = |test: Test| test.failing("does not fit");
    vec![
        (
            "bad index, f32",
            with_bad_index(Test::new(Sum, &[1_f32; 200], [7_f32; 2])),
        ),
        (
            "bad index, i64",
            with_bad_index(Test::new(Sum, &[1_i64; 200], [7_i64; 2])),
        ),
        (
            "u8 sum",
            overflowing(Test::new(Sum, &[200_u8, 100], [7_u8; 2])),
        ),
        (
            "i32 sum onto a total",
            overflowing(Test::new(Sum, &[i32::MAX], [7; 2]).including()),
        ),
        // It wraps to 0 in 64 bits.
        (
            "i32 product",
            overflowing(Test::new(Prod, &[1 << 16; 4], [7; 2])),
        ),
    ]
}
