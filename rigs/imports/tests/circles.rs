//! The workspace has no circle of imports, and the search finds those that are planted.

use cargo_metadata::MetadataCommand;
use omnatomic_imports::circles;
use std::fs;

/// Its cells, operations and back ends are generic over one another.
const EXEMPT: &str = "omnatomic";

#[test]
fn the_workspace_has_no_circle() {
    let workspace = MetadataCommand::new().no_deps().exec().unwrap();
    let packages = workspace.packages.iter().filter(|it| *it.name != EXEMPT);
    let roots = Vec::from_iter(packages.flat_map(|it| &it.targets).map(|it| &it.src_path));
    assert!(roots.iter().any(|root| root.ends_with(file!())));
    let mut report = String::new();
    for root in roots {
        for circle in circles(root.as_ref()).unwrap() {
            report += &format!("{root}: {circle}");
        }
    }
    let report = report.replace(&format!("{}/", workspace.workspace_root), "");
    assert!(report.is_empty(), "imports run in circles:\n{report}");
}

/// The members of each circle in a crate of these files.
fn planted(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    let found = circles(&folder.path().join("lib.rs")).unwrap();
    found.iter().map(|it| it.modules.join(" ")).collect()
}

/// `b` uses `a`, so any use of `b` in `a` closes a circle.
fn with_a(text: &str) -> Vec<String> {
    let root = "mod a; wrapped! { mod b; } pub use a::*; pub use b::{B as Renamed, b};";
    planted(&[
        ("lib.rs", root),
        ("a.rs", &format!("pub struct A; {text}")),
        ("b.rs", "pub struct B(crate::A); pub fn b() {} make!(Made);"),
    ])
}

#[test]
fn each_way_to_name_a_sibling_closes_a_circle() {
    for text in [
        "use crate::b::B;",
        "use super::{b::{self}}; fn f(_: b::B) {}",
        "use crate::Renamed as _;",
        "use crate::b::*; fn f(_: Vec<B>) {}",
        "use crate::b::Made;",
        "fn f() { crate::b() }",
        "fn f() { use crate::b::B; }",
        "fn f() { assert!(crate::Renamed::new()) }",
        "mod inline { fn f(_: super::super::b::B) {} }",
    ] {
        assert_eq!(with_a(text), ["crate::a crate::b"], "{text}");
    }
}

#[test]
fn tests_documents_and_other_crates_close_none() {
    for text in [
        "",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "/// [`crate::b::B`]\nfn f() {}",
        "use other::b::B; fn f(b: B) -> B { b }",
    ] {
        assert_eq!(with_a(text), [""; 0], "{text}");
    }
}

#[test]
fn a_folder_counts_as_one_among_its_siblings() {
    let found = planted(&[
        ("lib.rs", "mod a; #[path = \"other.rs\"] mod b;"),
        ("a/mod.rs", "pub mod high; pub mod low;"),
        ("a/high.rs", "use crate::b::B;"),
        ("a/low.rs", "pub struct Low;"),
        ("other.rs", "pub struct B(crate::a::low::Low);"),
    ]);
    assert_eq!(found, ["crate::a crate::b"]);
}

#[test]
fn a_parent_is_in_a_circle_only_if_it_uses_the_child_that_uses_it() {
    let with_parent = |text: &str| {
        let parent = format!("mod child; pub use child::Child; struct Parent; {text}");
        planted(&[
            ("lib.rs", "mod a;"),
            ("a.rs", &parent),
            ("a/child.rs", "pub struct Child(super::Parent);"),
        ])
    };
    assert_eq!(with_parent(""), [""; 0]);
    assert_eq!(
        with_parent("fn f(_: Child) {}"),
        ["crate::a crate::a::child"]
    );
}
