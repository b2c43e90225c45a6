//! Changes the environment from a constructor, while the process has one thread.
//!
//! Not through `setenv`: bash defines its own, which must not run before bash has started.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use crate::sync::keep_reachable;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

pub(crate) fn set(name: &str, value: impl AsRef<OsStr>) {
    if std::env::var_os(name).as_deref() != Some(value.as_ref()) {
        let entry = [name.as_bytes(), b"=", value.as_ref().as_bytes(), b"\0"].concat();
        keep_reachable(entry.as_ptr());
        replace(name, Some(entry.leak().as_ptr().cast()));
    }
}

pub(super) fn remove(name: &str) {
    if std::env::var_os(name).is_some() {
        replace(name, None);
    }
}

fn replace(name: &str, entry: Option<*const c_char>) {
    let mut entries = Vec::new();
    // SAFETY: `environ` is null or a null-terminated array of C strings, as is its replacement.
    unsafe {
        let mut next = environ;
        while !next.is_null() && !(*next).is_null() {
            let rest = CStr::from_ptr(*next).to_bytes().strip_prefix(name.as_bytes());
            if !rest.is_some_and(|rest| rest.starts_with(b"=")) {
                entries.push(*next);
            }
            next = next.add(1);
        }
        entries.extend(entry.into_iter().chain([ptr::null()]));
        keep_reachable(entries.as_ptr());
        environ = entries.leak().as_mut_ptr();
    }
}
