//! A mapped ELF file, and the function at an address in it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{ElfFile64, Sym, SymbolTable};
use object::{LittleEndian, Object, ObjectSection};
use rustc_hash::FxHashMap;

type Parsed<'a> = ElfFile64<'a, LittleEndian>;
type Table<'a> = SymbolTable<'a, object::elf::FileHeader64<LittleEndian>>;

#[derive(Clone)]
pub(super) struct Elf {
    pub bytes: Arc<Mmap>,
}

impl Elf {
    pub fn open(path: &Path) -> io::Result<Self> {
        // The path comes from a log, and opening a named pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        // SAFETY: linkers and installers replace a binary by a new file. One that is rewritten in
        // place also breaks every process that runs it.
        let elf = Self { bytes: Arc::new(unsafe { Mmap::map(&File::open(path)?)? }) };
        elf.parse().ok_or_else(|| io::Error::other("it is not a 64-bit ELF file"))?;
        Ok(elf)
    }

    /// Reads only the headers.
    pub fn parse(&self) -> Option<Parsed<'_>> {
        Parsed::parse(&self.bytes[..]).ok()
    }

    /// In hexadecimal, and empty if it has none.
    pub fn build_id(&self) -> String {
        let id = self.parse().and_then(|file| file.build_id().ok()?).unwrap_or_default();
        hexadecimal(id)
    }

    pub fn has_section(&self, name: &str) -> bool {
        let size = |file: Parsed| Some(file.section_by_name(name)?.file_range()?.1);
        self.parse().and_then(size).is_some_and(|size| size > 0)
    }

    /// The name and checksum of the separate debug file that `objcopy` recorded.
    pub fn debug_link(&self) -> Option<(String, u32)> {
        let (name, checksum) = self.parse()?.gnu_debuglink().ok()??;
        Some((String::from_utf8_lossy(name).into_owned(), checksum))
    }

    fn symbol_table(&self) -> Option<Table<'_>> {
        let file = self.parse()?;
        let table =
            |kind| file.elf_section_table().symbols(LittleEndian, &self.bytes[..], kind).ok();
        table(SHT_SYMTAB).filter(|table| !table.is_empty()).or_else(|| table(SHT_DYNSYM))
    }
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A file's function symbols, chained by the 16 KiB page in which they start.
///
/// `libtorch_cpu.so` has half a million, of which a run needs a few hundred. Chaining them is one
/// pass that sorts nothing and reads no name.
pub(super) struct Functions {
    elf: Elf,
    first_in_page: FxHashMap<u64, u32>,
    /// By symbol number. Zero, the null symbol's, ends a chain.
    next: Vec<u32>,
}

const PAGE_BITS: u32 = 14;

/// How many pages a function may span.
const LONGEST_FUNCTION: u64 = 256;

impl Functions {
    pub fn new(elf: Elf) -> Self {
        let table = elf.symbol_table().unwrap_or_default();
        let mut first_in_page = FxHashMap::default();
        let mut next = vec![0; table.len()];
        for (number, symbol) in (0..).zip(table.symbols()).skip(1) {
            if symbol.st_type() == STT_FUNC && symbol.st_size(LittleEndian) > 0 {
                let page = symbol.st_value(LittleEndian) >> PAGE_BITS;
                next[number as usize] = first_in_page.insert(page, number).unwrap_or(0);
            }
        }
        Self { elf, first_in_page, next }
    }

    /// The symbol that covers the address. The nearest one before it would be a wrong name.
    pub fn symbol_at(&self, address: u64) -> Option<String> {
        let table = self.elf.symbol_table()?;
        let page = address >> PAGE_BITS;
        for page in (page.saturating_sub(LONGEST_FUNCTION)..=page).rev() {
            let first = self.first_in_page.get(&page).copied();
            let next = |&number: &u32| Some(self.next[number as usize]).filter(|&next| next != 0);
            let nearest = std::iter::successors(first, next)
                .filter_map(|number| table.symbols().get(number as usize))
                .filter(|symbol| symbol.st_value(LittleEndian) <= address)
                .max_by_key(|symbol| (symbol.st_value(LittleEndian), !symbol.is_local()));
            if let Some(symbol) = nearest {
                let covers = address - symbol.st_value(LittleEndian) < symbol.st_size(LittleEndian);
                let name = table.symbol_name(LittleEndian, symbol).ok().filter(|_| covers)?;
                return Some(String::from_utf8_lossy(name).into_owned());
            }
        }
        None
    }
}
