//! From a path to the module that defines what it names.

use crate::source::{Crate, Id, ROOT};

/// What a name may stand for. A module and a function can share one.
#[derive(Clone, Copy)]
enum Meaning {
    Module(Id),
    ItemOf(Id),
    OtherCrate,
}

/// The modules that define what `path` names in `module`. There are none if it names a module, a
/// local variable, or something of another crate.
pub(crate) fn definers(krate: &Crate, module: Id, path: &[String]) -> Vec<Id> {
    let mut search = Search {
        krate,
        open: Vec::new(),
    };
    let definer = |meaning| match meaning {
        Meaning::ItemOf(module) => Some(module),
        Meaning::Module(_) | Meaning::OtherCrate => None,
    };
    let meanings = search.path(module, path);
    meanings.into_iter().filter_map(definer).collect()
}

struct Search<'a> {
    krate: &'a Crate,
    /// The names whose imports are being followed, since imports may lead back to themselves.
    open: Vec<(Id, &'a str)>,
}

impl<'a> Search<'a> {
    fn path(&mut self, module: Id, path: &'a [String]) -> Vec<Meaning> {
        let Some((first, rest)) = path.split_first() else {
            return Vec::new();
        };
        let mut meanings = self.name(module, first);
        if meanings.is_empty() {
            return vec![Meaning::OtherCrate];
        }
        for name in rest {
            let mut inner = Vec::new();
            for &meaning in &meanings {
                if let Meaning::Module(module) = meaning {
                    let found = self.name(module, name);
                    // What a module has and does not show was made by a macro: perhaps its own, or
                    // one in a module that it re-exports whole, where the search cannot follow.
                    if found.is_empty() && self.krate.modules[module].has_macros {
                        inner.push(Meaning::ItemOf(module));
                    }
                    inner.extend(found);
                }
            }
            // With no module, the rest of the path is inside a type.
            if meanings.iter().any(|it| matches!(it, Meaning::Module(_))) {
                meanings = inner;
            }
        }
        meanings
    }

    fn name(&mut self, id: Id, name: &'a str) -> Vec<Meaning> {
        let module = &self.krate.modules[id];
        match name {
            "crate" => return vec![Meaning::Module(ROOT)],
            "self" => return vec![Meaning::Module(id)],
            "super" => return Vec::from_iter(module.parent.map(Meaning::Module)),
            _ => {}
        }
        let children = module.children.iter().filter(|(own, _)| own == name);
        let mut meanings = Vec::from_iter(children.map(|&(_, child)| Meaning::Module(child)));
        if module.items.contains(name) {
            meanings.push(Meaning::ItemOf(id));
        }
        if self.open.contains(&(id, name)) {
            return meanings;
        }
        self.open.push((id, name));
        for import in &module.imports {
            if import.name.as_deref() == Some(name) {
                meanings.extend(self.path(id, &import.path));
            }
        }
        if meanings.is_empty() {
            for glob in module.imports.iter().filter(|import| import.name.is_none()) {
                for source in self.path(id, &glob.path) {
                    if let Meaning::Module(source) = source {
                        meanings.extend(self.name(source, name));
                    }
                }
            }
        }
        self.open.pop();
        meanings
    }
}
