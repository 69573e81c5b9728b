//! Where a call runs. The host and a card differ only in what they lend to its `Scatter`.

use crate::cuda::{Card, Loan};
use crate::error::raise;
use crate::threads;
use omnatomic_scatter::{Error, Scatter};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use std::cell::Cell;

thread_local! {
    /// The host's. It keeps scratch memory from one call to the next.
    static SCATTER: Cell<Option<Scatter>> = const { Cell::new(None) };
}

#[pyfunction]
pub(crate) fn empty_cache() {
    SCATTER.take();
}

/// Where an array is, and so where a call on it runs.
pub(crate) struct Place {
    /// `None` in the host's memory.
    pub(crate) card: Option<Card>,
    /// PyTorch's thread count, for a tensor.
    pub(crate) team: Option<usize>,
}

impl Place {
    /// That of a NumPy array.
    pub(crate) const HOST: Self = Self {
        card: None,
        team: None,
    };

    pub(crate) fn name(&self) -> &str {
        self.card.as_ref().map_or("the CPU", Card::name)
    }

    /// Refuses `what`, unless the place called `name` is this one. The engine would copy it, and PyTorch
    /// never does.
    pub(crate) fn check(&self, what: &str, name: &str) -> PyResult<()> {
        match self.name() {
            own if own == name => Ok(()),
            own => Err(PyTypeError::new_err(format!(
                "{what} is on {name}: expected {own}"
            ))),
        }
    }

    /// Whether work would now go into a CUDA graph.
    pub(crate) fn is_capturing(&self) -> bool {
        self.card.as_ref().is_some_and(|card| card.is_capturing)
    }

    /// Says that a call here will use these.
    pub(crate) fn share(&self, loans: &[Loan]) -> PyResult<()> {
        self.card.as_ref().map_or(Ok(()), |card| card.share(loans))
    }

    /// Runs `work` here, without the GIL. It also returns what PyTorch's allocator gave.
    pub(crate) fn run<R: Send>(
        &self,
        py: Python<'_>,
        interruptible: bool,
        work: impl FnOnce(&mut Scatter) -> Result<R, Error> + Send,
    ) -> PyResult<(R, Vec<Loan>)> {
        if let Some(card) = &self.card {
            return card.run(py, work);
        }
        let result = threads::detach(py, self.team, interruptible, || {
            // Taken out, so that an interrupted call drops its scratch, and a signal's handler has its own.
            let mut scatter = SCATTER.take().unwrap_or_default();
            let result = work(&mut scatter);
            SCATTER.set(Some(scatter));
            result
        })?;
        Ok((result.map_err(raise)?, Vec::new()))
    }
}
