//! What a row tests: which cells, operations and forms.

use omnatomic_check_kernels::{Build, Form, Op, Place, Subject};

use crate::oracle::Exceptions;

/// The name of the test in which neighbouring lanes apply different operations to one cell.
pub(crate) const MIXED: &str = "mixed";

/// A kind of cell in one place, on one kind of device.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    pub(super) subject: &'static Subject,
    pub(super) place: Place,
    pub(super) exceptions: Exceptions,
    /// Whether a panic ends only its invocation, so that one can be tested.
    pub(super) survives_panics: bool,
    /// The GPU build being run.
    pub(super) build: Option<Build>,
}

impl Cells {
    pub(super) fn place_name(self) -> &'static str {
        match self.place {
            Place::Global => "global",
            Place::Shared => "shared",
            Place::GenericGlobal => "generic global",
            Place::GenericShared => "generic shared",
            Place::Stack => "stack",
            Place::Subgroup => "aggregate",
            Place::Tile => "aggregate tile",
        }
    }

    pub(super) fn ops(self) -> impl Iterator<Item = Op> {
        Op::ALL
            .iter()
            .copied()
            .filter(move |&op| op != Op::RacyAdd && self.subject.has(op, self.build))
    }

    pub(super) fn is_aggregated(self) -> bool {
        matches!(self.place, Place::Subgroup | Place::Tile)
    }

    /// The forms in which `op` exists.
    pub(super) fn forms(self, op: Op) -> &'static [Form] {
        match op {
            Op::Inc if self.is_aggregated() => &[Form::Old],
            // What has `ticket` has `reserve`.
            Op::Add if self.is_aggregated() && self.subject.has(Op::Inc, self.build) => {
                &[Form::Plain, Form::Old]
            }
            _ if self.is_aggregated() => &[Form::Plain],
            Op::Store => &[Form::Plain],
            Op::Load
            | Op::Swap
            | Op::CompareExchange
            | Op::CompareExchangeWeak
            | Op::Update
            | Op::TryUpdate
            | Op::RacyAdd => &[Form::Old],
            _ if self.build.is_some() && self.subject.is_brief(op) => &[Form::New],
            _ => &[Form::Plain, Form::Old, Form::New],
        }
    }
}
