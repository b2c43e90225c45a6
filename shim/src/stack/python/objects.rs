//! Reads CPython's objects in place. A hook does not hold the GIL, so it can call next to nothing.

use std::ffi::{CStr, c_char};
use std::slice;

use super::layout::{Layout, Offset, common};

/// Something of the interpreter's that stays alive and unchanged while the current hook runs: the
/// thread's own state, one of its frames, or what such a frame refers to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Object(usize);

impl Object {
    /// # Safety
    /// `address` is null or as the type describes. The caller gives this object's methods only
    /// offsets from the running interpreter's `Layout`, for the structure that is really there.
    #[inline]
    pub(crate) unsafe fn new(address: usize) -> Option<Self> {
        (address != 0).then_some(Self(address))
    }

    #[inline]
    pub(crate) fn address(self) -> usize {
        self.0
    }

    #[inline]
    pub(crate) fn read<T: Copy>(self, offset: Offset) -> T {
        // SAFETY: the field is there, by the contract of `new`.
        unsafe { ((self.0 + offset.bytes()) as *const T).read_volatile() }
    }

    /// Follows a pointer field. From 3.14 a frame's references carry a tag in their lowest bit.
    #[inline]
    pub(crate) fn follow(self, offset: Offset) -> Option<Self> {
        // SAFETY: a live object keeps alive what it refers to.
        unsafe { Self::new(self.read::<usize>(offset) & !1) }
    }

    #[inline]
    pub(crate) fn is_a(self, class: usize) -> bool {
        self.read::<usize>(common::OBJECT_TYPE) == class
    }

    #[inline]
    pub(crate) fn class_name(&self) -> &[u8] {
        let Some(class) = self.follow(common::OBJECT_TYPE) else { return &[] };
        // SAFETY: every type has a name, which lives as long as the type's instances.
        unsafe { CStr::from_ptr(class.read::<*const c_char>(common::TYPE_NAME)) }.to_bytes()
    }

    #[inline]
    pub(crate) fn class(self) -> Self {
        Self(self.read(common::OBJECT_TYPE))
    }

    /// Of a type: itself, and then its bases.
    pub(crate) fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |class| class.follow(common::TYPE_BASE))
    }

    /// Of a type.
    pub(crate) fn name(&self) -> &[u8] {
        // SAFETY: every type has a name, which lives as long as the type.
        unsafe { CStr::from_ptr(self.read::<*const c_char>(common::TYPE_NAME)) }.to_bytes()
    }

    /// Of a type: it was made at run time, as a `class` statement's is.
    pub(crate) fn is_heap_type(self) -> bool {
        self.read::<usize>(common::TYPE_FLAGS) & common::HEAP_TYPE_FLAG != 0
    }

    /// Of a type that Python itself defines.
    pub(crate) fn derives_from(self, name: &[u8]) -> bool {
        self.class().lineage().any(|class| class.name() == name && !class.is_heap_type())
    }

    /// Of a string, a tuple, a list or a deque.
    pub(crate) fn length(self) -> usize {
        self.read(common::OBJECT_SIZE)
    }

    pub(crate) fn is_string(self) -> bool {
        self.class().read::<usize>(common::TYPE_FLAGS) & common::STRING_FLAG != 0
    }

    pub(crate) fn is_dict(self) -> bool {
        self.class().read::<usize>(common::TYPE_FLAGS) & common::DICT_FLAG != 0
    }

    /// The content of a `bytes`.
    pub(crate) fn bytes(&self) -> &[u8] {
        self.items(common::BYTES_DATA, self.read(common::OBJECT_SIZE))
    }

    pub(crate) fn tuple_items(&self, layout: &Layout) -> &[usize] {
        self.items(layout.tuple_items, self.read(common::OBJECT_SIZE))
    }

    /// The content of a `str`. A lone surrogate, as in a path that is not UTF-8, becomes U+FFFD.
    pub(crate) fn text(self, layout: &Layout) -> String {
        const COMPACT: u32 = 0x20;
        const ASCII: u32 = 0x40;
        let state: u32 = self.read(common::STRING_STATE);
        let length: usize = self.read(common::OBJECT_SIZE);
        let (ascii_header, header) = layout.string_headers;
        let (holder, offset) = match (state & COMPACT != 0, state & ASCII != 0) {
            (true, true) => (Some(self), ascii_header),
            (true, false) => (Some(self), header),
            (false, _) => (self.follow(header), Offset::START),
        };
        match (holder, (state >> 2) & 7) {
            (Some(holder), 1) => decode(holder.items::<u8>(offset, length)),
            (Some(holder), 2) => decode(holder.items::<u16>(offset, length)),
            (Some(holder), 4) => decode(holder.items::<u32>(offset, length)),
            _ => String::new(),
        }
    }

    fn items<T>(&self, offset: Offset, count: usize) -> &[T] {
        // SAFETY: the object is immutable, and `count` is its own record of its length.
        unsafe { slice::from_raw_parts((self.0 + offset.bytes()) as *const T, count) }
    }
}

fn decode<T: Copy + Into<u32>>(points: &[T]) -> String {
    let character = |&point: &T| char::from_u32(point.into());
    points.iter().map(|point| character(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}
