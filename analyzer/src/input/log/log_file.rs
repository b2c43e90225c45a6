//! A log's bytes, with the lines that are so far only in its tail laid over them.
//!
//! `memtrace_format::tail` describes that file. Only a running or killed process has one.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memtrace_format::Header;
use memtrace_format::tail::{self, SLOT, SLOT_HEADER};

#[derive(Clone)]
pub(super) struct LogFile {
    file: Arc<File>,
    /// Where its tail would be.
    folder: Option<PathBuf>,
    patches: Vec<Patch>,
    /// The tail was found, and belongs to these bytes.
    pub has_tail: bool,
}

/// Lines, and the offset in the log at which they belong.
#[derive(Clone)]
struct Patch {
    offset: u64,
    lines: Vec<u8>,
}

impl LogFile {
    /// `path` is where the user has it, which for a compressed log is not where `file` is.
    pub fn new(file: File, path: Option<&Path>) -> Self {
        let folder = path.and_then(|path| Some(path.canonicalize().ok()?.parent()?.to_owned()));
        Self { file: Arc::new(file), folder, patches: Vec::new(), has_tail: false }
    }

    /// The same log, with what the tail of this process holds now.
    pub fn with_tail(&self, header: &Header) -> Self {
        let plain = Self { patches: Vec::new(), has_tail: false, ..self.clone() };
        let folder = self.folder.as_ref().filter(|_| tail::is_name(&header.tail));
        let path = folder.map(|folder| folder.join(&header.tail)).filter(|path| path.is_file());
        let Some(Ok(mut patches)) = path.map(|path| read_tail(&File::open(path)?)) else {
            return plain;
        };
        let has_tail = patches.extract_if(.., |patch| !plain.has_room_for(patch)).count() == 0;
        Self { patches, has_tail, ..plain }
    }

    /// Whether the patch follows a record, over padding or its own bytes. A tool that has rewritten
    /// the log has moved everything.
    fn has_room_for(&self, Patch { offset, lines }: &Patch) -> bool {
        let mut found = vec![0; 1 + lines.len()];
        offset.checked_sub(1).is_some_and(|at| self.file.read_exact_at(&mut found, at).is_ok())
            && found[0] == b'}'
            && found[1..].iter().zip(lines).all(|(old, new)| old == new || *old == b' ')
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        let count = self.file.read_at(into, offset)?;
        for patch in &self.patches {
            let start = offset.max(patch.offset);
            let end = (offset + count as u64).min(patch.offset + patch.lines.len() as u64);
            if start < end {
                let within = |base: u64| (start - base) as usize..(end - base) as usize;
                into[within(offset)].copy_from_slice(&patch.lines[within(patch.offset)]);
            }
        }
        Ok(count)
    }
}

fn read_tail(file: &File) -> io::Result<Vec<Patch>> {
    let mut patches = Vec::new();
    for start in (0..file.metadata()?.len() / SLOT as u64).map(|slot| slot * SLOT as u64) {
        let (offset, length) = slot_header(file, start)?;
        let mut lines = vec![0; length.min((SLOT - SLOT_HEADER) as u64) as usize];
        file.read_exact_at(&mut lines, start + SLOT_HEADER as u64)?;
        // A running process may have begun the slot again, but only once the log had its lines.
        let (offset_now, length_now) = slot_header(file, start)?;
        if length > 0 && offset_now == offset && length_now >= length {
            patches.push(Patch { offset, lines });
        }
    }
    Ok(patches)
}

fn slot_header(file: &File, start: u64) -> io::Result<(u64, u64)> {
    let mut words = [[0; 8]; 2];
    file.read_exact_at(words.as_flattened_mut(), start)?;
    Ok(words.map(u64::from_le_bytes).into())
}
