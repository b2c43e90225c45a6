//! What a kernel is called, and where its arguments lie. Each lane asks once for each kernel.

use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::{Handle, KernelId, Stream};
use rustc_hash::FxHashMap;

use super::driver_kernels;
use super::kernel_attributes::{Described, with_attributes};
use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::code_objects::{self, Layout};
use crate::hooks::queries::{Api, get};
use crate::lane::Lane;
use crate::loader;
use crate::log::ids;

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
    /// Counts the ids of this lane, from 0.
    pub number: usize,
    pub layout: Option<Layout>,
}

/// A lane's own, since it may use only the ids that it has defined.
#[derive(Default)]
pub(super) struct Kernels {
    unloads: u64,
    known: FxHashMap<Handle, Known>,
    /// Outlasts an unload, so that a job that unloads every step does not define all again.
    ids: FxHashMap<Identity, (KernelId, usize)>,
}

/// All that a `kernel` record says.
type Identity = (String, [Option<u32>; 4]);

impl Kernels {
    #[inline]
    pub(super) fn get(
        &mut self,
        api: Api,
        kernel: Kernel,
        dev: u32,
        stream: Stream,
        lane: &mut Lane,
    ) -> &Known {
        let unloads = UNLOADS.load(Ordering::Acquire) + loader::unloads();
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.known.clear();
        }
        let (Kernel::Handle(key) | Kernel::Stub(key) | Kernel::Either(key)) = kernel;
        self.known
            .entry(key)
            .or_insert_with(|| define(api, kernel, dev, stream, &mut self.ids, lane))
    }
}

#[cold]
fn define(
    api: Api,
    kernel: Kernel,
    dev: u32,
    stream: Stream,
    defined: &mut FxHashMap<Identity, (KernelId, usize)>,
    lane: &mut Lane,
) -> Known {
    let (mut record, layout) = match (api, kernel) {
        (Api::Cuda, Kernel::Handle(handle)) => driver_kernels::describe(handle, dev),
        (Api::Cuda, _) => Default::default(),
        (Api::Hip, _) => ask_hip(kernel, stream),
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
    let next = defined.len();
    let (id, number) = *defined.entry((record.name.clone(), attributes)).or_insert_with(|| {
        record.id = ids::kernel();
        lane.write(&record);
        (record.id, next)
    });
    Known { id, number, layout }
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

fn ask_hip(kernel: Kernel, stream: Stream) -> Described {
    let api = Api::Hip;
    let (Kernel::Handle(key) | Kernel::Stub(key) | Kernel::Either(key)) = kernel;
    let (name, layout) = code_objects::describe(key).unwrap_or_else(|| {
        let name = match kernel {
            Kernel::Handle(function) => Api::hip_function_name(function),
            Kernel::Stub(stub) => Api::hip_stub_name(stub, stream),
            Kernel::Either(_) => None,
        };
        (name.unwrap_or_default().to_string_lossy(), None)
    });
    // HIP gives attributes for the current device. If the kernel runs on another, it crashes on a
    // function, and loads a stub's code on a device that may never have needed it.
    let runs_here =
        get(|dev| api.current_device(dev)).is_some_and(|d| !api.is_elsewhere(stream, d));
    let record = match kernel {
        Kernel::Handle(f) if runs_here => with_attributes(name, |which| {
            get(|n| api.function_attribute(n, which, f)).map(|n| not_negative(n.into()))
        }),
        Kernel::Stub(stub) if runs_here => {
            let all = get(|all| api.stub_attributes(all, stub));
            with_attributes(name, |which| {
                Some(not_negative(match which {
                    CU_FUNC_ATTRIBUTE_NUM_REGS => all?.numRegs.into(),
                    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => all?.sharedSizeBytes,
                    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => all?.localSizeBytes,
                    _ => all?.constSizeBytes,
                }))
            })
        }
        _ => with_attributes(name, |_| None),
    };
    (record, layout)
}

/// From 6.3, HIP gives -1 bytes for a kernel that has no constants.
fn not_negative(attribute: u64) -> u32 {
    (attribute as i32).max(0) as u32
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
