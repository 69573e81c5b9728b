//! Finds modules that import each other in a circle.
//!
//! Each module is compared with its siblings and with its parent's own file, and counts as one with
//! all the modules inside it. A path leads, through any re-exports, to the file that defines what it
//! names. So a parent that only declares and re-exports its children is in no circle.
//!
//! Test code does not count. Nor does what only the compiler can follow: a call of a method, and the
//! paths in a macro's definition.

mod paths;
mod resolve;
mod source;

use anyhow::Result;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use source::{Crate, Id};
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

/// Modules from each of which imports lead to all the others.
#[derive(Debug)]
pub struct Circle {
    /// Such as `crate::gpu::plan`, in alphabetical order.
    pub modules: Vec<String>,
    /// For each import among them, one path that makes it and the file where that stands.
    imports: Vec<String>,
}

/// The imports among one parent's own file and its children, each with an example.
type Level = DiGraphMap<Id, String>;

/// The circles of the crate that has this root file.
pub fn circles(root: &Path) -> Result<Vec<Circle>> {
    let krate = Crate::read(root)?;
    let mut levels = BTreeMap::<Id, Level>::new();
    for (user, module) in krate.modules.iter().enumerate() {
        for path in &module.mentions {
            for definer in resolve::definers(&krate, user, path) {
                let [parent, from, to] = parting(&krate, user, definer);
                let level = levels.entry(parent).or_default();
                if from != to && !level.contains_edge(from, to) {
                    let example = format!("{} in {}", path.join("::"), module.file.display());
                    level.add_edge(from, to, example);
                }
            }
        }
    }
    let mut circles = Vec::new();
    for level in levels.values() {
        let groups = tarjan_scc(level).into_iter().filter(|it| it.len() > 1);
        circles.extend(groups.map(|members| Circle::new(&krate, level, &members)));
    }
    Ok(circles)
}

/// The innermost module that holds both, and for each its child that does, or else itself.
fn parting(krate: &Crate, from: Id, to: Id) -> [Id; 3] {
    let lines = [from, to].map(|module| krate.files_down_to(module));
    let pairs = lines[0].iter().zip(&lines[1]);
    let common = pairs.take_while(|(a, b)| a == b).count();
    let parent = lines[0][common - 1];
    let [from, to] = lines.map(|line| line.get(common).copied().unwrap_or(parent));
    [parent, from, to]
}

impl Circle {
    fn new(krate: &Crate, level: &Level, members: &[Id]) -> Self {
        let name = |module: Id| krate.modules[module].name.clone();
        let mut modules = Vec::from_iter(members.iter().copied().map(name));
        modules.sort();
        let imports = level
            .all_edges()
            .filter(|(from, to, _)| members.contains(from) && members.contains(to))
            .map(|(from, to, example)| format!("{} -> {}: {example}", name(from), name(to)))
            .collect();
        Self { modules, imports }
    }
}

impl fmt::Display for Circle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.modules.join(", "))?;
        self.imports
            .iter()
            .try_for_each(|import| writeln!(f, "    {import}"))
    }
}
