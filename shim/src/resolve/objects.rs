//! The loaded objects and their dynamic symbols, read without `dlsym`.
//!
//! `dlsym` misses libraries that were opened `RTLD_LOCAL`, clears the program's `dlerror`, and
//! waits for a lock that another thread holds for as long as a library's constructors run.

use std::ffi::{CStr, CString, c_char};
use std::ops::Range;

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

const DT_HASH: i64 = 4;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_GNU_HASH: i64 = 0x6fff_fef5;
const DT_VERSYM: i64 = 0x6fff_fff0;
const DT_VERNEED: i64 = 0x6fff_fffe;
const HIDDEN_VERSION: u16 = 0x8000;
const FIRST_NAMED_VERSION: u16 = 2;
const STT_FUNC: u8 = 2;

#[repr(C)]
struct Dynamic {
    tag: i64,
    value: usize,
}

#[repr(C)]
struct NeededFile {
    revision: u16,
    count: u16,
    file: u32,
    first: u32,
    next: u32,
}

#[repr(C)]
struct NeededVersion {
    hash: u32,
    flags: u16,
    index: u16,
    name: u32,
    next: u32,
}

pub(super) struct Definition {
    pub address: usize,
    pub versioned: bool,
}

/// An object that cannot be unloaded while this exists.
pub(super) struct Object<'a> {
    info: &'a dl_phdr_info,
    /// Loaded after the shim, so the shim's exports hide its own.
    pub follows_shim: bool,
}

/// The first answer that `visit` gives, in the order of loading. It must not call the loader.
pub(super) fn find_map<R>(mut visit: impl FnMut(&Object) -> Option<R>) -> Option<R> {
    let (mut answer, mut follows_shim) = (None, false);
    crate::loader::search(&mut |info| {
        let object = Object { info, follows_shim };
        follows_shim |= object.is_shim();
        answer = visit(&object);
        answer.is_some()
    });
    answer
}

/// What `visit` says of the object that holds `address`.
pub(super) fn at<R>(address: usize, mut visit: impl FnMut(&Object) -> R) -> Option<R> {
    find_map(|object| object.segment(address).map(|_| visit(object)))
}

/// Whether `address` is what some object exports as `name`.
pub(super) fn is_export(address: usize, name: &CStr) -> bool {
    at(address, |object| Some(object.definition(name)?.address)) == Some(Some(address))
}

pub(super) fn is_in_shim(address: usize) -> bool {
    at(address, |object| object.is_shim()) == Some(true)
}

/// The shim's file, as the loader was given it.
pub(crate) fn shim_path() -> Option<CString> {
    find_map(|object| object.is_shim().then(|| object.path().to_owned()))
}

impl Object<'_> {
    pub(super) fn is_shim(&self) -> bool {
        self.segment(shim_path as *const () as usize).is_some()
    }

    /// Empty for the executable.
    pub(super) fn path(&self) -> &CStr {
        let name = self.info.dlpi_name;
        // SAFETY: the loader keeps the name for as long as the object.
        if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } }
    }

    pub(super) fn file_name(&self) -> &[u8] {
        self.path().to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    pub(super) fn is_code(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD, libc::PF_X).any(|segment| segment.contains(&address))
    }

    /// The loaded segment that holds `address`.
    pub(super) fn segment(&self, address: usize) -> Option<Range<usize>> {
        self.segments(libc::PT_LOAD, 0).find(|segment| segment.contains(&address))
    }

    /// The default version of a function that this object exports.
    pub(super) fn definition(&self, name: &CStr) -> Option<Definition> {
        let symbols = self.symbols()?;
        let define = |index: u32| {
            let (symbol, version) = symbols.named(index, name)?;
            // Some loaders keep each function's address in a variable of the same name.
            let is_function = symbol.st_info & 15 == STT_FUNC;
            (symbol.st_shndx != 0 && is_function && version & HIDDEN_VERSION == 0).then(|| {
                Definition {
                    address: self.info.dlpi_addr.wrapping_add(symbol.st_value) as usize,
                    versioned: version >= FIRST_NAMED_VERSION,
                }
            })
        };
        match self.table(DT_GNU_HASH) {
            // SAFETY: the loader searches the same table in the same way.
            Some(table) => unsafe { search_gnu_hash(table, name, define) },
            // SAFETY: as above.
            None => unsafe { search_hash(self.table(DT_HASH)?, name, define) },
        }
    }

    /// The symbol version that this object's own reference to `name` asks for.
    pub(super) fn required_version(&self, name: &CStr) -> Option<&CStr> {
        let symbols = self.symbols()?;
        // The second word of a GNU table is the first symbol that it covers, and references come
        // before that. In the older table it is the number of symbols.
        let table = self.table::<u32>(DT_GNU_HASH).or_else(|| self.table(DT_HASH))?;
        // SAFETY: both tables start with at least two words.
        let count = unsafe { *table.add(1) };
        let (_, version) = (1..count).find_map(|index| symbols.named(index, name))?;
        let mut file = self.table::<NeededFile>(DT_VERNEED)?;
        // SAFETY: the loader checked these lists when it loaded the object.
        unsafe {
            loop {
                let mut needed = file.byte_add((*file).first as usize).cast::<NeededVersion>();
                for _ in 0..(*file).count {
                    if (*needed).index & !HIDDEN_VERSION == version & !HIDDEN_VERSION {
                        return Some(CStr::from_ptr(symbols.names.add((*needed).name as usize)));
                    }
                    needed = needed.byte_add((*needed).next as usize);
                }
                file = file.byte_add(Some((*file).next as usize).filter(|&next| next != 0)?);
            }
        }
    }

    fn segments(&self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let headers: &[Elf64_Phdr] = match self.info.dlpi_phnum {
            0 => &[],
            // SAFETY: the loader describes this many program headers.
            count => unsafe { std::slice::from_raw_parts(self.info.dlpi_phdr, count.into()) },
        };
        let wanted =
            move |header: &&Elf64_Phdr| header.p_type == kind && header.p_flags & flags == flags;
        headers.iter().filter(wanted).map(|header| {
            let start = self.info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        })
    }

    fn table<T>(&self, tag: i64) -> Option<*const T> {
        let segment = self.segments(libc::PT_DYNAMIC, 0).next()?;
        let count = segment.len() / size_of::<Dynamic>();
        // SAFETY: the dynamic segment is mapped, and holds these entries.
        let entries = unsafe { std::slice::from_raw_parts(segment.start as *const Dynamic, count) };
        let entry = entries.iter().take_while(|e| e.tag != 0).find(|entry| entry.tag == tag)?;
        // glibc relocates some entries in place, and none in a read-only segment.
        let candidates = [entry.value, entry.value.wrapping_add(self.info.dlpi_addr as usize)];
        let address = candidates.into_iter().find(|&address| self.segment(address).is_some())?;
        Some(address as *const T)
    }

    fn symbols(&self) -> Option<Symbols> {
        let (entries, names) = (self.table(DT_SYMTAB)?, self.table(DT_STRTAB)?);
        Some(Symbols { entries, names, versions: self.table(DT_VERSYM) })
    }
}

struct Symbols {
    entries: *const Elf64_Sym,
    names: *const c_char,
    versions: Option<*const u16>,
}

impl Symbols {
    /// The symbol at an index that a hash table gave, and its version, if it has this name.
    fn named(&self, index: u32, name: &CStr) -> Option<(Elf64_Sym, u16)> {
        // SAFETY: the three tables cover every symbol that the hash table does.
        unsafe {
            let symbol = *self.entries.add(index as usize);
            (CStr::from_ptr(self.names.add(symbol.st_name as usize)) == name)
                .then(|| (symbol, self.versions.map_or(0, |table| *table.add(index as usize))))
        }
    }
}

/// # Safety
/// `table` is a loaded object's `DT_GNU_HASH`.
unsafe fn search_gnu_hash<R>(
    table: *const u32,
    name: &CStr,
    visit: impl Fn(u32) -> Option<R>,
) -> Option<R> {
    let step = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
    let hash = name.to_bytes().iter().fold(5381, step);
    // SAFETY: four words, then the 64-bit filter words, the buckets, and a hash for each symbol.
    let word = |index: u32| unsafe { *table.add(index as usize) };
    let (bucket_count, first_symbol, buckets) = (word(0), word(1), 4 + 2 * word(2));
    let first = word(buckets + hash.checked_rem(bucket_count)?);
    for index in Some(first).filter(|&first| first != 0 && first >= first_symbol)?.. {
        let chained = word(buckets + bucket_count + index - first_symbol);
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

/// # Safety
/// `table` is a loaded object's `DT_HASH`.
unsafe fn search_hash<R>(
    table: *const u32,
    name: &CStr,
    visit: impl Fn(u32) -> Option<R>,
) -> Option<R> {
    let hash = name.to_bytes().iter().fold(0u32, |hash, &byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
    });
    // SAFETY: two counts, then the buckets, then a link for each symbol.
    let word = |index: u32| unsafe { *table.add(index as usize) };
    let first = word(2 + hash.checked_rem(word(0))?);
    let chain = std::iter::successors(Some(first), |&index| Some(word(2 + word(0) + index)));
    chain.take_while(|&index| index != 0).find_map(visit)
}
