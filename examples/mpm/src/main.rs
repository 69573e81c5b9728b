//! `cargo run --release --package omnatomic-mpm`

mod film;
mod scene;
mod simulation;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use film::Film;
use indicatif::{ProgressBar, ProgressStyle};
use omnatomic_launch::{Device, Info};
use scene::Scene;
use simulation::{Simulation, Sums};
use std::path::PathBuf;
use std::time::Instant;

/// Simulates water and jelly in a box, and writes an animation.
#[derive(Parser)]
#[command(name = "mpm")]
struct Args {
    /// cpu, cuda or vulkan, or a numbered one such as cuda:1 [default: a GPU if there is one]
    #[arg(long)]
    device: Option<String>,
    /// Nodes along each edge of the grid
    #[arg(long, default_value_t = 48, value_parser = clap::value_parser!(u32).range(8..=256))]
    size: u32,
    /// How many frames to simulate, of 1/40 second each
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    frames: u32,
    /// Add exactly, so that every run on a device gives the same bits
    #[arg(long)]
    exact: bool,
    /// The animation
    #[arg(long, default_value = "mpm.gif")]
    out: PathBuf,
    /// Also write these frames' particles, as they lie in memory, to OUT with the extension N.bin. 0 is the start
    #[arg(long, value_name = "N", value_delimiter = ',')]
    save: Vec<u32>,
    /// Draw nothing, and print the settings and each frame's time as JSON
    #[arg(long)]
    json: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    ensure!(
        args.save.iter().all(|&frame| frame <= args.frames),
        "--save names a frame beyond --frames"
    );
    let scene = Scene::new(args.size);
    let (device, mut simulation) = start(&args, &scene)?;
    let create = || {
        Film::create(&args.out, args.size)
            .with_context(|| format!("cannot write {}", args.out.display()))
    };
    let mut film = (!args.json).then(create).transpose()?;
    let count = scene.particles.len();
    eprintln!("{count} particles on {} ({})", device.id, device.name);

    let style = ProgressStyle::with_template("{wide_bar} frame {pos} of {len}, {eta} left")?;
    let progress = ProgressBar::new(args.frames.into()).with_style(style);
    let mut step_ms = Vec::new();
    for frame in 0..=args.frames {
        if frame > 0 {
            let started = Instant::now();
            simulation.advance(scene.steps_per_frame)?;
            step_ms.push(1e3 * started.elapsed().as_secs_f64() / f64::from(scene.steps_per_frame));
            progress.inc(1);
        }
        if let Some(film) = &mut film {
            film.add(&simulation.particles()?, &scene.bodies)?;
        }
        if args.save.contains(&frame) {
            let path = args.out.with_extension(format!("{frame}.bin"));
            std::fs::write(&path, bytemuck::cast_slice(&simulation.particles()?))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    progress.finish_and_clear();

    if let Some(film) = film {
        film.finish()?;
        let mean = step_ms.iter().sum::<f64>() / f64::from(args.frames);
        println!(
            "wrote {}; a time step took {mean:.2} ms",
            args.out.display()
        );
    } else {
        let report = serde_json::json!({
            "particles": count,
            "dt": scene.world.dt,
            "gravity": scene.world.gravity,
            "steps_per_frame": scene.steps_per_frame,
            "step_ms": step_ms,
        });
        println!("{report}");
    }
    Ok(())
}

/// Starts on the device that was named, or else on the first GPU that can run it, or else on the CPU.
/// A software driver is slower than the CPU that it runs on, so it is used only by name.
fn start(args: &Args, scene: &Scene) -> Result<(Info, Simulation)> {
    let sums = if args.exact { Sums::Exact } else { Sums::Float };
    let start_on = |name: &str| -> Result<_> {
        let device = Device::open(name)?;
        let simulation = Simulation::new(&device, scene.world, &scene.particles, sums)?;
        Ok((device.info().clone(), simulation))
    };
    if let Some(name) = &args.device {
        return start_on(name);
    }
    let mut gpus = omnatomic_launch::find().devices;
    gpus.retain(|info| info.id != "cpu" && !info.emulated);
    // Vulkan also lists the small GPU inside a processor.
    gpus.sort_by_key(|info| info.id.starts_with("vulkan"));
    for gpu in gpus {
        match start_on(&gpu.id) {
            Ok(started) => return Ok(started),
            Err(error) => eprintln!("{} is passed over: {error}", gpu.id),
        }
    }
    start_on("cpu")
}
