//! Splats a cloud of particles onto a grid, on every device. Particles move, so their index is used
//! once, and is not worth a plan.

use super::table::{self, METHOD};
use crate::array::{Array, Dtype};
use crate::task::{self, Task};
use crate::{files, output, picture};
use anyhow::{Context, Result, ensure};
use omnatomic_benches::peers::Items;
use omnatomic_scatter::{Device, Options, Reduction, Strategy};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use std::f32::consts::PI;
use std::io::Write;
use std::iter::repeat_with;

const PARTICLES: usize = 1 << 22;
const SIDE: usize = 768;
const PICTURE: &str = "omnatomic-demo.png";

pub(super) fn run() -> Result<()> {
    output::line(format_args!(
        "Splatting {PARTICLES} particles onto a {SIDE} x {SIDE} grid (median of {} runs)\n",
        METHOD.turns
    ))?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let index = Array::collect(&[PARTICLES], repeat_with(|| cell(&mut rng)))?;
    // Eighths add without rounding, so every device must match the loop exactly.
    let eighths = repeat_with(|| rng.random_range(1..=8) as f32 / 8.0);
    let masses = Array::collect(&[PARTICLES], eighths)?;
    let items = Items::<i32> {
        index: index.as_ref(),
        values: masses.as_ref(),
        width: 1,
    };

    let mut expected = vec![0.0; SIDE * SIDE];
    let serial = METHOD.median_ms(|| items.serial(&mut expected));
    let row =
        |device: &str, method: &str, ms, note: &str| table::row(device, method, ms, serial, note);
    row("cpu", "serial loop", serial, "")?;

    let mut grid = Array::zeros(Dtype::F32, &[SIDE * SIDE])?;
    let found = omnatomic_launch::find().devices;
    for device in found.iter().filter_map(|info| Device::open(&info.id).ok()) {
        let name = &device.info().id;
        for strategy in [Some(Strategy::Atomics), None] {
            let task = Task {
                options: Options::new().strategy(strategy),
                ..Task::plain(Reduction::Sum, &index, SIDE * SIDE, &masses)
            };
            grid.as_mut().fill(f32::NAN);
            let measured = match task.run(&device, &mut grid, METHOD, || {}) {
                Err(error) if task::is_unsupported(&error) => {
                    output::line(format_args!("{name:10} skipped: {error}"))?;
                    break;
                }
                measured => measured.with_context(|| format!("on {name}"))?,
            };
            let method = strategy
                .map_or(format!("omnatomic ({})", measured.report.strategy), |_| {
                    "plain atomics".into()
                });
            ensure!(
                grid.as_ref::<f32>() == expected,
                "{method} on {name} differs from the serial loop"
            );
            row(name, &method, measured.ms, "equals the loop")?;
        }
    }
    files::replace(&[(PICTURE.as_ref(), &|file| draw(grid.as_ref(), file))])?;
    output::line(format_args!("\nWrote {PICTURE}"))
}

/// The cell of one star of a tilted spiral galaxy.
fn cell(rng: &mut Xoshiro256PlusPlus) -> i32 {
    loop {
        let radius = 0.11 * (rng.sample::<f32, _>(Exp1) + rng.sample::<f32, _>(Exp1));
        let arm = f32::from(rng.random::<bool>()) * PI;
        let in_bulge = rng.random_bool(0.15);
        let mut normal = || rng.sample::<f32, _>(StandardNormal);
        let (x, y) = if in_bulge {
            (0.05 * normal(), 0.04 * normal())
        } else {
            let angle = arm + 4.5 * (radius + 0.1).ln() + 0.4 * normal();
            (
                radius * angle.cos() + 0.015 * normal(),
                0.7 * radius * angle.sin() + 0.015 * normal(),
            )
        };
        let [column, row] =
            [0.9 * x + 0.44 * y, 0.9 * y - 0.44 * x].map(|at| (at + 1.0) * SIDE as f32 / 2.0);
        if [column, row]
            .iter()
            .all(|at| (0.0..SIDE as f32).contains(at))
        {
            return (row as usize * SIDE + column as usize) as i32;
        }
    }
}

fn draw(grid: &[f32], file: &mut dyn Write) -> Result<()> {
    let brightest = grid.iter().copied().fold(1.0, f32::max).ln_1p();
    let colour = |mass: &f32| {
        [1.1, 1.0, 0.6].map(|gamma| ((mass.ln_1p() / brightest).powf(gamma) * 255.0) as u8)
    };
    let pixels: Vec<u8> = grid.iter().flat_map(colour).collect();
    Ok(file.write_all(&picture::encode(&pixels, SIDE as u32, SIDE as u32)?)?)
}
