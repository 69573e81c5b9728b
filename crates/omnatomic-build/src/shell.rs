//! The user's cache, and running other programs.

use anyhow::{Context, Result, ensure};
use std::env;
use std::path::PathBuf;
use std::process::Command;

/// The user's cache, where the scripts in `tools/` also install.
pub fn cache() -> Result<PathBuf> {
    let home = || Some(env::home_dir()?.join(".cache"));
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(home)
        .context("no home directory")
}

/// Runs a command and returns its standard output. A failure carries all that it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let done = command
        .output()
        .with_context(|| format!("could not run {program}; is it installed?"))?;
    let (stdout, stderr) = (
        String::from_utf8_lossy(&done.stdout),
        String::from_utf8_lossy(&done.stderr),
    );
    ensure!(
        done.status.success(),
        "{command:?} failed ({})\n{stderr}{stdout}",
        done.status
    );
    Ok(stdout.into_owned())
}

/// The `cargo` or `rustc` of the build that is under way, or else the one on the path.
pub(crate) fn tool(name: &str) -> Command {
    Command::new(env::var_os(name.to_uppercase()).unwrap_or_else(|| name.into()))
}
