//! Brings arrays to the CPU engine. Those in the host's memory are used where they lie.

use super::plan::PlanRef;
use super::problem::Problem;
use super::view::{Place, View, ViewMut};
#[cfg(any(feature = "gpu", feature = "arrow"))]
use crate::array::Owned;
use crate::array::{Formed, Strided, StridedMut};
use crate::cpu::{Cpu, HostProblem, planned};
#[cfg(feature = "gpu")]
use crate::gpu::view::DeviceView;
use crate::problem::{Description, Role};
use crate::runtime::memory::Buffer;
use crate::{Error, Operation, Options, Plan, Report};
use std::borrow::Cow;

pub(super) fn run(
    cpu: &mut Cpu,
    problem: &Problem,
    outputs: &mut [(Operation, ViewMut)],
    options: &Options,
) -> Result<Report, Error> {
    let inputs = problem
        .0
        .map(|array, _| Input::of(array), |plan| plan.on_host())?;
    let mut targets = Vec::with_capacity(outputs.len());
    for (operation, out) in outputs {
        targets.push((*operation, Target::of(out)?));
    }
    let mut lent = Vec::from_iter(
        targets
            .iter_mut()
            .map(|(operation, out)| (*operation, out.lend())),
    );
    let report = lend(&inputs)?.run(cpu, &mut lent, options)?;
    targets.iter().try_for_each(|(_, out)| out.finish())?;
    Ok(report)
}

pub(super) fn plan(problem: &Problem, options: &Options) -> Result<Plan, Error> {
    let input = |array, role| match role {
        Role::Values => Ok(Input::InPlace(Strided::blank(View::form(array)))),
        Role::Index | Role::Other => Input::of(array),
    };
    lend(&problem.0.map(input, |plan| plan.on_host())?)?.plan(options)
}

pub(super) fn dot(
    plan: PlanRef,
    [by_bin, by_row]: [&View; 2],
    out: &mut ViewMut,
    heads: usize,
) -> Result<Report, Error> {
    let by_bin = Input::of(by_bin)?;
    let by_row = Input::of(by_row)?;
    let [first, second] = &mut <[Buffer; 2]>::default();
    let mut target = Target::of(out)?;
    let report = planned::dot(
        &*plan.on_host()?,
        by_bin.lend().to_rows(1, first)?,
        by_row.lend().to_rows(1, second)?,
        heads,
        target.lend().standard(0)?.bytes(),
    )?;
    target.finish().map(|()| report)
}

fn lend<'a>(inputs: &'a Description<Input, Cow<Plan>>) -> Result<HostProblem<'a>, Error> {
    inputs.map(|input, _| Ok(input.lend()), |plan| Ok(&**plan))
}

impl<'a> PlanRef<'a> {
    pub(super) fn on_host(self) -> Result<Cow<'a, Plan>, Error> {
        match self {
            Self::Host(plan) => Ok(Cow::Borrowed(plan)),
            #[cfg(feature = "gpu")]
            Self::Gpu(plan) => plan.download().map(Cow::Owned),
        }
    }
}

/// An array that the host can read.
pub(super) enum Input<'a> {
    InPlace(Strided<'a>),
    /// In a buffer of the CPU device, which the lock keeps from being written.
    #[cfg(feature = "gpu")]
    Held {
        strided: Strided<'a>,
        _lock: std::sync::RwLockReadGuard<'a, bool>,
    },
    #[cfg(any(feature = "gpu", feature = "arrow"))]
    Copied(Owned),
}

impl<'a> Input<'a> {
    pub(super) fn of(view: &'a View) -> Result<Self, Error> {
        Ok(match &view.place {
            Place::Host(strided) => Self::InPlace(strided.clone()),
            #[cfg(feature = "arrow")]
            Place::Packed(bits, _) => {
                let mut copy = Owned::zeroed(view.form())?;
                for (position, byte) in copy.bytes.as_mut::<u8>().iter_mut().enumerate() {
                    *byte = bits.get(position).into();
                }
                Self::Copied(copy)
            }
            #[cfg(feature = "gpu")]
            Place::Device(device) => {
                let held = device.hold().and_then(|_lock| {
                    // SAFETY: the lock is kept with the elements.
                    let strided = unsafe { device.in_host_memory() }?;
                    Some(Self::Held { strided, _lock })
                });
                held.map_or_else(|| device.download().map(Self::Copied), Ok)?
            }
        })
    }

    pub(super) fn lend(&self) -> Strided<'_> {
        match self {
            Self::InPlace(strided) => strided.clone(),
            #[cfg(feature = "gpu")]
            Self::Held { strided, .. } => strided.clone(),
            #[cfg(any(feature = "gpu", feature = "arrow"))]
            Self::Copied(copy) => copy.view(),
        }
    }
}

/// An output that the host can write.
pub(super) enum Target<'a> {
    InPlace(StridedMut<'a>),
    #[cfg(feature = "gpu")]
    Copied(Owned, &'a DeviceView<'a>),
}

impl<'a> Target<'a> {
    pub(super) fn of(out: &'a mut ViewMut) -> Result<Self, Error> {
        let contents = out.contents();
        let strided = match &contents.place {
            #[cfg(feature = "gpu")]
            // SAFETY: an output has sole use of its elements, and is borrowed for `'a`.
            Place::Device(device) => match unsafe { device.in_host_memory() } {
                Some(strided) => strided,
                None => return Ok(Self::Copied(device.download()?, device)),
            },
            _ => contents.in_host_memory()?.clone(),
        };
        // SAFETY: as above.
        Ok(Self::InPlace(unsafe { StridedMut::new(strided) }))
    }

    pub(super) fn lend(&mut self) -> StridedMut<'_> {
        match self {
            Self::InPlace(strided) => strided.reborrow(),
            #[cfg(feature = "gpu")]
            Self::Copied(copy, _) => copy.view_mut(),
        }
    }

    /// Sends a copy back to its device.
    pub(super) fn finish(&self) -> Result<(), Error> {
        match self {
            Self::InPlace(_) => Ok(()),
            #[cfg(feature = "gpu")]
            Self::Copied(copy, device) => device.write(copy.bytes.as_ref()),
        }
    }
}
