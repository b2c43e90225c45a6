//! Takes the place of a C++ function that has several spellings.

use std::ffi::{CStr, c_char};

/// Exports each name as a function with this body, in which `$real()` makes the call that it
/// replaced. `$names` lists them.
///
/// C++ exceptions pass through, so whatever must follow the real call belongs in a `Drop`.
macro_rules! interpose {
    ($($names:ident = [$($name:literal),+ $(,)?];
       fn $real:ident $parameters:tt -> $result:ty $body:block)+) => {$(
        #[allow(dead_code, reason = "only the hooks that a report depends on are surveyed")]
        pub(super) const $names: &[&std::ffi::CStr] =
            &[$($crate::resolve::c_name(concat!($name, "\0"))),+];
        $(interpose!(@export $name, $real, $parameters, $result, $body);)+
    )+};
    (@export $name:literal, $real:ident, ($($argument:ident: $type:ty),* $(,)?), $result:ty,
     $body:block) => {
        $crate::resolve::interpose!($name($($argument: $type),*) -> $result = |function| {
            // SAFETY: these are the caller's own arguments.
            let $real = || unsafe { function($($argument),*) };
            $body
        });
    };
}
pub(super) use interpose;

/// A `const std::string&`. In both of libstdc++'s ABIs it starts with a pointer to a C string.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct CxxString(*const *const c_char);

impl CxxString {
    pub(super) fn read(self) -> String {
        // SAFETY: only a hook's caller makes one, and its string outlives the call.
        unsafe { CStr::from_ptr(*self.0) }.to_string_lossy().into_owned()
    }
}
