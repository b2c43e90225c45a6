//! One lane's end of the log.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use memtrace_format::{Chunk, Fact, Line, Nanos, Note, Stack};
use rustc_hash::FxHashSet;

use super::appender::{Appender, CHUNK_LINE, OVERHEAD};
use super::failure::Failure;
use super::folding::Folding;
use super::shared::{Log, Stamp};
use super::space::Request;
use crate::host;
use crate::signals::without_signals;
use crate::sync::{PerProcess, lock};

static FOLDING: PerProcess<Folding> = PerProcess::new();

/// A lane writes at once while events are rare: this often on average, and in bursts.
const FLUSH_EVERY: Nanos = 10_000_000;
const FLUSH_BURST: u64 = 256;

/// An *era* lasts while new stacks take this fraction of the budget.
const ERAS_PER_BUDGET: u64 = 16;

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
    /// A kill must lose nothing, and the tail had no room for its buffer.
    is_unbuffered: bool,
    /// When the flushes so far would have been due at their average rate.
    flushes_due: Nanos,
}

impl Writer {
    pub(super) fn new(log: &'static Log, since: Nanos) -> Self {
        let slot = log.new_slot();
        let is_unbuffered = log.survives_kill && slot.is_none();
        let out = Appender::new(Chunk { lane: log.new_lane(), ..Default::default() }, slot);
        let stamp = Box::leak(Box::default());
        without_signals(|| log.register(out.buffer().clone(), stamp));
        Self {
            log,
            stamp,
            out,
            line: Vec::new(),
            last: since,
            thread_changed: true,
            taken: 0,
            slices_owed: 0,
            is_unbuffered,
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
        if record.time().is_none() {
            self.log.unfolded_definitions.fetch_add(self.line.len() as u64, Ordering::Relaxed);
        }
        self.commit();
    }

    /// Writes a stack that has never been defined, and returns the number of the present era.
    pub(crate) fn write_new_stack(&mut self, stack: &Stack) -> u64 {
        self.write(stack);
        let before = self.log.new_stacks.fetch_add(self.line.len() as u64, Ordering::Relaxed);
        before / (self.log.space.budget / ERAS_PER_BUDGET)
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

    fn commit(&mut self) {
        let needs_chunk = self.thread_changed || !self.out.fits(self.line.len());
        if needs_chunk && !self.slowly(Self::next_chunk) {
            return;
        }
        if let Err(failure) = self.out.append(&self.line, &self.log.file) {
            return self.log.stop(failure);
        }
        if self.may_flush() || self.is_unbuffered || self.log.is_unbuffered() {
            self.slowly(|writer| {
                writer.out.flush(&writer.log.file)?;
                writer.log.flush_all_if_due(writer.now())
            });
        }
    }

    /// Runs work that takes locks or writes to the file. Returns whether recording goes on.
    #[cold]
    fn slowly(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Failure>) -> bool {
        if !self.log.is_stopped() {
            without_signals(|| work(self).unwrap_or_else(|failure| self.log.stop(failure)));
        }
        !self.log.is_stopped()
    }

    fn next_chunk(&mut self) -> Result<(), Failure> {
        if std::mem::take(&mut self.thread_changed) && self.out.fits(CHUNK_LINE + self.line.len()) {
            self.out.restart(self.last, &self.log.file)
        } else {
            self.next_extent(self.line.len())
        }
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
        self.out.start(extent, self.last, &self.log.file)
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
        if self.taken > 0 {
            self.slowly(|writer| writer.next_extent(ROOM_FOR_A_FREE));
        }
    }

    #[cold]
    fn fold_a_slice(&mut self) {
        let owed = std::mem::take(&mut self.slices_owed);
        self.slowly(|writer| {
            writer.slices_owed = if FOLDING.keep_up(writer.log)? { owed - 1 } else { 0 };
            Ok(())
        });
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
        self.slowly(|writer| writer.log.flush_all());
    }
}

type Said = PerProcess<Mutex<FxHashSet<String>>>;

fn is_new(said: &Said, key: &str) -> bool {
    let mut said = lock(said);
    !said.contains(key) && said.insert(key.into())
}
