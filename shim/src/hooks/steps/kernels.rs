//! What a kernel is called, and where its arguments lie. Each lane asks once for each kernel.

use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::{Handle, KernelId};
use rustc_hash::FxHashMap;

use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::code_objects::{self, Layout, Parameter};
use crate::hooks::queries::{Answer, Api, get};
use crate::lane::Lane;
use crate::loader;
use crate::log::ids;

/// The most bytes of arguments that any kernel takes.
pub(super) const LARGEST_ARGUMENTS: u64 = 32 << 10;

static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Must come before code is unloaded: its handles are reused, and a stale layout would be misread.
pub(in crate::hooks) fn forget_kernels() {
    UNLOADS.fetch_add(1, Ordering::Release);
}

/// How a launch names its kernel.
#[derive(Clone, Copy)]
pub(in crate::hooks) enum Kernel {
    /// A `CUfunction`, a `CUkernel` or a `hipFunction_t`.
    Handle(Handle),
    /// The host function that the compiler generates.
    Stub(Handle),
    /// A HIP graph's node holds either, and HIP may crash if it is asked about the wrong one.
    Either(Handle),
}

pub(super) struct Known {
    pub id: KernelId,
    pub layout: Option<Layout>,
}

/// A lane's own, since it may use only the ids that it has defined.
#[derive(Default)]
pub(super) struct Kernels {
    unloads: u64,
    known: FxHashMap<Handle, Known>,
    /// Outlasts an unload, so that a job that unloads every step does not define all again.
    ids: FxHashMap<Identity, KernelId>,
}

/// All that a `kernel` record says.
type Identity = (String, [Option<u32>; 4]);

impl Kernels {
    #[inline]
    pub(super) fn get(&mut self, api: Api, kernel: Kernel, dev: u32, lane: &mut Lane) -> &Known {
        let unloads = UNLOADS.load(Ordering::Acquire) + loader::unloads();
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.known.clear();
        }
        let (Kernel::Handle(key) | Kernel::Stub(key) | Kernel::Either(key)) = kernel;
        self.known.entry(key).or_insert_with(|| define(api, kernel, dev, &mut self.ids, lane))
    }
}

#[cold]
fn define(
    api: Api,
    kernel: Kernel,
    dev: u32,
    defined: &mut FxHashMap<Identity, KernelId>,
    lane: &mut Lane,
) -> Known {
    let (mut record, layout) = match (api, kernel) {
        (Api::Cuda, Kernel::Handle(handle)) => ask_driver(handle, dev),
        (Api::Cuda, _) => Default::default(),
        (Api::Hip, _) => ask_hip(kernel),
    };
    if record.name.is_empty() {
        let why = match api {
            Api::Cuda => "the driver gave none for some kernels (it does from version 12.3)",
            Api::Hip => "HIP gave none for some kernels",
        };
        lane.note("kernel names", why);
    }
    let attributes =
        [record.registers, record.static_shared, record.local_bytes, record.constant_bytes];
    let id = *defined.entry((record.name.clone(), attributes)).or_insert_with(|| {
        record.id = ids::kernel();
        lane.write(&record);
        record.id
    });
    Known { id, layout }
}

/// For a launch whose arguments could not be read.
#[cold]
pub(super) fn note_unreadable(api: Api, lane: &mut Lane) {
    let why = match api {
        Api::Cuda => "the driver gave no layout for some kernels (it does from version 12.4)",
        Api::Hip => "the code objects of some kernels could not be read",
    };
    lane.note("kernel arguments", why);
}

type Described = (memtrace_format::Kernel, Option<Layout>);

/// A launch does not say which kind of handle it has, and each kind refuses the other's queries.
fn ask_driver(handle: Handle, dev: u32) -> Described {
    let api = Api::Cuda;
    let as_function = get(|name| api.function_name(name, handle));
    let as_kernel =
        as_function.is_none().then(|| get(|name| api.kernel_name(name, handle))).flatten();
    let name = as_function.or(as_kernel).unwrap_or_default().to_string_lossy();
    let layout = match as_kernel {
        Some(_) => layout(&name, |i, offset, size| api.kernel_parameter(handle, i, offset, size)),
        None => layout(&name, |i, offset, size| api.function_parameter(handle, i, offset, size)),
    };
    let attribute = |which| {
        let of_function =
            as_kernel.is_none().then(|| get(|n| api.function_attribute(n, which, handle)));
        of_function.flatten().or_else(|| get(|n| api.kernel_attribute(n, which, handle, dev)))
    };
    (with_attributes(name, attribute), layout)
}

fn layout(name: &str, ask: impl Fn(u64, &mut u64, &mut u64) -> Answer) -> Option<Layout> {
    let parameter = |index| {
        let (offset, size) = get(|(offset, size): &mut (u64, u64)| ask(index, offset, size))?;
        let fits = size > 0 && offset.saturating_add(size) <= LARGEST_ARGUMENTS;
        fits.then_some(Parameter { offset: offset as u32, size: size as u32 })
    };
    let layout: Layout = (0..LARGEST_ARGUMENTS).map_while(parameter).collect();
    // The driver answers alike for no parameters and for no knowledge. A C++ name tells them apart.
    let takes_void = name.starts_with("_Z")
        && name.strip_suffix('v').is_some_and(|rest| !rest.ends_with(['P', 'K']));
    (!layout.is_empty() || takes_void).then_some(layout)
}

fn ask_hip(kernel: Kernel) -> Described {
    let api = Api::Hip;
    let (Kernel::Handle(key) | Kernel::Stub(key) | Kernel::Either(key)) = kernel;
    let (name, layout) = code_objects::describe(key).unwrap_or_else(|| {
        let name = match kernel {
            Kernel::Handle(function) => Api::hip_function_name(function),
            Kernel::Stub(stub) => Api::hip_stub_name(stub),
            Kernel::Either(_) => None,
        };
        (name.unwrap_or_default().to_string_lossy(), None)
    });
    let record = match kernel {
        Kernel::Handle(f) => {
            with_attributes(name, |which| get(|n| api.function_attribute(n, which, f)))
        }
        Kernel::Either(_) => with_attributes(name, |_| None),
        Kernel::Stub(stub) => {
            let all = get(|all| api.stub_attributes(all, stub));
            with_attributes(name, |which| match which {
                CU_FUNC_ATTRIBUTE_NUM_REGS => Some(all?.numRegs),
                CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => all?.sharedSizeBytes.try_into().ok(),
                CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => all?.localSizeBytes.try_into().ok(),
                _ => all?.constSizeBytes.try_into().ok(),
            })
        }
    };
    (record, layout)
}

fn with_attributes(name: String, ask: impl Fn(u32) -> Option<u32>) -> memtrace_format::Kernel {
    memtrace_format::Kernel {
        id: KernelId::NONE,
        name,
        registers: ask(CU_FUNC_ATTRIBUTE_NUM_REGS),
        static_shared: ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        local_bytes: ask(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        constant_bytes: ask(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES),
    }
}

impl Call {
    pub(in crate::hooks) fn forget_kernels(&mut self) {
        forget_kernels();
    }

    pub(in crate::hooks) fn load_image(
        &mut self,
        module: Out<Handle>,
        image: memtrace_format::Address,
    ) {
        if let Some(module) = module.get().filter(|_| logs_work()) {
            code_objects::load_image(module, image);
        }
    }

    pub(in crate::hooks) fn load_file(&mut self, module: Out<Handle>, path: Text) {
        if let Some((module, path)) = module.get().zip(path.get()).filter(|_| logs_work()) {
            code_objects::load_file(module, path);
        }
    }

    pub(in crate::hooks) fn name_function(
        &mut self,
        function: Out<Handle>,
        module: Handle,
        name: Text,
    ) {
        if let Some((function, name)) = function.get().zip(name.get()) {
            code_objects::name(function, module, name.to_owned().into());
        }
    }

    pub(in crate::hooks) fn alias_function(&mut self, function: Out<Handle>, stub: Handle) {
        if let Some(function) = function.get() {
            code_objects::alias(function, stub);
        }
    }

    pub(in crate::hooks) fn unload(&mut self, module: Handle) {
        code_objects::unload(module);
        forget_kernels();
    }
}
