//! One lane's end of the log.

use std::sync::Mutex;

use memtrace_format::{Chunk, Fact, Line, Nanos, Note};
use rustc_hash::FxHashSet;

use super::appender::{Appender, CHUNK_LINE, OVERHEAD};
use super::failure::Failure;
use super::folding::Folding;
use super::shared::{Log, Stamp};
use super::space::Request;
use crate::host;
use crate::sync::{PerProcess, lock};

static FOLDING: PerProcess<Folding> = PerProcess::new();

/// A store into a truncated file is `SIGBUS`, so a mapped lane looks at the file this often.
const CHECK_EVERY: Nanos = 200_000;

/// A buffered lane writes at once while events are rare: this often on average, and in bursts.
const FLUSH_EVERY: Nanos = 10_000_000;
const FLUSH_BURST: u64 = 256;

/// A hook leaves this much room, so that the next need not wait for an extent with a free in hand.
const ROOM_FOR_A_FREE: usize = 192;

pub(crate) struct Writer {
    log: &'static Log,
    stamp: &'static Stamp,
    out: Appender,
    line: Vec<u8>,
    /// The time of the lane's latest record.
    last: Nanos,
    /// The last `chunk` line names another thread.
    thread_changed: bool,
    /// The bytes of all the lane's extents so far.
    taken: usize,
    /// What is left of its share of the folding.
    slices_owed: usize,
    check_at: Nanos,
    /// When the flushes so far would have been due at their average rate.
    flushes_due: Nanos,
}

impl Writer {
    pub(super) fn new(log: &'static Log, since: Nanos) -> Self {
        let out = Appender::new(Chunk { lane: log.new_lane(), ..Default::default() });
        let stamp = Box::leak(Box::default());
        log.register(out.buffer().clone(), stamp);
        Self {
            log,
            stamp,
            out,
            line: Vec::new(),
            last: since,
            thread_changed: true,
            taken: 0,
            slices_owed: 0,
            check_at: 0,
            flushes_due: 0,
        }
    }

    /// To be called on the thread that the lane has passed to.
    pub(crate) fn change_thread(&mut self) {
        self.out.chunk.tid = host::thread_id();
        self.thread_changed = true;
    }

    pub(crate) fn stamp(&self) -> &'static Stamp {
        self.stamp
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.log.is_stopped()
    }

    /// A record that is older than the lane's last one takes that one's time.
    #[inline]
    pub(crate) fn write(&mut self, record: &impl Line) {
        self.line.clear();
        match record.time() {
            Some(t) if t < self.last => self.write_late(record),
            time => {
                record.write(&mut self.line);
                self.last = time.unwrap_or(self.last);
            }
        }
        // A definition has no time to go by.
        self.commit(record.time().is_none() || self.now() >= self.check_at);
    }

    /// A record's own time may be from before a call that blocked.
    #[inline]
    fn now(&self) -> Nanos {
        self.last.max(self.stamp.latest())
    }

    #[cold]
    fn write_late(&mut self, record: &impl Line) {
        record.write_at(self.last, &mut self.line);
    }

    fn commit(&mut self, check: bool) {
        let is_ready = self.out.is_mapped() && !self.thread_changed && !check;
        if is_ready && self.out.fits(self.line.len()) {
            self.out.append(&self.line);
        } else if !self.log.is_stopped()
            && let Err(failure) = self.commit_with_care()
        {
            // The hook's next record must not reach the mapping.
            self.check_at = 0;
            self.log.stop(failure);
        }
    }

    #[inline(never)]
    fn commit_with_care(&mut self) -> Result<(), Failure> {
        if !self.out.fits(self.line.len() + if self.thread_changed { CHUNK_LINE } else { 0 }) {
            self.next_extent(self.line.len())?;
        } else if self.out.is_mapped() {
            self.log.file.check()?;
        }
        self.check_at = self.now() + CHECK_EVERY;
        if std::mem::take(&mut self.thread_changed) {
            self.out.restart(self.last);
        }
        self.out.append(&self.line);
        if !self.out.is_mapped() && (self.may_flush() || self.log.is_exiting()) {
            self.out.flush(&self.log.file)?;
            self.log.flush_all_if_due(self.now())?;
        }
        Ok(())
    }

    fn may_flush(&mut self) -> bool {
        let allowed = self.flushes_due <= self.now() + FLUSH_BURST * FLUSH_EVERY;
        if allowed {
            self.flushes_due = self.flushes_due.max(self.now()) + FLUSH_EVERY;
        }
        allowed
    }

    fn next_extent(&mut self, line: usize) -> Result<(), Failure> {
        self.out.close(&self.log.file)?;
        let (lane, least) = (self.out.chunk.lane, line + OVERHEAD);
        let request = Request { lane, least, taken: self.taken, leave: 0 };
        let extent = FOLDING.take(self.log, self.stamp, request)?;
        self.taken += extent.length;
        self.thread_changed = false;
        self.slices_owed = FOLDING.slices_per_extent();
        self.out.start(extent, self.last, &self.log.file, self.log.maps)
    }

    /// Ends a hook's use of the lane.
    #[inline]
    pub(crate) fn finish(&mut self) {
        self.stamp.clear();
        if !self.out.fits(ROOM_FOR_A_FREE) {
            self.make_room();
        }
        if self.slices_owed > 0 {
            self.fold_a_slice();
        }
    }

    #[cold]
    fn make_room(&mut self) {
        if self.taken > 0 && !self.log.is_stopped() {
            self.next_extent(ROOM_FOR_A_FREE).unwrap_or_else(|failure| self.log.stop(failure));
        }
    }

    #[cold]
    fn fold_a_slice(&mut self) {
        let has_more = FOLDING.keep_up(self.log).map_err(|failure| self.log.stop(failure));
        self.slices_owed = if has_more == Ok(true) { self.slices_owed - 1 } else { 0 };
    }

    /// Says that something was not measured, once in the process for each `what`.
    pub(crate) fn note(&mut self, what: &str, why: &str) {
        static NOTED: Said = PerProcess::new();
        if is_new(&NOTED, what) {
            self.write(&Note { what: what.into(), why: why.into() });
        }
    }

    /// Records something learnt about the process, once for each `key`.
    pub(crate) fn fact(&mut self, key: &str, value: &str) {
        static KNOWN: Said = PerProcess::new();
        if is_new(&KNOWN, key) {
            self.write(&Fact { key: key.into(), value: value.into() });
        }
    }

    pub(crate) fn flush_all(&mut self) {
        self.log.flush_all().unwrap_or_else(|failure| self.log.stop(failure));
    }
}

type Said = PerProcess<Mutex<FxHashSet<String>>>;

fn is_new(said: &Said, key: &str) -> bool {
    let mut said = lock(said);
    !said.contains(key) && said.insert(key.into())
}
