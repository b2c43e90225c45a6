//! What all the lanes of a process share: the file, its space, and whether recording goes on.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use memtrace_format::{Chunk, End, Ending, Header, Line, Lost, Nanos, tail};

use super::buffer::Buffer;
use super::failure::Failure;
use super::file::{self, LogFile};
use super::mapping::Mapping;
use super::missed::Reason;
use super::naming::{self, Claim};
use super::notice::Notice;
use super::space::Space;
use super::tail::Tail;
use crate::config::{Config, Io};
use crate::sync::{lock, lock_soon};
use crate::{clock, host, origin};

/// A chunk that is set aside at the start, so that a full disk still has room to say so.
type LastWord = Notice<WORD_LENGTH>;
const WORD_LENGTH: usize = 384;
const ENDING_LENGTH: usize = 208;

/// How often an active lane flushes the idle ones' buffers.
const FLUSH_ALL_EVERY: Nanos = 250_000_000;

/// The times that a lane's thread has taken.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Stamp {
    /// The first whose record is not yet written, or 0.
    pending: AtomicU64,
    latest: AtomicU64,
}

impl Stamp {
    /// Only the lane's thread sets or clears it.
    #[inline]
    pub(crate) fn set(&self, t: Nanos) {
        self.latest.store(t, Ordering::Relaxed);
        if self.get().is_none() {
            self.pending.store(t, Ordering::Release);
        }
    }

    #[inline]
    pub(crate) fn clear(&self) {
        self.pending.store(0, Ordering::Release);
    }

    #[inline]
    pub(super) fn latest(&self) -> Nanos {
        self.latest.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn get(&self) -> Option<Nanos> {
        Some(self.pending.load(Ordering::Acquire)).filter(|&t| t != 0)
    }
}

pub(super) struct Log {
    pub file: LogFile,
    pub space: Space,
    /// The header promises that a kill loses nothing.
    pub survives_kill: bool,
    /// The bytes of the definitions that the folding has not reached.
    pub unfolded_definitions: AtomicU64,
    /// The bytes of every stack's first definition.
    pub new_stacks: AtomicU64,
    tail: Option<Tail>,
    pid: u32,
    last_word_at: u64,
    lanes: AtomicU32,
    buffers: Mutex<Vec<Arc<Buffer>>>,
    stamps: Mutex<Vec<&'static Stamp>>,
    all_flushed_at: AtomicU64,
    exiting: AtomicBool,
    unbuffered: AtomicBool,
    stopped: AtomicBool,
}

impl Log {
    pub(super) fn create(output: &Path, me: &Header, config: &Config) -> io::Result<Self> {
        let (mut maps, mut last_word_at) = (false, 0);
        let tail_name = tail::new_name();
        let empty = LastWord::new(Chunk::default());
        let mut begin = |mut file: &File, header: Header| {
            maps = config.io == Io::Map || (config.io == Io::Auto && file::is_safe_to_map(file));
            let mut start = Vec::new();
            let tail = if maps { tail_name.clone() } else { String::new() };
            Header { buffered: !maps, tail, ..header }.write(&mut start);
            start.push(b'\n');
            last_word_at = start.len() as u64;
            start.extend_from_slice(empty.bytes());
            host::without_write_signals(|| file.write_all(&start))
        };
        let Claim { file, path, is_first, set_aside } = naming::claim(output, me, &mut begin)?;
        let mode = file.metadata()?.mode();
        let file = LogFile::new(file, path)?;
        let tail =
            maps.then(|| Tail::create(file.path().with_file_name(tail_name), mode).ok()).flatten();
        if is_first && !config.quiet {
            let moved = set_aside.map(|to| format!(" (the earlier one is now {})", name_of(&to)));
            let (path, moved) = (file.path().display(), moved.unwrap_or_default());
            origin::say(format_args!("recording to {path}{moved}"));
        }
        Ok(Self {
            file,
            space: Space::new(last_word_at + empty.bytes().len() as u64, config.max_size),
            survives_kill: maps,
            unfolded_definitions: 0.into(),
            new_stacks: 0.into(),
            tail,
            pid: me.pid,
            last_word_at,
            lanes: 1.into(),
            buffers: Mutex::default(),
            stamps: Mutex::default(),
            all_flushed_at: 0.into(),
            exiting: false.into(),
            unbuffered: false.into(),
            stopped: false.into(),
        })
    }

    pub(super) fn new_lane(&self) -> u32 {
        self.lanes.fetch_add(1, Ordering::Relaxed)
    }

    /// Memory for a lane's buffer that outlives the process.
    pub(super) fn new_slot(&self) -> Option<Mapping> {
        self.tail.as_ref()?.new_slot()
    }

    /// Lets other threads see a lane of events.
    pub(super) fn register(&self, buffer: Arc<Buffer>, stamp: &'static Stamp) {
        lock(&self.buffers).push(buffer);
        lock(&self.stamps).push(stamp);
    }

    /// Room for each lane to take one more extent, so that none waits with a record in hand.
    pub(super) fn margin(&self) -> u64 {
        let each = lock(&self.stamps).len() * self.space.largest_extent();
        (each as u64).min(self.space.budget / 4)
    }

    pub(super) fn oldest_stamp(&self, after: Nanos) -> Option<Nanos> {
        lock(&self.stamps).iter().filter_map(|stamp| stamp.get()).filter(|&t| t > after).min()
    }

    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// From now on, nobody will come back for a buffered line.
    #[inline]
    pub(super) fn is_unbuffered(&self) -> bool {
        self.unbuffered.load(Ordering::Relaxed)
    }

    pub(super) fn flush_all(&self) -> Result<(), Failure> {
        lock(&self.buffers).iter().try_for_each(|buffer| buffer.flush(&self.file))
    }

    pub(super) fn flush_all_if_due(&self, now: Nanos) -> Result<(), Failure> {
        if now < self.all_flushed_at.load(Ordering::Relaxed) + FLUSH_ALL_EVERY {
            return Ok(());
        }
        self.all_flushed_at.store(now, Ordering::Relaxed);
        self.flush_all()
    }

    /// Ends recording for good, and says why: once on stderr, and in the log if it still can.
    #[cold]
    pub(super) fn stop(&self, failure: Failure) {
        if self.stopped.swap(true, Ordering::Relaxed) {
            return;
        }
        let path = self.file.path().display();
        origin::say(format_args!("warning: {failure}. Recording stops, and {path} is incomplete"));
        let why = Reason::new(format_args!("{failure}")).as_str().into();
        // Either may fail for the same cause. The log then has no `end`, which also marks it.
        let _ = self.say_last_word(&Lost { t: clock::elapsed(), why });
        let _ = self.flush_all_without_waiting();
        self.tail.iter().for_each(Tail::remove);
    }

    /// Takes no lock, and allocates only if something has gone wrong.
    pub(super) fn write_missed(&self, reason: &Reason) {
        if self.is_stopped() {
            return;
        }
        let notice = Notice::<WORD_LENGTH>::new(self.own_chunk()).with_missed(reason);
        let offset = self.space.take_for_ending(WORD_LENGTH).ok_or(Failure::OverBudget);
        let written = offset.and_then(|offset| self.file.write([(offset, notice.bytes())]));
        written.unwrap_or_else(|failure| self.stop(failure));
    }

    /// The first chunk of a lane that has no other.
    fn own_chunk(&self) -> Chunk {
        let (t, lane, tid) = (clock::elapsed(), self.new_lane(), host::thread_id());
        Chunk { t, lane, tid, ..Default::default() }
    }

    fn say_last_word(&self, record: &impl Line) -> Result<(), Failure> {
        let word = LastWord::new(Chunk::default()).with(record);
        self.file.write([(self.last_word_at, word.bytes())])
    }

    /// Returns whether every buffer could be reached. A process must be able to end even if another
    /// thread has been stopped with one of these locks.
    fn flush_all_without_waiting(&self) -> Result<bool, Failure> {
        let Some(buffers) = lock_soon(&self.buffers) else { return Ok(false) };
        buffers.iter().try_fold(true, |all, it| Ok(it.flush_without_waiting(&self.file)? && all))
    }

    /// Marks the process as ending by its own will. Allocates only if something has gone wrong.
    pub(super) fn end(&self, how: Ending, status: u8) {
        // A child of `vfork` shares our memory, and its end is not ours.
        if self.pid != std::process::id() || self.is_stopped() {
            return;
        }
        if how == Ending::Exit && self.exiting.swap(true, Ordering::Relaxed) {
            return;
        }
        // An `exec` may fail, and the process then goes on without its tail.
        if how == Ending::Exit || self.survives_kill {
            self.unbuffered.store(true, Ordering::SeqCst);
        }
        match self.flush_all_without_waiting() {
            Ok(true) => {
                self.write_end(how, status).unwrap_or_else(|failure| self.stop(failure));
                self.tail.iter().for_each(Tail::remove);
            }
            Ok(false) => {}
            Err(failure) => self.stop(failure),
        }
    }

    fn write_end(&self, how: Ending, status: u8) -> Result<(), Failure> {
        let end = End { t: clock::elapsed(), how };
        let Some(offset) = self.space.take_for_ending(ENDING_LENGTH) else {
            return self.say_last_word(&end);
        };
        let ending = Notice::<ENDING_LENGTH>::new(Chunk { t: end.t, ..self.own_chunk() });
        self.file
            .write([(offset, ending.with_exit_status(status).with(&end).bytes())])
            .or_else(|_| self.say_last_word(&end))
    }
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
