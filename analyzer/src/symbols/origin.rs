//! Whose code a frame is, by its path and its name.

use super::frame::{Frame, Language, Origin, file_name};
use super::rules::FrameRules;
use super::symbolizer::Options;

/// What a binary is to a GPU program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The shim, or the machinery of the Python interpreter. Its frames are dropped.
    Plumbing,
    /// The C and C++ runtimes.
    System,
    /// The driver and the runtime, which allocate for whoever calls them.
    Api,
    Framework(&'static str),
    /// A library that takes GPU memory for its own use.
    Compute(&'static str),
    Communication(&'static str),
    Other,
}

const SYSTEM: &[&str] =
    &["c", "m", "dl", "rt", "pthread", "stdc++", "c++", "c++abi", "gcc_s", "gomp", "omp", "iomp5"];
const API: &[&str] = &["cuda", "cudart", "amdhip64", "hsa", "nvToolsExt", "roctx64", "cupti"];
#[rustfmt::skip]
const COMPUTE: &[&str] = &[
    "cublas", "cudnn", "cufft", "cusparse", "cusolver", "curand", "cutensor", "cufile", "cudss",
    "npp", "nvjpeg", "nvinfer", "nvrtc", "nvcuvid", "rocblas", "hipblas", "MIOpen", "rocfft",
    "hipfft", "rocsparse", "hipsparse", "rocsolver", "hipsolver", "rocrand", "hiprand", "magma",
];
const COMMUNICATION: &[&str] =
    &["nccl", "rccl", "nvshmem", "rocshmem", "mpi", "ucp", "uct", "ucm", "ucc", "fabric"];

/// Python packages that stand between a program and the GPU, besides the frameworks.
#[rustfmt::skip]
const GPU_PACKAGES: &[&str] = &[
    "triton", "cuda", "nvidia", "numba", "numba_cuda", "pycuda", "tinygrad", "rmm", "hip",
    "numpy", "memtrace",
];

/// Starts of the names of library code that is compiled or linked into a program.
#[rustfmt::skip]
const LIBRARY_FUNCTIONS: &[&str] = &[
    "std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "rocprim::", "hipcub::", "rmm::", "pybind11::", "cudarc::", "cust::", "cudart::", "__cudart",
    "libcudart_static_", "__cuda", "__hip", "__device_stub__", "__wrapper__device_stub_", "__libc_",
    "__pthread_", "pthread_once", "__rust_",
];

/// The same for Rust's standard library. A bare `core::` is a common namespace in C++.
#[rustfmt::skip]
const RUST_FUNCTIONS: &[&str] = &[
    "core::ops::", "core::ptr::", "core::iter::", "core::result::", "core::option::",
    "alloc::vec::", "alloc::sync::",
];

/// Starts of the names of the API's calls, where the runtime is linked in statically. A bare `cuda`
/// would take a program's own `cudaWork` too.
#[rustfmt::skip]
const API_FUNCTIONS: &[&str] = &[
    "Malloc", "Free", "Memcpy", "Memset", "MemPool", "MemPrefetch", "MemGetInfo", "HostAlloc",
    "HostMalloc", "HostFree", "HostRegister", "HostUnregister", "Launch", "ModuleLaunch", "Graph",
    "Stream", "Event", "Device", "SetDevice", "Ipc", "Library",
];

/// Parts of the paths of library code that is compiled into a program.
#[rustfmt::skip]
const LIBRARY_SOURCES: &[&str] = &[
    "/include/c++/", "/include/thrust/", "/include/cub/", "/include/cccl/", "/include/hip/",
    "/include/crt/", "/cuda_runtime.h", ".cudafe1.stub.c", "/rustc/", "/rustlib/",
];

const GENERATED_PYTHON: &[&str] = &["<frozen ", "/.triton/", "/__triton_launcher."];

impl Role {
    pub fn among(frameworks: &[&dyn FrameRules], module: &str) -> Self {
        let owner = frameworks.iter().find(|it| it.owns_binary(stem(module)));
        owner.map_or_else(|| Self::of(module), |it| Self::Framework(it.name()))
    }

    pub fn of(module: &str) -> Self {
        let (name, stem) = (file_name(module), stem(module));
        let family =
            |names: &[&'static str]| names.iter().copied().find(|&name| stem.starts_with(name));
        let is_interpreter = is_python(name) || is_python(stem) || module.contains("/lib-dynload/");
        if is_interpreter || matches!(stem, "memtrace" | "ffi") {
            Self::Plumbing
        } else if SYSTEM.contains(&stem) || name.starts_with("ld-") {
            Self::System
        } else if API.contains(&stem) {
            Self::Api
        } else if let Some(library) = family(COMPUTE) {
            Self::Compute(library)
        } else if let Some(library) = family(COMMUNICATION) {
            Self::Communication(library)
        } else {
            Self::Other
        }
    }
}

/// `libcudart-9335f6a2.so.12` is `cudart`.
fn stem(module: &str) -> &str {
    let name = file_name(module).strip_prefix("lib");
    name.and_then(|name| name.split(['.', '-']).next()).unwrap_or_default()
}

fn has_binary(framework: &dyn FrameRules, frame: &Frame) -> bool {
    frame.module.as_deref().is_some_and(|module| framework.owns_binary(stem(module)))
}

/// `python`, `python3` or `python3.13t`.
fn is_python(name: &str) -> bool {
    let is_version = |rest: &str| rest.is_empty() || rest.starts_with(['2', '3']);
    name.strip_prefix("python").is_some_and(is_version)
}

/// The installed package that a frame's code is in.
pub(crate) fn package(frame: &Frame) -> Option<&str> {
    frame.within_packages()?.split(['/', '\\']).next()
}

impl Frame {
    /// Sets `origin` from the other fields.
    pub(super) fn classified(self, options: &Options) -> Self {
        let is_library = match self.language {
            Language::Python => is_python_library(&self),
            Language::Native => is_native_library(&self),
        };
        let in_framework = package(&self).is_some_and(|package| GPU_PACKAGES.contains(&package))
            || options.frameworks.iter().any(|it| it.owns(&self) || has_binary(*it, &self));
        let origin = if is_library || in_framework || is_skipped(&self, &options.skip_prefixes) {
            Origin::Library
        } else if package(&self).is_some() || is_native_package(&self) {
            Origin::Package
        } else {
            Origin::User
        };
        Self { origin, ..self }
    }
}

fn is_skipped(frame: &Frame, prefixes: &[String]) -> bool {
    let paths = [&frame.file, &frame.module].into_iter().flatten().map(|path| &**path);
    let tails = paths.flat_map(|path| {
        let starts = path.match_indices('/').map(|(at, _)| at + 1);
        std::iter::once(0).chain(starts).map(|start| &path[start..])
    });
    let is_skipped = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    !prefixes.is_empty() && tails.chain(frame.function.as_deref()).any(is_skipped)
}

fn is_python_library(frame: &Frame) -> bool {
    let file = frame.file.as_deref().unwrap_or_default().replace('\\', "/");
    let in_python =
        |folder| file.split_once(folder).is_some_and(|(_, rest): (_, &str)| rest.starts_with('3'));
    // A snapshot may come from Windows.
    let in_windows_python = frame.file.as_deref().is_some_and(|file| file.contains("\\Lib\\"));
    let is_standard = in_python("/lib/python") || in_python("/lib64/python") || in_windows_python;
    match frame.within_packages() {
        Some(_) => false,
        None => is_standard || GENERATED_PYTHON.iter().any(|part| file.contains(part)),
    }
}

fn is_native_library(frame: &Frame) -> bool {
    let Some(module) = &frame.module else {
        // Code in no binary was generated at run time, or is a framework's in a snapshot.
        return true;
    };
    let in_source = |file: &str| LIBRARY_SOURCES.iter().any(|part| file.contains(part));
    Role::of(module) != Role::Other
        || GENERATED_PYTHON.iter().any(|part| module.contains(part))
        || frame.file.as_deref().is_some_and(in_source)
        || frame.function.as_deref().is_some_and(is_library_function)
}

fn is_library_function(name: &str) -> bool {
    let name = name.trim_start_matches('<');
    let call = name.strip_prefix("cuda").or_else(|| name.strip_prefix("hip"));
    name == "_start"
        || name.contains("__device_stub__")
        || LIBRARY_FUNCTIONS.iter().chain(RUST_FUNCTIONS).any(|start| name.starts_with(start))
        || call.is_some_and(|call| API_FUNCTIONS.iter().any(|start| call.starts_with(start)))
        || library_of_function(name).is_some()
}

/// The library that a function such as `ncclCommInitRank` is from, wherever it was linked.
pub(super) fn library_of_function(name: &str) -> Option<Role> {
    let is_from = |library: &&str| {
        name.strip_prefix(library).is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let compute = COMPUTE.iter().copied().find(is_from).map(Role::Compute);
    compute.or_else(|| is_from(&"nccl").then_some(Role::Communication("nccl")))
}

fn is_native_package(frame: &Frame) -> bool {
    let is_installed =
        |module: &str| ["/usr/lib", "/lib/", "/lib64/"].iter().any(|at| module.starts_with(at));
    frame.module.as_deref().is_some_and(is_installed)
        || frame.file.as_deref().is_some_and(|file| file.contains("/registry/src/"))
}
