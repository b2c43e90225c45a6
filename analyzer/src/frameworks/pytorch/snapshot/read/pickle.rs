//! Reads the plain-data part of Python's pickle format, protocols 2 to 5.
//!
//! Nothing is ever called or imported. Objects lie in one table and name each other by number, so a
//! shared object stays shared, and neither reading nor dropping recurses.

use std::cell::Cell;

use anyhow::{Context, Result, bail, ensure};

/// A snapshot nests seven deep.
const MAX_DEPTH: u8 = 64;
/// Python writes long containers in batches of 1000.
const MAX_STACK: usize = 1 << 18;
/// Enough for ten million history entries.
const MAX_OBJECTS: usize = 1 << 26;
/// Units of work that a walk over the objects may take for each byte of the file.
const STEPS_PER_BYTE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Id(u32);

enum Object<'a> {
    /// `None`, a float, or an integer beyond 64 bits: a snapshot's totals need none of them.
    Other,
    Integer(i128),
    Text(&'a [u8]),
    /// A list, tuple or set.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
}

pub(super) struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    root: Id,
    /// A small file can name one object from many places, and so describe a vast tree.
    steps_left: Cell<usize>,
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut machine = Machine { rest: bytes, ..Machine::default() };
        let root = loop {
            let offset = bytes.len() - machine.rest.len();
            let step = machine.step().map_err(|why| anyhow::anyhow!("{why} (at byte {offset})"));
            if let Some(root) = step? {
                break root;
            }
        };
        let steps_left = Cell::new(bytes.len().saturating_mul(STEPS_PER_BYTE));
        Ok(Self { objects: machine.objects, root, steps_left })
    }

    pub fn root(&self) -> Value<'_> {
        Value { pickle: self, id: self.root }
    }

    /// Counts work that the file's contents cause.
    pub fn spend(&self, steps: usize) -> Result<()> {
        let left = self.steps_left.get().checked_sub(steps);
        self.steps_left
            .set(left.context("it repeats shared objects far more than a snapshot does")?);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pickle: &'a Pickle<'a>,
    pub id: Id,
}

impl<'a> Value<'a> {
    fn object(self) -> &'a Object<'a> {
        &self.pickle.objects[self.id.0 as usize]
    }

    pub fn is_list(self) -> bool {
        matches!(self.object(), Object::List(_))
    }

    pub fn items(self) -> Result<impl Iterator<Item = Value<'a>>> {
        let Object::List(items) = self.object() else { bail!("a list was expected") };
        self.pickle.spend(items.len())?;
        Ok(items.iter().map(move |&id| Value { id, ..self }))
    }

    pub fn get(self, key: &str) -> Result<Option<Value<'a>>> {
        let Object::Dict(items) = self.object() else { bail!("a dict with `{key}` was expected") };
        self.pickle.spend(items.len() / 2)?;
        let is_key =
            |id| matches!(Value { id, ..self }.object(), Object::Text(t) if *t == key.as_bytes());
        let found = items.chunks_exact(2).rfind(|pair| is_key(pair[0]));
        let value = found.map(|pair| Value { id: pair[1], ..self });
        Ok(value.filter(|value| !matches!(value.object(), Object::Other)))
    }

    /// A negative number wraps, as PyTorch writes handles as signed.
    pub fn word(self) -> Option<u64> {
        let Object::Integer(number) = *self.object() else { return None };
        Some(number as u64)
    }

    pub fn word_at(self, key: &str) -> Result<Option<u64>> {
        let word = |value: Value| value.word().with_context(|| format!("`{key}` is no integer"));
        self.get(key)?.map(word).transpose()
    }

    /// Empty if the key is absent.
    pub fn text_at(self, key: &str) -> Result<std::borrow::Cow<'a, str>> {
        match self.get(key)?.map(Value::object) {
            None => Ok("".into()),
            Some(Object::Text(text)) => {
                self.pickle.spend(text.len())?;
                Ok(String::from_utf8_lossy(text))
            }
            Some(_) => bail!("`{key}` is no string"),
        }
    }

    /// Empty if the key is absent.
    pub fn items_at(self, key: &str) -> Result<impl Iterator<Item = Value<'a>> + use<'a>> {
        let items = self.get(key)?.map(Value::items).transpose();
        Ok(items.with_context(|| format!("in `{key}`"))?.into_iter().flatten())
    }
}

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    objects: Vec<Object<'a>>,
    depths: Vec<u8>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: Vec<Id>,
}

impl<'a> Machine<'a> {
    /// Runs one opcode, named here as in Python's `pickletools`. Returns the root at `STOP`.
    fn step(&mut self) -> Result<Option<Id>> {
        match self.number(1)? as u8 {
            b'.' => return self.top().map(Some), // STOP
            0x80 => ensure!(self.number(1)? <= 5, "its pickle protocol is newer than 5"), // PROTO
            0x95 => drop(self.take(8)?),         // FRAME
            b'(' => {
                ensure!(self.marks.len() < MAX_DEPTH.into(), "it nests too deeply"); // MARK
                self.marks.push(self.stack.len());
            }

            b'N' => self.create(Object::Other)?, // NONE
            b'G' => self.take(8).and_then(|_| self.create(Object::Other))?, // BINFLOAT
            0x88 => self.create(Object::Integer(1))?, // NEWTRUE
            0x89 => self.create(Object::Integer(0))?, // NEWFALSE
            b'K' => self.number(1).and_then(|n| self.create(Object::Integer(n as i128)))?, // BININT1
            b'M' => self.number(2).and_then(|n| self.create(Object::Integer(n as i128)))?, // BININT2
            b'J' => self.signed(4)?,                                                       // BININT
            0x8a => self.number(1).and_then(|length| self.signed(length))?,                // LONG1
            0x8b => self.number(4).and_then(|length| self.signed(length))?,                // LONG4

            0x8c | b'C' | b'U' => self.text(1)?, // SHORT_BINUNICODE, SHORT_BINBYTES, SHORT_BINSTRING
            b'X' | b'B' | b'T' => self.text(4)?, // BINUNICODE, BINBYTES, BINSTRING
            0x8d | 0x8e | 0x96 => self.text(8)?, // BINUNICODE8, BINBYTES8, BYTEARRAY8

            b']' | b')' | 0x8f => self.create(Object::List(Vec::new()))?, // EMPTY_LIST, _TUPLE, _SET
            b'}' => self.create(Object::Dict(Vec::new()))?,               // EMPTY_DICT
            code @ 0x85..=0x87 => self.last(usize::from(code - 0x84)).and_then(|n| self.wrap(n))?, // TUPLEn
            b't' | b'l' | 0x91 => self.mark().and_then(|start| self.wrap(start))?, // TUPLE, LIST, FROZENSET
            b'a' => self.last(1).and_then(|start| self.fill(start))?,              // APPEND
            b's' => self.last(2).and_then(|start| self.fill(start))?,              // SETITEM
            b'e' | b'u' | 0x90 => self.mark().and_then(|start| self.fill(start))?, // APPENDS, SETITEMS, ADDITEMS

            0x94 => self.remember(self.memo.len())?, // MEMOIZE
            b'q' => self.number(1).and_then(|slot| self.remember(slot))?, // BINPUT
            b'r' => self.number(4).and_then(|slot| self.remember(slot))?, // LONG_BINPUT
            b'h' => self.recall(1)?,                 // BINGET
            b'j' => self.recall(4)?,                 // LONG_BINGET

            // GLOBAL, STACK_GLOBAL, REDUCE, BUILD, INST, OBJ, NEWOBJ[_EX], EXT1 to 4, [BIN]PERSID
            b'c' | 0x93 | b'R' | b'b' | b'i' | b'o' | 0x81..=0x84 | 0x92 | b'P' | b'Q' => {
                bail!("it asks to import or call Python code, which a snapshot never does")
            }
            code => bail!("it has the unsupported pickle opcode {code:#04x}"),
        }
        Ok(None)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).context("the pickle is cut short")
    }

    fn number(&mut self, width: usize) -> Result<usize> {
        Ok(self.take(width)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn signed(&mut self, length: usize) -> Result<()> {
        let bytes = self.take(length)?;
        let sign = bytes.last().map_or(0, |&last| -i128::from(last >> 7));
        let number = || bytes.iter().rfold(sign, |number, &byte| number << 8 | i128::from(byte));
        self.create(if length > 9 { Object::Other } else { Object::Integer(number()) })
    }

    fn text(&mut self, width: usize) -> Result<()> {
        let length = self.number(width)?;
        let text = self.take(length)?;
        self.create(Object::Text(text))
    }

    fn create(&mut self, object: Object<'a>) -> Result<()> {
        ensure!(self.objects.len() < MAX_OBJECTS, "it has over {MAX_OBJECTS} objects");
        self.objects.push(object);
        self.depths.push(0);
        self.push(Id(self.objects.len() as u32 - 1))
    }

    fn push(&mut self, id: Id) -> Result<()> {
        ensure!(self.stack.len() < MAX_STACK, "it nests too deeply");
        self.stack.push(id);
        Ok(())
    }

    fn top(&self) -> Result<Id> {
        self.last(1).map(|index| self.stack[index])
    }

    /// Where the last `count` values start on the stack.
    fn last(&self, count: usize) -> Result<usize> {
        let floor = self.marks.last().copied().unwrap_or(0);
        let start = self.stack.len().checked_sub(count).filter(|&start| start >= floor);
        start.context("the pickle is damaged: a value is missing")
    }

    fn mark(&mut self) -> Result<usize> {
        self.marks.pop().context("the pickle is damaged: a mark is missing")
    }

    /// Replaces the values from `start` with a list of them.
    fn wrap(&mut self, start: usize) -> Result<()> {
        self.create(Object::List(Vec::new()))?;
        self.stack[start..].rotate_right(1);
        self.fill(start + 1)
    }

    /// Moves the values from `start` into the container below them.
    fn fill(&mut self, start: usize) -> Result<()> {
        let container = self.stack[self.last(self.stack.len() - start + 1)?].0 as usize;
        let deepest = self.stack[start..].iter().map(|id| self.depths[id.0 as usize] + 1).max();
        self.depths[container] = self.depths[container].max(deepest.unwrap_or(0));
        ensure!(self.depths[container] < MAX_DEPTH, "it nests too deeply");
        let (Object::List(items) | Object::Dict(items)) = &mut self.objects[container] else {
            bail!("the pickle is damaged: it adds to what is no container");
        };
        items.extend(self.stack.drain(start..));
        Ok(())
    }

    fn remember(&mut self, slot: usize) -> Result<()> {
        // Writers count slots from 0 or 1, so a far one would only make us reserve memory.
        ensure!(slot <= self.memo.len() + 1, "the pickle is damaged: memo slot {slot} is too far");
        let top = self.top()?;
        self.memo.resize(self.memo.len().max(slot + 1), top);
        self.memo[slot] = top;
        Ok(())
    }

    fn recall(&mut self, width: usize) -> Result<()> {
        let slot = self.number(width)?;
        self.push(*self.memo.get(slot).context("the pickle is damaged: an unknown reference")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(bytes: &[u8]) -> String {
        Pickle::parse(bytes).err().unwrap().to_string()
    }

    /// `shared = [7]; pickle.dumps({"a": shared, "b": shared, "n": -2, "big": 2**63}, 2)`
    const SHARED: &[u8] = b"\x80\x02}q\x00(X\x01\x00\x00\x00aq\x01]q\x02K\x07aX\x01\x00\x00\x00bq\x03h\x02\
        X\x01\x00\x00\x00nq\x04J\xfe\xff\xff\xffX\x03\x00\x00\x00bigq\x05\x8a\x09\0\0\0\0\0\0\0\x80\0u.";

    #[test]
    fn a_shared_object_stays_one_object() {
        let pickle = Pickle::parse(SHARED).unwrap();
        let root = pickle.root();
        let [a, b] = ["a", "b"].map(|key| root.get(key).unwrap().unwrap());
        assert_eq!(a.id, b.id);
        assert_eq!(a.items().unwrap().map(Value::word).collect::<Vec<_>>(), [Some(7)]);
        assert_eq!(root.word_at("n").unwrap(), Some(-2i64 as u64));
        assert_eq!(root.word_at("big").unwrap(), Some(1 << 63));
    }

    #[test]
    fn a_pickle_that_names_code_is_refused() {
        assert!(error(b"\x80\x02cbuiltins\nlen\n]\x85R.").contains("import or call"));
        assert!(error(b"\x80\x04\x8c\x08builtins\x8c\x03len\x93.").contains("import or call"));
    }

    #[test]
    fn absurd_nesting_and_sizes_are_refused() {
        for nested in [vec![b'('; 1000], [&b")"[..], &[0x85; 1000]].concat(), vec![b']'; 1 << 19]] {
            assert!(error(&nested).contains("nests too deeply"));
        }
        assert!(error(b"\x8d\xff\xff\xff\xff\xff\xff\xff\x7f").contains("cut short"));
        assert!(error(b"]r\xff\xff\xff\xff").contains("too far"));
    }

    #[test]
    fn no_cut_or_changed_byte_panics() {
        for at in 0..SHARED.len() {
            assert!(Pickle::parse(&SHARED[..at]).is_err());
            for byte in 0..=u8::MAX {
                let mut changed = SHARED.to_vec();
                changed[at] = byte;
                let _ = Pickle::parse(&changed).map(|pickle| pickle.root().word_at("n").is_ok());
            }
        }
    }
}
