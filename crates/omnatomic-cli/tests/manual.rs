//! The manual's `omnatomic scatter` and `histogram` commands run, and give the results that their comments show.

use npyz::{AutoSerialize, NpyFile};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The Markdown files in a folder, at any depth.
fn pages(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(pages(&path));
        } else if path.extension().is_some_and(|ending| ending == "md") {
            found.push(path);
        }
    }
    found
}

fn save<T: AutoSerialize>(folder: &Path, name: &str, data: [T; 3]) {
    npyz::to_file_1d(folder.join(name), data).unwrap();
}

/// The files that the manual describes.
fn save_inputs(folder: &Path) {
    save(folder, "i.npy", [0, 2, 0]);
    save(folder, "v.npy", [1.0, 2.0, 4.0]);
    save(folder, "src.npy", [1, 1, 2]);
    save(folder, "w.npy", [0.5, 3.0, 1.0]);
    save(folder, "e.npy", [0.0, 1.5, 10.0]);
    save(folder, "p.npy", [0, 3, 3]);
    for name in ["x.npy", "y.npy", "z.npy"] {
        save(folder, name, [5.0, 50.0, 95.0]);
    }
}

/// A result of `f64` values, or of positions or counts.
fn load(path: &Path) -> Vec<f64> {
    let bytes = fs::read(path).unwrap();
    let file = || NpyFile::new(&bytes[..]).unwrap();
    file().into_vec().unwrap_or_else(|_| {
        let whole = file().into_vec::<i64>().unwrap();
        whole.into_iter().map(|number| number as f64).collect()
    })
}

/// Runs `omnatomic COMMAND FLAGS # [RESULT]`, on the CPU whatever device it names. A command whose
/// result is too long to show must draw it.
fn check(line: &str, folder: &Path) {
    let (command, comment) = line.split_once('#').unwrap_or((line, ""));
    let mut words: Vec<&str> = command.split_whitespace().skip(1).collect();
    if let Some(flag) = words.iter().position(|&word| word == "--device") {
        words[flag + 1] = "cpu";
    }
    let output = Command::new(env!("CARGO_BIN_EXE_omnatomic"))
        .current_dir(folder)
        .args(&words)
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{line}\n{message}");

    let file = |flag| {
        let at = words.iter().position(|&word| word == flag);
        folder.join(words[at.expect("a comment or a picture shows the result") + 1])
    };
    if comment.is_empty() {
        return assert!(fs::read(file("--png")).unwrap().starts_with(b"\x89PNG"));
    }
    let three_places = |number: f64| (number * 1000.0).round() / 1000.0;
    let result: Vec<f64> = load(&file("--out")).into_iter().map(three_places).collect();
    let shown: Vec<f64> = serde_json::from_str(comment).unwrap();
    assert_eq!(result, shown, "{line}");
}

#[test]
fn the_commands_of_the_manual_give_their_results() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut checked = 0;
    for page in [vec![root.join("README.md")], pages(&root.join("docs"))].concat() {
        // A page's commands share a folder, so one can read what an earlier one wrote.
        let folder = tempfile::tempdir().unwrap();
        save_inputs(folder.path());
        for line in fs::read_to_string(page)
            .unwrap()
            .replace("\\\n", "")
            .lines()
        {
            if line.starts_with("omnatomic scatter ") || line.starts_with("omnatomic histogram ") {
                check(line, folder.path());
                checked += 1;
            }
        }
    }
    assert!(checked > 0, "the manual shows no command");
}
