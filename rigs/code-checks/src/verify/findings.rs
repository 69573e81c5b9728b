//! What the checks of each target hand back.

use super::cell::Cell;
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt::Display;

/// What a run has found.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) problems: Vec<String>,
    /// What the committed files should hold, by path.
    pub(super) files: Vec<(String, String)>,
    /// The instructions of the cells that the manual lists, by target.
    pub(super) instructions: BTreeMap<(String, Cell), String>,
    /// The manual's tables, by name.
    pub(super) tables: Vec<(&'static str, String)>,
}

impl Findings {
    /// Records a failure, so that the run can go on.
    pub(super) fn note<T>(&mut self, place: impl Display, result: Result<T>) -> Option<T> {
        result
            .map_err(|error| self.problems.push(format!("{place}: {error:#}")))
            .ok()
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        self.problems.extend(other.problems);
        self.files.extend(other.files);
        self.instructions.extend(other.instructions);
        self.tables.extend(other.tables);
        self
    }
}
