//! The scope and semantics operands.

use core::sync::atomic::Ordering;

use crate::order::{Order, join};
use crate::scope::Scope;
use crate::scope::sealed::Level;

const DEVICE: u32 = 1;
const WORKGROUP: u32 = 2;
const QUEUE_FAMILY: u32 = 5;

/// Narrower scopes widen to the workgroup: they would need a subgroup capability, or no ordering.
pub(super) const fn scope<S: Scope>() -> u32 {
    match S::LEVEL {
        Level::Thread | Level::Subgroup | Level::Workgroup => WORKGROUP,
        _ if cfg!(target_feature = "VulkanMemoryModelDeviceScope") => DEVICE,
        _ => QUEUE_FAMILY,
    }
}

const ACQUIRE: u32 = 0x2;
const RELEASE: u32 = 0x4;
const ACQUIRE_RELEASE: u32 = 0x8;
const BUFFERS_AND_WORKGROUP: u32 = 0x40 | 0x100;
const MAKE_AVAILABLE: u32 = 0x2000;
const MAKE_VISIBLE: u32 = 0x4000;

const fn bits(order: Ordering) -> u32 {
    match order {
        Ordering::Relaxed => 0,
        Ordering::Acquire => ACQUIRE | MAKE_VISIBLE | BUFFERS_AND_WORKGROUP,
        Ordering::Release => RELEASE | MAKE_AVAILABLE | BUFFERS_AND_WORKGROUP,
        Ordering::AcqRel => ACQUIRE_RELEASE | MAKE_AVAILABLE | MAKE_VISIBLE | BUFFERS_AND_WORKGROUP,
        _ => panic!("`SeqCst` is not an `Order` here"),
    }
}

pub(super) const fn semantics<O: Order>() -> u32 {
    bits(O::FIXED.unwrap())
}

/// A compare-exchange's success must cover its failure.
pub(super) const fn exchange_semantics<O: Order, F: Order>() -> u32 {
    bits(join(O::FIXED.unwrap(), F::FIXED.unwrap()))
}
