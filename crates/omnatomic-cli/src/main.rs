//! The `omnatomic` program. Each subcommand is a module with an `Args` and a `run`.

mod array;
mod bench;
mod check;
mod demo;
mod devices;
mod engine;
mod files;
mod interrupts;
mod npy;
mod output;
mod peers;
mod scatter;

use clap::{Parser, Subcommand};
use std::io::{self, Write};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  omnatomic                  splat a particle cloud on every device, draw it, and run a graph layer
  omnatomic devices          list the devices
  omnatomic check            test every atomic operation
  omnatomic bench --json     time the standard workloads
  omnatomic scatter --index i.npy --values v.npy --out sums.npy";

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
    Tune(bench::tune::Args),
}

fn run(command: Option<Command>) -> anyhow::Result<()> {
    match command {
        None => demo::run(),
        Some(Command::Devices) => devices::run(),
        Some(Command::Check(args)) => check::run(&args),
        Some(Command::Bench(args)) => bench::run(&args),
        Some(Command::Scatter(args)) => scatter::run(&args),
        Some(Command::Tune(args)) => bench::tune::run(&args),
    }
}

/// The error and its causes, with the system's own in words alone.
fn describe(error: &anyhow::Error) -> String {
    let words = |cause: &(dyn std::error::Error + 'static)| {
        let (text, code) = (
            cause.to_string(),
            cause.downcast_ref().and_then(io::Error::raw_os_error),
        );
        code.map_or(text.clone(), |code| {
            text.replace(&format!(" (os error {code})"), "")
        })
    };
    error.chain().map(words).collect::<Vec<_>>().join(": ")
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed too, the exit status is all that is left.
            let _ = writeln!(io::stderr(), "error: {}", describe(&error));
            ExitCode::FAILURE
        }
    }
}
