//! The verdict on one test.

use serde::Serialize;

/// How a check went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Every result was right.
    Passed {
        /// How many results were compared.
        results: usize,
        /// How many of them were right only by a listed hardware exception.
        exceptions: usize,
    },
    /// A result was wrong, or the kernel did not finish.
    Failed {
        /// The first thing that was wrong.
        reason: String,
    },
    /// The device cannot run it.
    Unsupported {
        /// What the device lacks.
        reason: String,
    },
    /// It ran, but the device never produced the interleaving that it looks for.
    Inconclusive {
        /// What was not seen.
        reason: String,
    },
}

impl Status {
    pub(crate) fn passed(results: usize) -> Self {
        Self::Passed {
            results,
            exceptions: 0,
        }
    }

    pub(crate) fn failed(reason: impl ToString) -> Self {
        Self::Failed {
            reason: reason.to_string(),
        }
    }

    /// Passes add up, and the first failure outweighs all else.
    pub(crate) fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (
                Self::Passed {
                    results,
                    exceptions,
                },
                Self::Passed {
                    results: more,
                    exceptions: further,
                },
            ) => {
                *results += more;
                *exceptions += further;
            }
            (Self::Failed { .. }, _)
            | (Self::Passed { .. }, Self::Inconclusive { .. } | Self::Unsupported { .. }) => {}
            (_, other) => *self = other,
        }
    }

    pub(crate) fn mark(&self) -> &'static str {
        match self {
            Self::Passed { exceptions: 0, .. } => "ok",
            Self::Passed { .. } => "ok*",
            Self::Failed { .. } => "FAIL",
            Self::Unsupported { .. } => "n/a",
            Self::Inconclusive { .. } => "?",
        }
    }

    pub(crate) fn reason(&self) -> Option<&str> {
        match self {
            Self::Passed { .. } => None,
            Self::Failed { reason }
            | Self::Unsupported { reason }
            | Self::Inconclusive { reason } => Some(reason),
        }
    }
}
