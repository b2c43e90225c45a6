//! `docs/log-format.md` describes every record, field and word, and no others.

use std::collections::BTreeMap;

use memtrace_format::{Direction, Ending, Fault, HandleKind, Memory, Ordering, Record, Role};
use memtrace_format::{Occasion, ScopeOp, ScopeSource, Via};

const PAGE: &str = include_str!("../../../docs/log-format.md");

/// The cells of each table row under a heading.
fn rows(heading: &str) -> Vec<Vec<&'static str>> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(str::trim).collect()).collect()
}

fn quoted(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

#[test]
fn each_record_has_its_fields_in_order() {
    let documented: BTreeMap<_, _> =
        rows("Records").iter().map(|row| (quoted(row[0])[0], quoted(row[1]))).collect();
    let schema = Record::SCHEMA.iter().map(|&(tag, fields)| (tag, fields.to_vec()));
    assert_eq!(documented, schema.collect());
}

#[test]
fn each_field_is_explained() {
    let common: Vec<_> = rows("Common fields").iter().flat_map(|row| quoted(row[0])).collect();
    for row in rows("Records") {
        for field in quoted(row[1]) {
            assert!(
                common.contains(&field) || quoted(row[2]).contains(&field),
                "{}: {field}",
                row[0]
            );
        }
    }
}

#[test]
fn each_closed_set_is_listed_in_order() {
    macro_rules! words {
        ($($set:ident),*) => {
            [$($set::ALL.iter().map(|choice| choice.word()).collect::<Vec<_>>()),*]
        };
    }
    let sets = words!(
        Memory,
        Direction,
        Ordering,
        ScopeOp,
        ScopeSource,
        Occasion,
        Via,
        Ending,
        Role,
        Fault,
        HandleKind
    );
    let unexplained = |cell: &'static str| cell.split(", ").filter(|item| item.starts_with('`'));
    let listed = |row: &Vec<_>| unexplained(row[1]).map(|item| quoted(item)[0]).collect::<Vec<_>>();
    assert_eq!(rows("Words").iter().map(listed).collect::<Vec<_>>(), sets);
}
