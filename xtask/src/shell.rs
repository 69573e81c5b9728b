//! Directories, and running other programs.

use anyhow::{Context, Result, ensure};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of the checkout.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies in the workspace")
}

/// The user's cache, where the scripts in `tools/` install.
pub(crate) fn cache() -> Result<PathBuf> {
    let home = || Some(env::home_dir()?.join(".cache"));
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(home)
        .context("no home directory")
}

/// Runs a command and returns its standard output. A failure carries all that it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let done = command
        .output()
        .with_context(|| format!("could not run {program}; see tools/ for how to install it"))?;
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
