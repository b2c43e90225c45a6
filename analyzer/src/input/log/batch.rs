//! Records on their way from the thread that parses them to the one that applies them.

use memtrace_format::Record;

/// Enough records to be worth waking another thread for, which is slow on a virtual machine.
const FULL: usize = 8192;

/// A record's place, with the id of the thread that wrote it.
type Entry = (u32, Option<Record>);

/// Its entries are reused, so that a record can be parsed straight into one.
#[derive(Default)]
pub(super) struct Batch {
    entries: Vec<Entry>,
    len: usize,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len >= FULL
    }

    /// The place after the last record, which joins the batch only by `keep`.
    #[inline]
    pub fn next_place(&mut self) -> &mut Option<Record> {
        if self.len == self.entries.len() {
            self.grow();
        }
        &mut self.entries[self.len].1
    }

    #[inline]
    pub fn keep(&mut self, tid: u32) {
        self.entries[self.len].0 = tid;
        self.len += 1;
    }

    pub fn push(&mut self, tid: u32, record: Record) {
        *self.next_place() = Some(record);
        self.keep(tid);
    }

    pub fn clear(&mut self) {
        for (_, place) in &mut self.entries[..std::mem::take(&mut self.len)] {
            *place = None;
        }
    }

    #[inline]
    pub fn records(&self) -> impl Iterator<Item = (u32, &Record)> {
        self.entries[..self.len].iter().filter_map(|(tid, place)| Some((*tid, place.as_ref()?)))
    }

    #[cold]
    fn grow(&mut self) {
        self.entries.resize_with(self.len + FULL + 1, Default::default);
    }
}
