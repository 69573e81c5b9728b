//! What the CPU device needs to check a kernel: subgroups of many lanes, and word of each access.
//!
//! Only programs that link `omnatomic-launch` have this. Until it has checked a launch, a subgroup
//! function costs one load and one branch more than the plain operation.

use core::panic::Location;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

pub use super::workgroup::Touch;
use crate::backend::subgroup::Lanes;
pub use crate::space::sealed::Region;
use crate::value::Bits;

/// As with the [`Scheduler`](crate::workgroup::Scheduler), every thread calls these, and each finds
/// out whether its caller is an invocation that is being checked.
pub struct Checker {
    /// Where the caller stands, if it is one.
    pub seat: fn() -> Option<Seat>,
    /// Waits for the lanes that make this call together, which become the caller's members.
    pub gather: fn(Call),
    /// Waits for each of these members to ask, and answers. `None` if the caller is not one.
    pub exchange: fn(u64, Exchange) -> Option<u64>,
    /// In a debug build, comes before each access to the cell at this address.
    pub access: fn(usize, Region, Touch),
}

/// An invocation's place in its subgroup.
#[derive(Clone, Copy)]
pub struct Seat {
    /// Its lane.
    pub lane: u32,
    /// The lanes in a full subgroup.
    pub size: u32,
    /// The lanes with which it last gathered.
    pub members: u64,
}

/// A call of a subgroup function. Only lanes at equal calls can meet.
#[derive(Clone, Copy, PartialEq)]
pub struct Call {
    /// Where it is in the source.
    pub site: &'static Location<'static>,
    /// The address of its code, since one place in a generic function is a call for each type.
    pub code: usize,
    /// Whether it waits for every lane that has not returned.
    pub is_whole: bool,
}

/// The instructions from which the subgroup algorithms are built.
#[derive(Clone, Copy)]
pub enum Exchange {
    /// Gives the members whose vote is true.
    Ballot(bool),
    /// Offers a word, and gives that of a lane.
    Shuffle(u32, u32),
    /// Gives the members whose key equals this.
    Match(u64),
}

static CHECKER: AtomicPtr<Checker> = AtomicPtr::new(ptr::null_mut());

impl Checker {
    /// Makes this the checker of the whole process.
    pub fn install(&'static self) {
        CHECKER.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    #[inline(always)]
    pub(crate) fn installed() -> Option<&'static Self> {
        // SAFETY: it is null, or came from a `'static` reference.
        unsafe { CHECKER.load(Ordering::Acquire).as_ref() }
    }

    /// Runs a subgroup algorithm, once the lanes that take part have gathered.
    #[cold]
    #[inline(never)]
    #[track_caller]
    pub(crate) fn run<R, F: FnOnce() -> R>(&self, is_whole: bool, algorithm: F) -> R {
        let code: fn(F) -> R = |algorithm| algorithm();
        (self.gather)(Call {
            site: Location::caller(),
            code: code as usize,
            is_whole,
        });
        code(algorithm)
    }
}

#[cfg(debug_assertions)]
#[inline]
pub(super) fn access(address: usize, region: Region, touch: Touch) {
    if let Some(checker) = Checker::installed() {
        (checker.access)(address, region, touch);
    }
}

#[inline(always)]
fn seat() -> Seat {
    let alone = Seat {
        lane: 0,
        size: 1,
        members: 1,
    };
    Checker::installed()
        .and_then(|checker| (checker.seat)())
        .unwrap_or(alone)
}

/// The member mask. It is only made inside [`Checker::run`].
#[derive(Clone, Copy)]
pub(crate) struct Active(u64);

impl Active {
    #[inline]
    fn exchange(self, exchange: Exchange) -> Option<u64> {
        (Checker::installed()?.exchange)(self.0, exchange)
    }
}

impl Lanes for Active {
    type Mask = u64;

    #[inline]
    fn here() -> Self {
        Self(seat().members)
    }

    #[inline(always)]
    fn size() -> u32 {
        seat().size
    }

    #[inline(always)]
    fn lane() -> u32 {
        seat().lane
    }

    #[inline]
    fn ballot(self, vote: bool) -> u64 {
        self.exchange(Exchange::Ballot(vote)).unwrap_or(vote.into())
    }

    #[inline]
    fn shuffle(self, value: u32, from: u32) -> u32 {
        self.exchange(Exchange::Shuffle(value, from))
            .map_or(value, |word| word as u32)
    }

    #[inline]
    fn identify<C>(cell: &C, _index: usize) -> usize {
        ptr::from_ref(cell).addr()
    }

    #[inline]
    fn matching<K: Bits>(self, key: K) -> u64 {
        self.exchange(Exchange::Match(key.widen())).unwrap_or(1)
    }
}
