//! The user's cache, and running other programs.

use anyhow::{Context, Result, ensure};
use std::env;
use std::path::{Path, PathBuf};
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
    let stdout = String::from_utf8_lossy(&done.stdout);
    let stderr = String::from_utf8_lossy(&done.stderr);
    ensure!(
        done.status.success(),
        "{command:?} failed ({})\n{stderr}{}",
        done.status,
        without_records(&stdout)
    );
    Ok(stdout.into_owned())
}

/// Leaves out cargo's JSON records of what it built, which would bury the compiler's errors.
fn without_records(stdout: &str) -> String {
    let records = [r#"{"reason":"compiler-artifact""#, r#"{"reason":"build-"#];
    let is_record = |line: &str| records.iter().any(|start| line.starts_with(start));
    String::from_iter(stdout.split_inclusive('\n').filter(|it| !is_record(it)))
}

/// The `cargo` or `rustc` of the build that is under way, or else the one on the path.
pub(crate) fn tool(name: &str) -> Command {
    Command::new(env::var_os(name.to_uppercase()).unwrap_or_else(|| name.into()))
}

/// Makes a cargo subcommand build the crate in `dir`, apart from any build that is under way.
pub(crate) fn isolate(cargo: &mut Command, dir: &Path, target_dir: &Path) {
    // These describe the outer build, and the inner one's build scripts would read them.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_CFG_") || text.starts_with("CARGO_FEATURE_") {
            cargo.env_remove(&name);
        }
    }
    cargo
        .current_dir(dir)
        // An outer cargo holds the lock of its own build folder, and may be clippy.
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .arg("--target-dir")
        .arg(target_dir);
}

/// Puts `features`, if there are any, in place of the crate's default ones.
pub(crate) fn select_features(cargo: &mut Command, features: Option<&str>) {
    if let Some(features) = features {
        cargo.args(["--no-default-features", "--features", features]);
    }
}

/// The last string in some JSON that ends with `suffix`.
pub(crate) fn quoted_path(json: &str, suffix: &str) -> Option<PathBuf> {
    let path = json.rsplit('"').find(|word| word.ends_with(suffix))?;
    Some(path.replace(r"\\", r"\").into())
}

#[test]
fn a_quoted_path_loses_its_escapes() {
    let json = r#"{"files":["a.elf","C:\\my work\\b.elf","b.d"]}"#;
    assert_eq!(quoted_path(json, ".elf"), Some(r"C:\my work\b.elf".into()));
}
