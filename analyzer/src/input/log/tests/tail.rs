use memtrace_format::tail::{self, SLOT};

use super::*;

/// A log whose lane has the launch at time 1, and a tail that has those at 1, 2 and 3.
fn killed_run(folder: &Path) -> String {
    let header = Header { tail: tail::new_name(), ..header() };
    let text = line(&header) + &extent(0, 0, &[1]);
    let offset = text.find("\n{\"e\":\"launch\"").unwrap() as u64;
    let lines: String = [1, 2, 3].map(|t| "\n".to_owned() + line(&launch(t)).trim_end()).concat();
    let mut slot = [offset, lines.len() as u64].map(u64::to_le_bytes).concat();
    slot.extend(lines.bytes());
    slot.resize(SLOT, 0);
    write(folder, &header.tail, [vec![0; SLOT], slot].concat());
    text
}

fn read(path: PathBuf) -> (Vec<u64>, bool) {
    let (records, damage) = records(&open(&[path], &[]).unwrap().processes[0]);
    assert_eq!((damage.skipped_lines, damage.cut_short), (0, false));
    (
        records.iter().filter_map(|(_, record)| record.time()).collect(),
        damage.missing_tail.is_some(),
    )
}

#[test]
fn the_tail_completes_a_log_that_is_renamed_or_compressed_beside_it() {
    for pack in [|text: String| text.into_bytes(), |text| gzip(text)] {
        let folder = tempfile::tempdir().unwrap();
        let text = killed_run(folder.path());
        assert_eq!(read(write(folder.path(), "any-name", pack(text))), (vec![1, 2, 3], false));
    }
}

#[test]
fn a_log_that_has_moved_away_or_been_rewritten_says_that_it_lacks_its_tail() {
    let [home, away] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let text = killed_run(home.path());
    assert_eq!(read(write(away.path(), "run.ndjson", &text)), (vec![1], true));
    let rewritten = text.replace('\n', "\r\n");
    assert_eq!(read(write(home.path(), "run.ndjson", rewritten)), (vec![1], true));
}

#[test]
fn a_copy_holds_the_tails_lines_and_needs_it_no_more() {
    let [home, away] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let path = write(home.path(), "run.ndjson", killed_run(home.path()));
    let mut copy = Vec::new();
    open(&[path], &[]).unwrap().processes[0].copy_to(&mut copy, &[]).unwrap();
    assert_eq!(read(write(away.path(), "run.ndjson", copy)), (vec![1, 2, 3], false));
}
