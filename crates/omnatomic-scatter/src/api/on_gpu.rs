//! Brings arrays to the GPU engine. Those that are elsewhere are copied for the call.

use super::on_cpu;
use super::plan::PlanRef;
use super::problem::Problem;
use super::view::{Place, View, ViewMut};
use crate::array::{Form, Formed, Strided, elements};
use crate::gpu::array::DeviceArray;
use crate::gpu::engine::Gpu;
use crate::gpu::planned::GpuPlan;
use crate::gpu::view::DeviceView;
use crate::problem::{Description, Role, Waiting};
use crate::runtime::memory::Buffer;
use crate::{Dtype, Error, Initial, Operation, Options, Report};
use std::borrow::Cow;

const ELSEWHERE: Error = Error::Unsupported(
    "an enqueued call cannot wait for a copy: its arrays and its plan must be on its device",
);

pub(super) fn run(
    gpu: &mut Gpu,
    problem: &Problem,
    outputs: &mut [(Operation, ViewMut)],
    options: &Options,
    waiting: Waiting,
) -> Result<Report, Error> {
    let mover = Mover { gpu, waiting };
    let inputs = problem.0.map(
        |array, role| mover.input(array, role, problem),
        |plan| mover.plan(*plan),
    )?;
    let target = |(_, out): &(_, ViewMut)| mover.copy_of_output(out, options.initial);
    let copies = outputs.iter().map(target).collect::<Result<Vec<_>, _>>()?;
    let mut lent = Vec::with_capacity(outputs.len());
    for ((operation, out), copy) in outputs.iter().zip(&copies) {
        lent.push((*operation, lend(out.contents(), copy)?));
    }
    let report = lend_all(&inputs)?.run(gpu, &lent, options, waiting)?;
    for ((_, out), copy) in outputs.iter_mut().zip(&copies) {
        copy_back(copy, out)?;
    }
    Ok(report)
}

pub(super) fn plan(gpu: &Gpu, problem: &Problem, options: &Options) -> Result<GpuPlan, Error> {
    let waiting = Waiting::Allowed;
    let mover = Mover { gpu, waiting };
    let input = |array, role| match role {
        Role::Values => Ok(Input::There(DeviceView::blank(View::form(array)))),
        Role::Index | Role::Other => mover.input(array, role, problem),
    };
    lend_all(&problem.0.map(input, |plan| mover.plan(*plan))?)?.plan(gpu, options)
}

pub(super) fn dot(
    gpu: &mut Gpu,
    plan: PlanRef,
    [by_bin, by_row]: [&View; 2],
    out: &mut ViewMut,
    heads: usize,
    waiting: Waiting,
) -> Result<Report, Error> {
    let mover = Mover { gpu, waiting };
    let plan = mover.plan(plan)?;
    let by_bin = mover.array(by_bin, |host| host)?;
    let by_row = mover.array(by_row, |host| host)?;
    let copy = mover.copy_of_output(out, Initial::Ignore)?;
    let lent = lend(out.contents(), &copy)?;
    let report = plan.dot(gpu, &by_bin.lend()?, &by_row.lend()?, &lent, heads, waiting)?;
    copy_back(&copy, out).map(|()| report)
}

/// An array that the GPU can read.
enum Input<'a> {
    There(DeviceView<'a>),
    Copied(Uploaded),
}

impl Input<'_> {
    fn lend(&self) -> Result<DeviceView<'_>, Error> {
        match self {
            Self::There(view) => Ok(view.clone()),
            Self::Copied(copy) => copy.lend(),
        }
    }
}

struct Uploaded {
    bytes: DeviceArray<u8>,
    dtype: Dtype,
    shape: Vec<usize>,
}

impl Uploaded {
    fn new(bytes: DeviceArray<u8>, form: Form) -> Self {
        Self {
            bytes,
            dtype: form.dtype,
            shape: form.shape.to_vec(),
        }
    }

    fn lend(&self) -> Result<DeviceView<'_>, Error> {
        DeviceView::new(&self.bytes, Dtype::U8).reshaped(Form {
            dtype: self.dtype,
            shape: &self.shape,
        })
    }
}

fn lend_all<'a>(
    inputs: &'a Description<Input, Cow<GpuPlan>>,
) -> Result<Description<DeviceView<'a>, &'a GpuPlan>, Error> {
    inputs.map(|input, _| input.lend(), |plan| Ok(&**plan))
}

/// An output's copy, or itself if it needs none.
fn lend<'a>(out: &'a View, copy: &'a Option<Uploaded>) -> Result<DeviceView<'a>, Error> {
    match (copy, &out.place) {
        (Some(copy), _) => copy.lend(),
        (None, Place::Device(view)) => Ok(view.clone()),
        (None, _) => unreachable!("an output that is elsewhere has a copy"),
    }
}

fn copy_back(copy: &Option<Uploaded>, out: &mut ViewMut) -> Result<(), Error> {
    let Some(copy) = copy else { return Ok(()) };
    let mut target = on_cpu::Target::of(out)?;
    copy.bytes.copy_to(target.lend().standard(0)?.bytes())?;
    target.finish()
}

struct Mover<'a> {
    gpu: &'a Gpu,
    waiting: Waiting,
}

impl Mover<'_> {
    fn input<'a>(
        &self,
        array: &'a View,
        role: Role,
        problem: &Problem,
    ) -> Result<Input<'a>, Error> {
        self.array(array, |host| {
            // The engine sees that an index is broadcast only from its shape.
            let is_broadcast = role == Role::Index
                && host.shape().len() > 1
                && host.broadcast(problem.0.values.shape()).is_some();
            match is_broadcast {
                true => host.without_repeats(problem.0.dim),
                false => host,
            }
        })
    }

    /// `part` says what to copy of an array that is elsewhere.
    fn array<'a>(
        &self,
        array: &'a View,
        part: impl FnOnce(Strided) -> Strided,
    ) -> Result<Input<'a>, Error> {
        match self.if_there(array)? {
            Some(view) => Ok(Input::There(view.clone())),
            None => self
                .upload(&part(on_cpu::Input::of(array)?.lend()))
                .map(Input::Copied),
        }
    }

    fn copy_of_output(&self, out: &ViewMut, initial: Initial) -> Result<Option<Uploaded>, Error> {
        let contents = out.contents();
        if self.if_there(contents)?.is_some() {
            return Ok(None);
        }
        Ok(Some(match initial {
            Initial::Ignore => {
                let len = elements(out.shape()).saturating_mul(out.dtype().size());
                Uploaded::new(
                    DeviceArray::zeroed(self.gpu.device(), len)?,
                    contents.form(),
                )
            }
            Initial::Include | Initial::Exclude => {
                self.upload(&on_cpu::Input::of(contents)?.lend())?
            }
        }))
    }

    fn plan<'a>(&self, plan: PlanRef<'a>) -> Result<Cow<'a, GpuPlan>, Error> {
        match (plan, self.waiting) {
            (PlanRef::Gpu(plan), _) if plan.is_on(self.gpu.device()) => Ok(Cow::Borrowed(plan)),
            (_, Waiting::Forbidden) => Err(ELSEWHERE),
            (_, Waiting::Allowed) => GpuPlan::upload(self.gpu, &*plan.on_host()?).map(Cow::Owned),
        }
    }

    /// `None` if the array is elsewhere, and may be copied.
    fn if_there<'a>(&self, array: &'a View) -> Result<Option<&'a DeviceView<'a>>, Error> {
        match (&array.place, self.waiting) {
            (Place::Device(view), _) if view.is_on(self.gpu.device()) => Ok(Some(view)),
            (_, Waiting::Forbidden) if !array.shape().contains(&0) => Err(ELSEWHERE),
            _ => Ok(None),
        }
    }

    fn upload(&self, host: &Strided) -> Result<Uploaded, Error> {
        let buffer = &mut Buffer::default();
        let column = host.to_rows(host.shape().len(), buffer)?;
        let bytes = DeviceArray::upload(self.gpu.device(), column.contiguous())?;
        Ok(Uploaded::new(bytes, host.form()))
    }
}
