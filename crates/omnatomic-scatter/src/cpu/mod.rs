//! The CPU engines: [`tables`] for a bare index, and [`planned`] for a plan. `README.md`, beside this
//! file, follows a value through each.

pub(crate) mod cells;
pub(crate) mod kernel;
pub(crate) mod planned;
pub(crate) mod tables;
#[cfg(test)]
mod tests;

use crate::problem::{Bins, Engine, Flat, Output};
use crate::reduction::Passes;
use crate::runtime::float_mode;
use crate::{Error, Options, Plan, Report, Strategy};

/// Executes on the current rayon pool.
#[derive(Default)]
pub(crate) struct Cpu {
    pub(crate) memory: tables::Memory,
}

impl Engine for Cpu {
    fn execute(
        &mut self,
        flat: Flat,
        outputs: &mut [Output],
        options: &Options,
    ) -> Result<Report, Error> {
        options.check_cpu()?;
        flat.check_weights()?;
        let (values, weights) = (flat.values.real(), flat.weights);
        let has_work = outputs.iter().any(|output| !output.bytes.is_empty());
        let wants_plan = weights.is_some() || options.strategy == Some(Strategy::Planned);
        float_mode::standard(|| match (flat.bins, outputs) {
            (Bins::Index { index, count }, _) if !has_work => {
                index.check(count).map(|()| Report::DIRECT)
            }
            (Bins::Plan(_), _) if !has_work => Ok(Report::PLANNED),
            (Bins::Index { index, count }, [output])
                if !wants_plan && tables::can_make(output, &values) =>
            {
                tables::run(&mut self.memory, index, count, values, output, options)
            }
            (Bins::Index { index, count }, outputs) => {
                let by_item = outputs.iter().all(|out| out.passes == Passes::Softmax);
                let plan = Plan::of_index_for(index, count, by_item)?;
                planned::run(&plan, values, weights, outputs, options)
            }
            (Bins::Plan(plan), outputs) => planned::run(plan, values, weights, outputs, options),
        })
    }
}
