//! Why a call does not succeed.

pub(crate) type Result<T = ()> = std::result::Result<T, Refusal>;

#[derive(Clone, Debug)]
pub(crate) enum Refusal {
    // The caller's mistakes.
    NotStarted,
    NoSuchDevice,
    NoContext,
    DeadHandle,
    BadValue(&'static str),
    /// It would spoil a capture that is under way.
    Capturing,
    /// A real driver would accept it, and this one has yet to learn it.
    NotModelled(&'static str),

    // What a right caller can meet.
    NoDevice,
    OutOfMemory,
    NotReady,
    NotFound,
    /// With the compiler's log.
    BadCode(String),
    CodeTooNew,
    WrongChip,
    Fault(Fault),
}

/// How a kernel failed. It ends the use of the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    IllegalAddress,
    Misaligned,
    /// A trap, a deadlock, or anything else that the interpreter refuses.
    Other,
    /// It never ends, and somebody waited for it.
    Watchdog,
}

impl Refusal {
    pub(crate) fn is_misuse(&self) -> bool {
        matches!(
            self,
            Self::NotStarted
                | Self::NoSuchDevice
                | Self::NoContext
                | Self::DeadHandle
                | Self::BadValue(_)
                | Self::Capturing
                | Self::NotModelled(_)
        )
    }
}

pub(crate) fn require(condition: bool, otherwise: Refusal) -> Result {
    if condition { Ok(()) } else { Err(otherwise) }
}
