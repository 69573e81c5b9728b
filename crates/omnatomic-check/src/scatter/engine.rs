//! From bits to typed arrays, through the library's public interface, and back.

use bytemuck::Pod;
use omnatomic_kernels::conformance::{Format, Kind};
use omnatomic_launch::{Device, Target};
use omnatomic_scatter::gpu::{DeviceProblem, DeviceView, DeviceViewMut, GpuScatter};
use omnatomic_scatter::{
    self as library, Dtype, Element, Error, Index, Operation, Options, Reduction, Report, Scatter,
    Strategy, Value, View, ViewMut, bf16, f16,
};

use super::meaning::Meaning;
use super::problem::Problem;

/// What a program on this device would call.
pub(super) enum Engine {
    Cpu(Box<Scatter>),
    Gpu(Box<GpuScatter>),
}

/// An array whose dtype is known at run time.
pub(super) struct Array {
    pub(super) dtype: Dtype,
    len: usize,
    /// Its bytes, aligned for any dtype.
    words: Vec<u64>,
    as_number: fn(&[u8]) -> f64,
}

impl Array {
    pub(super) fn of<T: Value>(elements: &[T]) -> Self {
        let mut array = Self {
            dtype: Dtype::of::<T>(),
            len: elements.len(),
            words: vec![0; size_of_val(elements).div_ceil(8)],
            as_number: |bytes| bytemuck::from_bytes::<T>(bytes).as_double(),
        };
        array
            .bytes_mut()
            .copy_from_slice(bytemuck::cast_slice(elements));
        array
    }

    pub(super) fn numbers(&self) -> Vec<f64> {
        self.bytes()
            .chunks(self.dtype.size())
            .map(self.as_number)
            .collect()
    }

    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len * self.dtype.size()]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len * self.dtype.size()]
    }
}

/// The output's bits, and the strategy that ran.
type Outcome = Result<(Vec<u64>, Strategy), Error>;

pub(super) type Run = fn(&mut Engine, &Problem, Option<Strategy>) -> Outcome;

/// A type of value.
pub(crate) struct Type {
    pub(crate) name: &'static str,
    pub(super) format: Format,
    pub(super) run: Run,
    /// With each size of index, for a type whose sums have GPU kernels of their own.
    pub(super) specialised: Option<[Run; 2]>,
}

/// Between them they reach every GPU kernel, with indices of 32 and of 64 bits.
pub(crate) const TYPES: [Type; 7] = [
    of::<u32, u8>("u8", Kind::Unsigned),
    of::<u32, i32>("i32", Kind::Signed),
    of::<i64, i64>("i64", Kind::Signed),
    specialised::<u32, f16>("f16", Kind::Float(10)),
    specialised::<u32, bf16>("bf16", Kind::Float(7)),
    specialised::<i64, f32>("f32", Kind::Float(23)),
    of::<i64, f64>("f64", Kind::Float(52)),
];

const fn of<I: Index + Element + From<u32>, T: Value>(name: &'static str, kind: Kind) -> Type {
    Type {
        name,
        format: Format {
            kind,
            bits: 8 * size_of::<T>() as u32,
            lanes: 1,
        },
        run: Engine::run::<I, T>,
        specialised: None,
    }
}

const fn specialised<I: Index + Element + From<u32>, T: Value>(
    name: &'static str,
    kind: Kind,
) -> Type {
    Type {
        specialised: Some([Engine::run::<u32, T>, Engine::run::<i64, T>]),
        ..of::<I, T>(name, kind)
    }
}

impl Engine {
    pub(super) fn new(device: &Device) -> Result<Self, Error> {
        Ok(match device.info().target {
            Target::Cpu => Self::Cpu(Box::default()),
            _ => Self::Gpu(Box::new(GpuScatter::new(device)?)),
        })
    }

    /// Whether Vulkan's exception for division applies.
    pub(super) fn divides_roughly(&self) -> bool {
        matches!(self, Self::Gpu(gpu) if matches!(gpu.device().info().target, Target::SpirV { .. }))
    }

    /// `out` ends as the call left it, also after an error.
    pub(super) fn reduce(
        &mut self,
        reduction: Reduction,
        index: &[i32],
        values: &Array,
        width: usize,
        out: &mut Array,
        options: &Options,
    ) -> Result<(), Error> {
        let bins = out.len / width;
        let dtype = out.dtype;
        let shape = [index.len(), width];
        match self {
            Self::Cpu(cpu) => {
                let values = View::from_bytes(values.bytes(), values.dtype, &shape)?;
                let problem =
                    library::Problem::by_index(View::new(index, &shape[..1])?, bins, values);
                let out = ViewMut::from_bytes(out.bytes_mut(), dtype, &[bins, width])?;
                cpu.run(&problem, &mut [(reduction.into(), out)], options)
            }
            Self::Gpu(gpu) => {
                let index = gpu.upload(index)?;
                let bytes = gpu.upload(values.bytes())?;
                let mut resident = gpu.upload(out.bytes())?;
                let values = DeviceView::from_bytes(&bytes, values.dtype, &shape)?;
                let problem = DeviceProblem::by_index(&index, bins, values);
                let view = DeviceViewMut::from_bytes(&mut resident, dtype, &[bins, width])?;
                let result = gpu.run(&problem, &mut [(reduction.into(), view)], options);
                resident.copy_to(out.bytes_mut()).and(result)
            }
        }
        .map(drop)
    }

    fn run<I: Index + Element + From<u32>, T: Value>(
        &mut self,
        problem: &Problem,
        strategy: Option<Strategy>,
    ) -> Outcome {
        let index: Vec<I> = problem.index.iter().map(|&bin| bin.into()).collect();
        let (values, options) = (
            typed::<T>(&problem.values),
            &problem.options().strategy(strategy),
        );
        let ([bins, width], items) = (problem.shape(), index.len());
        let (by_item, by_value) = (
            View::new(&index, &[items])?,
            View::new(&values, &[items, width])?,
        );
        let described = &library::Problem::by_index(by_item, bins, by_value);
        match (self, problem.meaning) {
            (Self::Cpu(cpu), Meaning::Count) => on_output::<i64>(problem, |output| {
                let output = ViewMut::new(output, &[bins, width])?;
                cpu.run(described, &mut [(Operation::Count, output)], options)
            }),
            (Self::Cpu(cpu), Meaning::Softmax) => on_output::<T>(problem, |output| {
                let output = ViewMut::new(output, &[items, width])?;
                cpu.run(described, &mut [(Operation::Softmax, output)], options)
            }),
            (Self::Gpu(gpu), Meaning::Count) => on_output::<i64>(problem, |output| {
                described_on(
                    gpu,
                    Operation::Count,
                    (&index, bins),
                    (&values, width),
                    output,
                    options,
                )
            }),
            (Self::Gpu(gpu), Meaning::Softmax) => on_output::<T>(problem, |output| {
                described_on(
                    gpu,
                    Operation::Softmax,
                    (&index, bins),
                    (&values, width),
                    output,
                    options,
                )
            }),
            (Self::Cpu(cpu), Meaning::Arg(arg)) => on_output(problem, |output| {
                cpu.arg(arg, &index, &values, output, options)
            }),
            (Self::Gpu(gpu), Meaning::Arg(arg)) => on_output(problem, |output| {
                let (index, values, mut resident) = (
                    gpu.upload(&index)?,
                    gpu.upload(&values)?,
                    gpu.upload(output)?,
                );
                let report = gpu.arg(arg, &index, &values, &mut resident, options)?;
                resident.copy_to(output).map(|()| report)
            }),
            (engine, Meaning::Reduce(reduction)) if problem.widens => {
                on_output::<i64>(problem, |output| {
                    engine.reduce_slices(reduction, &index, &values, output, options)
                })
            }
            (engine, Meaning::Reduce(reduction) | Meaning::Exact(reduction)) => {
                on_output::<T>(problem, |output| {
                    engine.reduce_slices(reduction, &index, &values, output, options)
                })
            }
        }
    }

    fn reduce_slices<I: Index, T: Value, O: Value>(
        &mut self,
        reduction: Reduction,
        index: &[I],
        values: &[T],
        output: &mut [O],
        options: &Options,
    ) -> Result<Report, Error> {
        let gpu = match self {
            Self::Cpu(cpu) => {
                return cpu.reduce_widening(reduction, index, values, output, options);
            }
            Self::Gpu(gpu) => gpu,
        };
        let index = gpu.upload(index)?;
        let values = gpu.upload(values)?;
        let mut resident = gpu.upload(output)?;
        let report = gpu.reduce_widening(reduction, &index, &values, &mut resident, options)?;
        resident.copy_to(output).map(|()| report)
    }
}

fn described_on<I: Index + Element, T: Value, O: Value>(
    gpu: &mut GpuScatter,
    operation: Operation,
    (index, bins): (&[I], usize),
    (values, width): (&[T], usize),
    output: &mut [O],
    options: &Options,
) -> Result<Report, Error> {
    let (index, values, mut resident) =
        (gpu.upload(index)?, gpu.upload(values)?, gpu.upload(output)?);
    let problem = DeviceProblem::by_index(
        &index,
        bins,
        DeviceView::new(&values, &[index.len(), width])?,
    );
    let out = DeviceViewMut::new(&mut resident, &problem.shape(operation)?)?;
    let report = gpu.run(&problem, &mut [(operation, out)], options)?;
    resident.copy_to(output).map(|()| report)
}

fn on_output<T: Pod>(
    problem: &Problem,
    scatter: impl FnOnce(&mut [T]) -> Result<Report, Error>,
) -> Outcome {
    let mut output = typed::<T>(&problem.old);
    let report = scatter(&mut output)?;
    let bits = |value| {
        let bytes = bytemuck::bytes_of(value).iter();
        bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    };
    Ok((output.iter().map(bits).collect(), report.strategy))
}

fn typed<T: Pod>(bits: &[u64]) -> Vec<T> {
    let value = |bits: &u64| bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()]);
    bits.iter().map(value).collect()
}
