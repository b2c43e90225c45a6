//! One loaded binary: the program or a library.

use std::ffi::CStr;
use std::ops::Range;

use libc::{Elf64_Phdr, PF_R, PF_X, PT_LOAD, PT_NOTE};

use super::layout::Layout;
use super::memory::{Memory, plain};
use super::symbols::{Definition, Symbols};

/// The public start of `struct link_map`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub bias: usize,
    pub name: usize,
    pub dynamic: usize,
    pub next: usize,
    pub previous: usize,
}
plain!(Link);

/// If it is unloaded meanwhile, checked reads of it give nothing or nonsense, and never fault.
#[derive(Clone, Copy)]
pub(crate) struct Object {
    /// The address of its `link_map`, which is also its handle.
    pub(super) map: usize,
    pub(super) link: Link,
    pub(super) memory: Memory,
}

/// The addresses that a program header covers.
fn span(bias: usize, header: &Elf64_Phdr) -> Range<usize> {
    let start = bias.wrapping_add(header.p_vaddr as usize);
    start..start.wrapping_add(header.p_memsz as usize)
}

impl Object {
    pub(crate) fn with_handle(memory: Memory, map: usize) -> Option<Self> {
        Some(Self { map, link: memory.read(map)?, memory })
    }

    pub(crate) fn read_by(self, memory: Memory) -> Self {
        Self { memory, ..self }
    }

    pub(crate) fn handle(&self) -> usize {
        self.map
    }

    /// What is added to the addresses in its file.
    pub(crate) fn bias(&self) -> usize {
        self.link.bias
    }

    /// Empty for the program.
    pub(crate) fn path(&self) -> Vec<u8> {
        self.memory.text(self.link.name).take(libc::PATH_MAX as usize).collect()
    }

    pub(crate) fn has_file_name_prefix(&self, prefix: &str) -> bool {
        let path = self.path();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or_default().starts_with(prefix.as_bytes())
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = Elf64_Phdr> + use<> {
        let table = Layout::get().and_then(|layout| {
            let count: u16 = self.memory.read(self.map + layout.header_count)?;
            Some((self.memory.read(self.map + layout.headers)?, count.into()))
        });
        let (table, count) = table.unwrap_or_default();
        self.memory.items(table).take(count)
    }

    /// The segments of one kind that have all of these flags.
    pub(crate) fn segments(&self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let is_wanted = move |it: &Elf64_Phdr| it.p_type == kind && it.p_flags & flags == flags;
        self.headers().filter(is_wanted).map(|header| span(self.link.bias, &header))
    }

    /// The loaded segment that holds `address`.
    pub(crate) fn segment(&self, address: usize) -> Option<Range<usize>> {
        self.segments(PT_LOAD, 0).find(|segment| segment.contains(&address))
    }

    pub(crate) fn is_code(&self, address: usize) -> bool {
        self.segments(PT_LOAD, PF_X).any(|segment| segment.contains(&address))
    }

    /// From its lowest address to its highest.
    pub(crate) fn extent(&self) -> Range<usize> {
        let joined = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        self.segments(PT_LOAD, 0).reduce(joined).unwrap_or_default()
    }

    pub(crate) fn symbols(&self) -> Option<Symbols> {
        Symbols::of(self.memory, self.link.bias, self.link.dynamic, |at| self.segment(at).is_some())
    }

    /// The default version of what it exports as `name`.
    pub(crate) fn definition(&self, name: &CStr) -> Option<Definition> {
        self.symbols()?.definition(name, None)
    }

    /// The same, if that is a function.
    pub(crate) fn function(&self, name: &CStr) -> Option<usize> {
        self.definition(name)?.function()
    }

    pub(crate) fn build_id(&self) -> Vec<u8> {
        const NT_GNU_BUILD_ID: u32 = 3;
        const LONGEST_NOTES: usize = 1024;
        let is_loaded = |notes: &Range<usize>| {
            self.segments(PT_LOAD, PF_R).any(|it| it.start <= notes.start && notes.end <= it.end)
        };
        let search = |notes: Range<usize>| {
            let bytes = self.memory.items(notes.start).take(notes.len().min(LONGEST_NOTES));
            let bytes: Vec<u8> = bytes.collect();
            super::notes::contents(&bytes, b"GNU", NT_GNU_BUILD_ID).next().map(<[u8]>::to_vec)
        };
        self.segments(PT_NOTE, 0).filter(is_loaded).find_map(search).unwrap_or_default()
    }
}
