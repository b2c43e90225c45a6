//! The loaded binaries that stacks pass through.

use std::ops::Range;

use libc::{PF_R, PT_GNU_EH_FRAME, PT_LOAD};
use memtrace_format::{CodeId, Place};

use super::rule::Tables;
use crate::loader::{Memory, Object, mapped_file};
use crate::log::{Writer, ids};

pub(super) struct Module {
    identity: Identity,
    /// Its readable segments.
    segments: Vec<Range<usize>>,
    /// All its segments: code may be mapped to be run and not read.
    mapped: Vec<Range<usize>>,
    unwind_index: Option<Range<usize>>,
    /// Given when a stack first names the module.
    id: Option<CodeId>,
}

/// Tells a binary from one that is later loaded in its place.
#[derive(PartialEq)]
struct Identity {
    handle: usize,
    bias: usize,
    path: Vec<u8>,
    build_id: Vec<u8>,
}

impl Identity {
    fn of(object: &Object) -> Self {
        let (handle, bias) = (object.handle(), object.bias());
        Self { handle, bias, path: object.path(), build_id: object.build_id() }
    }
}

impl Module {
    fn new(object: &Object) -> Self {
        Self {
            identity: Identity::of(object),
            segments: object.segments(PT_LOAD, PF_R).collect(),
            mapped: object.segments(PT_LOAD, 0).collect(),
            unwind_index: object.segments(PT_GNU_EH_FRAME, 0).next(),
            id: None,
        }
    }

    fn is_loaded(&self) -> bool {
        let object = Object::with_handle(Memory::checked(), self.identity.handle);
        object.is_some_and(|object| object.is_loaded() && Identity::of(&object) == self.identity)
    }

    fn contains(&self, address: usize) -> bool {
        self.mapped.iter().any(|segment| segment.contains(&address))
    }

    /// Only while the calling thread has a frame in the module.
    pub(super) fn unwind_tables(&self) -> Option<Tables<'_>> {
        // SAFETY: the range is mapped and readable, and that frame keeps it so.
        let bytes = |range: &Range<usize>| unsafe {
            std::slice::from_raw_parts(range.start as *const u8, range.len())
        };
        let is_readable = |index: &&Range<usize>| {
            self.segments.iter().any(|it| it.start <= index.start && index.end <= it.end)
        };
        let index = bytes(self.unwind_index.as_ref().filter(is_readable)?);
        Some(Tables { index, segments: self.segments.iter().map(bytes).collect() })
    }

    /// How the log names `pc`. Defines the module on first use.
    pub(super) fn place(&mut self, pc: usize, log: &mut Writer) -> (CodeId, Place) {
        let Identity { bias, path, build_id, .. } = &self.identity;
        let id = *self.id.get_or_insert_with(|| {
            let id = ids::code();
            // The program has no name here, and a relative one no longer says where it was.
            let mapped = if path.starts_with(b"/") { None } else { mapped_file(pc) };
            let path = String::from_utf8_lossy(mapped.as_ref().unwrap_or(path)).into();
            let build_id = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
            log.write(&memtrace_format::Module { id, path, build_id });
            id
        });
        (id, Place(pc.wrapping_sub(*bias) as u64))
    }
}

/// The addresses of the shim itself.
pub(in crate::stack) fn own_range() -> Range<usize> {
    Object::shim(Memory::checked()).map(|shim| shim.extent()).unwrap_or_default()
}

/// The modules that one lane has met.
#[derive(Default)]
pub(super) struct Modules {
    known: Vec<Module>,
}

impl Modules {
    /// The module of a return address that is on the calling thread's stack.
    pub(super) fn find(&mut self, pc: usize) -> Option<&mut Module> {
        let call = pc.wrapping_sub(1);
        let index =
            self.known.iter().position(|module| module.contains(call)).unwrap_or_else(|| {
                let index = self.known.len();
                self.known.extend(Object::at(Memory::checked(), call).as_ref().map(Module::new));
                index
            });
        self.known.get_mut(index)
    }

    /// Whether a return address on this thread's stack is in another binary than was once there.
    pub(super) fn is_out_of_date(&self, pc: usize) -> bool {
        let known = self.known.iter().find(|module| module.contains(pc.wrapping_sub(1)));
        known.is_some_and(|module| !module.is_loaded())
    }

    /// Returns whether any module has gone.
    pub(super) fn forget_unloaded(&mut self) -> bool {
        self.known.extract_if(.., |module| !module.is_loaded()).count() > 0
    }
}
