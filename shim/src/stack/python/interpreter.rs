//! Finds the process's Python interpreter, and decides whether its frames can be read.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use super::layout::{self, Layout, common};
use super::objects::Object;
use crate::loader::{self, Definition, Memory};

pub(crate) struct Interpreter {
    pub version: String,
    is_finalizing: Option<extern "C" fn() -> c_int>,
    /// Or why its frames cannot be read.
    pub internals: Result<Internals, String>,
}

pub(crate) struct Internals {
    pub layout: Layout,
    pub code_type: usize,
    pub cell_type: usize,
    /// The machine code of `_PyEval_EvalFrameDefault`.
    pub evaluator: Range<usize>,
    this_thread: extern "C" fn() -> usize,
}

static FOUND: OnceBox<Option<Interpreter>> = OnceBox::new();

/// The interpreter that was loaded when the process first used a GPU.
#[inline]
pub(crate) fn get() -> Option<&'static Interpreter> {
    FOUND.get_or_init(|| Interpreter::find().into()).as_ref()
}

/// For the start of `dlclose`, since every hook calls the interpreter once it has been found.
pub(crate) fn keep_loaded() {
    if FOUND.get().is_some_and(Option::is_some) {
        // SAFETY: the name is a C string. glibc never unloads a library in which the shim has
        // found a symbol, and `dlclose` is about to take the same lock and clear the same error.
        std::hint::black_box(unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"Py_GetVersion".as_ptr()) });
    }
}

impl Interpreter {
    #[cold]
    fn find() -> Option<Self> {
        let get_version = symbol(c"Py_GetVersion")?;
        let is_finalizing = symbol(c"Py_IsFinalizing").or_else(|| symbol(c"_Py_IsFinalizing"));
        // SAFETY: these are the functions' signatures in every version, and neither needs the GIL.
        let (banner, is_finalizing) = unsafe {
            let get_version = transmute::<usize, extern "C" fn() -> *const c_char>(get_version);
            let is_finalizing =
                is_finalizing.map(|address| transmute::<usize, extern "C" fn() -> c_int>(address));
            (CStr::from_ptr(get_version()).to_string_lossy(), is_finalizing)
        };
        let version = banner.split(' ').next().unwrap_or_default().to_owned();
        let internals = match layout::of_version(&version) {
            _ if banner.contains("free-threading") => {
                Err(format!("Python {version} is a free-threaded build"))
            }
            None => Err(format!("memtrace knows Python {}, not {version}", layout::SUPPORTED)),
            Some(layout) => Internals::find(layout)
                .filter(|_| is_finalizing.is_some())
                .ok_or_else(|| format!("Python {version} is not a standard build of CPython")),
        };
        Some(Self { version, is_finalizing, internals })
    }

    #[inline]
    pub(crate) fn is_finalizing(&self) -> bool {
        self.is_finalizing.is_some_and(|is_finalizing| is_finalizing() != 0)
    }

    /// The calling thread's state and innermost frame. There are none once the interpreter is
    /// finalising, since it then frees the states of threads that are still running.
    #[inline]
    pub(crate) fn thread(&self) -> Option<(&Internals, Object, Object)> {
        let internals = self.internals.as_ref().ok().filter(|_| !self.is_finalizing())?;
        // SAFETY: this is the thread's own state, and `find` has checked the layout.
        let thread = unsafe { Object::new((internals.this_thread)()) }?;
        let first = thread.follow(internals.layout.thread_frame)?;
        // Finalisation may have begun meanwhile. It leaves the frames themselves alone.
        if self.is_finalizing() {
            return None;
        }
        let frame = internals.layout.cframe_frame.map_or(Some(first), |at| first.follow(at))?;
        Some((internals, thread, frame))
    }
}

impl Internals {
    fn find(layout: Layout) -> Option<Self> {
        let code_type = symbol(c"PyCode_Type")?;
        // SAFETY: a static type object, which is far longer than this offset in any build.
        let size: usize = unsafe { Object::new(code_type) }?.read(common::TYPE_BASIC_SIZE);
        let this_thread = symbol(c"PyGILState_GetThisThreadState")?;
        (size == layout.code.size).then_some(Self {
            layout,
            code_type,
            cell_type: symbol(c"PyCell_Type")?,
            evaluator: definition(c"_PyEval_EvalFrameDefault")
                .map_or(0..0, |code| code.address..code.address + code.size),
            // SAFETY: it takes nothing, and returns a pointer from thread-local storage.
            this_thread: unsafe { transmute::<usize, extern "C" fn() -> usize>(this_thread) },
        })
    }

    /// Starts to count the code objects that are freed, by wrapping their type's destructor.
    ///
    /// This is our only write to the interpreter. Without it, a new function at a freed one's
    /// address would pass for the old, unless every event compared every frame's names.
    pub(crate) fn watch_code(&self) {
        let ours = free_code as extern "C-unwind" fn(usize) as usize;
        // SAFETY: an aligned field of a static type, which is writable since it has a reference
        // count. A thread that reads it meanwhile gets one destructor or the other.
        let slot =
            unsafe { AtomicUsize::from_ptr((self.code_type + common::TYPE_DEALLOC.bytes()) as _) };
        let current = slot.load(Ordering::Acquire);
        if REAL_FREE_CODE.compare_exchange(0, current, Ordering::SeqCst, Ordering::SeqCst).is_ok() {
            slot.store(ours, Ordering::SeqCst);
        }
    }
}

static REAL_FREE_CODE: AtomicUsize = AtomicUsize::new(0);
static CODE_FREED: AtomicU64 = AtomicU64::new(0);

/// While this stays the same, an address stands for the same code object.
#[inline]
pub(crate) fn code_generation() -> u64 {
    CODE_FREED.load(Ordering::Acquire)
}

extern "C-unwind" fn free_code(code: usize) {
    CODE_FREED.fetch_add(1, Ordering::Release);
    let real = REAL_FREE_CODE.load(Ordering::Acquire);
    // SAFETY: `watch_code` stored the type's own destructor before it installed this one.
    unsafe { transmute::<usize, extern "C-unwind" fn(usize)>(real)(code) }
}

/// Only in the global scope, where `keep_loaded` can reach it.
fn definition(name: &CStr) -> Option<Definition> {
    let scope = loader::Object::program(Memory::checked())?.scope();
    scope.iter().find_map(|object| object.definition(name))
}

pub(crate) fn symbol(name: &CStr) -> Option<usize> {
    Some(definition(name)?.address)
}
