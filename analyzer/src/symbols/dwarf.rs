//! Files, lines and inlined calls from a binary's debug information.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use gimli::{EndianReader, LittleEndian};
use memmap2::Mmap;
use object::{Object, ObjectSection};

use super::elf::Elf;
use super::names::function_name;

/// A function and a place in it. An address has several where calls were inlined.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Source {
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
}

pub(super) struct Dwarf(addr2line::Context<EndianReader<LittleEndian, Section>>);

impl Dwarf {
    /// `shared` is the file into which `dwz` moved what several binaries have in common.
    pub fn load(elf: &Elf, shared: Option<&Elf>) -> Option<Self> {
        let sections = |elf| {
            let section = |id: gimli::SectionId| Section::load(elf, id.name()).ok_or(());
            gimli::Dwarf::load(|id| section(id).map(|bytes| EndianReader::new(bytes, LittleEndian)))
        };
        let mut dwarf = sections(elf).ok()?;
        if let Some(Ok(shared)) = shared.map(sections) {
            dwarf.set_sup(shared);
        }
        addr2line::Context::from_dwarf(dwarf).ok().map(Self)
    }

    /// Innermost first.
    pub fn sources_at(&self, address: u64) -> Vec<Source> {
        let mut sources = Vec::new();
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else { return sources };
        while let Ok(Some(frame)) = frames.next() {
            let symbol = frame.function.as_ref().and_then(|name| name.raw_name().ok());
            sources.push(Source {
                function: symbol.map(|symbol| function_name(&symbol).into()),
                file: frame.location.as_ref().and_then(|place| place.file).map(Arc::from),
                line: frame.location.and_then(|place| place.line).filter(|&line| line > 0),
            });
        }
        sources
    }
}

/// A section's bytes, which keep their owner alive.
#[derive(Clone, Debug)]
enum Section {
    Mapped(Arc<Mmap>, Range<usize>),
    Decompressed(Arc<Vec<u8>>),
}

impl Section {
    fn load(elf: &Elf, name: &str) -> Option<Self> {
        let file = elf.parse()?;
        let Some(section) = file.section_by_name(name) else {
            return Some(Self::Decompressed(Arc::default()));
        };
        Some(match section.uncompressed_data().ok()? {
            Cow::Owned(bytes) => Self::Decompressed(Arc::new(bytes)),
            Cow::Borrowed([]) => Self::Decompressed(Arc::default()),
            Cow::Borrowed(bytes) => {
                let start = section.file_range()?.0 as usize;
                Self::Mapped(elf.bytes.clone(), start..start + bytes.len())
            }
        })
    }
}

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(file, range) => &file[range.clone()],
            Self::Decompressed(bytes) => bytes,
        }
    }
}

// SAFETY: the bytes are behind an `Arc` and never change, so moving a `Section` does not move them.
unsafe impl gimli::StableDeref for Section {}
// SAFETY: a clone shares that `Arc`.
unsafe impl gimli::CloneStableDeref for Section {}
