//! A crate's tree of modules, read from its files.

use crate::paths::{Import, Paths, Segments, is_for_tests};
use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit::Visit;
use syn::{Attribute, Expr, Ident, Item, ItemMod, Lit, Meta};

/// A module's place in [`Crate::modules`].
pub(crate) type Id = usize;

pub(crate) const ROOT: Id = 0;

#[derive(Default)]
pub(crate) struct Module {
    pub(crate) name: String,
    pub(crate) file: PathBuf,
    pub(crate) parent: Option<Id>,
    /// A name has several modules if `cfg` chooses among them.
    pub(crate) children: Vec<(String, Id)>,
    /// The names of its other items.
    pub(crate) items: HashSet<String>,
    /// Whether a macro may have made more.
    pub(crate) has_macros: bool,
    pub(crate) imports: Vec<Import>,
    pub(crate) mentions: BTreeSet<Segments>,
}

pub(crate) struct Crate {
    pub(crate) modules: Vec<Module>,
}

impl Crate {
    pub(crate) fn read(root: &Path) -> Result<Self> {
        let module = Module {
            name: "crate".into(),
            file: root.into(),
            ..Module::default()
        };
        let mut krate = Self {
            modules: vec![module],
        };
        krate.read_file(ROOT, &root.with_file_name(""))?;
        Ok(krate)
    }

    /// The modules with files of their own, from the root down to the one whose file holds `module`.
    pub(crate) fn files_down_to(&self, module: Id) -> Vec<Id> {
        let line = std::iter::successors(Some(module), |&inner| self.modules[inner].parent);
        let mut line = Vec::from_iter(line);
        line.reverse();
        line.dedup_by_key(|module| &self.modules[*module].file);
        line
    }

    /// The files of the module's children lie in `folder`.
    fn read_file(&mut self, module: Id, folder: &Path) -> Result<()> {
        let file = &self.modules[module].file;
        let parse = || anyhow::Ok(syn::parse_file(&fs::read_to_string(file)?)?);
        let parsed = parse().with_context(|| format!("could not read {}", file.display()))?;
        self.add_items(module, &parsed.items, folder)
    }

    fn add_items(&mut self, id: Id, items: &[Item], folder: &Path) -> Result<()> {
        for item in items {
            let (attributes, name) = head(item);
            if is_for_tests(attributes) {
                continue;
            }
            if let Item::Mod(child) = item {
                self.add_child(id, child, folder)?;
            } else if let Some(wrapped) = wrapped_items(item) {
                self.add_items(id, &wrapped, folder)?;
            } else {
                let mut paths = Paths::default();
                paths.visit_item(item);
                let module = &mut self.modules[id];
                module.items.extend(name.map(Ident::to_string));
                module.has_macros |= name.is_none() && matches!(item, Item::Macro(_));
                module.imports.extend(paths.imports);
                module.mentions.extend(paths.mentions);
            }
        }
        Ok(())
    }

    fn add_child(&mut self, parent: Id, child: &ItemMod, folder: &Path) -> Result<()> {
        let name = child.ident.to_string();
        let own_folder = folder.join(&name);
        let parents_file = self.modules[parent].file.clone();
        if let Some((_, items)) = &child.content {
            let id = self.add_module(parent, &name, parents_file);
            return self.add_items(id, items, &own_folder);
        }
        let named = Vec::from_iter(child.attrs.iter().filter_map(named_file));
        if named.is_empty() {
            let file = Some(own_folder.join("mod.rs")).filter(|file| file.exists());
            let file = file.unwrap_or_else(|| own_folder.with_extension("rs"));
            let id = self.add_module(parent, &name, file);
            return self.read_file(id, &own_folder);
        }
        for path in named {
            let file = parents_file.with_file_name(path);
            let id = self.add_module(parent, &name, file.clone());
            self.read_file(id, &file.with_file_name(""))?;
        }
        Ok(())
    }

    fn add_module(&mut self, parent: Id, name: &str, file: PathBuf) -> Id {
        let id = self.modules.len();
        self.modules[parent].children.push((name.into(), id));
        self.modules.push(Module {
            name: format!("{}::{name}", self.modules[parent].name),
            file,
            parent: Some(parent),
            ..Module::default()
        });
        id
    }
}

/// An item's attributes, and the name that it defines.
fn head(item: &Item) -> (&[Attribute], Option<&Ident>) {
    match item {
        Item::Const(it) => (&it.attrs, Some(&it.ident)),
        Item::Enum(it) => (&it.attrs, Some(&it.ident)),
        Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
        Item::Impl(it) => (&it.attrs, None),
        Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
        Item::Mod(it) => (&it.attrs, None),
        Item::Static(it) => (&it.attrs, Some(&it.ident)),
        Item::Struct(it) => (&it.attrs, Some(&it.ident)),
        Item::Trait(it) => (&it.attrs, Some(&it.ident)),
        Item::Type(it) => (&it.attrs, Some(&it.ident)),
        Item::Union(it) => (&it.attrs, Some(&it.ident)),
        Item::Use(it) => (&it.attrs, None),
        _ => (&[], None),
    }
}

/// The items inside a call of a macro such as `on_host!`.
fn wrapped_items(item: &Item) -> Option<Vec<Item>> {
    match item {
        Item::Macro(call) if call.ident.is_none() => {
            Some(call.mac.parse_body::<syn::File>().ok()?.items)
        }
        _ => None,
    }
}

/// The file of `#[path = ".."]` or of `#[cfg_attr(.., path = "..")]`.
fn named_file(attribute: &Attribute) -> Option<String> {
    let meta = match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg_attr") => {
            let is_comma = |token: &_| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
            let tokens = list.tokens.clone().into_iter();
            let applied = tokens.skip_while(|token| !is_comma(token)).skip(1);
            &syn::parse2(TokenStream::from_iter(applied)).ok()?
        }
        meta => meta,
    };
    let pair = meta.require_name_value().ok()?;
    match &pair.value {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Str(file),
            ..
        }) if pair.path.is_ident("path") => Some(file.value()),
        _ => None,
    }
}
