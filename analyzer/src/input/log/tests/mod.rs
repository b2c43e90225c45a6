//! The reader, on files laid out as the shim lays them out.

mod damage;
mod folded;
mod live;
mod order;
mod runs;
mod tail;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use memtrace_format::{Chunk, FORMAT, Header, Launch, Line, Record, VERSION};

use super::{Damage, ProcessLog, open};

const EXTENT: usize = 512;

fn header() -> Header {
    Header { format: FORMAT.into(), version: VERSION, run: "a".into(), ..Header::default() }
}

fn launch(t: u64) -> Record {
    Launch { t, ..Launch::default() }.into()
}

fn line(record: &impl Line) -> String {
    let mut bytes = Vec::new();
    record.write(&mut bytes);
    String::from_utf8(bytes).unwrap() + "\n"
}

/// A chunk's line and its records, padded to `EXTENT` bytes.
fn padded(chunk: Chunk, records: &[Record]) -> String {
    let lines = line(&Chunk { length: EXTENT as u64, ..chunk })
        + &records.iter().map(line).collect::<String>();
    assert!(lines.len() + 2 < EXTENT);
    format!("{:<1$}\n", lines.trim_end(), EXTENT - 1)
}

/// A chunk of launches at these times. Lane 1 is written by thread 101.
fn extent(lane: u32, index: u32, times: &[u64]) -> String {
    let records: Vec<_> = times.iter().copied().map(launch).collect();
    padded(Chunk { lane, index, tid: 100 + lane, ..Chunk::default() }, &records)
}

fn log(extents: &[String]) -> String {
    line(&header()) + &extents.concat()
}

fn open_bytes(bytes: impl AsRef<[u8]>) -> anyhow::Result<ProcessLog> {
    let folder = tempfile::tempdir()?;
    let path = write(folder.path(), "run.ndjson", bytes);
    Ok(open(&[path], &[])?.processes.remove(0))
}

fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

fn records(log: &ProcessLog) -> (Vec<(u32, Record)>, Damage) {
    let mut records = Vec::new();
    let each = |tid, record: &Record| records.push((tid, record.clone()));
    let damage = log.read(&AtomicU64::new(0), each).unwrap();
    (records, damage)
}

fn times(bytes: impl AsRef<[u8]>) -> (Vec<u64>, Damage) {
    let (records, damage) = records(&open_bytes(bytes).unwrap());
    (records.iter().filter_map(|(_, record)| record.time()).collect(), damage)
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
