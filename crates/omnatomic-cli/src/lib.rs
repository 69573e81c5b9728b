//! The `omnatomic` program. Each subcommand is a module with an `Args` and a `run`.

mod array;
mod bench;
mod check;
mod demo;
mod destination;
mod devices;
mod files;
mod histogram;
mod index;
mod interrupts;
mod memory;
mod npy;
mod output;
mod picture;
mod pool;
mod progress;
mod scatter;
mod settings;
mod task;
mod tune;

use clap::{Parser, Subcommand};
use std::io::{self, Write};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  omnatomic                  splat a particle cloud on every device, draw it, and run a graph layer
  omnatomic devices          list the devices
  omnatomic check            test every atomic operation
  omnatomic bench --json     time the standard workloads
  omnatomic scatter --index i.npy --values v.npy --out sums.npy
  omnatomic histogram --sample xy.npy --bins 200 --png density.png";

/// Atomics and scatter-reduce on CPUs and GPUs. With no command, runs a demo.
#[derive(Parser)]
#[command(name = "omnatomic", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices, and say why a driver is missing.
    Devices,
    Check(check::Args),
    Bench(bench::Args),
    Scatter(scatter::Args),
    Histogram(histogram::Args),
    Tune(tune::Args),
}

fn run(command: Option<Command>) -> anyhow::Result<()> {
    match command {
        None => demo::run(),
        Some(Command::Devices) => devices::run(),
        Some(Command::Check(args)) => check::run(&args),
        Some(Command::Bench(args)) => bench::run(&args),
        Some(Command::Scatter(args)) => scatter::run(&args),
        Some(Command::Histogram(args)) => histogram::run(&args),
        Some(Command::Tune(args)) => tune::run(&args),
    }
}

/// Runs the command in the process's arguments.
#[doc(hidden)]
pub fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed too, the exit status is all that is left.
            let _ = writeln!(io::stderr(), "error: {}", output::describe(&error));
            ExitCode::FAILURE
        }
    }
}
