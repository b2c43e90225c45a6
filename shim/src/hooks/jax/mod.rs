//! JAX: its allocator's blocks, and the executions for which its own threads allocate.
//!
//! The plug-in exports only its table of functions, but its file keeps the other symbols. Each slot
//! is found by the function that it holds, since their numbers change between versions.

use std::cell::Cell;
use std::mem::transmute;

use once_cell::race::OnceBox;

use super::pools::bfc::{self, Attributes, Pointer};
use super::pools::{Execution, Pool};
use crate::host::guarded;
use crate::loader::{Memory, Object};
use crate::resolve::interpose;

const JAX: Pool = Pool::new(2, "jax", "JAX");

const WORD: usize = size_of::<usize>();
const MOST_VIRTUAL_FUNCTIONS: usize = 32;
const MOST_API_FUNCTIONS: usize = 512;

const SYMBOLS: [&str; 9] = [
    "_ZTVN3tsl12BFCAllocatorE",
    "_ZN3tsl12BFCAllocator11AllocateRawEmm",
    "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE",
    "_ZN3tsl12BFCAllocator13DeallocateRawEPv",
    "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv",
    "_ZN4pjrt29PJRT_LoadedExecutable_ExecuteEP34PJRT_LoadedExecutable_Execute_Args",
    "_ZN4pjrt35PJRT_LoadedExecutable_GetExecutableEP40PJRT_LoadedExecutable_GetExecutable_Args",
    "_ZN4pjrt20PJRT_Executable_NameEP25PJRT_Executable_Name_Args",
    "_ZN4pjrt23PJRT_Executable_DestroyEP28PJRT_Executable_Destroy_Args",
];

/// The arguments of a function of the PJRT API start with their size and a list of extensions.
#[repr(C)]
struct Arguments<T> {
    size: usize,
    extensions: usize,
    own: T,
}

/// Returns an error, or null.
type Api<T> = extern "C-unwind" fn(&mut Arguments<T>) -> usize;

/// The functions of `SYMBOLS`, in its order.
#[repr(C)]
struct Real {
    allocate: extern "C-unwind" fn(Pointer, u64, u64) -> Pointer,
    allocate_with: extern "C-unwind" fn(Pointer, u64, u64, Attributes) -> Pointer,
    free: extern "C-unwind" fn(Pointer, Pointer),
    size: extern "C-unwind" fn(Pointer, Pointer) -> u64,
    execute: extern "C-unwind" fn(*const Arguments<usize>) -> usize,
    executable: Api<[usize; 2]>,
    name: Api<[usize; 3]>,
    destroy: Api<[usize; 1]>,
}

static REAL: OnceBox<Real> = OnceBox::new();

thread_local! {
    /// One form of `AllocateRaw` may call the other.
    static IS_ALLOCATING: Cell<bool> = const { Cell::new(false) };
}

interpose!("GetPjrtApi"() -> usize = |real| {
    // SAFETY: it takes no argument.
    let table = unsafe { real() };
    guarded(|| {
        let plugin = Object::at(Memory::checked(), real as usize);
        let plugin = plugin.filter(|it| it.has_file_name_prefix("xla_cuda_plugin") && REAL.get().is_none());
        plugin.into_iter().for_each(|plugin| JAX.announce(install(&plugin, table)));
    });
    table
});

/// Changes nothing unless every function is where it should be.
fn install(plugin: &Object, table: usize) -> Result<(), &'static str> {
    const UNKNOWN: &str = "this build of its CUDA plug-in is stripped, or has another allocator";
    let [vtable, functions @ ..] = plugin.local_symbols(SYMBOLS).ok_or(UNKNOWN)?;
    let slot = |index: usize| {
        let (start, count) =
            if index < 4 { (vtable, MOST_VIRTUAL_FUNCTIONS) } else { (table, MOST_API_FUNCTIONS) };
        let mut words = Memory::checked().items::<usize>(start).take(count);
        Some(start + WORD * words.position(|word| word == functions[index])?)
    };
    let slots: Vec<_> = (0..functions.len()).map(slot).collect::<Option<_>>().ok_or(UNKNOWN)?;
    // SAFETY: each is a function whose mangled name has this signature, and is in its table.
    REAL.set(unsafe { transmute::<[usize; 8], Real>(functions) }.into()).map_err(|_| UNKNOWN)?;
    // Frees come first, so that no block is logged whose free would not be.
    let ours =
        [(2, free as *const ()), (0, allocate as _), (1, allocate_with as _), (4, execute as _)];
    // SAFETY: JAX never unloads a plug-in, has yet to use this one, and ours do all that its own do.
    let stored = ours
        .into_iter()
        .try_for_each(|(index, it)| unsafe { plugin.store(slots[index], it as usize) });
    stored.ok_or("its plug-in's tables cannot be written")
}

extern "C-unwind" fn allocate(allocator: Pointer, alignment: u64, bytes: u64) -> Pointer {
    watch(allocator, bytes, None, |real| (real.allocate)(allocator, alignment, bytes))
}

extern "C-unwind" fn allocate_with(
    allocator: Pointer,
    alignment: u64,
    bytes: u64,
    how: Attributes,
) -> Pointer {
    watch(allocator, bytes, Some(how), |real| {
        (real.allocate_with)(allocator, alignment, bytes, how)
    })
}

fn watch(
    allocator: Pointer,
    bytes: u64,
    how: Option<Attributes>,
    call: impl FnOnce(&Real) -> Pointer,
) -> Pointer {
    let Some(real) = REAL.get() else { return 0 };
    let is_nested = IS_ALLOCATING.replace(true);
    let ptr = call(real);
    IS_ALLOCATING.set(is_nested);
    match ptr {
        _ if is_nested => {}
        0 => bfc::refused(JAX, allocator, bytes, how),
        _ => bfc::allocated(JAX, allocator, ptr, bytes, || (real.size)(allocator, ptr)),
    }
    ptr
}

extern "C-unwind" fn free(allocator: Pointer, ptr: Pointer) {
    bfc::freed(JAX, allocator, ptr);
    REAL.get().inspect(|real| (real.free)(allocator, ptr));
}

extern "C-unwind" fn execute(arguments: *const Arguments<usize>) -> usize {
    let Some(real) = REAL.get() else { return 0 };
    // SAFETY: those of `Execute` start with the loaded executable.
    let name = || name_of(unsafe { (*arguments).own }, real).unwrap_or_else(|| "execute".into());
    let _execution = Execution::begin(name);
    (real.execute)(arguments)
}

/// Such as `jit_step`.
fn name_of(loaded: usize, real: &Real) -> Option<String> {
    fn call<T>(function: Api<T>, own: T) -> Option<T> {
        let mut arguments = Arguments { size: size_of::<Arguments<T>>(), extensions: 0, own };
        (function(&mut arguments) == 0).then_some(arguments.own)
    }
    let [_, executable] = call(real.executable, [loaded, 0])?;
    let name = call(real.name, [executable, 0, 0]).map(|[_, start, length]| {
        // SAFETY: the text lasts as long as the executable.
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start as *const u8, length) })
            .into_owned()
    });
    call(real.destroy, [executable]);
    name
}
