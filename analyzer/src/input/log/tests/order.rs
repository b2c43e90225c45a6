use std::collections::BTreeMap;

use memtrace_format::{Stack, StackId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::*;

/// The same log as other tools would save it.
fn rewritten(text: &str) -> Vec<Vec<u8>> {
    let each_line = |change: &dyn Fn(&str) -> String| text.lines().map(change).collect::<String>();
    let sorted = |line: &str| {
        let mut fields: BTreeMap<String, Value> = serde_json::from_str(line).unwrap();
        fields.insert("added".into(), serde_json::json!({"by": ["a tool"]}));
        serde_json::to_string(&fields).unwrap() + "\n{\"e\":\"not yet invented\"}\n"
    };
    let texts = [
        text.into(),
        text.trim_end_matches('\n').into(),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace('\n', "\n\n"),
        format!("\u{feff}{text}"),
        each_line(&|line| format!("{}\n", line.trim_end())),
        each_line(&|line| format!("  {}\n", line.replace(':', ": "))),
        each_line(&sorted),
    ];
    let (first, second) = text.as_bytes().split_at(text.len() / 2);
    let compressed =
        [[gzip(first), gzip(second)].concat(), zstd::encode_all(text.as_bytes(), 1).unwrap()];
    texts.map(String::into_bytes).into_iter().chain(compressed).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_log_in_any_spelling_is_read_in_time_order(
        chunks in prop::collection::vec((0..5u32, prop::collection::vec(0..4u64, 0..12)), 0..40),
        rotation in 0..40usize,
    ) {
        let (mut extents, mut expected, mut lanes) = (Vec::new(), Vec::new(), [(0, 1); 5]);
        for (lane, gaps) in chunks {
            let (index, time) = &mut lanes[lane as usize];
            let times: Vec<_> = gaps.iter().map(|gap| { *time += gap; *time }).collect();
            extents.push(extent(lane, *index, &times));
            expected.extend(times.iter().map(|&t| (100 + lane, launch(t))));
            *index += 1;
        }
        expected.sort_by_key(|(tid, record)| (record.time(), *tid));
        // A log over its budget reuses its oldest extents, so their order in the file says nothing.
        let count = extents.len();
        extents.rotate_left(rotation.min(count));

        for bytes in rewritten(&log(&extents)) {
            let found = records(&open_bytes(&bytes).unwrap());
            prop_assert_eq!(found, (expected.clone(), Damage::default()), "{}", bytes.escape_ascii());
        }
    }
}

#[test]
fn a_definition_comes_before_its_lanes_next_record() {
    let stack: Record = Stack { id: StackId(1), ..Stack::default() }.into();
    let first =
        padded(Chunk { lane: 1, ..Chunk::default() }, &[launch(1), stack.clone(), launch(9)]);
    let (found, _) = records(&open_bytes(log(&[extent(0, 0, &[5]), first])).unwrap());
    assert_eq!(found, [(0, launch(1)), (0, stack), (100, launch(5)), (0, launch(9))]);
}

#[test]
fn a_chunk_that_changes_hands_changes_thread() {
    let next = Chunk { index: 1, tid: 8, length: 400, ..Chunk::default() };
    let shared = padded(Chunk { tid: 7, ..Chunk::default() }, &[launch(1), next.into(), launch(2)]);
    let found = records(&open_bytes(log(&[shared, extent(0, 2, &[3])])).unwrap());
    assert_eq!(found, (vec![(7, launch(1)), (8, launch(2)), (100, launch(3))], Damage::default()));
}

#[test]
fn a_long_log_reads_the_same_twice_and_reports_all_its_progress() {
    let extents: Vec<_> =
        (0..3000).map(|n| extent(n % 1000, n / 1000, &[n.into(), u64::from(n) + 1])).collect();
    let log = open_bytes(log(&extents)).unwrap();
    let (first, progress) = (records(&log), AtomicU64::new(0));
    log.read(&progress, |_, _| {}).unwrap();

    assert_eq!(first.0.len(), 6000);
    assert!(first.0.is_sorted_by_key(|(_, record)| record.time()));
    assert_eq!(records(&log), first);
    assert_eq!(progress.into_inner(), log.size());
}
