//! Reads dicts without the GIL. Another thread may change one meanwhile, so the kernel does the
//! reading, and whatever comes back is only ever compared with objects that are known to be alive.

use super::layout::common::{
    DICT_FLAG, HEAP_TYPE_FLAG, MANAGED_DICT, MANAGED_DICT_FLAG, STRING_FLAG,
};
use super::layout::{DictLayout, Layout, Offset, common};
use super::objects::Object;
use crate::loader::Memory;

const WORD: usize = size_of::<usize>();
const MOST_ENTRIES: usize = 1 << 14;
const LONGEST_NAME: usize = 100;

/// The words that lead from one object to something that it holds: each one's address and value.
#[derive(Clone, Default)]
pub(super) struct Trail(Vec<(usize, usize)>);

impl Trail {
    /// Whether they all still have those values. The trail must have begun at `_start`'s address.
    #[inline]
    pub(super) fn holds(&self, _start: Object) -> bool {
        // SAFETY: the first word is in an object that is alive. Each that is unchanged proves the
        // same of the memory that holds the next, and this stops at the first that has changed.
        self.0.iter().all(|&(at, word)| unsafe { (at as *const usize).read_volatile() } == word)
    }

    pub(super) fn enter(&mut self, entry: Entry) {
        self.0.extend([entry.key, entry.value]);
    }
}

/// Each is the address of a word, and the object that it points to.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub key: (usize, usize),
    pub value: (usize, usize),
}

pub(super) struct Reader<'a> {
    memory: Memory,
    layout: &'a Layout,
}

impl<'a> Reader<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        Self { memory: Memory::checked(), layout }
    }

    fn field(&self, object: usize, field: Offset) -> Option<usize> {
        self.memory.read(object.checked_add(field.bytes())?)
    }

    fn follow(&self, at: usize, trail: &mut Trail) -> Option<usize> {
        self.memory.read(at).inspect(|&word| trail.0.push((at, word)))
    }

    /// An object's type, and that type's flags.
    fn class(&self, object: usize, trail: &mut Trail) -> Option<(usize, usize)> {
        let class = self.follow(object.checked_add(common::OBJECT_TYPE.bytes())?, trail)?;
        Some((class, self.field(class, common::TYPE_FLAGS)?))
    }

    /// An object's `__dict__`, if it has been made.
    pub(super) fn attributes(&self, object: usize, trail: &mut Trail) -> Option<usize> {
        let (class, flags) = self.class(object, trail)?;
        let offset = match self.layout.dict {
            DictLayout::Compact { .. } if flags & MANAGED_DICT_FLAG != 0 => MANAGED_DICT,
            _ => {
                Some(self.field(class, common::TYPE_DICT_OFFSET)? as isize).filter(|&it| it > 0)?
            }
        };
        // In 3.12 an odd word points to bare values.
        self.follow(object.checked_add_signed(offset)?, trail).filter(|dict| dict % WORD == 0)
    }

    pub(super) fn version(&self, dict: usize, trail: &mut Trail) -> Option<usize> {
        self.class(dict, trail).filter(|(_, flags)| flags & DICT_FLAG != 0)?;
        self.follow(dict.checked_add(common::DICT_VERSION.bytes())?, trail)
    }

    /// In the order in which they were added.
    pub(super) fn entries(&self, dict: usize, trail: &mut Trail) -> Option<Vec<Entry>> {
        self.class(dict, trail).filter(|(_, flags)| flags & DICT_FLAG != 0)?;
        let keys = self.follow(dict.checked_add(common::DICT_KEYS.bytes())?, trail)?;
        let values = self.follow(dict + common::DICT_VALUES.bytes(), trail)?;
        let size = self.follow(keys.checked_add(WORD)?, trail)?;
        // The header ends with the count of entries. The index follows, and then the entries.
        let (header, index, has_hashes, values_at) = match self.layout.dict {
            DictLayout::Sized if size <= 0xff => (5 * WORD, size, true, 0),
            DictLayout::Sized => (5 * WORD, 2 * usize::from(u16::try_from(size).ok()?), true, 0),
            DictLayout::Compact { values } => {
                let [_, log2_index_bytes, kind, ..] = size.to_le_bytes();
                (4 * WORD, 1 << log2_index_bytes.min(32), kind == 0, values.bytes())
            }
        };
        let count: usize = self.memory.read(keys + header - WORD)?;
        let words = |from: usize, count: usize| {
            let addresses = (0..count).map(move |index| from.wrapping_add(index * WORD));
            addresses.zip(self.memory.items::<usize>(from)).collect::<Vec<_>>()
        };
        let (width, count) = (2 + usize::from(has_hashes), count.min(MOST_ENTRIES));
        let table = words(keys.checked_add(header + index)?, count * width);
        // Instances of one class share their keys, and each has an array of values.
        let own =
            if values == 0 { None } else { Some(words(values.checked_add(values_at)?, count)) };
        let entries = table.chunks_exact(width).enumerate().filter_map(|(index, entry)| {
            let value = own.as_ref().map_or(entry.last(), |own| own.get(index));
            value.filter(|it| it.1 != 0).map(|&value| Entry { key: entry[width - 2], value })
        });
        Some(entries.collect())
    }

    /// Where a `torch.Tensor`'s storage starts, by way of its `TensorImpl` and `StorageImpl`. Each
    /// of the three has the next right after its header, or in older versions after one more flag
    /// or count. A layout that differs gives an address at which the analyzer finds no block.
    pub(super) fn storage(&self, tensor: usize) -> Option<usize> {
        const BLOCK_ALIGNMENT: usize = 512;
        const LOWEST_ADDRESS: usize = 1 << 16;
        self.class(tensor, &mut Trail::default()).filter(|(_, it)| it & HEAP_TYPE_FLAG != 0)?;
        let next = |object: usize| {
            let words: [usize; 2] = self.memory.read(object.checked_add(2 * WORD)?)?;
            words.into_iter().find(|&word| word >= LOWEST_ADDRESS)
        };
        next(next(next(tensor)?)?).filter(|address| address % BLOCK_ALIGNMENT == 0)
    }

    /// The text of a short ASCII `str`.
    pub(super) fn name(&self, key: usize) -> Option<String> {
        const COMPACT_ASCII: usize = 0x60;
        self.class(key, &mut Trail::default()).filter(|(_, flags)| flags & STRING_FLAG != 0)?;
        self.field(key, common::STRING_STATE).filter(|it| it & COMPACT_ASCII == COMPACT_ASCII)?;
        let text = self.memory.text(key + self.layout.string_headers.0.bytes());
        Some(text.take(LONGEST_NAME).map(char::from).collect())
    }
}
