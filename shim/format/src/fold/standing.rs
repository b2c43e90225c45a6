//! Records that hold until the next with the same key.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::kept::{KeptRecords, Serial};
use crate::Record;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Refusal(u8),
    Context(u32, u32),
    Graph(u64),
    AllocNode(u64),
    Capture(u32, u64),
    Stream(u32, u64),
    Pool(u32, u64),
    /// The nth record of the last census that was whole, or that was not.
    Census(bool, usize),
}

impl Key {
    /// A program that leaks these has no end of them.
    fn is_handle(self) -> bool {
        matches!(self, Self::Graph(_) | Self::Stream(..) | Self::Pool(..))
    }
}

#[derive(Default)]
pub(super) struct Standing {
    /// Each with the number of its last use.
    records: FxHashMap<Key, (Serial, u64)>,
    handles_by_use: BTreeMap<u64, Key>,
    uses: u64,
    handle_bytes: u64,
    /// Beyond this many bytes, the records of the handles that have been idle longest are dropped.
    pub room: Option<u64>,
}

impl Standing {
    pub(super) fn insert(&mut self, key: Key, record: Record, kept: &mut KeptRecords) {
        self.remove(key, kept);
        let serial = kept.keep(record);
        self.records.insert(key, (serial, 0));
        if !key.is_handle() {
            return;
        }
        self.handle_bytes += kept.bytes(serial);
        self.touch(key);
        while self.room.is_some_and(|room| self.handle_bytes > room)
            && let Some((_, idlest)) = self.handles_by_use.pop_first()
        {
            self.remove(idlest, kept);
        }
    }

    /// Says that a handle is in use.
    pub(super) fn touch(&mut self, key: Key) {
        let Some((_, last_use)) = self.records.get_mut(&key) else { return };
        self.uses += 1;
        self.handles_by_use.remove(&std::mem::replace(last_use, self.uses));
        self.handles_by_use.insert(self.uses, key);
    }

    pub(super) fn remove_census(&mut self, is_whole: bool, kept: &mut KeptRecords) {
        let keys = (0..).map(|nth| Key::Census(is_whole, nth));
        let keys: Vec<_> = keys.take_while(|key| self.records.contains_key(key)).collect();
        keys.into_iter().for_each(|key| self.remove(key, kept));
    }

    pub(super) fn remove(&mut self, key: Key, kept: &mut KeptRecords) {
        let Some((serial, last_use)) = self.records.remove(&key) else { return };
        if key.is_handle() {
            self.handles_by_use.remove(&last_use);
            self.handle_bytes -= kept.bytes(serial);
        }
        kept.forget(serial);
    }
}
