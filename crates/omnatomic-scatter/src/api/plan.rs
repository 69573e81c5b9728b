//! Plans, wherever they are.

use crate::Plan;
#[cfg(feature = "gpu")]
use crate::gpu::planned::GpuPlan;
use crate::problem::shapes::{Extent, Planned};
use std::rc::Rc;
use std::sync::Arc;

/// A [`Plan`] in the memory of a [`Scatter`](crate::Scatter)'s device, be that a GPU or the CPU.
///
/// Its runs combine nothing by atomics, and give the same bits every time. Making one on a GPU allocates,
/// and waits to hear whether the index was good. After that, any stream of the device may run it. Clones
/// share its memory.
///
/// ```
/// use omnatomic_scatter::{DevicePlan, Options, Problem, Reduction, Scatter};
///
/// let mut scatter = Scatter::new();
/// let graph = DevicePlan::new(&scatter, &[1, 0, 1], 2)?
///     .with_sources(&scatter, &[0, 1, 1], 2)?
///     .with_weights(&scatter, &[0.5, 2.0, 1.0])?;
///
/// let mut out = [0.0; 2];
/// let sums = (Reduction::Sum.into(), (&mut out).into());
/// scatter.run(&Problem::by_plan(&graph, &[2.0, 1.0]), &mut [sums], &Options::new())?;
/// assert_eq!(out, [2.0, 2.0]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DevicePlan(pub(super) Held);

#[derive(Clone, Debug)]
pub(super) enum Held {
    Host(Plan),
    #[cfg(feature = "gpu")]
    Gpu(GpuPlan),
}

impl DevicePlan {
    /// The number of items, with those that take no part.
    pub fn items(&self) -> usize {
        self.extent().items
    }

    /// The number of bins.
    pub fn bins(&self) -> usize {
        self.extent().bins
    }

    /// The rows of values that a run takes: one for each item, unless the plan has sources.
    pub fn rows(&self) -> usize {
        self.extent().rows
    }

    /// The device's memory that it holds, in bytes.
    pub fn bytes(&self) -> usize {
        match &self.0 {
            Held::Host(plan) => plan.bytes(),
            #[cfg(feature = "gpu")]
            Held::Gpu(plan) => plan.bytes(),
        }
    }

    fn extent(&self) -> Extent {
        self.as_plan().0.extent()
    }
}

/// A [`Plan`], a [`DevicePlan`], or a pointer to one.
pub trait AsPlan {
    #[doc(hidden)]
    fn as_plan(&self) -> Lent<'_>;
}

/// It cannot be named, which seals [`AsPlan`].
pub struct Lent<'a>(pub(super) PlanRef<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum PlanRef<'a> {
    Host(&'a Plan),
    #[cfg(feature = "gpu")]
    Gpu(&'a GpuPlan),
}

impl Planned for PlanRef<'_> {
    fn extent(&self) -> Extent {
        match self {
            Self::Host(plan) => plan.extent(),
            #[cfg(feature = "gpu")]
            Self::Gpu(plan) => plan.extent(),
        }
    }
}

impl AsPlan for Plan {
    fn as_plan(&self) -> Lent<'_> {
        Lent(PlanRef::Host(self))
    }
}

impl AsPlan for DevicePlan {
    fn as_plan(&self) -> Lent<'_> {
        Lent(match &self.0 {
            Held::Host(plan) => PlanRef::Host(plan),
            #[cfg(feature = "gpu")]
            Held::Gpu(plan) => PlanRef::Gpu(plan),
        })
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<P: AsPlan> AsPlan for $pointer {
            fn as_plan(&self) -> Lent<'_> {
                P::as_plan(self)
            }
        }
    )*};
}
pointers!(&P, &mut P, Box<P>, Rc<P>, Arc<P>);
