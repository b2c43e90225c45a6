//! The symbols that a loaded object does not export, from the table in its file.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use object::NativeEndian;
use object::elf::{FileHeader64, SHT_SYMTAB};
use object::read::ReadCache;
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::object::Object;

impl Object {
    /// Where each of these lies in memory. `None` if one is missing, as in a stripped file. The file
    /// may have been replaced since it was loaded, so check each against what is there.
    pub(crate) fn local_symbols<const N: usize>(&self, names: [&str; N]) -> Option<[usize; N]> {
        let file = ReadCache::new(File::open(OsStr::from_bytes(&self.path())).ok()?);
        let sections =
            FileHeader64::<NativeEndian>::parse(&file).ok()?.sections(NativeEndian, &file).ok()?;
        let table = sections.symbols(NativeEndian, &file, SHT_SYMTAB).ok()?;
        let texts =
            sections.section(table.string_section()).ok()?.data(NativeEndian, &file).ok()?;
        let mut found = [0; N];
        for symbol in table.iter() {
            let text = texts.get(symbol.st_name(NativeEndian) as usize..)?;
            let is_it =
                |name: &&str| text.get(name.len()) == Some(&0) && text.starts_with(name.as_bytes());
            if let Some(index) = names.iter().position(is_it) {
                found[index] = self.bias().wrapping_add(symbol.st_value(NativeEndian) as usize);
            }
        }
        found.iter().all(|&address| self.segment(address).is_some()).then_some(found)
    }
}
