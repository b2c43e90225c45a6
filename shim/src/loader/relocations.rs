//! The places in an object that the loader has filled in from a symbol, and the changing of them.

use std::ffi::CString;

use libc::{PF_W, PT_GNU_RELRO, PT_LOAD};

use super::memory::plain;
use super::object::Object;
use super::symbols::Symbols;

/// `Elf64_Rela`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: usize,
}
plain!(Relocation);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReferenceKind {
    /// The place holds the symbol's address.
    Address,
    /// The place is jumped through, and may be filled in only at the first call.
    Call,
    /// The place is the program's own copy of a library's variable.
    Copy,
}

impl ReferenceKind {
    fn of(relocation: u32) -> Option<Self> {
        // `R_*_64`, `_GLOB_DAT`, `_JUMP_SLOT` and `_COPY`.
        let numbers =
            if cfg!(target_arch = "x86_64") { [1, 6, 7, 5] } else { [257, 1025, 1026, 1024] };
        let kinds = [Self::Address, Self::Address, Self::Call, Self::Copy];
        Some(kinds[numbers.iter().position(|&number| number == relocation)?])
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Reference {
    pub kind: ReferenceKind,
    pub place: usize,
    /// Added to the symbol's address.
    pub addend: usize,
    pub symbol: u32,
}

impl Symbols {
    /// The object's references to symbols other than calls.
    pub(crate) fn data_references(&self) -> impl Iterator<Item = Reference> {
        self.references(self.data_relocations, self.relative_count)
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = Reference> {
        self.references(self.call_relocations, 0)
    }

    fn references(
        &self,
        (at, bytes): (usize, usize),
        skip: usize,
    ) -> impl Iterator<Item = Reference> {
        const SIZE: usize = size_of::<Relocation>();
        let all = self.memory.items::<Relocation>(at.wrapping_add(skip.wrapping_mul(SIZE)));
        all.take((bytes / SIZE).saturating_sub(skip)).filter_map(|relocation| {
            let Relocation { offset, kind, symbol, addend } = relocation;
            let kind = ReferenceKind::of(kind).filter(|_| symbol != 0)?;
            Some(Reference { kind, place: self.bias.wrapping_add(offset), addend, symbol })
        })
    }

    /// The word at the reference's place, less its addend.
    pub(crate) fn target(&self, reference: &Reference) -> Option<usize> {
        Some(self.word_at(reference.place)?.wrapping_sub(reference.addend))
    }

    pub(crate) fn word_at(&self, address: usize) -> Option<usize> {
        self.memory.read(address)
    }

    pub(crate) fn name(&self, reference: &Reference) -> Option<CString> {
        self.text(self.entry(reference.symbol)?.st_name)
    }

    /// Whether the object can do without the symbol, and then expects null.
    pub(crate) fn is_weak(&self, reference: &Reference) -> bool {
        const STB_WEAK: u8 = 2;
        self.entry(reference.symbol).is_some_and(|symbol| symbol.st_info >> 4 == STB_WEAK)
    }
}

impl Object {
    /// Stores a word at a place in the object's data, which the loader may since have made read-only.
    ///
    /// # Safety
    /// The object stays loaded, no other thread is storing to it by this function, and its code
    /// can take `value` for what it finds there.
    pub(crate) unsafe fn store(&self, place: usize, value: usize) -> Option<()> {
        let is_aligned = place.is_multiple_of(size_of::<usize>());
        self.segments(PT_LOAD, PF_W).find(|segment| segment.contains(&place) && is_aligned)?;
        // SAFETY: the call only reads a constant.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = |address: usize| address - address % page_size;
        let is_read_only = self
            .segments(PT_GNU_RELRO, 0)
            .any(|segment| (page(segment.start)..page(segment.end)).contains(&place));
        let protect = |access| {
            // SAFETY: the page is the object's, stays readable, and ends as it began.
            !is_read_only || unsafe { libc::mprotect(page(place) as _, page_size, access) } == 0
        };
        protect(libc::PROT_READ | libc::PROT_WRITE).then_some(())?;
        // SAFETY: the word is aligned and writable, and the caller vouches for its value.
        unsafe { (place as *mut usize).write_volatile(value) };
        protect(libc::PROT_READ);
        Some(())
    }
}
