//! Finds a code object in a `.kpack` archive, where a split build of ROCm keeps its kernels.
//!
//! The binary holds only a marker, with its own name in the archives and the paths to search. An
//! archive is a header, the code objects, and a table of contents. The marker and the table are
//! MessagePack. The format is that of `shared/kpack` in AMD's rocm-systems.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memtrace_format::Address;

use super::image::{Image, unzstd};
use super::messagepack::Reader;
use super::metadata::Layouts;
use crate::loader::mapped_file;

/// The magic and version 1. The offset of the table of contents follows.
const HEADER: &[u8; 8] = b"KPAK\x01\0\0\0";
const ANY_TARGET: &str = "@GFXARCH@";
const LARGEST_MARKER: u64 = 64 << 10;
const LARGEST_CONTENTS: u64 = 256 << 20;
const PAGE: u64 = 4096;

/// What a binary's wrapper says of a code object that has been moved out of it.
#[derive(Clone, Copy)]
pub(in crate::hooks) struct Reference {
    /// Tells which binary it is.
    pub wrapper: Address,
    pub marker: Address,
    /// A binary has a code object for each of its source files.
    pub index: u32,
}

impl Reference {
    /// A kernel's arguments are the same for every target, so the first archive that has the code
    /// object will do.
    pub(super) fn layouts(self) -> Option<Layouts> {
        let marker = self.read_marker();
        let name = Reader(&marker).field(b"kernel_name")?.text()?;
        let key = [name, format!("#{}", self.index).as_bytes()].concat();
        self.archives(Reader(&marker))?.iter().find_map(|path| read_archive(path, &key))
    }

    /// Nothing gives its length, so this stops at the first page that cannot be read.
    fn read_marker(self) -> Vec<u8> {
        let mut marker = Vec::new();
        while let at @ ..LARGEST_MARKER = marker.len() as u64
            && let rest_of_page = PAGE - self.marker.0.wrapping_add(at) % PAGE
            && let Some(more) = Image::Memory(self.marker).bytes(at, rest_of_page as usize)
        {
            marker.extend(more);
        }
        marker
    }

    /// In the order in which HIP searches them.
    fn archives(self, marker: Reader) -> Option<Vec<PathBuf>> {
        let listed = |variable| -> Vec<_> {
            let list = std::env::var_os(variable).unwrap_or_default();
            std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
        };
        let chosen = listed("ROCM_KPACK_PATH");
        if !chosen.is_empty() {
            return Some(chosen);
        }
        let mut paths = listed("ROCM_KPACK_PATH_PREFIX");
        let binary = mapped_file(self.wrapper.0 as usize)?;
        let binary = Path::new(OsStr::from_bytes(&binary));
        marker.field(b"kpack_search_paths")?.array(|reader| {
            paths.extend(expand(binary.parent()?, Path::new(OsStr::from_bytes(reader.text()?))));
            Some(())
        })?;
        Some(paths)
    }
}

/// The paths that `pattern` gives for the targets that are installed.
fn expand(folder: &Path, pattern: &Path) -> Vec<PathBuf> {
    pattern.iter().fold(vec![folder.to_owned()], |folders, part| {
        let Some((start, end)) = part.to_str().and_then(|part| part.split_once(ANY_TARGET)) else {
            return folders.iter().map(|folder| folder.join(part)).collect();
        };
        let fits =
            |name: &[u8]| name.starts_with(start.as_bytes()) && name.ends_with(end.as_bytes());
        let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let mut found: Vec<_> =
            entries.filter(|it| fits(it.file_name().as_bytes())).map(|it| it.path()).collect();
        // A variant such as `gfx942:xnack+` may have only a few kernels, so it comes last.
        found.sort_by_key(|path| path.as_os_str().len());
        found
    })
}

fn read_archive(path: &Path, key: &[u8]) -> Option<Layouts> {
    let length = path.metadata().ok().filter(|file| file.is_file())?.len();
    let archive = Image::File(File::open(path).ok()?);
    archive.starts_with(0, HEADER).then_some(())?;
    let start = archive.number(8, 8)?;
    let size = length.checked_sub(start).filter(|&size| size <= LARGEST_CONTENTS)?;
    let bytes = archive.bytes(start, size as usize)?;
    let contents = Reader(&bytes);
    let entry = contents.field(b"toc")?.field(key)?.first_value()?;
    let ordinal = entry.field(b"ordinal")?.number()?;
    match contents.field(b"compression_scheme")?.text()? {
        b"none" => {
            archive.read_elf(contents.field(b"blobs")?.item(ordinal)?.field(b"offset")?.number()?)
        }
        b"zstd-per-kernel" => {
            let frame = frame(&archive, contents.field(b"zstd_offset")?.number()?, ordinal)?;
            let code_object = unzstd(&frame, entry.field(b"original_size")?.number()?)?;
            Image::Unpacked(code_object).read_elf(0)
        }
        _ => None,
    }
}

/// At `start` is a count of frames, and each frame has its size before it.
fn frame(archive: &Image, start: u64, ordinal: u64) -> Option<Vec<u8>> {
    archive.number(start, 4).filter(|&count| ordinal < count)?;
    let at = (0..ordinal).try_fold(start + 4, |at, _| Some(at + 4 + archive.number(at, 4)?))?;
    archive.bytes(at + 4, archive.number(at, 4)? as usize)
}
