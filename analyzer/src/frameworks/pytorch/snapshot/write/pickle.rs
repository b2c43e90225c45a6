//! Writes the few pickle opcodes (protocol 2) that a snapshot needs. None of them runs code.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::base::destination::Destination;

const PROTOCOL_2: &[u8] = b"\x80\x02";
const LONG1: u8 = 0x8a;
const NEWTRUE: u8 = 0x88;
const NEWFALSE: u8 = 0x89;
const TUPLE2: u8 = 0x86;

/// `K` names the values that are written once and then referred to.
pub(super) struct Pickler<K> {
    out: Destination,
    words: FxHashMap<&'static str, u32>,
    shared: FxHashMap<K, u32>,
}

impl<K: Eq + Hash> Pickler<K> {
    pub fn new(mut out: Destination) -> Self {
        out.put(PROTOCOL_2);
        Self { out, words: FxHashMap::default(), shared: FxHashMap::default() }
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.out.put(b".");
        self.out.finish()
    }

    fn op(&mut self, opcode: u8, argument: u32) {
        self.out.put(&[opcode]);
        self.out.put(&argument.to_le_bytes());
    }

    pub fn int(&mut self, value: u64) {
        if value <= i32::MAX as u64 {
            return self.op(b'J', value as u32);
        }
        // One more bit keeps it positive.
        let length = value.ilog2() as usize / 8 + 1 + usize::from(value.ilog2() % 8 == 7);
        self.out.put(&[LONG1, length as u8]);
        self.out.put(&u128::from(value).to_le_bytes()[..length]);
    }

    pub fn bool(&mut self, value: bool) {
        self.out.put(&[if value { NEWTRUE } else { NEWFALSE }]);
    }

    pub fn pair(&mut self, first: u64, second: u64) {
        self.int(first);
        self.int(second);
        self.out.put(&[TUPLE2]);
    }

    pub fn text(&mut self, text: &str) {
        self.op(b'X', text.len() as u32);
        self.out.put(text.as_bytes());
    }

    /// A key, or one of a few fixed values.
    pub fn word(&mut self, word: &'static str) -> &mut Self {
        if let Some(&memo) = self.words.get(word) {
            self.op(b'j', memo);
        } else {
            self.text(word);
            let memo = self.remember();
            self.words.insert(word, memo);
        }
        self
    }

    pub fn shared(&mut self, key: K, write: impl FnOnce(&mut Self)) {
        if let Some(&memo) = self.shared.get(&key) {
            return self.op(b'j', memo);
        }
        write(self);
        let memo = self.remember();
        self.shared.insert(key, memo);
    }

    fn remember(&mut self) -> u32 {
        let memo = (self.words.len() + self.shared.len()) as u32;
        self.op(b'r', memo);
        memo
    }

    /// `fill` writes keys and values in turn.
    pub fn dict<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.out.put(b"}(");
        let filled = fill(self);
        self.out.put(b"u");
        filled
    }

    pub fn list<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.out.put(b"](");
        let filled = fill(self);
        self.out.put(b"e");
        filled
    }
}
