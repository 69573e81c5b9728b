//! The paths that an item mentions, and those that it imports.

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ItemUse, Meta, UseTree, Visibility};

/// A path's names, such as `["crate", "gpu", "Plan"]`.
pub(crate) type Segments = Vec<String>;

/// One leaf of a `use`.
pub(crate) struct Import {
    /// `None` for a glob.
    pub(crate) name: Option<String>,
    pub(crate) path: Segments,
}

/// What the items that it has visited name.
#[derive(Default)]
pub(crate) struct Paths {
    pub(crate) mentions: Vec<Segments>,
    /// A `use` inside a function counts for its whole module.
    pub(crate) imports: Vec<Import>,
}

impl Paths {
    fn import(&mut self, tree: &UseTree, mut path: Segments) {
        let name = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(&step.tree, path);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.import(tree, path.clone());
                }
                return;
            }
            UseTree::Glob(_) => None,
            UseTree::Name(leaf) => {
                path.extend((leaf.ident != "self").then(|| leaf.ident.to_string()));
                path.last().cloned()
            }
            UseTree::Rename(leaf) => {
                path.extend((leaf.ident != "self").then(|| leaf.ident.to_string()));
                Some(leaf.rename.to_string())
            }
        };
        self.imports.push(Import { name, path });
    }

    /// A macro's arguments need not be Rust, so any names joined by `::` are taken for a path.
    fn scan(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            match token {
                TokenTree::Punct(mark)
                    if mark.as_char() == ':'
                        && (colons == 1 || mark.spacing() == Spacing::Joint) =>
                {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
                other => {
                    self.end(std::mem::take(&mut path));
                    match other {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.scan(group.stream()),
                        _ => {}
                    }
                }
            }
            colons = 0;
        }
        self.end(path);
    }

    fn end(&mut self, path: Segments) {
        if !path.is_empty() {
            self.mentions.push(path);
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let names = path.segments.iter().map(|step| step.ident.to_string());
            self.mentions.push(names.collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if !call.path.is_ident("macro_rules") {
            self.visit_path(&call.path);
            self.scan(call.tokens.clone());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        let known = self.imports.len();
        self.import(&item.tree, Segments::new());
        // A trait may be imported and never named. A re-export is no use of what it passes on.
        if matches!(item.vis, Visibility::Inherited) {
            let paths = self.imports[known..].iter().map(|it| it.path.clone());
            self.mentions.extend(paths);
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// Whether the attributes hold `#[cfg(test)]` or `#[cfg(all(test, ..))]`.
pub(crate) fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            condition == "test" || condition.starts_with("all(test,")
        }
        _ => false,
    })
}
