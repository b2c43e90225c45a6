//! An object's dynamic symbols: what it exports and what it imports. Nothing here allocates but
//! the functions that return a name.

use std::ffi::{CStr, CString};

use libc::Elf64_Sym;

use super::memory::{Memory, Plain, plain};

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const DT_VERDEF: usize = 0x6fff_fffc;
const DT_VERNEED: usize = 0x6fff_fffe;

const HIDDEN_VERSION: u16 = 0x8000;
const FIRST_NAMED_VERSION: u16 = 2;
const STT_OBJECT: u8 = 1;
const STT_COMMON: u8 = 5;
const STT_TLS: u8 = 6;
const STT_GNU_IFUNC: u8 = 10;

/// Bounds each loop over a table that may have just been unmapped and reused.
const LONGEST_LIST: usize = 1 << 16;

/// `Elf64_Verneed`.
#[repr(C)]
#[derive(Clone, Copy)]
struct NeededFile {
    revision: u16,
    count: u16,
    file: u32,
    first: u32,
    next: u32,
}

/// `Elf64_Vernaux`.
#[repr(C)]
#[derive(Clone, Copy)]
struct NeededVersion {
    hash: u32,
    flags: u16,
    index: u16,
    name: u32,
    next: u32,
}

/// `Elf64_Verdef`. The entry at `names` starts with the version's name.
#[repr(C)]
#[derive(Clone, Copy)]
struct DefinedVersion {
    revision: u16,
    flags: u16,
    index: u16,
    count: u16,
    hash: u32,
    names: u32,
    next: u32,
}

plain!(NeededFile, NeededVersion, DefinedVersion);

#[derive(Clone, Copy)]
pub(crate) struct Definition {
    pub address: usize,
    pub size: usize,
    kind: u8,
}

impl Definition {
    /// Some loaders keep each function's address in a variable of the same name.
    pub(crate) fn is_variable(self) -> bool {
        matches!(self.kind, STT_OBJECT | STT_COMMON)
    }

    /// The code that a call reaches, unless that is chosen at run time or this is data.
    pub(crate) fn function(self) -> Option<usize> {
        let is_plain = !self.is_variable() && !matches!(self.kind, STT_TLS | STT_GNU_IFUNC);
        is_plain.then_some(self.address)
    }
}

/// The tables that an object's dynamic section names. An address is 0 where there is none.
pub(crate) struct Symbols {
    pub(super) memory: Memory,
    pub(super) bias: usize,
    entries: usize,
    names: usize,
    gnu_hash: usize,
    hash: usize,
    versions: usize,
    defined_versions: usize,
    needed_versions: usize,
    /// The address and size in bytes of the relocations for data, and of those for calls.
    pub(super) data_relocations: (usize, usize),
    pub(super) call_relocations: (usize, usize),
    /// So many of the first name no symbol.
    pub(super) relative_count: usize,
}

impl Symbols {
    /// `is_inside` tells whether an address lies in the object's segments.
    pub(super) fn of(
        memory: Memory,
        bias: usize,
        dynamic: usize,
        is_inside: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        #[rustfmt::skip]
        const TAGS: [usize; 12] = [
            DT_SYMTAB, DT_STRTAB, DT_GNU_HASH, DT_HASH, DT_VERSYM, DT_RELA, DT_JMPREL,
            DT_VERDEF, DT_VERNEED, DT_RELASZ, DT_PLTRELSZ, DT_RELACOUNT,
        ];
        let mut values = [0; TAGS.len()];
        let section = memory.items::<[usize; 2]>(dynamic).take(LONGEST_LIST);
        for [tag, value] in section.take_while(|&[tag, _]| tag != 0) {
            if let Some(index) = TAGS.iter().position(|&wanted| wanted == tag) {
                values[index] = value;
            }
        }
        let [tables @ .., defined, needed, data_size, call_size, relative_count] = values;
        let moved = |by: usize| move |at: usize| if at == 0 { 0 } else { at.wrapping_add(by) };
        // glibc relocates these entries in place, unless the section is read-only.
        let is_relocated = is_inside(tables[1]) || !is_inside(tables[1].wrapping_add(bias));
        let [entries, names, gnu_hash, hash, versions, data, calls] =
            tables.map(moved(if is_relocated { 0 } else { bias }));
        (entries != 0 && names != 0).then(|| Self {
            memory,
            bias,
            entries,
            names,
            gnu_hash,
            hash,
            versions,
            defined_versions: moved(bias)(defined),
            needed_versions: moved(bias)(needed),
            data_relocations: (data, data_size),
            call_relocations: (calls, call_size),
            relative_count,
        })
    }

    /// What a reference to `name` in this `version` finds here. With none, the default version.
    pub(crate) fn definition(&self, name: &CStr, version: Option<&CStr>) -> Option<Definition> {
        let define = |index: u32| {
            let symbol = self.named(index, name).filter(|symbol| symbol.st_shndx != 0)?;
            let number = self.version_number(index);
            let fits = match version.filter(|_| number & !HIDDEN_VERSION >= FIRST_NAMED_VERSION) {
                Some(version) => self.is_text(self.defined_version(number)?, version),
                None => number & HIDDEN_VERSION == 0,
            };
            fits.then(|| Definition {
                address: self.bias.wrapping_add(symbol.st_value as usize),
                size: symbol.st_size as usize,
                kind: symbol.st_info & 15,
            })
        };
        match self.gnu_hash {
            0 => self.search_hash(name, define),
            _ => self.search_gnu_hash(name, define),
        }
    }

    /// The index of the symbol by which the object imports `name`.
    pub(crate) fn import(&self, name: &CStr) -> Option<u32> {
        // The second word of a GNU table is the first symbol that it covers, and imports come
        // before that. In the older table it is the number of symbols.
        let table = if self.gnu_hash == 0 { self.hash } else { self.gnu_hash };
        let count = self.word(table, 1)?;
        (1..count).find(|&index| self.named(index, name).is_some_and(|it| it.st_shndx == 0))
    }

    /// The version that an imported symbol asks for.
    pub(crate) fn required_version(&self, index: u32) -> Option<CString> {
        let number = self.version_number(index) & !HIDDEN_VERSION;
        let files = self.chain(self.needed_versions, |file: &NeededFile| file.next);
        let mut versions = files.flat_map(|(at, file)| {
            self.chain(at.wrapping_add(file.first as usize), |it: &NeededVersion| it.next)
        });
        self.text(versions.find(|(_, it)| it.index & !HIDDEN_VERSION == number)?.1.name)
    }

    pub(super) fn entry(&self, index: u32) -> Option<Elf64_Sym> {
        self.memory.read(self.entries.wrapping_add(index as usize * size_of::<Elf64_Sym>()))
    }

    pub(super) fn text(&self, offset: u32) -> Option<CString> {
        let bytes = self.memory.text(self.names.wrapping_add(offset as usize));
        CString::new(bytes.take(LONGEST_LIST).collect::<Vec<_>>()).ok()
    }

    fn is_text(&self, offset: u32, text: &CStr) -> bool {
        let bytes = self.memory.text(self.names.wrapping_add(offset as usize));
        bytes.eq(text.to_bytes().iter().copied())
    }

    fn named(&self, index: u32, name: &CStr) -> Option<Elf64_Sym> {
        self.entry(index).filter(|symbol| self.is_text(symbol.st_name, name))
    }

    fn version_number(&self, index: u32) -> u16 {
        let at = (self.versions != 0).then(|| self.versions.wrapping_add(2 * index as usize));
        at.and_then(|at| self.memory.read(at)).unwrap_or(0)
    }

    /// Where the name is of the version with this number.
    fn defined_version(&self, number: u16) -> Option<u32> {
        let mut all = self.chain(self.defined_versions, |it: &DefinedVersion| it.next);
        let (at, version) = all.find(|(_, it)| it.index == number & !HIDDEN_VERSION)?;
        self.memory.read(at.wrapping_add(version.names as usize))
    }

    /// A list whose items each give the distance to the next, with their addresses.
    fn chain<T: Plain>(
        &self,
        first: usize,
        distance: fn(&T) -> u32,
    ) -> impl Iterator<Item = (usize, T)> {
        let read = |at: usize| Some((at, self.memory.read::<T>(at)?));
        let next = move |(at, item): &(usize, T)| match distance(item) {
            0 => None,
            distance => read(at.wrapping_add(distance as usize)),
        };
        std::iter::successors(read(first), next).take(LONGEST_LIST)
    }

    fn word(&self, table: usize, index: usize) -> Option<u32> {
        (table != 0).then(|| self.memory.read(table.wrapping_add(4 * index)))?
    }

    /// The table is four words, the 64-bit filter words, the buckets, and a hash for each symbol.
    fn search_gnu_hash<R>(&self, name: &CStr, visit: impl Fn(u32) -> Option<R>) -> Option<R> {
        let step = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
        let hash = name.to_bytes().iter().fold(5381, step);
        let [bucket_count, first_symbol, filter_count, _] = self.memory.read(self.gnu_hash)?;
        let buckets = 4 + 2 * filter_count as usize;
        let first = self.word(self.gnu_hash, buckets + hash.checked_rem(bucket_count)? as usize)?;
        let skipped = first.checked_sub(first_symbol).filter(|_| first != 0)?;
        let start = buckets + bucket_count as usize + skipped as usize;
        let hashes = self.memory.items::<u32>(self.gnu_hash.wrapping_add(4 * start));
        for (index, chained) in (first..u32::MAX).zip(hashes).take(LONGEST_LIST) {
            if chained | 1 == hash | 1
                && let Some(found) = visit(index)
            {
                return Some(found);
            }
            if chained & 1 == 1 {
                break;
            }
        }
        None
    }

    /// The table is two counts, then the buckets, then a link for each symbol.
    fn search_hash<R>(&self, name: &CStr, visit: impl Fn(u32) -> Option<R>) -> Option<R> {
        let hash = name.to_bytes().iter().fold(0u32, |hash, &byte| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
        });
        let bucket_count = self.word(self.hash, 0)?;
        let first = self.word(self.hash, 2 + hash.checked_rem(bucket_count)? as usize);
        let next = |&index: &u32| self.word(self.hash, 2 + bucket_count as usize + index as usize);
        let chain = std::iter::successors(first, next).take(LONGEST_LIST);
        chain.take_while(|&index| index != 0).find_map(visit)
    }
}
