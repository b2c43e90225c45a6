//! Finds the metadata in a code object, or in clang's bundle of them.

use std::fs::File;
use std::os::unix::fs::FileExt;

use memtrace_format::Address;
use ruzstd::decoding::FrameDecoder;

use super::metadata::{self, Layouts};
use crate::host::read_memory;

pub(super) const BUNDLE: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED: &[u8; 4] = b"CCOB";
const ZSTD: u64 = 1;
const LARGEST_BUNDLE: u64 = 1 << 30;
pub(super) const ELF: &[u8; 4] = b"\x7fELF";
const NT_AMDGPU_METADATA: u32 = 32;
const LARGEST_NOTES: u64 = 256 << 20;
const MOST_TARGETS: u64 = 256;

/// HIP is not told an image's length, so every read is one that can fail.
pub(super) enum Image {
    Memory(Address),
    File(File),
    Unpacked(Vec<u8>),
}

impl Image {
    /// Empty if the image cannot be read. A kernel's arguments are the same for every target, so
    /// the first code object will do.
    pub(super) fn layouts(&self) -> Layouts {
        if self.starts_with(0, COMPRESSED) {
            return self
                .unpack()
                .map(|bundle| Self::Unpacked(bundle).layouts())
                .unwrap_or_default();
        }
        let starts = if self.starts_with(0, BUNDLE) { self.bundled() } else { vec![0] };
        starts.into_iter().find_map(|start| self.read_elf(start)).unwrap_or_default()
    }

    /// After the magic come a version, a method, the packed and unpacked sizes, and a hash.
    fn unpack(&self) -> Option<Vec<u8>> {
        let width = match (self.number(4, 2)?, self.number(6, 2)?) {
            (2, ZSTD) => 4,
            (3, ZSTD) => 8,
            _ => return None,
        };
        let total = self.number(8, width).filter(|&size| size <= LARGEST_BUNDLE)? as usize;
        let header = 16 + 2 * width;
        let packed = self.bytes(header as u64, total.checked_sub(header)?)?;
        unzstd(&packed, self.number(8 + width as u64, width)?).filter(|it| it.starts_with(BUNDLE))
    }

    /// After the magic and a count, each entry is an offset, a size, and a counted target name.
    pub(super) fn bundled(&self) -> Vec<u64> {
        let mut at = 32;
        let entry = |_| {
            let (offset, size, name) =
                (self.number(at, 8)?, self.number(at + 8, 8)?, self.number(at + 16, 4)?);
            at += 24 + name;
            Some((offset, size))
        };
        let entries = (0..self.number(24, 8).unwrap_or(0).min(MOST_TARGETS)).map_while(entry);
        entries.filter(|&(_, size)| size > 0).map(|(offset, _)| offset).collect()
    }

    pub(super) fn read_elf(&self, start: u64) -> Option<Layouts> {
        self.starts_with(start, ELF).then_some(())?;
        let field = |offset: u64, size| self.number(start.checked_add(offset)?, size);
        let (table, entry_size, count) = (field(32, 8)?, field(54, 2)?, field(56, 2)?);
        (0..count).find_map(|index| {
            let header = table.checked_add(index * entry_size).filter(|&at| at < 1 << 48)?;
            field(header, 4).filter(|&kind| kind == u64::from(libc::PT_NOTE))?;
            let size = field(header + 32, 8).filter(|&size| size <= LARGEST_NOTES)?;
            read_notes(&self.bytes(start.checked_add(field(header + 8, 8)?)?, size as usize)?)
        })
    }

    pub(super) fn starts_with(&self, offset: u64, magic: &[u8]) -> bool {
        self.bytes(offset, magic.len()).is_some_and(|bytes| bytes == magic)
    }

    pub(super) fn number(&self, offset: u64, size: usize) -> Option<u64> {
        Some(little_endian(&self.bytes(offset, size)?))
    }

    pub(super) fn bytes(&self, offset: u64, size: usize) -> Option<Vec<u8>> {
        let mut bytes = zeroes(size)?;
        match self {
            Self::Memory(start) => {
                read_memory(start.0.checked_add(offset)? as usize, &mut bytes).ok()?
            }
            Self::File(file) => file.read_exact_at(&mut bytes, offset).ok()?,
            Self::Unpacked(all) => bytes.copy_from_slice(all.get(offset as usize..)?.get(..size)?),
        }
        Some(bytes)
    }
}

#[inline(never)]
pub(super) fn unzstd(packed: &[u8], size: u64) -> Option<Vec<u8>> {
    let mut unpacked = zeroes((size <= LARGEST_BUNDLE).then_some(size as usize)?)?;
    let mut decoder = Box::new(FrameDecoder::new());
    decoder.set_max_window_size(LARGEST_BUNDLE);
    decoder.decode_all(packed, &mut unpacked).ok()?;
    Some(unpacked)
}

/// `vec!` would abort the program where memory is limited.
fn zeroes(size: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).ok()?;
    bytes.resize(size, 0);
    Some(bytes)
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Objects that were linked from several may have a metadata note for each.
fn read_notes(notes: &[u8]) -> Option<Layouts> {
    let mut layouts = Layouts::default();
    for note in crate::loader::notes::contents(notes, b"AMDGPU", NT_AMDGPU_METADATA) {
        layouts.extend(metadata::read(note)?);
    }
    (!layouts.is_empty()).then_some(layouts)
}
