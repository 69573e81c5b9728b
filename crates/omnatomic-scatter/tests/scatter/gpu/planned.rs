//! A device's plans and problems give what the CPU's do, errors included.

use super::{EXACT, PLAIN, devices, vulkan, whole_numbers, with_small_limits};
use crate::noise;
use fastrand::Rng;
use omnatomic_scatter::gpu::{
    Device, DevicePlan, DeviceProblem, DeviceView, DeviceViewMut, GpuScatter,
};
use omnatomic_scatter::{
    Arg, Dtype, Error, Initial, Operation, Options, Plan, Problem, Reduction, Scatter, Strategy,
    Value, View, ViewMut, bf16, f16,
};

/// An array of any dtype.
#[derive(Clone, Debug)]
struct Array {
    dtype: Dtype,
    shape: Vec<usize>,
    words: Vec<u64>,
}

impl Array {
    fn of<T: Value>(elements: &[T], shape: &[usize]) -> Self {
        let mut words = vec![0; size_of_val(elements).div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..size_of_val(elements)]
            .copy_from_slice(bytemuck::cast_slice::<T, u8>(elements));
        Self {
            dtype: Dtype::of::<T>(),
            shape: shape.to_vec(),
            words,
        }
    }

    fn vector<T: Value>(elements: &[T]) -> Self {
        Self::of(elements, &[elements.len()])
    }

    fn drawn(dtype: Dtype, shape: &[usize], mut number: impl FnMut() -> f64) -> Self {
        let len = shape.iter().product::<usize>();
        macro_rules! draw {
            ($($dtype:ident: $T:ty, $parts:literal;)*) => {
                match dtype {
                    $(Dtype::$dtype => Self::of(&Vec::from_iter((0..$parts * len).map(|_| from::<$T>(number()))), shape),)*
                    _ => Self::of(&Vec::from_iter((0..len).map(|_| u8::from(number() > 2.0))), shape),
                }
            };
        }
        let array = draw!(I8: i8, 1; U16: u16, 1; I32: i32, 1; I64: i64, 1; F16: f16, 1; Bf16: bf16, 1; F32: f32, 1; F64: f64, 1; Complex64: f32, 2;);
        Self { dtype, ..array }
    }

    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)
            [..self.shape.iter().product::<usize>() * self.dtype.size()]
    }

    fn view(&self) -> View<'_> {
        View::from_bytes(self.bytes(), self.dtype, &self.shape).unwrap()
    }

    fn numbers(&self) -> Vec<f64> {
        fn all<T: Value>(bytes: &[u8]) -> Vec<f64> {
            bytemuck::cast_slice::<u8, T>(bytes)
                .iter()
                .map(|x| x.as_double())
                .collect()
        }
        match self.dtype {
            Dtype::F16 => all::<f16>(self.bytes()),
            Dtype::Bf16 => all::<bf16>(self.bytes()),
            Dtype::F32 | Dtype::Complex64 => all::<f32>(self.bytes()),
            Dtype::F64 => all::<f64>(self.bytes()),
            _ => all::<u8>(self.bytes()),
        }
    }
}

fn from<T: Value>(number: f64) -> T {
    T::from_double(number)
}

#[derive(Clone, Debug)]
struct Case {
    /// An index, or with no `bins`, offsets.
    grouping: Array,
    bins: Option<usize>,
    values: Array,
    dim: usize,
    sources: Option<Array>,
    weights: Option<Array>,
    operation: Operation,
    options: Options,
}

/// The same steps make a `Problem` and a `DeviceProblem`.
macro_rules! describe {
    ($case:expr, $Problem:ident, $view:expr) => {{
        let mut problem = match $case.bins {
            Some(bins) => $Problem::by_index($view(0), bins, $view(1)),
            None => $Problem::by_offsets($view(0), $view(1)),
        };
        if $case.sources.is_some() {
            problem = problem.sources($view(2));
        }
        if $case.weights.is_some() {
            problem = problem.weights($view(3));
        }
        problem.dim($case.dim)
    }};
}

impl Case {
    fn plain(index: &[i32], bins: usize, values: Array) -> Self {
        Self {
            grouping: Array::vector(index),
            bins: Some(bins),
            values,
            dim: 0,
            sources: None,
            weights: None,
            operation: Reduction::Sum.into(),
            options: PLAIN.strategy(Strategy::Planned),
        }
    }

    fn arrays(&self) -> [&Array; 4] {
        let [sources, weights] =
            [&self.sources, &self.weights].map(|array| array.as_ref().unwrap_or(&self.values));
        [&self.grouping, &self.values, sources, weights]
    }

    fn old(&self, shape: &[usize]) -> Array {
        let rng = &mut Rng::with_seed(5);
        Array::drawn(self.operation.dtype(self.values.dtype), shape, || {
            rng.i8(1..4).into()
        })
    }

    fn on_cpu(&self) -> Result<Array, Error> {
        let problem = describe!(self, Problem, |nth: usize| self.arrays()[nth].view());
        let mut out = self.old(&problem.shape(self.operation)?);
        let len = out.bytes().len();
        let view = ViewMut::from_bytes(
            &mut bytemuck::cast_slice_mut(&mut out.words)[..len],
            out.dtype,
            &out.shape,
        )?;
        Scatter::new().run(&problem, &mut [(self.operation, view)], &self.options)?;
        Ok(out)
    }

    fn on(&self, gpu: &mut GpuScatter) -> Result<Array, Error> {
        let (arrays, copies) = (
            self.arrays(),
            self.arrays()
                .map(|array| gpu.upload(array.bytes()).unwrap()),
        );
        let view = |nth: usize| {
            DeviceView::from_bytes(&copies[nth], arrays[nth].dtype, &arrays[nth].shape).unwrap()
        };
        let problem = describe!(self, DeviceProblem, view);
        let mut out = self.old(&problem.shape(self.operation)?);
        let mut bytes = gpu.upload(out.bytes())?;
        let view = DeviceViewMut::from_bytes(&mut bytes, out.dtype, &out.shape)?;
        gpu.run(&problem, &mut [(self.operation, view)], &self.options)?;
        bytes.copy_to(&mut bytemuck::cast_slice_mut(&mut out.words)[..bytes.len()])?;
        Ok(out)
    }

    /// Floats may differ by `slack` times their size. Returns whether the case was a valid one.
    #[track_caller]
    fn agrees(&self, gpu: &mut GpuScatter, slack: f64) -> bool {
        let context = (
            gpu.device().clone(),
            self.operation,
            self.values.dtype,
            &self.values.shape,
            self.options,
        );
        match (self.on(gpu), self.on_cpu()) {
            (Ok(got), Ok(wanted)) => {
                for (at, (got, wanted)) in
                    got.numbers().into_iter().zip(wanted.numbers()).enumerate()
                {
                    let is_near =
                        slack > 0.0 && (got - wanted).abs() <= slack * wanted.abs().max(0.01);
                    let same = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
                    assert!(same || is_near, "{got} for {wanted} at {at}: {context:?}");
                }
                true
            }
            (got, wanted) => {
                let text =
                    |result: Result<Array, Error>| result.err().map(|error| error.to_string());
                assert_eq!(text(got), text(wanted), "{context:?}");
                false
            }
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn skewed(rng: &mut Rng, items: usize, bins: usize) -> Vec<i32> {
    Vec::from_iter((0..items).map(|_| if rng.bool() { bins / 2 } else { rng.usize(..bins) } as i32))
}

fn draw(rng: &mut Rng, operation: Operation, exact: bool) -> Case {
    use Dtype::*;
    let dtype = pick(
        rng,
        &[
            Bool, I8, U16, I32, I64, F16, Bf16, F32, F32, F32, F64, F64, Complex64,
        ],
    );
    let (items, bins, heads) = (
        pick(rng, &[0, 1, 64, 130, 300]),
        pick(rng, &[1, 5, 64, 90]),
        rng.usize(1..3),
    );
    let (outer, width) = (pick(rng, &[1, 1, 2]), heads * pick(rng, &[1, 3, 4]));
    let rows = rng.bool().then(|| rng.usize(1..40));
    let shape = [outer, rows.unwrap_or(items), width];
    let is_product = operation == Reduction::Prod.into();
    let values = Array::drawn(dtype, &shape, || match exact {
        true => noise(rng) * 4f64.powi(rng.i32(-4..4)),
        false if is_product => pick(rng, &[-1.0, 1.0]),
        false => rng.i8(-4..4).into(),
    });
    let mut index = skewed(rng, items, bins);
    let mut case = Case {
        dim: 1,
        operation,
        ..Case::plain(&index, bins, values)
    };
    case.sources = rows.map(|rows| {
        Array::vector(&Vec::from_iter(
            (0..items).map(|_| rng.usize(..rows) as u16),
        ))
    });
    let real = if dtype == Complex64 { F32 } else { dtype };
    case.weights = rng.bool().then(|| {
        Array::drawn(real, &[items, heads], || {
            if is_product {
                -1.0
            } else {
                rng.i8(-2..3).into()
            }
        })
    });
    case.options = match rng.u8(..6) {
        0 => case.options.initial(Initial::Include),
        1 => case.options.initial(Initial::Exclude),
        2 => case.options.fill(1),
        _ => case.options,
    }
    .exact(exact)
    .correction(pick(rng, &[0.0, 1.0]));
    match rng.u8(..4) {
        0 => {
            let mut offsets =
                Vec::from_iter(skewed(rng, bins + 1, items + 1).into_iter().map(i64::from));
            offsets.sort_unstable();
            (case.grouping, case.bins) = (Array::vector(&offsets), None);
        }
        1 => {
            index.iter_mut().step_by(3).for_each(|bin| *bin = -7);
            (case.grouping, case.options) = (Array::vector(&index), case.options.ignore_index(-7));
        }
        2 if rows.is_none() => {
            case.weights = None;
            let shape = shape.map(|len| if rng.u8(..3) == 0 { 1 } else { len });
            case.grouping = Array::of(&skewed(rng, shape.iter().product(), bins), &shape);
            case.options = case
                .options
                .strategy(pick(rng, &[None, Some(Strategy::Planned)]));
        }
        _ => {}
    }
    case
}

#[test]
fn every_operation_equals_the_cpus() {
    use Reduction::*;
    let (rough, unrounded) = (
        [Mean, Var, Std, LogSumExp],
        [Sum, Prod, Min, Max, Minimum, Maximum],
    );
    let rough = rough
        .map(Operation::from)
        .into_iter()
        .chain([Operation::Softmax]);
    let others = [Arg::Min.into(), Arg::Maximum.into(), Operation::Count];
    let mut operations = Vec::from_iter(rough.map(|operation| (operation, false, true)));
    operations.extend(
        unrounded
            .map(Operation::from)
            .into_iter()
            .chain(others)
            .map(|operation| (operation, false, false)),
    );
    operations.extend([Sum, Mean].map(|reduction| (reduction.into(), true, false)));
    for (seed, device) in (0..).zip(devices()) {
        let (gpu, rng) = (
            &mut GpuScatter::new(&device).unwrap(),
            &mut Rng::with_seed(seed),
        );
        for &(operation, exact, is_rough) in &operations {
            let mut valid = 0;
            while valid < 8 {
                let case = draw(rng, operation, exact);
                let slack = match case.operation.dtype(case.values.dtype) {
                    Dtype::F16 | Dtype::Bf16 if is_rough => 1e-2,
                    Dtype::F32 | Dtype::Complex64 if is_rough => 1e-5,
                    Dtype::F64 if is_rough => 1e-13,
                    _ => 0.0,
                };
                valid += usize::from(case.agrees(gpu, slack));
            }
        }
    }
}

/// The kernels on the host's threads, and Vulkan, are fast enough for several levels of merges and of sums.
fn fast_devices() -> impl Iterator<Item = Device> {
    Device::open("cpu").into_iter().chain(vulkan())
}

#[test]
fn a_giant_bin_and_many_bins() {
    let rng = &mut Rng::with_seed(1);
    let (items, bins) = (600_000, 5000);
    let index = skewed(rng, items, bins);
    let whole = Case::plain(
        &index,
        bins,
        Array::vector(&whole_numbers::<f32>(rng, items)),
    );
    let noisy = Case::plain(
        &index,
        bins,
        Array::drawn(Dtype::F32, &[items], || noise(rng)),
    );
    for device in fast_devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        assert!(whole.agrees(gpu, 0.0));
        assert!(
            Case {
                operation: Arg::Max.into(),
                ..whole.clone()
            }
            .agrees(gpu, 0.0)
        );
        assert!(
            Case {
                options: noisy.options.exact(true),
                ..noisy.clone()
            }
            .agrees(gpu, 0.0)
        );
    }
}

#[test]
fn a_bin_that_ends_with_the_plan_is_merged_once() {
    let gpu = &mut GpuScatter::new(&Device::open("cpu").unwrap()).unwrap();
    for items in [63, 64, 65, 128, 129, 64 * 65, 64 * 65 + 1, 64 * 66 + 1] {
        let ones = |dtype| Array::drawn(dtype, &[items], || 1.0);
        for dtype in [Dtype::F32, Dtype::I32] {
            assert!(Case::plain(&vec![0; items], 1, ones(dtype)).agrees(gpu, 0.0));
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_launch_or_the_scratch() {
    let rng = &mut Rng::with_seed(2);
    let index = skewed(rng, 2000, 9);
    let case = Case::plain(
        &index,
        9,
        Array::drawn(Dtype::F32, &[2000, 8], || noise(rng)),
    );
    let starved = |bytes| Case {
        options: case.options.scratch_limit(bytes),
        ..case.clone()
    };
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        let first = case.on(gpu).unwrap().words;
        // The control: these sums round, so another order shows.
        assert_ne!(
            first,
            Case {
                options: EXACT,
                ..case.clone()
            }
            .on_cpu()
            .unwrap()
            .words
        );
        let Err(Error::ScratchLimit { needed, .. }) = starved(1).on(gpu) else {
            panic!("a bin that is cut needs scratch");
        };
        assert_eq!(starved(needed).on(gpu).unwrap().words, first);
        let one_group = &mut GpuScatter::new(&with_small_limits(&device, 1 << 20)).unwrap();
        assert_eq!(case.on(one_group).unwrap().words, first);
        let small = &mut GpuScatter::new(&with_small_limits(&device, 1 << 14)).unwrap();
        assert!(
            case.on(small)
                .unwrap_err()
                .to_string()
                .contains("one of the device's buffers")
        );
    }
}

#[test]
fn bad_input_has_the_cpus_errors() {
    let good = Case::plain(&[0, 2, 1, 2], 3, Array::vector(&[1.0_f32, 2.0, 3.0, 4.0]));
    let offsets = |offsets: &[i64]| Case {
        grouping: Array::vector(offsets),
        bins: None,
        ..good.clone()
    };
    let bad = [
        Case {
            grouping: Array::vector(&[0, 3, -1, 2]),
            ..good.clone()
        },
        Case {
            grouping: Array::vector(&[0, 1, 1_i64 << 32, 2]),
            ..good.clone()
        },
        Case {
            grouping: good.values.clone(),
            ..good.clone()
        },
        Case {
            grouping: Array::of(&[0, 1, 7, 2], &[2, 2]),
            values: Array::of(&[1; 4], &[2, 2]),
            ..good.clone()
        },
        Case {
            values: Array::of::<f32>(&[], &[4, 0]),
            bins: Some(2),
            options: PLAIN,
            ..good.clone()
        },
        Case {
            sources: Some(Array::vector(&[0, 1, 4, -1])),
            ..good.clone()
        },
        Case {
            sources: Some(Array::vector(&[0, 1])),
            ..good.clone()
        },
        Case {
            weights: Some(Array::vector(&[1.0; 4])),
            ..good.clone()
        },
        Case {
            weights: Some(Array::of(&[1.0_f32; 8], &[4, 2])),
            ..good.clone()
        },
        Case {
            dim: 1,
            ..good.clone()
        },
        offsets(&[]),
        offsets(&[-1, 2]),
        offsets(&[0, 3, 2, 9]),
        offsets(&[0, 5, 2]),
    ];
    for device in devices() {
        let gpu = &mut GpuScatter::new(&device).unwrap();
        assert!(bad.iter().all(|case| !case.agrees(gpu, 0.0)) && good.agrees(gpu, 0.0));
    }
}

#[test]
fn a_variance_that_fits_does_not_overflow() {
    let values = Array::vector(&[1e18_f32, -1e18].repeat(500));
    let case = Case {
        operation: Reduction::Var.into(),
        ..Case::plain(&[0; 1000], 1, values)
    };
    for device in devices() {
        assert!(case.agrees(&mut GpuScatter::new(&device).unwrap(), 1e-5));
    }
}

#[test]
fn no_result_is_written_if_one_lacks_scratch_and_an_allocator_is_held_to_its_length() {
    let device = Device::open("cpu").unwrap();
    let mut gpu = GpuScatter::new(&device).unwrap();
    let plan = DevicePlan::new(&gpu, &gpu.upload(&[0; 1000]).unwrap(), 1).unwrap();
    let [values, mut sum, mut most] =
        [1000, 1, 1].map(|len| gpu.upload(&vec![7.0_f32; len]).unwrap());
    let mut run = |gpu: &mut GpuScatter| {
        let outputs = &mut [
            (Reduction::Sum.into(), (&mut sum).into()),
            (Reduction::Max.into(), (&mut most).into()),
        ];
        gpu.run(&DeviceProblem::by_plan(&plan, &values), outputs, &PLAIN)
            .unwrap_err()
    };
    gpu.set_workspace(device.zeroed(100).unwrap()).unwrap();
    assert!(matches!(run(&mut gpu), Error::ScratchLimit { .. }));
    gpu.set_allocator(move |len| Ok(device.zeroed(len - 1)?));
    assert!(run(&mut gpu).to_string().contains("the allocator's buffer"));
    assert_eq!(sum.to_vec().unwrap(), [7.0]);
}

#[test]
fn a_typed_call_makes_a_plan_only_if_it_may_wait() {
    let mut gpu = GpuScatter::new(&Device::open("cpu").unwrap()).unwrap();
    let (index, values) = (
        gpu.upload(&[1_u128, 1, 0]).unwrap(),
        gpu.upload(&[1.0, 5.0, 3.0]).unwrap(),
    );
    let mut out = gpu.zeroed(2).unwrap();
    let refused = gpu.enqueue_reduce(Reduction::Var, &index, &values, &mut out, &PLAIN);
    assert!(matches!(refused, Err(Error::NeedsPlan)));
    let report = gpu
        .reduce(Reduction::Var, &index, &values, &mut out, &PLAIN)
        .unwrap();
    assert_eq!(
        (report.strategy, out.to_vec().unwrap()),
        (Strategy::Planned, vec![0.0, 4.0])
    );
}

#[test]
fn an_uploaded_plan_of_offsets_leaves_out_what_they_do_and_makes_several_results() {
    let plan = Plan::from_offsets(&[1, 3, 3], 4)
        .unwrap()
        .with_sources(&[9, 1, 0, 9], 2)
        .unwrap();
    for device in devices() {
        let mut gpu = GpuScatter::new(&device).unwrap();
        let (plan, values) = (
            DevicePlan::upload(&gpu, &plan).unwrap(),
            gpu.upload(&[2.0_f32, 2.0]).unwrap(),
        );
        let (mut shares, mut winners) = (
            gpu.upload(&[7.0_f32; 4]).unwrap(),
            gpu.zeroed::<i64>(2).unwrap(),
        );
        let outputs = &mut [
            (Operation::Softmax, (&mut shares).into()),
            (Arg::Max.into(), (&mut winners).into()),
        ];
        gpu.run(&DeviceProblem::by_plan(&plan, &values), outputs, &PLAIN)
            .unwrap();
        assert_eq!(shares.to_vec().unwrap(), [0.0, 0.5, 0.5, 0.0]);
        assert_eq!(winners.to_vec().unwrap(), [1, -1]);
    }
}
