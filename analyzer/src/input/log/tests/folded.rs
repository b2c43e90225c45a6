use memtrace_format::{Fold, Role, Stack, StackId};

use super::live::{Writer, poll};
use super::*;
use crate::input::log::Follower;

fn special(role: Role, fold: u32, records: &[Record]) -> String {
    padded(Chunk { lane: 50 + role as u32, role, fold, ..Chunk::default() }, records)
}

/// Lane 0 goes on in this chunk, after this many records.
fn commit(generation: u32, chunk: u32, records: u32) -> String {
    let fold = Fold { generation, chunks: 1, resume: vec![(0, (chunk, records))], t: 0 };
    special(Role::Commit, generation, &[fold.into()])
}

fn state(generation: u32, t: u64) -> String {
    special(Role::State, generation, &[launch(t)])
}

#[test]
fn the_latest_committed_state_stands_in_for_the_records_that_it_covers() {
    let stack: Record = Stack { id: StackId(1), ..Stack::default() }.into();
    let text = log(&[
        extent(0, 5, &[52]),
        state(1, 10),
        commit(1, 2, 0),
        extent(0, 3, &[30]).replace("\"t\":30}", "reused "),
        extent(0, 4, &[40, 50]),
        state(2, 20),
        commit(2, 4, 1),
        state(3, 99),
        special(Role::Commit, 3, &[]),
        special(Role::Kept, 0, std::slice::from_ref(&stack)),
        extent(1, 0, &[51]),
    ]);
    let expected =
        [(0, stack), (0, launch(20)), (100, launch(50)), (101, launch(51)), (100, launch(52))];
    let original = open_bytes(&text).unwrap();
    let mut copy = Vec::new();
    original.copy_to(&mut copy, &[]).unwrap();
    let unpadded: String = text.lines().map(|line| format!("{}\n", line.trim_end())).collect();

    for log in [original, open_bytes(copy).unwrap(), open_bytes(unpadded).unwrap()] {
        assert_eq!(records(&log), (expected.to_vec(), Damage::default()));
    }
}

#[test]
fn the_chunk_to_resume_in_may_be_gone_but_not_a_later_one_nor_the_state() {
    let is_cut = |extents: &[String]| times(log(extents)).1.cut_short;
    assert!(!is_cut(&[state(1, 1), commit(1, 4, 9), extent(0, 5, &[2])]));
    assert!(is_cut(&[state(1, 1), commit(1, 4, 9), extent(0, 6, &[2])]));
    assert!(is_cut(&[commit(1, 4, 9), extent(0, 5, &[2])]));
}

#[test]
fn a_running_log_that_reuses_its_chunks_reads_the_same_twice() {
    let (writer, folder) = (Writer::start(), tempfile::tempdir().unwrap());
    let save = |n: u32| {
        let extents = [state(n, n.into()), commit(n, n, 0), extent(0, n, &[10 * u64::from(n)])];
        write(folder.path(), "run.ndjson", line(&writer.header()) + &extents.concat())
    };
    let log = open(&[save(1)], &[]).unwrap().processes.remove(0);
    for later in [2, 3] {
        save(later);
        assert_eq!(records(&log), (vec![(0, launch(2)), (100, launch(20))], Damage::default()));
    }
}

#[test]
fn a_first_fold_under_the_reader_is_an_error_and_never_a_wrong_report() {
    let (writer, folder) = (Writer::start(), tempfile::tempdir().unwrap());
    let save =
        |extent: String| write(folder.path(), "run.ndjson", line(&writer.header()) + &extent);
    let log = open(&[save(extent(0, 0, &[5]))], &[]).unwrap().processes.remove(0);
    save(extent(1, 0, &[1]));

    let error = log.read(&AtomicU64::new(0), |_, _| {}).unwrap_err();
    assert!(format!("{error:#}").ends_with("try again"));
}

#[test]
fn a_follower_starts_again_only_if_a_fold_has_passed_it() {
    let (writer, folder) = (Writer::start(), tempfile::tempdir().unwrap());
    let header = line(&writer.header());
    let save =
        |extents: &[String]| write(folder.path(), "run.ndjson", header.clone() + &extents.concat());
    let mut follower =
        Follower::open(&[save(&[extent(0, 0, &[1]), extent(0, 1, &[2])])], &[]).unwrap();
    assert_eq!(poll(&mut follower), [(0, 1), (0, 2)]);

    save(&[state(1, 1), extent(0, 1, &[2, 3]), commit(1, 1, 0)]);
    assert_eq!(poll(&mut follower), [(0, 3)]);

    // The header, which has no time, says to forget what came before.
    save(&[state(2, 7), extent(0, 4, &[8]), commit(2, 4, 0)]);
    assert_eq!(poll(&mut follower), [(0, 0), (0, 7), (0, 8)]);
    assert_eq!(poll(&mut follower), []);
}
