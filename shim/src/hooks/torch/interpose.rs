//! Takes the place of a C++ function, and finds the one that was replaced.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Exports each name as a function with this body, in which `$real()` makes the call that it
/// replaced. `$names` lists them.
///
/// C++ exceptions pass through, so whatever must follow the real call belongs in a `Drop`.
macro_rules! interpose {
    ($($names:ident = [$($name:literal),+ $(,)?];
       fn $real:ident $parameters:tt -> $result:ty $body:block)+) => {$(
        #[allow(dead_code, reason = "only the hooks that a report depends on are surveyed")]
        pub(super) const $names: &[&str] = &[$($name),+];
        $(interpose!(@export $name, $real, $parameters, $result, $body);)+
    )+};
    (@export $name:literal, $real:ident, ($($argument:ident: $type:ty),* $(,)?), $result:ty,
     $body:block) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C-unwind" fn hook($($argument: $type),*) -> $result {
                static REAL: super::interpose::Real = super::interpose::Real::new($name);
                // SAFETY: a mangled name fixes its function's parameters.
                let function: extern "C-unwind" fn($($type),*) -> $result =
                    unsafe { std::mem::transmute(REAL.address()) };
                let $real = || function($($argument),*);
                $body
            }
        };
    };
}
pub(super) use interpose;

pub(super) struct Real {
    name: &'static str,
    address: AtomicUsize,
}

impl Real {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline]
    pub(super) fn address(&self) -> *const c_void {
        match self.address.load(Ordering::Relaxed) {
            0 => self.resolve(),
            address => address as _,
        }
    }

    #[cold]
    fn resolve(&self) -> *const c_void {
        let Some(address) = find(self.name) else {
            // The loader would have ended the program in the same way, had we not been there.
            eprintln!("symbol lookup error: undefined symbol: {}", self.name);
            // SAFETY: it takes any status.
            unsafe { libc::_exit(127) }
        };
        self.address.store(address, Ordering::Relaxed);
        address as _
    }
}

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

/// Finds a function in any loaded library but the shim, and keeps that library loaded.
///
/// `RTLD_NEXT` would miss it, since Python loads libraries with `RTLD_LOCAL`.
pub(super) fn find(name: &str) -> Option<usize> {
    let name = CString::new(name).ok()?;
    let ours = library_of(find as fn(&str) -> Option<usize> as usize);
    let mut libraries = loaded();
    libraries.sort_by_key(|path| !is_pytorch(path));
    let found = libraries.iter().find_map(|path| {
        // SAFETY: both are C strings, and `RTLD_NOLOAD` runs none of the library's code. A library
        // is closed only if we take nothing from it, and only by the reference just taken.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if library.is_null() {
                return None;
            }
            let address = libc::dlsym(library, name.as_ptr()) as usize;
            if address != 0 && library_of(address) != ours {
                return Some(address);
            }
            libc::dlclose(library);
            None
        }
    });
    // SAFETY: it clears a failure that the program did not cause.
    unsafe { libc::dlerror() };
    found
}

/// The path of the library that holds an address.
pub(super) fn library_of(address: usize) -> Option<CString> {
    // SAFETY: `dladdr` takes any address, and gives null or a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as _, &mut info);
        (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname).to_owned())
    }
}

fn is_pytorch(path: &CStr) -> bool {
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    file.starts_with(b"libc10") || file.starts_with(b"libtorch")
}

fn loaded() -> Vec<CString> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and the vector that `loaded` gave it.
        unsafe {
            let path = (*info).dlpi_name;
            if !path.is_null() && *path != 0 {
                (*paths.cast::<Vec<CString>>()).push(CStr::from_ptr(path).to_owned());
            }
        }
        0
    }
    let mut paths: Vec<CString> = Vec::new();
    // SAFETY: `paths` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}
