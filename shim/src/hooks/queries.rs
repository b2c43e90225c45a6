//! What the shim asks of the driver and of HIP. It never calls the CUDA runtime, where any call may
//! start a context or change the program's last error.

use std::cell::Cell;
use std::mem::transmute;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use memtrace_format::{Address, Handle, INVALID_VALUE, Stream};

use super::abi::*;
use super::hip_library;
use crate::resolve::{Function, c_name};

const DRIVER: &str = "libcuda.so";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Api {
    Cuda,
    Hip,
}

/// The status of a query that failed, was not made, or does not exist in this library.
pub(super) type Answer = Result<(), u32>;

thread_local! {
    /// Up to HIP 6, every call replaces the last error, even one that succeeds.
    static HIP_ERROR_IS_FRESH: Cell<bool> = const { Cell::new(false) };
}

/// One row a question: its parameters, then the driver's function and HIP's, or `_` for none.
macro_rules! queries {
    ($($name:ident($($arg:ident: $type:ty),*) = $cuda:tt | $hip:tt;)*) => {
        impl Api {$(
            #[inline]
            pub(super) fn $name(self, $($arg: $type),*) -> Answer {
                let address = match self {
                    Self::Cuda => function!(DRIVER, $cuda),
                    Self::Hip => function!(HIP, $hip),
                };
                let address = address.ok_or(CUDA_ERROR_NOT_FOUND)?;
                type Query = unsafe extern "C" fn($($type),*) -> u32;
                // SAFETY: the test of the headers checks the type.
                let query = unsafe { transmute::<usize, Query>(address) };
                // SAFETY: pointers are references, and handles are ones that the API has accepted.
                self.ask(|| unsafe { query($($arg),*) })
            }
        )*}
    };
}

macro_rules! function {
    ($library:ident, _) => {
        None::<usize>
    };
    (DRIVER, $name:ident) => {{
    static FUNCTION: Function = function!(@in DRIVER, 0, $name);
        FUNCTION.address()
    }};
    (HIP, $name:ident) => {{
        static FUNCTIONS: [Function; 2] = [
        function!(@in hip_library::FILE_NAME, 0, $name),
        function!(@in hip_library::FILE_NAME, 1, $name),
        ];
        FUNCTIONS.get(hip_library::current_copy()).and_then(Function::address)
    }};
    (@in $library:expr, $copy:literal, $name:ident) => {
        Function::in_library($library, $copy, c_name(concat!(stringify!($name), "\0")))
    };
}

queries! {
    version(version: &mut u32) = cuDriverGetVersion | hipRuntimeGetVersion;
    current_context(context: &mut Handle) = cuCtxGetCurrent | _;
    current_device(dev: &mut u32) = cuCtxGetDevice | hipGetDevice;
    context_device(dev: &mut u32, context: Handle) = cuCtxGetDevice_v2 | _;
    primary_state(dev: u32, flags: &mut u32, active: &mut u32) = cuDevicePrimaryCtxGetState | _;

    device_name(name: &mut [u8; 256], room: u32, dev: u32) = cuDeviceGetName | hipDeviceGetName;
    device_uuid(uuid: &mut [u8; 16], dev: u32) = cuDeviceGetUuid_v2 | hipDeviceGetUuid;
    device_pci(id: &mut [u8; 256], room: u32, dev: u32)
        = cuDeviceGetPCIBusId | hipDeviceGetPCIBusId;
    device_total(bytes: &mut u64, dev: u32) = cuDeviceTotalMem_v2 | hipDeviceTotalMem;
    device_attribute(value: &mut u32, which: u32, dev: u32)
        = cuDeviceGetAttribute | hipDeviceGetAttribute;
    device_properties(all: &mut hipDeviceProp_tR0600, dev: u32) = _ | hipGetDevicePropertiesR0600;
    device_pool(pool: &mut Handle, dev: u32) = cuDeviceGetMemPool | hipDeviceGetMemPool;

    memory_info(free: &mut u64, total: &mut u64) = cuMemGetInfo_v2 | hipMemGetInfo;
    address_range(base: &mut Address, size: &mut u64, ptr: Address)
        = cuMemGetAddressRange_v2 | hipMemGetAddressRange;
    pointer_attribute(value: &mut u32, which: u32, ptr: Address)
        = cuPointerGetAttribute | hipPointerGetAttribute;
    pointer_attributes(count: u32, which: &mut u32, place: &mut Address, ptr: Address)
        = cuPointerGetAttributes | _;
    pool_attribute(pool: Handle, which: u32, value: &mut u64)
        = cuMemPoolGetAttribute | hipMemPoolGetAttribute;
    array_descriptor(shape: &mut CUDA_ARRAY3D_DESCRIPTOR, array: Handle)
        = cuArray3DGetDescriptor_v2 | _;
    array_channels(channels: &mut hipChannelFormatDesc, array: Handle) = _ | hipGetChannelDesc;

    function_name(name: &mut Text, function: Handle) = cuFuncGetName | _;
    function_parameter_count(function: Handle, count: &mut u64) = cuFuncGetParamCount | _;
    function_parameter(function: Handle, index: u64, offset: &mut u64, size: &mut u64)
        = cuFuncGetParamInfo | _;
    function_attribute(value: &mut u32, which: u32, function: Handle)
        = cuFuncGetAttribute | hipFuncGetAttribute;
    kernel_count(count: &mut u32, library: Handle) = cuLibraryGetKernelCount | _;
    kernel_name(name: &mut Text, kernel: Handle) = cuKernelGetName | _;
    kernel_parameter_count(kernel: Handle, count: &mut u64) = cuKernelGetParamCount | _;
    kernel_parameter(kernel: Handle, index: u64, offset: &mut u64, size: &mut u64)
        = cuKernelGetParamInfo | _;
    kernel_attribute(value: &mut u32, which: u32, kernel: Handle, dev: u32)
        = cuKernelGetAttribute | _;
    stub_attributes(all: &mut hipFuncAttributes, stub: Handle) = _ | hipFuncGetAttributes;

    cuda_stream_device(stream: Stream, dev: &mut u32) = cuStreamGetDevice | _;
    is_capturing(stream: Stream, status: &mut u32) = cuStreamIsCapturing | hipStreamIsCapturing;
    capture_info(
        stream: Stream, status: &mut u32, id: &mut u64, graph: &mut Handle, nodes: &mut Nodes,
        count: &mut u64
    ) = cuStreamGetCaptureInfo_v2 | hipStreamGetCaptureInfo_v2;

    graph_nodes(graph: Handle, nodes: *mut Handle, count: &mut usize)
        = cuGraphGetNodes | hipGraphGetNodes;
    node_type(node: Handle, kind: &mut u32) = cuGraphNodeGetType | hipGraphNodeGetType;
    child_graph(node: Handle, graph: &mut Handle)
        = cuGraphChildGraphNodeGetGraph | hipGraphChildGraphNodeGetGraph;
    kernel_node_v1(node: Handle, params: &mut CUDA_KERNEL_NODE_PARAMS_v1)
        = cuGraphKernelNodeGetParams | _;
    kernel_node(node: Handle, params: &mut CUDA_KERNEL_NODE_PARAMS_v2)
        = cuGraphKernelNodeGetParams_v2 | _;
    copy_node(node: Handle, params: &mut CUDA_MEMCPY3D) = cuGraphMemcpyNodeGetParams | _;
    set_node(node: Handle, params: &mut CUDA_MEMSET_NODE_PARAMS) = cuGraphMemsetNodeGetParams | _;
    hip_kernel_node(node: Handle, params: &mut hipKernelNodeParams)
        = _ | hipGraphKernelNodeGetParams;
    hip_set_node(node: Handle, params: &mut hipMemsetParams) = _ | hipGraphMemsetNodeGetParams;

    create_event(event: &mut Handle, flags: u32) = cuEventCreate | hipEventCreateWithFlags;
    record_event(event: Handle, stream: Stream) = cuEventRecord | hipEventRecord;
    query_event(event: Handle) = cuEventQuery | _;
    elapsed(milliseconds: &mut f32, start: Handle, end: Handle)
        = cuEventElapsedTime | hipEventElapsedTime;
}

/// The value that a query puts in its one result.
#[inline]
pub(super) fn get<T: Default>(query: impl FnOnce(&mut T) -> Answer) -> Option<T> {
    let mut value = T::default();
    query(&mut value).ok().map(|()| value)
}

impl Api {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
        }
    }

    #[inline]
    fn ask(self, query: impl FnOnce() -> u32) -> Answer {
        let status = match self {
            Self::Cuda => query(),
            Self::Hip if !self.may_ask() => CUDA_ERROR_ILLEGAL_STATE,
            Self::Hip => {
                let was_clear = hip_error(function!(HIP, hipPeekAtLastError)) == Some(0);
                let status = query();
                if status != 0 {
                    // HIP 7 keeps the last call's status apart from the last error.
                    hip_error(function!(HIP, hipExtGetLastError));
                    if was_clear {
                        hip_error(function!(HIP, hipGetLastError));
                    }
                }
                status
            }
        };
        if status == 0 { Ok(()) } else { Err(status) }
    }

    pub(super) fn may_ask(self) -> bool {
        self == Self::Cuda || !HIP_ERROR_IS_FRESH.get()
    }

    /// Runs `work` after a call of the program's has failed, with its error kept for it.
    pub(super) fn keeping_error(self, work: impl FnOnce()) {
        HIP_ERROR_IS_FRESH.set(self == Self::Hip);
        work();
        HIP_ERROR_IS_FRESH.set(false);
    }

    /// HIP 6 changed some structures and numbers, but not the functions' names or symbol versions.
    pub(super) fn is_hip_5(self) -> bool {
        self.is_hip_before(6, 0)
    }

    pub(super) fn is_hip_before(self, major: u32, minor: u32) -> bool {
        let version = major * 10_000_000 + minor * 100_000;
        self == Self::Hip && (1..version).contains(&Self::hip_version())
    }

    /// 0 if HIP does not say. The last answer is kept for when it may not be asked.
    pub(super) fn hip_version() -> u32 {
        static LAST: AtomicU32 = AtomicU32::new(0);
        get(|version| Self::Hip.version(version)).inspect(|&version| LAST.store(version, Relaxed));
        LAST.load(Relaxed)
    }

    /// HIP has had `hipStreamGetDevice` only since 5.6, so it is asked in the older way.
    pub(super) fn stream_device(self, stream: Stream, dev: &mut u32) -> Answer {
        if self == Self::Cuda {
            return self.cuda_stream_device(stream, dev);
        }
        type Query = unsafe extern "C" fn(Stream) -> i32;
        let address = function!(HIP, hipGetStreamDeviceId).ok_or(CUDA_ERROR_NOT_FOUND)?;
        // SAFETY: that is its type, and it gives -1 for a stream that does not exist.
        let answer = unsafe { transmute::<usize, Query>(address)(stream) };
        u32::try_from(answer).map(|answer| *dev = answer).or(Err(INVALID_VALUE))
    }

    /// Whether the stream is known to be on another device than `dev`.
    pub(super) fn is_elsewhere(self, stream: Stream, dev: u32) -> bool {
        ![Stream::LEGACY, Stream::PER_THREAD].contains(&stream)
            && get(|its| self.stream_device(stream, its)).is_some_and(|its| its != dev)
    }

    /// HIP's own name for a function's handle.
    pub(super) fn hip_function_name(function: Handle) -> Option<Text> {
        type Query = unsafe extern "C" fn(Handle) -> Text;
        // SAFETY: that is its type, and a launch has accepted the handle.
        Some(unsafe { transmute::<usize, Query>(function!(HIP, hipKernelNameRef)?)(function) })
    }

    /// HIP's own name for a kernel's host stub.
    pub(super) fn hip_stub_name(stub: Handle, stream: Stream) -> Option<Text> {
        type Query = unsafe extern "C" fn(Handle, Stream) -> Text;
        // SAFETY: that is its type, and a launch has accepted the stub.
        let query = unsafe { transmute::<usize, Query>(function!(HIP, hipKernelNameRefByPtr)?) };
        // SAFETY: as above.
        Some(unsafe { query(stub, stream) })
    }
}

fn hip_error(function: Option<usize>) -> Option<u32> {
    // SAFETY: HIP's functions for the last error take nothing and return a status.
    Some(unsafe { transmute::<usize, unsafe extern "C" fn() -> u32>(function?)() })
}
