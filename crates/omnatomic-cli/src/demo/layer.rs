//! A graph layer. Its edges stay the same from step to step, so they are planned once.

use super::table::{self, METHOD};
use crate::output;
use anyhow::{Result, ensure};
use omnatomic_benches::timing::timed;
use omnatomic_scatter::{Options, Plan, Reduction};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::time::Instant;

const NODES: usize = 40_000;
const EDGES: usize = 600_000;
const WIDTH: usize = 64;

pub(super) fn run() -> Result<()> {
    output::line(format_args!(
        "\nGathering, scaling and summing rows of {WIDTH} along {EDGES} edges\n"
    ))?;
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(2);
    // Low-numbered nodes are hubs.
    let mut nodes = || {
        Vec::from_iter((0..EDGES).map(|_| (rng.random::<f64>().powi(2) * NODES as f64) as usize))
    };
    let sources = nodes();
    let targets = nodes();
    // Products of eighths add without rounding, so the plan must match the loop exactly.
    let mut eighths = |len| Vec::from_iter((0..len).map(|_| rng.random_range(-8..=8) as f32 / 8.0));
    let features = eighths(NODES * WIDTH);
    let weights = eighths(EDGES);

    let mut expected = vec![0.0; NODES * WIDTH];
    let serial = METHOD.median_ms(|| {
        expected.fill(0.0);
        for ((&source, &target), weight) in sources.iter().zip(&targets).zip(&weights) {
            let row = &features[source * WIDTH..][..WIDTH];
            for (sum, feature) in expected[target * WIDTH..].iter_mut().zip(row) {
                *sum += weight * feature;
            }
        }
    });
    table::row("cpu", "serial loop", serial, serial, "")?;

    let start = Instant::now();
    let plan = Plan::new(&targets, NODES)?
        .with_sources(&sources, NODES)?
        .with_weights(&weights, 1)?;
    let note = format!("equals the loop; planned once, in {:.1?}", start.elapsed());
    let mut sums = vec![f32::NAN; NODES * WIDTH];
    let options = Options::new().width(WIDTH);
    let ms = METHOD.median(|| {
        let (report, ms) = timed(|| plan.reduce(Reduction::Sum, &features, &mut sums, &options));
        report?;
        Ok(ms)
    })?;
    ensure!(sums == expected, "the plan differs from the serial loop");
    table::row(
        "cpu",
        &format!("omnatomic ({})", omnatomic_scatter::simd()),
        ms,
        serial,
        &note,
    )
}
