//! The manual's links lead somewhere, and CI builds its Rust examples.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::fs;
use std::path::{Path, PathBuf};

/// It makes doc tests of the pages that it includes.
const DOC_TESTS: &str = "examples/kernels/lib.rs";
const MANUAL: [&str; 2] = ["README.md", "docs/**/*.md"];
const OTHER_PAGES: [&str; 4] = [
    "CHANGELOG.md",
    "bench/*.md",
    "examples/**/*.md",
    "starters/*/*.md",
];
/// Where a block that cannot be a doc test may come from.
const STARTERS: [&str; 3] = [
    "starters/*/*.rs",
    "starters/*/src/*.rs",
    "rigs/wgpu/tests/borrowed.rs",
];

#[test]
fn every_relative_link_leads_somewhere() {
    let mut dead = Vec::new();
    for path in files(&MANUAL).into_iter().chain(files(&OTHER_PAGES)) {
        for link in Page::parse(&read(&path)).links {
            if is_dead(&path, &link) {
                dead.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(dead.is_empty(), "dead links:\n{}", dead.join("\n"));
}

#[test]
fn every_rust_block_is_a_doc_test_or_comes_from_a_starter() {
    let doc_tests = read(Path::new(DOC_TESTS));
    let starters = Vec::from_iter(files(&STARTERS).iter().map(|path| read(path)));
    let mut problems = Vec::new();
    for path in files(&MANUAL) {
        let name = path.display();
        let blocks = Page::parse(&read(&path)).rust;
        let line = format!("#[doc = include_str!(\"../../{name}\")]").replace('\\', "/");
        if !blocks.is_empty() && !doc_tests.lines().any(|listed| listed == line) {
            problems.push(format!("{DOC_TESTS} lacks {line}"));
        }
        for block in blocks.iter().filter(|block| block.is_ignored) {
            let code = block.code.trim();
            if !starters.iter().any(|source| source.contains(code)) {
                problems.push(format!("{name} ignores code that no starter has:\n{code}"));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let page = Page::parse("## From `core::sync`, *too*\n\n| a |\n|---|\n| [b](c.md#d) |\n");
    assert_eq!(page.anchors, ["from-coresync-too"]);
    assert_eq!(page.links, ["c.md#d"]);
    let readme = Path::new("README.md");
    assert!(!is_dead(readme, "README.md#omnatomic"));
    assert!(is_dead(readme, "#no-such-heading"));
    assert!(is_dead(readme, "no-such-page.md"));
}

#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    links: Vec<String>,
    rust: Vec<Block>,
}

struct Block {
    code: String,
    is_ignored: bool,
}

impl Page {
    fn parse(markdown: &str) -> Self {
        let mut page = Self::default();
        let mut text = String::new();
        let mut language = String::new();
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(info) => info.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Text(part) | Event::Code(part) => text.push_str(&part),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) if language.starts_with("rust") => {
                    page.rust.push(Block {
                        code: text.clone(),
                        is_ignored: language.contains("ignore"),
                    });
                }
                _ => {}
            }
        }
        page
    }
}

/// The anchor that GitHub gives the first heading with this text.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
    anchor
}

fn is_dead(page: &Path, link: &str) -> bool {
    if link.contains("://") {
        return false;
    }
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.with_file_name(file),
    };
    let has_heading = || {
        Page::parse(&read(&target))
            .anchors
            .contains(&heading.into())
    };
    !root().join(&target).exists() || !(heading.is_empty() || has_heading())
}

/// The matching files, named from the root.
fn files(patterns: &[&str]) -> Vec<PathBuf> {
    let prefix = glob::Pattern::escape(root().to_str().unwrap());
    let mut found = Vec::new();
    for pattern in patterns {
        for path in glob::glob(&format!("{prefix}/{pattern}")).unwrap() {
            found.push(path.unwrap().strip_prefix(root()).unwrap().to_owned());
        }
    }
    assert!(!found.is_empty(), "nothing matches {patterns:?}");
    found
}

fn read(path: &Path) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn root() -> &'static Path {
    let rig = Path::new(env!("CARGO_MANIFEST_DIR"));
    rig.ancestors().nth(2).unwrap()
}
