//! The loaded binaries that stacks pass through.

use std::ffi::CStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use libc::{Elf64_Phdr, PF_R, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE, dl_phdr_info};
use memtrace_format::{CodeId, Place};

use super::rule::Tables;
use crate::loader::{headers, loads, span};
use crate::log::{Writer, ids};
use crate::sync::RaceCell;
use crate::{host, loader};

/// A binary as the loader describes it. Its memory may be read only while it is loaded.
struct Image {
    bias: usize,
    headers: Vec<Elf64_Phdr>,
}

impl Image {
    fn new(info: &dl_phdr_info) -> Self {
        Self { bias: info.dlpi_addr as usize, headers: headers(info).to_vec() }
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = &[u8]> {
        let readable = move |header: &&Elf64_Phdr| {
            let range = span(self.bias, header);
            let maps = |load: &Elf64_Phdr| {
                let Range { start, end } = span(self.bias, load);
                let covers = start <= range.start && range.end <= end;
                load.p_type == PT_LOAD && load.p_flags & PF_R != 0 && covers
            };
            header.p_type == kind && self.headers.iter().any(maps)
        };
        self.headers.iter().filter(readable).map(|header| {
            let range = span(self.bias, header);
            // SAFETY: the range is mapped and readable, and callers hold either the loader's lock or
            // a frame of this binary on their stack.
            unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) }
        })
    }

    fn build_id(&self) -> Vec<u8> {
        self.segments(PT_NOTE).find_map(build_id_among).unwrap_or_default().to_vec()
    }
}

fn name(info: &dl_phdr_info) -> &[u8] {
    // SAFETY: the loader gives every binary a name, which is empty for the program.
    unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes()
}

fn build_id_among(mut notes: &[u8]) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let (&[name, data, kind], rest) = (notes.as_chunks().0.first_chunk()?, notes.get(12..)?);
        let [name, data, kind] = [name, data, kind].map(|word| u32::from_ne_bytes(word) as usize);
        let (owner, rest) = rest.split_at_checked(name.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && owner == b"GNU\0" {
            return rest.get(..data);
        }
        notes = rest.get(data.next_multiple_of(4)..)?;
    }
}

pub(super) struct Module {
    image: Image,
    name: Vec<u8>,
    build_id: Vec<u8>,
    /// Given when a stack first names the module.
    id: Option<CodeId>,
}

impl Module {
    fn new(info: &dl_phdr_info) -> Self {
        let image = Image::new(info);
        Self { name: name(info).into(), build_id: image.build_id(), image, id: None }
    }

    fn is(&self, info: &dl_phdr_info) -> bool {
        self.image.bias == info.dlpi_addr as usize
            && self.name == name(info)
            && self.build_id == Image::new(info).build_id()
    }

    fn contains(&self, address: usize) -> bool {
        loads(self.image.bias, &self.image.headers, address)
    }

    pub(super) fn unwind_tables(&self) -> Option<Tables<'_>> {
        let index = self.image.segments(PT_GNU_EH_FRAME).next()?;
        Some(Tables { index, segments: self.image.segments(PT_LOAD).collect() })
    }

    /// How the log names `pc`. Defines the module on first use.
    pub(super) fn place(&mut self, pc: usize, log: &mut Writer) -> (CodeId, Place) {
        let id = *self.id.get_or_insert_with(|| {
            let id = ids::code();
            // The program has no name here, and a relative one no longer says where it was.
            let mapped = if self.name.starts_with(b"/") { None } else { mapped_file(pc) };
            let path = String::from_utf8_lossy(mapped.as_ref().unwrap_or(&self.name)).into();
            let build_id = self.build_id.iter().map(|byte| format!("{byte:02x}")).collect();
            log.write(&memtrace_format::Module { id, path, build_id });
            id
        });
        (id, Place(pc.wrapping_sub(self.image.bias) as u64))
    }
}

/// The addresses of the shim itself.
pub(in crate::stack) fn own_range() -> Range<usize> {
    static RANGE: RaceCell<Range<usize>> = RaceCell::new();
    let find = || {
        let mut modules = Modules::default();
        let Image { bias, headers } = &modules.find(own_range as *const () as usize)?.image;
        let mut loads = headers.iter().filter(|header| header.p_type == PT_LOAD);
        Some(span(*bias, loads.next()?).start..span(*bias, loads.next_back()?).end)
    };
    RANGE.get_or_init(|| find().unwrap_or_default()).clone()
}

/// The kernel's name for the file that is mapped at `address`.
fn mapped_file(address: usize) -> Option<Vec<u8>> {
    let covers = |line: &Vec<u8>| {
        let mut bounds = line.split(|byte| b"- ".contains(byte));
        let mut bound = || usize::from_str_radix(str::from_utf8(bounds.next()?).ok()?, 16).ok();
        bound().zip(bound()).is_some_and(|(start, end)| (start..end).contains(&address))
    };
    let line = host::uncancelled(|| {
        let maps = BufReader::new(File::open("/proc/self/maps").ok()?);
        maps.split(b'\n').map_while(Result::ok).find(covers)
    })?;
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    Some(path.strip_suffix(b" (deleted)").unwrap_or(path).to_vec())
}

/// The modules that one lane has met.
#[derive(Default)]
pub(super) struct Modules {
    known: Vec<Module>,
    /// The loader's count of unloaded binaries when `known` was last checked.
    removed: u64,
}

impl Modules {
    /// The module of a return address that is on the calling thread's stack.
    pub(super) fn find(&mut self, pc: usize) -> Option<&mut Module> {
        let call = pc.wrapping_sub(1);
        let index =
            self.known.iter().position(|module| module.contains(call)).unwrap_or_else(|| {
                let index = self.known.len();
                loader::holder_of(call, &mut |info| self.known.push(Module::new(info)));
                index
            });
        self.known.get_mut(index)
    }

    /// Whether a return address on this thread's stack is in another binary than was once there.
    pub(super) fn is_out_of_date(&self, pc: usize) -> bool {
        let call = pc.wrapping_sub(1);
        self.known.iter().find(|module| module.contains(call)).is_some_and(|module| {
            let mut is_same = false;
            loader::holder_of(call, &mut |info| is_same = module.is(info));
            !is_same
        })
    }

    /// Returns whether any module has gone.
    pub(super) fn forget_unloaded(&mut self) -> bool {
        let (mut removed, mut loaded) = (self.removed, Vec::new());
        loader::search(&mut |info| {
            removed = info.dlpi_subs;
            if removed != self.removed {
                loaded.extend(self.known.extract_if(.., |module| module.is(info)));
            }
            removed == self.removed
        });
        std::mem::replace(&mut self.removed, removed) != removed
            && !std::mem::replace(&mut self.known, loaded).is_empty()
    }
}
