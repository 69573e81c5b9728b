//! From Vulkan's codes to errors.

use crate::Error;
use ash::vk;

/// Names the call in a Vulkan error.
pub(super) fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => {
            Error::OutOfMemory(format!("{call} returned {code:?}"))
        }
        vk::Result::ERROR_DEVICE_LOST => Error::Driver(format!(
            "{call} returned {code:?}: a kernel faulted, or ran past the system's time limit"
        )),
        _ => Error::Driver(format!("{call} returned {code:?}")),
    }
}
