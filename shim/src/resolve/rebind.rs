//! Corrects what the loader has bound in each new object, before any of its code runs.
//!
//! The shim's exports take references that are not for a GPU library's function: a variable of the
//! same name, and a weak reference that should be null. And an object that is opened with
//! `RTLD_DEEPBIND` finds its own dependencies first, so its calls would pass the shim by.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::Hook;
use super::entry::route;
use super::function::after_shim;
use super::scope::Scope;
use crate::host::unnoticed;
use crate::loader::{self, Memory, Object, Reference, ReferenceKind, Symbols};
use crate::sync::{PerProcess, lock_soon};
use crate::{log, process};

/// The objects that have been corrected since the last unload, which may have freed their handles.
#[derive(Default)]
struct Corrected {
    unloads: u64,
    /// By handle. The C library unloads its own plug-ins unseen, so the bias must match too.
    biases: FxHashMap<usize, usize>,
}

/// A forked child starts afresh, which does no harm: what is right is left as it is.
static CORRECTED: PerProcess<Mutex<Corrected>> = PerProcess::new();

impl Corrected {
    fn current(&mut self) -> &mut FxHashMap<usize, usize> {
        let unloads = loader::unloads();
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.biases.clear();
        }
        &mut self.biases
    }

    /// # Safety
    /// The objects stay loaded meanwhile, and so do those in their scopes.
    unsafe fn add(&mut self, objects: Vec<Object>) -> Option<()> {
        // SAFETY: as the caller says.
        let memory = unsafe { Memory::direct() };
        // A shim that was not preloaded is in no scope, and nothing is bound to it.
        let shim = Object::program(memory)?.scope().into_iter().find(Object::is_shim)?;
        let (exports, extent) = (shim.symbols()?, shim.extent());
        for object in objects.into_iter().map(|object| object.read_by(memory)) {
            let is_new =
                self.current().insert(object.handle(), object.bias()) != Some(object.bias());
            if let Some(symbols) = (is_new && !object.is_shim()).then(|| object.symbols()).flatten()
            {
                let (scope, shim) = (Scope::of(&object), extent.clone());
                Correction { object, symbols, scope, exports: &exports, shim }.apply();
            }
        }
        Some(())
    }
}

/// The start-up code that the C compiler puts in each binary calls this profiling hook, if anything
/// defines it. That is after the loader has bound all the new objects, and before their
/// constructors.
#[unsafe(naked)]
#[unsafe(export_name = "__gmon_start__")]
extern "C" fn export() {
    route!(before_constructors, CORRECTED)
}

extern "C" fn before_constructors(
    corrected: &PerProcess<Mutex<Corrected>>,
    caller: usize,
) -> usize {
    extern "C" fn nothing() {}
    // SAFETY: this thread is starting the program or is inside `dlopen`, so nothing else unloads.
    let memory = unsafe { Memory::direct() };
    let mut profiler = None;
    unnoticed(|| {
        let (Some(object), Some(mut corrected)) =
            (Object::at(memory, caller), lock_soon(corrected))
        else {
            return;
        };
        if corrected.current().get(&object.handle()) != Some(&object.bias()) {
            // SAFETY: as above.
            unsafe { corrected.add(object.scope()) };
            profiler = after_shim(memory, c"__gmon_start__");
        }
    });
    profiler.unwrap_or(nothing as *const () as usize)
}

/// For a handle that is given to `dlsym`. It catches up on libraries that have no start-up code,
/// and on those of `dlmopen`, which never call the shim.
pub(super) fn after_opening(handle: usize) {
    if !process::has_started() {
        return;
    }
    unnoticed(|| {
        // The holder may be this very thread, if the program's allocator has called `dlsym`.
        let Ok(mut corrected) = CORRECTED.try_lock() else { return };
        if corrected.current().contains_key(&handle) {
            return;
        }
        // Checked, since another tool's `dlopen` may give handles of its own.
        let object = Object::with_handle(Memory::checked(), handle);
        if let Some(object) = object.filter(|object| !object.is_program()) {
            // SAFETY: the program's handle keeps the library and its dependencies loaded.
            unsafe { corrected.add(object.dependencies()) };
        }
    });
}

/// The work on one object.
struct Correction<'a> {
    object: Object,
    symbols: Symbols,
    scope: Scope,
    exports: &'a Symbols,
    shim: Range<usize>,
}

impl Correction<'_> {
    fn apply(&self) {
        if !self.scope.has_shim() {
            // It has its own copy of every library, which the shim's queries would not reach.
            if self.may_call_a_gpu() {
                self.miss("was opened with dlmopen");
            }
            return;
        }
        // A call that is bound to the shim is right as it is, and most references are calls.
        let calls = self.scope.is_deep().then(|| self.symbols.calls()).into_iter().flatten();
        for reference in self.symbols.data_references().chain(calls) {
            if let Some(value) = self.right_value(&reference)
                // SAFETY: `Corrected::add` vouches for the object and holds the lock. The value is
                // what the object would have had without the shim, or a wrapper for that.
                && unsafe { self.object.store(&reference, value) }.is_none()
            {
                self.miss("has references that could not be changed");
            }
        }
    }

    fn may_call_a_gpu(&self) -> bool {
        let references = self.symbols.data_references().chain(self.symbols.calls());
        let mut names = references.filter_map(|reference| self.symbols.name(&reference));
        names.any(|name| name.as_c_str() == c"dlopen" || Hook::named(&name).is_some())
    }

    fn miss(&self, why: &str) {
        let path = self.object.path();
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        log::missed_library(format_args!(
            "{} {why}, so its GPU calls are not seen",
            name.escape_ascii()
        ));
    }

    /// `None` if the reference is right as it is.
    fn right_value(&self, reference: &Reference) -> Option<usize> {
        let target = self.symbols.target(reference)?;
        let is_to_shim = self.shim.contains(&target);
        if !is_to_shim && !self.scope.is_deep() && reference.kind != ReferenceKind::Copy {
            return None;
        }
        let name = self.symbols.name(reference)?;
        let export = self.exports.definition(&name, None)?.address;
        let version = self.symbols.required_version(reference.symbol);
        let (name, version) = (name.as_c_str(), version.as_deref());
        let meant = || self.scope.definitions(name, version).next().map(|(_, found)| found);
        match reference.kind {
            ReferenceKind::Copy => {
                // The loader has copied the start of the shim's function in place of the variable.
                let is_from_shim = target as u32 == self.symbols.word_at(export)? as u32;
                let variable =
                    meant().filter(|it| is_from_shim && it.size == size_of::<usize>())?;
                self.symbols.word_at(variable.address)
            }
            ReferenceKind::Address if target == export => match meant() {
                Some(found) => found.is_variable().then(|| found.address + reference.addend),
                None => (self.symbols.is_weak(reference) && Hook::named(name).is_some())
                    .then_some(reference.addend),
            },
            _ if is_to_shim => None,
            _ => self.through_shim(reference, target, name, version, export),
        }
    }

    /// For a reference that finds a function of the object's own dependencies before the shim's.
    fn through_shim(
        &self,
        reference: &Reference,
        target: usize,
        name: &CStr,
        version: Option<&CStr>,
        export: usize,
    ) -> Option<usize> {
        let (owner, found) = self.scope.own_definitions(name, version).next()?;
        let is_unbound = reference.kind == ReferenceKind::Call && self.object.is_code(target);
        let real = found.function().filter(|&real| real == target || is_unbound)?;
        let is_libc = || ["libc.so", "libdl.so"].iter().any(|it| owner.has_file_name_prefix(it));
        Hook::named(name).map(|hook| hook.wrap(real)).or_else(|| is_libc().then_some(export))
    }
}
