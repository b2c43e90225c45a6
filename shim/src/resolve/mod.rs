//! Gets between a program and a library's functions, however the program reaches them.
//!
//! A hooked name is exported with no symbol version, so it satisfies a reference to any. The export
//! only routes: it finds the function that the loader would have given this caller, and jumps to a
//! wrapper that is bound to it. `dlsym` and the vendors' own lookups hand out the same wrappers.
//! Where a reference should not reach the export, or would not, `rebind` corrects it.

mod dlsym;
pub(crate) mod entry;
mod function;
mod hook;
pub(crate) mod rebind;
mod scope;
mod ucx;

pub(crate) use function::{Function, Next};
pub(crate) use hook::{Hook, State, wrap_by_address};

/// For a name that a macro has put together, NUL included.
pub(crate) const fn c_name(name: &'static str) -> &'static std::ffi::CStr {
    match std::ffi::CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("not a C string"),
    }
}

/// Exports `symbol`. The body runs in its place, with `real` as the function that was meant.
/// Arguments must not be floating point, since routing does not keep those registers.
macro_rules! interpose {
    ($symbol:literal $($rest:tt)*) => {
        $crate::resolve::interpose!([$symbol] $($rest)*);
    };
    ([$symbol:expr]($($arg:ident: $type:ty),* $(,)?) -> $result:ty = |$real:ident| $body:expr) => {
        const _: () = {
            static STATE: $crate::resolve::State = $crate::resolve::State::new();

            #[used]
            #[unsafe(link_section = "memtrace_hooks")]
            static HOOK: $crate::resolve::Hook = $crate::resolve::Hook::new(
                concat!($symbol, "\0"),
                [wrapper::<0> as *const (), wrapper::<1> as *const (), wrapper::<2> as *const ()],
                &STATE,
            );

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn export() {
                $crate::resolve::entry::route!($crate::resolve::Hook::route, HOOK)
            }

            extern "C-unwind" fn wrapper<const WAY: usize>($($arg: $type),*) -> $result {
                type Real = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: a wrapper is handed out only once it is bound to a function of this name.
                let $real = unsafe { std::mem::transmute::<usize, Real>(STATE.real(WAY)) };
                $body
            }
        };
    };
}

pub(crate) use interpose;
