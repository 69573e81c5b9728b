//! The manual's tables of reductions and dtypes are those of the code. `OMNATOMIC_BLESS=1` rewrites them.

use omnatomic_scatter::{Dtype, Kind, Operation, Reduction};
use std::fmt::Display;

const PAGE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../docs/reference/results.md"
);

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut text = format!("| {} |\n{}|\n", head.join(" | "), "|---".repeat(N));
    text.extend(rows.map(|row| format!("| {} |\n", row.join(" | "))));
    text
}

fn code(name: impl Display) -> String {
    format!("`{name}`")
}

fn takes(operation: Operation) -> &'static str {
    let refused = Dtype::ALL.iter().filter(|&&dtype| !operation.takes(dtype));
    let mut kinds = Vec::from_iter(refused.map(|dtype| dtype.kind()));
    kinds.dedup();
    match kinds[..] {
        [] => "any",
        [Kind::Complex] => "all but complex",
        [Kind::Bool, .., Kind::Complex] if !kinds.contains(&Kind::Float) => "real floats",
        _ => unimplemented!("no words for all but {kinds:?}"),
    }
}

fn gives(operation: Operation) -> &'static str {
    match operation.dtype(Dtype::U8) {
        _ if !operation.gives_values() => "`i64`",
        Dtype::U8 => "the values'",
        Dtype::U64 => "the values', or 64 bits for integers",
        Dtype::F64 => "the values', or `f64` for integers",
        other => unimplemented!("no words for {other}"),
    }
}

fn empty(operation: Operation) -> String {
    let Some(value) = operation.empty(Dtype::F32) else {
        return "has no bins".into();
    };
    let text = value.to_string().replace("inf", "∞");
    match operation.empty(Dtype::Bool) == Some(value) {
        true => text,
        false => text + ", or true for `bool`",
    }
}

fn reductions() -> String {
    let head = [
        "Name",
        "Result",
        "Dtypes taken",
        "Default dtype",
        "Empty bin",
        "Can be `exact`",
    ];
    let row = |&operation: &Operation| {
        [
            code(operation),
            operation.summary().into(),
            takes(operation).into(),
            gives(operation).into(),
            empty(operation),
            if operation.can_be_exact() { "yes" } else { "" }.into(),
        ]
    };
    table(head, Operation::ALL.iter().map(row))
}

fn dtypes() -> String {
    let head = [
        "Name",
        "In NumPy and PyTorch",
        "Bytes",
        "Its sum",
        "Its mean",
        "Wider outputs",
    ];
    let row = |&dtype: &Dtype| {
        let wider = Dtype::ALL
            .iter()
            .filter(|wide| **wide != dtype && wide.holds(dtype));
        [
            code(dtype),
            code(dtype.numpy_name()),
            dtype.size().to_string(),
            code(Operation::from(Reduction::Sum).dtype(dtype)),
            code(Operation::from(Reduction::Mean).dtype(dtype)),
            Vec::from_iter(wider.map(code)).join(", "),
        ]
    };
    table(head, Dtype::ALL.iter().map(row))
}

#[test]
fn its_tables_are_those_of_the_code() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let mut fresh = page.clone();
    for (name, table) in [("reductions", reductions()), ("dtypes", dtypes())] {
        let marker = format!("<!-- table: {name} -->\n");
        let start = fresh.find(&marker).expect("the page has the marker") + marker.len();
        let len = fresh[start..].find("<!-- end -->").expect("the table ends");
        fresh.replace_range(start..start + len, &table);
    }
    if std::env::var_os("OMNATOMIC_BLESS").is_some() {
        std::fs::write(PAGE, fresh).unwrap();
    } else {
        assert!(
            page == fresh,
            "{PAGE} is stale: run this test with OMNATOMIC_BLESS=1"
        );
    }
}
