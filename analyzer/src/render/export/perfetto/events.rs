//! One process's events in the Trace Event Format.

use std::fmt;
use std::io::Write;

use memtrace_format::{Nanos, Stream};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

/// Beyond this many rows of one track, a slice that overlaps is cut to fit.
const MAX_ROWS: usize = 64;

/// Nanoseconds as the format's microseconds, with no rounding.
struct Micros(Nanos);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// In the order in which the viewer lists them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Track {
    Steps,
    Scopes { tid: u32 },
    Calls { dev: u32, stream: u64 },
    Device { dev: u32, stream: u64 },
}

/// The slices of one thread must nest, so a track has as many threads as that takes.
struct Row {
    tid: usize,
    /// The outermost slices so far, or for a stream only the last.
    slices: Vec<(Nanos, Nanos)>,
}

pub(super) struct Events<'a> {
    out: &'a mut dyn Write,
    /// Counts the run's processes from 1, since two hosts may use one pid.
    pid: usize,
    /// When the process began, after the first of the run.
    offset: Nanos,
    tracks: FxHashMap<Track, Vec<Row>>,
    rows: usize,
    separator: &'static str,
}

/// A string as JSON.
pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

impl<'a> Events<'a> {
    pub fn new(out: &'a mut dyn Write, pid: usize, offset: Nanos, name: &str) -> Self {
        let separator = if pid == 1 { "\n" } else { ",\n" };
        let mut events =
            Self { out, pid, offset, tracks: FxHashMap::default(), rows: 0, separator };
        events.describe("process_name", 0, &json!({ "name": name }));
        events.describe("process_sort_index", 0, &json!({ "sort_index": pid }));
        events
    }

    /// The destination keeps its own first error.
    fn write(&mut self, phase: char, tid: usize, rest: fmt::Arguments) {
        // The viewer assumes that thread ids are unique, and that one equal to the pid is the main
        // thread.
        let (pid, tid) = (self.pid, if tid == 0 { self.pid } else { self.pid << 16 | tid });
        let separator = std::mem::replace(&mut self.separator, ",\n");
        _ = write!(self.out, r#"{separator}{{"ph":"{phase}","pid":{pid},"tid":{tid},{rest}}}"#);
    }

    fn describe(&mut self, what: &str, tid: usize, args: &Value) {
        self.write('M', tid, format_args!(r#""name":"{what}","args":{args}"#));
    }

    fn time(&self, t: Nanos) -> Micros {
        Micros(self.offset.saturating_add(t))
    }

    /// `name` is quoted.
    pub fn counter(&mut self, name: &str, unit: &str, t: Nanos, value: u64) {
        let ts = self.time(t);
        self.write('C', 0, format_args!(r#""name":{name},"ts":{ts},"args":{{"{unit}":{value}}}"#));
    }

    pub fn instant(&mut self, name: &str, t: Nanos, args: &Value) {
        let (name, ts) = (quoted(name), self.time(t));
        self.write('i', 0, format_args!(r#""s":"p","name":{name},"ts":{ts},"args":{args}"#));
    }

    /// `name` is quoted, and `args` is the inside of a JSON object. A scope must be given after
    /// those inside it.
    pub fn slice(
        &mut self,
        track: Track,
        kind: &str,
        name: &str,
        span: (Nanos, Nanos),
        args: &str,
    ) {
        let (tid, (start, end)) = self.place(track, span);
        let (ts, dur) = (self.time(start), Micros(end - start));
        self.write(
            'X',
            tid,
            format_args!(r#""cat":"{kind}","name":{name},"ts":{ts},"dur":{dur},"args":{{{args}}}"#),
        );
    }

    fn place(&mut self, track: Track, (start, end): (Nanos, Nanos)) -> (usize, (Nanos, Nanos)) {
        let nests = matches!(track, Track::Scopes { .. });
        let before = |row: &Row| match nests {
            true => row.slices.partition_point(|slice| slice.0 < start),
            false => row.slices.len(),
        };
        let busy_until = |row: &Row| row.slices[..before(row)].last().map_or(0, |it| it.1);
        // A stream does one thing at a time, so an overlap there is the timer's rounding.
        let is_serial =
            matches!(track, Track::Device { stream, .. } if stream != Stream::PER_THREAD.0);
        let mut rows = self.tracks.remove(&track).unwrap_or_default();
        let free = rows.iter().position(|row| is_serial || busy_until(row) <= start);
        let index = free.unwrap_or(rows.len().min(MAX_ROWS - 1));
        if index == rows.len() {
            rows.push(self.new_row(track));
        }
        let row = &mut rows[index];
        let moved = start.max(busy_until(row));
        let span =
            (moved, if is_serial { moved.saturating_add(end - start) } else { end.max(moved) });
        row.slices.truncate(if nests { before(row) } else { 0 });
        row.slices.push(span);
        let tid = row.tid;
        self.tracks.insert(track, rows);
        (tid, span)
    }

    fn new_row(&mut self, track: Track) -> Row {
        let (order, name) = match track {
            Track::Steps => (0, "steps".into()),
            Track::Scopes { tid } => (1, format!("scopes of thread {tid}")),
            Track::Device { dev, stream } => (2, format!("device {dev} stream {stream:#x}")),
            Track::Calls { dev, stream } => {
                (3, format!("calls to device {dev} stream {stream:#x}"))
            }
        };
        self.rows += 1;
        self.describe("thread_name", self.rows, &json!({ "name": name }));
        self.describe("thread_sort_index", self.rows, &json!({ "sort_index": order }));
        Row { tid: self.rows, slices: Vec::new() }
    }
}
