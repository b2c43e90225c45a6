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
        // SAFETY: see the module's comment.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub(super) fn each<N: TryInto<usize>>(self, count: Count<N>) -> impl Iterator<Item = T> {
        let count = count.0.try_into().unwrap_or(0);
        // SAFETY: a `Count` is the length of the arrays that it comes with.
        (0..count).map_while(move |index| unsafe { self.offset(index * size_of::<T>()) }.get())
    }

    /// A union's member, or the shorter structure of an older library, `AT` bytes into the `T`.
    pub(super) fn part<U, const AT: usize>(self) -> In<U> {
        const { assert!(AT + size_of::<U>() <= size_of::<T>()) };
        // SAFETY: it lies within the `T`.
        unsafe { self.offset(AT) }
    }

    /// # Safety
    /// Unless the pointer is null, the caller of the API has put a `U` that many bytes on.
    pub(super) unsafe fn offset<U>(self, bytes: usize) -> In<U> {
        In(if self.is_null() { std::ptr::null() } else { self.0.wrapping_byte_add(bytes).cast() })
    }
}

/// The length of the arrays that a call is given.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Count<N>(N);

impl<N> Count<N> {
    /// # Safety
    /// The arrays that it is used with have at least `length` items.
    pub(super) unsafe fn new(length: N) -> Self {
        Self(length)
    }
}

impl Count<u32> {
    pub(super) const ONE: Self = Self(1);

    pub(super) fn at_most(self, limit: u32) -> Self {
        Self(self.0.min(limit))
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
        const { assert!(size_of::<U>() <= size_of::<T>()) };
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

    /// # Safety
    /// The union that holds it is tagged as a wide string.
    pub(super) unsafe fn wide(self) -> WideText {
        WideText(In(self.0.0.cast()))
    }

    pub(super) fn to_string_lossy(self) -> String {
        self.get().map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
    }
}

/// A string of `wchar_t`, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct WideText(In<u32>);

impl WideText {
    pub(super) fn to_string_lossy(self) -> String {
        let codes = self.0.each(Count(usize::MAX)).take_while(|&code| code != 0);
        codes.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}

/// A stream as the caller names it. What 0 means depends on the function.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(super) struct RawStream(u64);

impl RawStream {
    pub(super) const DEFAULT: Self = Self(0);

    pub(super) fn handle(self) -> Handle {
        Handle(self.0)
    }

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
