//! A lane's latest lines, on their way to the file. The lane adds to them without a lock, and any
//! thread may flush them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use memtrace_format::tail::{SLOT, SLOT_HEADER};

use super::failure::Failure;
use super::file::LogFile;
use super::mapping::Mapping;
use super::space::Extent;
use crate::prefetch::prefetch;
use crate::sync::{lock, lock_soon};

const CAPACITY: usize = SLOT - SLOT_HEADER;
/// Few records are longer.
const USUAL_LINE: usize = 256;

/// As `memtrace_format::tail` lays it out.
#[repr(C)]
struct Slot {
    offset: AtomicU64,
    length: AtomicU64,
    lines: [u8; CAPACITY],
}

pub(super) struct Buffer {
    slot: *mut Slot,
    /// What holds the slot.
    _memory: Memory,
    flushed: Mutex<Flushed>,
}

#[allow(dead_code, reason = "they are kept only to be dropped")]
enum Memory {
    Tail(Mapping),
    Heap(Vec<u64>),
}

#[derive(Default)]
struct Flushed {
    /// Where the lines go.
    extent: Option<Arc<Extent>>,
    /// How many of their bytes the file has.
    bytes: usize,
}

// SAFETY: only the one `Filler` writes to the lines. It writes past `length`, which nobody reads,
// and lowers `length` only under the lock that readers hold.
unsafe impl Sync for Buffer {}
// SAFETY: the memory belongs to the process.
unsafe impl Send for Buffer {}

impl Buffer {
    #[inline]
    fn length(&self) -> &AtomicU64 {
        // SAFETY: the slot lives as long as the buffer.
        unsafe { &(*self.slot).length }
    }

    #[inline]
    fn lines(&self) -> *mut u8 {
        // SAFETY: as above.
        unsafe { (&raw mut (*self.slot).lines).cast() }
    }

    pub(super) fn flush(&self, file: &LogFile) -> Result<(), Failure> {
        self.write_out(&mut lock(&self.flushed), file)
    }

    /// Returns false if another thread is too long about the same.
    pub(super) fn flush_without_waiting(&self, file: &LogFile) -> Result<bool, Failure> {
        let Some(mut flushed) = lock_soon(&self.flushed) else { return Ok(false) };
        self.write_out(&mut flushed, file).map(|()| true)
    }

    fn write_out(&self, flushed: &mut Flushed, file: &LogFile) -> Result<(), Failure> {
        let length = self.length().load(Ordering::Acquire) as usize;
        // SAFETY: so many bytes have been stored, and do not change while the lock is held.
        let lines = unsafe { std::slice::from_raw_parts(self.lines(), length) };
        let start = std::mem::replace(&mut flushed.bytes, length);
        flushed.write(lines.get(start + 1..).unwrap_or_default(), file)
    }
}

impl Flushed {
    /// Adds a line break and then `lines` to the extent. Their first brace comes last, so that
    /// neither a reader nor a kill can take half a line for a whole one.
    fn write(&self, lines: &[u8], file: &LogFile) -> Result<(), Failure> {
        let (Some(extent), Some((brace, rest))) = (&self.extent, lines.split_at_checked(1)) else {
            return Ok(());
        };
        let written = extent.written();
        let at = extent.offset + written as u64;
        let result = file.write([(at, &b"\n"[..]), (at + 2, rest), (at + 1, brace)]);
        extent.written.store(written + 1 + lines.len(), Ordering::Release);
        result
    }
}

/// The lane's own end of a buffer.
pub(super) struct Filler {
    buffer: Arc<Buffer>,
    length: usize,
}

impl Filler {
    /// In a slot of the tail, or with none on the heap.
    pub(super) fn new(slot: Option<Mapping>) -> Self {
        let mut memory = match slot.filter(|slot| slot.bytes().len() == size_of::<Slot>()) {
            Some(slot) => Memory::Tail(slot),
            None => Memory::Heap(vec![0; size_of::<Slot>() / size_of::<u64>()]),
        };
        let slot = match &mut memory {
            Memory::Tail(mapping) => mapping.bytes().cast(),
            Memory::Heap(words) => words.as_mut_ptr().cast(),
        };
        let buffer = Buffer { slot, _memory: memory, flushed: Mutex::default() };
        Self { buffer: Arc::new(buffer), length: 0 }
    }

    pub(super) fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// Adds a line break and then `line`, if they fit.
    #[inline]
    pub(super) fn try_push(&mut self, line: &[u8]) -> bool {
        if self.length + 1 + line.len() > CAPACITY {
            return false;
        }
        // SAFETY: the bytes are within the slot, as just checked, and past those that others read.
        unsafe {
            let start = self.buffer.lines().add(self.length);
            start.write(b'\n');
            start.add(1).copy_from_nonoverlapping(line.as_ptr(), line.len());
        }
        self.length += 1 + line.len();
        self.buffer.length().store(self.length as u64, Ordering::Release);
        prefetch(self.buffer.lines().wrapping_add(self.length), USUAL_LINE);
        true
    }

    /// Writes out all that it holds and then `last`, which may be of any length.
    pub(super) fn drain(&mut self, last: &[u8], file: &LogFile) -> Result<(), Failure> {
        self.start_again(file, |flushed| flushed.write(last, file))
    }

    /// Writes out all that it holds. Later lines go to `extent`.
    pub(super) fn aim_at(&mut self, extent: Arc<Extent>, file: &LogFile) -> Result<(), Failure> {
        self.start_again(file, |flushed| {
            flushed.extent = Some(extent);
            Ok(())
        })
    }

    fn start_again(
        &mut self,
        file: &LogFile,
        between: impl FnOnce(&mut Flushed) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut flushed = lock(&self.buffer.flushed);
        self.buffer.write_out(&mut flushed, file)?;
        between(&mut flushed)?;
        (self.length, flushed.bytes) = (0, 0);
        let offset = flushed.extent.as_ref().map_or(0, |it| it.offset + it.written() as u64);
        // In this order, so that a kill never leaves old lines at the new offset.
        self.buffer.length().store(0, Ordering::SeqCst);
        // SAFETY: the slot lives as long as the buffer.
        unsafe { &(*self.buffer.slot).offset }.store(offset, Ordering::SeqCst);
        Ok(())
    }
}
