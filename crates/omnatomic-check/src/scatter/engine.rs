//! From bits to typed arrays, through the library's public interface, and back.

use bytemuck::Pod;
use omnatomic_kernels::conformance::{Format, Kind};
use omnatomic_launch::{Device, Target};
use omnatomic_scatter::gpu::{DeviceProblem, DeviceView, DeviceViewMut, GpuScatter};
use omnatomic_scatter::{
    self as library, Element, Error, Index, Operation, Options, Report, Scatter, Strategy, Value,
    View, ViewMut, bf16, f16,
};

use super::meaning::Meaning;
use super::problem::Problem;

/// What a program on this device would call.
pub(super) enum Engine {
    Cpu(Box<Scatter>),
    Gpu(Box<GpuScatter>),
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
            (Self::Cpu(cpu), Meaning::Reduce(reduction) | Meaning::Exact(reduction)) => {
                on_output(problem, |output| {
                    cpu.reduce(reduction, &index, &values, output, options)
                })
            }
            (Self::Gpu(gpu), Meaning::Arg(arg)) => on_output(problem, |output| {
                let (index, values, mut resident) = (
                    gpu.upload(&index)?,
                    gpu.upload(&values)?,
                    gpu.upload(output)?,
                );
                let report = gpu.arg(arg, &index, &values, &mut resident, options)?;
                resident.copy_to(output).map(|()| report)
            }),
            (Self::Gpu(gpu), Meaning::Reduce(reduction) | Meaning::Exact(reduction)) => {
                on_output(problem, |output| {
                    let (index, values, mut resident) = (
                        gpu.upload(&index)?,
                        gpu.upload(&values)?,
                        gpu.upload(output)?,
                    );
                    let report = gpu.reduce(reduction, &index, &values, &mut resident, options)?;
                    resident.copy_to(output).map(|()| report)
                })
            }
        }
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
