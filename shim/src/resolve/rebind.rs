//! Corrects what the loader has bound in each new object, before any of its code runs.
//!
//! The shim's exports take references that are not for a GPU library's function: a variable of the
//! same name, and a weak reference that should be null. And an object that is opened with
//! `RTLD_DEEPBIND` finds its own dependencies first, so its calls would pass the shim by.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::Hook;
use super::entry::route;
use super::function::after_shim;
use super::scope::Scope;
use crate::host::{self, guarded};
use crate::loader::{self, Memory, Object, Reference, ReferenceKind, Symbols};
use crate::log;
use crate::signals::Held;
use crate::sync::{PerProcess, lock_soon};

const START_UP_HOOK: &CStr = c"__gmon_start__";

/// Biases by handle. The C library unloads its own plug-ins unseen, so the bias must match too.
type Objects = FxHashMap<usize, usize>;

#[derive(Default)]
struct Corrected {
    /// Those that were loaded with the program, and so stay.
    initial: Objects,
    /// With the others since the last unload, which may have freed their handles.
    all: Objects,
    unloads: u64,
}

/// A forked child starts afresh, which does no harm: what is right is left as it is.
static CORRECTED: PerProcess<Mutex<Corrected>> = PerProcess::new();

/// False in a program that is built with `-pg`, whose own hook comes before the shim's.
static HAS_START_UP_HOOK: AtomicBool = AtomicBool::new(false);

impl Corrected {
    fn current(&mut self) -> &mut Objects {
        let unloads = loader::unloads();
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.all.clone_from(&self.initial);
        }
        &mut self.all
    }

    fn add_initial(&mut self) {
        if self.initial.is_empty() && !host::has_started() {
            // SAFETY: the search of a process that has just begun meets only objects that stay.
            let memory = unsafe { Memory::direct() };
            // SAFETY: as above.
            Object::program(memory).map(|program| unsafe { self.add(program.scope(), memory) });
            self.initial.clone_from(&self.all);
        }
    }

    /// `others` reads the objects in their scopes.
    ///
    /// # Safety
    /// The objects stay loaded meanwhile.
    unsafe fn add(&mut self, objects: Vec<Object>, others: Memory) -> Option<()> {
        // SAFETY: as the caller says, and the shim is never unloaded.
        let memory = unsafe { Memory::direct() };
        // A shim that was not preloaded is in no scope, and nothing is bound to it.
        let shim = Object::program(others)?.scope().into_iter().find(Object::is_shim)?;
        let (exports, extent) = (shim.read_by(memory).symbols()?, shim.extent());
        for object in objects.into_iter().map(|object| object.read_by(memory)) {
            let is_new =
                self.current().insert(object.handle(), object.bias()) != Some(object.bias());
            if let Some(symbols) = (is_new && !object.is_shim()).then(|| object.symbols()).flatten()
            {
                let (scope, shim) = (Scope::of(&object.read_by(others)), extent.clone());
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
    // SAFETY: inside `dlopen` nothing else unloads. At the program's start, only the objects that
    // stay are looked at.
    let memory = unsafe { Memory::direct() };
    let mut profiler = None;
    guarded(|| {
        let _signals = Held::new();
        let (Some(object), Some(mut corrected)) =
            (Object::at(memory, caller), lock_soon(corrected))
        else {
            return;
        };
        HAS_START_UP_HOOK.fetch_or(!object.is_shim(), Relaxed);
        if corrected.current().get(&object.handle()) != Some(&object.bias()) {
            corrected.add_initial();
            // SAFETY: as above.
            unsafe { corrected.add(object.scope(), memory) };
            profiler = after_shim(memory, START_UP_HOOK);
        }
    });
    profiler.unwrap_or(nothing as *const () as usize)
}

/// For the shim's own constructor, in case the start-up hook is not the shim's.
pub(crate) fn at_start() {
    lock_soon(&CORRECTED).into_iter().for_each(|mut corrected| corrected.add_initial());
}

/// For a handle that is given to `dlsym`. It catches up on libraries that did not call the hook.
pub(super) fn after_opening(handle: usize) {
    if !host::has_started() {
        return;
    }
    guarded(|| {
        let _signals = Held::new();
        // The holder may be this very thread, if the program's allocator has called `dlsym`.
        let Ok(mut corrected) = CORRECTED.try_lock() else { return };
        if corrected.current().contains_key(&handle) {
            return;
        }
        // Another tool's `dlopen` may give handles of its own, and another thread may be unloading.
        let checked = Memory::checked();
        let Some(object) = Object::with_handle(checked, handle).filter(|it| !it.is_program())
        else {
            return;
        };
        // SAFETY: the program's handle keeps the library and its dependencies loaded.
        let direct = unsafe { Memory::direct() };
        let has_called = |object: &Object| {
            let imports = |symbols: Symbols| symbols.import(START_UP_HOOK).is_some();
            HAS_START_UP_HOOK.load(Relaxed) && object.read_by(direct).symbols().is_some_and(imports)
        };
        let (done, rest): (Vec<_>, _) = object.dependencies().into_iter().partition(has_called);
        corrected.current().extend(done.iter().map(|object| (object.handle(), object.bias())));
        // SAFETY: as above.
        unsafe { corrected.add(rest, checked) };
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
        // What `dlmopen` has opened has its own copy of every library, which the shim does not serve.
        if !self.scope.has_shim() {
            return;
        }
        // A call that is bound to the shim is right as it is, and most references are calls.
        let calls = self.scope.is_deep().then(|| self.symbols.calls()).into_iter().flatten();
        for reference in self.symbols.data_references().chain(calls) {
            if let Some(value) = self.right_value(&reference)
                // SAFETY: `Corrected::add` vouches for the object and holds the lock. The value is
                // what the object would have had without the shim, or a wrapper for that.
                && unsafe { self.object.store(reference.place, value) }.is_none()
            {
                log::missed_file(&self.object.path(), "has references that could not be changed");
            }
        }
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
