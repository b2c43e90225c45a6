//! The fast reader gives exactly what `serde_json` gives, or nothing.

use memtrace_format::{Line, Malformed, Record};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// A value of each shape that a field may have, made of the same ingredients.
fn shapes() -> impl Strategy<Value = Vec<Value>> {
    let number = (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    let words = ["managed", "to_host", "event_sync", "mark", "torch", "exec", "state"];
    let text =
        prop_oneof!["[ -~]{0,12}", "(?s).{0,6}", select(words.to_vec()).prop_map(String::from)];
    (number, any::<u32>(), text).prop_map(|(large, small, text)| {
        let word = format!("{large:#x}");
        let scalars = [json!(large), json!(small), json!(word), json!(text), json!(true)];
        let lists = scalars.iter().flat_map(|item| [json!([item]), json!([item, item, item])]);
        let pairs =
            scalars.iter().flat_map(|a| scalars.iter().map(move |b| json!([[a, b], [a, b]])));
        scalars.iter().cloned().chain(lists).chain(pairs).collect()
    })
}

/// Any record. It is built from the schema, so that new records and fields are covered too.
fn record() -> impl Strategy<Value = Record> {
    let fields = prop::collection::vec((shapes(), any::<Index>(), prop::bool::weighted(0.8)), 20);
    (select(Record::SCHEMA), fields).prop_map(|((tag, names), fields)| {
        let parse = |object: &Value| Record::parse_json(object.to_string().as_bytes());
        let mut object = json!({"e": tag});
        for (name, (mut shapes, pick, is_present)) in names.iter().zip(fields) {
            shapes.retain(|value| parse(&json!({"e": tag, *name: value})).is_ok());
            if is_present && !shapes.is_empty() {
                object[name] = pick.get(&shapes).clone();
            }
        }
        parse(&object).unwrap().unwrap()
    })
}

fn written(record: &Record) -> Vec<u8> {
    let mut line = Vec::new();
    record.write(&mut line);
    line
}

fn assert_agreement(line: &[u8]) {
    if let Some((record, length)) = Record::scan(line) {
        let general = Record::parse_json(&line[..length]);
        assert_eq!(general, Ok(Some(record)), "{}", line.escape_ascii());
    }
    assert_eq!(Record::parse(line), Record::parse_json(line), "{}", line.escape_ascii());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_readers_give_back_what_was_written(record in record()) {
        let line = written(&record);
        let is_long = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
        let is_rare = line.contains(&b'\\') || line.windows(20).any(is_long);

        prop_assert_eq!(Record::parse_json(&line), Ok(Some(record.clone())));
        if !is_rare {
            prop_assert_eq!(Record::scan(&line), Some((record, line.len())));
        }
    }

    #[test]
    fn they_agree_on_a_line_with_any_byte_changed(
        record in record(),
        byte in prop_oneof![any::<u8>(), select(&b"0019afAx\"\\,:[]{}-+.eE \t\n"[..])],
    ) {
        let line = written(&record);
        for at in 0..line.len() {
            assert_agreement(&line[..at]);
            assert_agreement(&[&line[..at], &line[at + 1..]].concat());
            assert_agreement(&[&line[..at], &[byte], &line[at..]].concat());
            assert_agreement(&[&line[..at], &[byte], &line[at + 1..]].concat());
        }
    }
}

#[test]
fn they_agree_on_numbers_at_the_edges() {
    let edges = "0 00 01 -0 -1 1.0 1e3 4294967295 4294967296 9999999999999999999 \
                 18446744073709551615 18446744073709551616 36893488147419103232";
    let runs = (1..=21).flat_map(|length| ["0", "1", "9"].map(|digit| digit.repeat(length)));
    for number in edges.split(' ').map(String::from).chain(runs) {
        // A number that is far from the end of the text is read in another way.
        for rest in ["", &" ".repeat(16)] {
            assert_agreement(format!(r#"{{"e":"alloc","size":{number}}}{rest}"#).as_bytes());
            assert_agreement(format!(r#"{{"e":"alloc","dev":{number}}}{rest}"#).as_bytes());
            assert_agreement(format!(r#"{{"e":"alloc","ptr":"0x{number}"}}{rest}"#).as_bytes());
        }
    }
}

#[test]
fn a_damaged_record_is_not_taken_for_a_new_kind() {
    for tag in ["Alloc", " alloc", "alloc.", "ａｌｌｏｃ"] {
        let line = json!({"e": tag, "size": 1}).to_string();
        assert_eq!(Record::parse(line.as_bytes()), Err(Malformed::Misspelt("alloc")));
    }
    for line in [r#"{"t":1,"size":1}"#, r#"{"E":"alloc"}"#, r#"{"e":7}"#, "{}", "[1]"] {
        assert_eq!(Record::parse(line.as_bytes()), Err(Malformed::NoType), "{line}");
    }
    for line in [r#"{"e":"alloc2","size":1}"#, r#"{"added_by":"a tool","t":1}"#] {
        assert_eq!(Record::parse(line.as_bytes()), Ok(None), "{line}");
    }
}
