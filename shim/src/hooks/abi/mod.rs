//! The vendors' types, under the vendors' names so that a test can check each against their
//! headers. A field whose name starts with `_` stands for whatever the shim does not read.
//!
//! The pointer types are only ever made by a caller of the API. They are read after the call has
//! succeeded, or where the API would have read them itself, and that is what makes them safe.

#![allow(non_snake_case, non_camel_case_types, non_upper_case_globals)]

mod cuda;
mod hip;
mod nvtx;

use std::ffi::{CStr, c_char};

pub(super) use cuda::*;
pub(super) use hip::*;
use memtrace_format::{Address, Handle, Stream};
pub(super) use nvtx::*;

/// A pointer to one or more values that the caller gives.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub(super) const NULL: Self = Self(std::ptr::null());

    pub(super) fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub(super) fn address(self) -> Address {
        Address(self.0 as u64)
    }

    pub(super) fn get(self) -> Option<T> {
        self.at(0)
    }

    /// `index` must be below the count that the API was given.
    pub(super) fn at(self, index: usize) -> Option<T> {
        // SAFETY: see the module's comment.
        (!self.is_null()).then(|| unsafe { self.0.add(index).read_unaligned() })
    }

    pub(super) fn each(self, count: usize) -> impl Iterator<Item = T> {
        (0..count).map_while(move |index| self.at(index))
    }

    /// For a pointer whose type depends on a tag or on the library's version.
    pub(super) fn cast<U>(self, offset: usize) -> In<U> {
        In(if self.is_null() { std::ptr::null() } else { self.0.wrapping_byte_add(offset).cast() })
    }
}

impl<T> Default for In<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

/// A pointer that the call fills in when it succeeds.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub(super) fn get(self) -> Option<T> {
        In(self.0).get()
    }

    pub(super) fn set(self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the call has just written a `T` there.
            unsafe { self.0.write_unaligned(value) }
        }
    }

    /// A structure's first field.
    pub(super) fn first<U>(self) -> Out<U> {
        Out(self.0.cast())
    }
}

/// A C string, or null.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(super) struct Text(In<c_char>);

impl Text {
    pub(super) fn get(&self) -> Option<&CStr> {
        // SAFETY: see the module's comment.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0.0) })
    }

    /// For a union of a narrow and a wide string.
    pub(super) fn wide(self) -> In<u32> {
        self.0.cast(0)
    }

    pub(super) fn to_string_lossy(self) -> String {
        self.get().map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
    }
}

/// A stream as the caller names it. What 0 means depends on the function.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(super) struct RawStream(u64);

impl RawStream {
    pub(super) const DEFAULT: Self = Self(0);

    pub(super) fn normalised(self, per_thread: bool) -> Stream {
        match self.0 {
            0 if per_thread => Stream::PER_THREAD,
            0 | 1 => Stream::LEGACY,
            handle => Stream(handle),
        }
    }
}

/// Passed by value, so on the stack.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct IpcHandle([u8; 64]);

/// An array of a graph's nodes.
pub(super) type Nodes = In<Handle>;

/// An array of pointers to a kernel's arguments.
pub(super) type Params = In<In<u8>>;

/// Keys and values that describe one buffer of arguments.
pub(super) type Extra = In<In<u8>>;

/// Declares C structures.
macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        pub(in crate::hooks) struct $name { $(pub $field: $type,)* }
    )*};
}

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => { $(pub(in crate::hooks) const $name: u32 = $value;)* };
}

use {constants, structs};
