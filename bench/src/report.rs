//! The one format of results, and the command line of the suites in `benches/`.

use serde_json::Value;
use std::collections::BTreeMap;

/// One workload's times, ours beside the peers'. `harness/report.py` has the same fields.
#[derive(Default, serde::Serialize)]
pub struct Row {
    /// The title of the table that it belongs to, which names the unit.
    pub table: &'static str,
    /// What was run.
    pub workload: String,
    /// omnatomic's time.
    pub ours: f64,
    /// The times to compare it with.
    pub peers: BTreeMap<&'static str, f64>,
    /// Further columns, of numbers or text.
    pub notes: BTreeMap<&'static str, Value>,
}

/// What follows `cargo bench --`: `[--json] [--tiny] [WORD]...`.
pub struct Suite {
    json: bool,
    /// Whether to do only enough to see that the suite runs.
    pub tiny: bool,
    /// The arguments that are not flags.
    pub words: Vec<String>,
    /// The title that was printed last.
    table: &'static str,
}

impl Suite {
    /// Reads the process's arguments.
    pub fn from_args() -> Self {
        let has = |flag: &str| std::env::args().any(|word| word == flag);
        let words = std::env::args().skip(1);
        Self {
            json: has("--json"),
            // `cargo test --benches` passes no `--bench`.
            tiny: has("--tiny") || !has("--bench"),
            words: words.filter(|word| !word.starts_with("--")).collect(),
            table: "",
        }
    }

    /// `full`, or 1 in a tiny run.
    pub fn count(&self, full: usize) -> usize {
        if self.tiny { 1 } else { full }
    }

    /// Whether the name holds one of the words, if there are any.
    pub fn wants(&self, name: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| name.contains(word))
    }

    /// Prints a line: JSON for `bench/run`, which makes the tables, or else text.
    pub fn report(&mut self, row: Row) {
        if self.json {
            return println!("{}", serde_json::to_string(&row).expect("keys are text"));
        }
        if std::mem::replace(&mut self.table, row.table) != row.table {
            println!("{}", row.table);
        }
        print!("{:44} omnatomic {:9.2}", row.workload, row.ours);
        for (name, time) in row.peers {
            print!("  {name} {time:9.2}");
        }
        for (name, note) in row.notes {
            match note.as_f64() {
                Some(number) => print!("  {name} {number:.2}"),
                None => print!("  {name} {note}"),
            }
        }
        println!();
    }
}
