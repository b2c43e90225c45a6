//! The names and argument layouts of HIP's kernels. HIP has no query for a layout, so this follows
//! which code object each kernel came from, and reads its metadata.

mod digest;
mod image;
mod kpack;
mod messagepack;
mod metadata;

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, TryLockError, Weak};

use memtrace_format::{Address, Handle};
use once_cell::race::OnceBox;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(super) use self::digest::digest;
use self::image::Image;
pub(super) use self::kpack::Reference;
use self::metadata::Layouts;
pub(super) use self::metadata::{Layout, Parameter};
use crate::host;

/// Not `PerProcess`: kernels are registered before `main`, and a forked worker still needs them.
static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    binaries: FxHashMap::with_hasher(FxBuildHasher),
    kernels: FxHashMap::with_hasher(FxBuildHasher),
});

struct Registry {
    binaries: FxHashMap<Handle, Arc<Binary>>,
    /// By host stub or function handle.
    kernels: FxHashMap<Handle, Entry>,
}

#[derive(Clone)]
struct Entry {
    /// Borrowed from the program, and valid for as long as its binary is registered.
    name: Cow<'static, CStr>,
    binary: Weak<Binary>,
}

struct Binary {
    /// `None` for a module, which is read as it is loaded.
    source: Option<Source>,
    layouts: OnceBox<Layouts>,
}

/// Where the code of a binary that is part of the program lies.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Embedded(Address),
    Archived(Reference),
}

impl Source {
    fn layouts(self) -> Layouts {
        match self {
            Self::Embedded(image) => Image::Memory(image).layouts(),
            Self::Archived(code) => host::uncancelled(|| code.layouts().unwrap_or_default()),
        }
    }
}

/// Gives up on a lock that stays held, as it does in a child that was forked at a bad moment.
fn with_registry<R>(work: impl FnOnce(&mut Registry) -> R) -> Option<R> {
    for _ in 0..250 {
        match REGISTRY.try_lock() {
            Ok(mut registry) => return Some(work(&mut registry)),
            Err(TryLockError::WouldBlock) => host::pause(),
            Err(TryLockError::Poisoned(_)) => break,
        }
    }
    None
}

/// A binary that is part of the program. It is read only if one of its kernels is launched.
pub(super) fn register(binary: Handle, source: Source) {
    let unread = Arc::new(Binary { source: Some(source), layouts: OnceBox::new() });
    with_registry(|registry| registry.binaries.insert(binary, unread));
}

/// A module, whose image the program may free as soon as it is loaded.
pub(super) fn load_image(module: Handle, image: Address) {
    load(module, &Image::Memory(image));
}

pub(super) fn load_file(module: Handle, path: &CStr) {
    host::uncancelled(|| match File::open(OsStr::from_bytes(path.to_bytes())) {
        Ok(file) => load(module, &Image::File(file)),
        Err(_) => register(module, Source::Embedded(Address(0))),
    });
}

fn load(module: Handle, image: &Image) {
    let binary = Binary { source: None, layouts: OnceBox::new() };
    binary.layouts.get_or_init(|| image.layouts().into());
    with_registry(|registry| registry.binaries.insert(module, Arc::new(binary)));
}

pub(super) fn unload(binary: Handle) {
    with_registry(|registry| registry.binaries.remove(&binary));
}

pub(super) fn name(kernel: Handle, binary: Handle, name: Cow<'static, CStr>) {
    with_registry(|registry| {
        let binary = registry.binaries.get(&binary).map(Arc::downgrade).unwrap_or_default();
        registry.kernels.insert(kernel, Entry { name, binary });
    });
}

pub(super) fn alias(function: Handle, stub: Handle) {
    with_registry(|registry| {
        let entry = registry.kernels.get(&stub)?.clone();
        registry.kernels.insert(function, entry)
    });
}

pub(super) fn describe(kernel: Handle) -> Option<(String, Option<Layout>)> {
    let (name, binary) = with_registry(|registry| {
        let entry = registry.kernels.get(&kernel)?;
        let binary = entry.binary.upgrade()?;
        Some((entry.name.to_string_lossy().into_owned(), binary))
    })??;
    let layouts = binary
        .layouts
        .get_or_init(|| binary.source.map(Source::layouts).unwrap_or_default().into());
    let layout = layouts.get(name.as_bytes()).cloned();
    Some((name, layout))
}
