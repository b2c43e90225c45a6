use std::process::{Child, Command, Stdio};

use super::*;
use crate::input::log::{Follower, liveness};

/// A process that stands for the log's writer, and lives until this is dropped.
pub(super) struct Writer(Child);

impl Writer {
    pub fn start() -> Self {
        Self(Command::new("cat").stdin(Stdio::piped()).spawn().unwrap())
    }

    pub fn header(&self) -> Header {
        let pid = self.0.id();
        let (boot_id, start_ticks) = (liveness::boot_id(), liveness::start_ticks(pid).unwrap());
        Header { pid, boot_id, start_ticks, ..header() }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

pub(super) fn poll(follower: &mut Follower) -> Vec<(usize, u64)> {
    let mut found = Vec::new();
    follower.poll(|log, _, _, record| found.push((log, record.time().unwrap_or(0)))).unwrap();
    found
}

#[test]
fn a_process_is_running_only_while_that_very_process_lives() {
    let writer = Writer::start();
    let header = writer.header();
    let is_running = |header: &Header| open_bytes(line(header)).unwrap().is_running();

    assert!(is_running(&header));
    assert!(!is_running(&Header { start_ticks: header.start_ticks + 1, ..header.clone() }));
    assert!(!is_running(&Header { boot_id: "another machine".into(), ..header.clone() }));
    drop(writer);
    assert!(!is_running(&header));
}

#[test]
fn a_job_on_another_machine_is_running_while_its_log_has_no_end_and_is_not_silent() {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
    let is_running = |seconds_ago: u64, last: Record| {
        let start_us = now - seconds_ago * 1_000_000;
        let header = Header { start_us, boot_id: "another".into(), buffered: true, ..header() };
        open_bytes(line(&header) + &padded(Chunk::default(), &[last])).unwrap().is_running()
    };
    assert!(is_running(1, launch(1)));
    assert!(!is_running(1, memtrace_format::End::default().into()));
    assert!(!is_running(600, launch(1)));
}

#[test]
fn a_running_log_is_read_up_to_the_moment_when_it_was_opened() {
    let (writer, folder) = (Writer::start(), tempfile::tempdir().unwrap());
    let save = |a: &[u64], b: &[u64]| {
        write(
            folder.path(),
            "run.ndjson",
            line(&writer.header()) + &extent(0, 0, a) + &extent(1, 0, b),
        )
    };
    let log = open(&[save(&[1], &[2])], &[]).unwrap().processes.remove(0);
    save(&[1, 4], &[2, 3]);

    assert_eq!(records(&log), (vec![(100, launch(1)), (101, launch(2))], Damage::default()));
}

#[test]
fn a_follower_gives_each_record_once_as_chunks_fill_and_files_appear() {
    let (writer, folder) = (Writer::start(), tempfile::tempdir().unwrap());
    let header = line(&writer.header());
    let save =
        |extents: &[String]| write(folder.path(), "run.ndjson", header.clone() + &extents.concat());
    let mut follower = Follower::open(&[save(&[extent(0, 0, &[1])])], &[]).unwrap();
    assert_eq!(poll(&mut follower), [(0, 1)]);
    assert_eq!(poll(&mut follower), []);

    let half_written =
        extent(0, 0, &[1, 2, 3]).replace("{\"e\":\"launch\",\"t\":3}", " \"e\":\"launch\",       ");
    save(&[half_written, "\0".repeat(EXTENT), extent(2, 0, &[2])]);
    assert_eq!(poll(&mut follower), [(0, 2), (0, 2)]);

    let so_far = [extent(0, 0, &[1, 2, 3]), extent(1, 0, &[4]), extent(2, 0, &[2])].concat();
    save(&[so_far.clone(), extent(0, 1, &[5])]);
    write(folder.path(), "run.pid9.ndjson", log(&[extent(0, 0, &[1])]));
    assert_eq!(poll(&mut follower), [(0, 3), (0, 4), (0, 5), (1, 1)]);

    save(&[so_far, extent(0, 1, &[5, 6])]);
    drop(writer);
    assert_eq!(poll(&mut follower), [(0, 6)]);
    assert!(!follower.logs().iter().any(ProcessLog::is_running));
}
