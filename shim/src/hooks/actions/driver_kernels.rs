//! Asks the CUDA driver about a kernel, with as few calls that fail as it allows: under
//! `CUDA_LOG_FILE` it reports each as an error of the program's.
//!
//! A launch takes a `CUfunction` or a `CUkernel`, and each refuses the other's queries. Only the
//! call that gave a handle tells which it is.

use std::sync::Mutex;

use memtrace_format::Handle;
use rustc_hash::FxHashMap;

use super::kernel_attributes::{Described, LARGEST_ARGUMENTS, with_attributes};
use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::code_objects::{Layout, Parameter};
use crate::hooks::queries::{Answer, Api, get};
use crate::sync::{PerProcess, lock};

const DRIVER: Api = Api::Cuda;

/// The library of each `CUkernel` that the program has been given.
static LIBRARIES: PerProcess<Mutex<FxHashMap<Handle, Handle>>> = PerProcess::new();

#[derive(Clone, Copy)]
enum Typed {
    Function(Handle),
    Kernel(Handle),
}

pub(super) fn describe(handle: Handle, dev: u32) -> Described {
    let (function, kernel) = (Typed::Function(handle), Typed::Kernel(handle));
    let [likely, other] = match lock(&LIBRARIES).contains_key(&handle) {
        true => [kernel, function],
        false => [function, kernel],
    };
    // A runtime may have had the handle in a way that is not hooked.
    let named = [likely, other].into_iter().find_map(|typed| Some((typed, typed.name()?)));
    let (typed, name) = named.unwrap_or((likely, String::new()));
    let layout = typed.layout(&name);
    (with_attributes(name, |which| typed.attribute(which, dev)), layout)
}

impl Typed {
    fn name(self) -> Option<String> {
        let name = get(|name| match self {
            Self::Function(handle) => DRIVER.function_name(name, handle),
            Self::Kernel(handle) => DRIVER.kernel_name(name, handle),
        });
        name.map(Text::to_string_lossy)
    }

    fn attribute(self, which: u32, dev: u32) -> Option<u32> {
        get(|value| match self {
            Self::Function(handle) => DRIVER.function_attribute(value, which, handle),
            Self::Kernel(handle) => DRIVER.kernel_attribute(value, which, handle, dev),
        })
    }

    fn count(self, count: &mut u64) -> Answer {
        match self {
            Self::Function(handle) => DRIVER.function_parameter_count(handle, count),
            Self::Kernel(handle) => DRIVER.kernel_parameter_count(handle, count),
        }
    }

    fn parameter(self, index: u64) -> Option<Parameter> {
        let (offset, size) = get(|(offset, size): &mut (u64, u64)| match self {
            Self::Function(handle) => DRIVER.function_parameter(handle, index, offset, size),
            Self::Kernel(handle) => DRIVER.kernel_parameter(handle, index, offset, size),
        })?;
        let fits = size > 0 && offset.saturating_add(size) <= LARGEST_ARGUMENTS;
        fits.then_some(Parameter { offset: offset as u32, size: size as u32 })
    }

    fn layout(self, name: &str) -> Option<Layout> {
        let mut count = 0;
        match self.count(&mut count) {
            Ok(()) => (0..count).map(|index| self.parameter(index)).collect(),
            Err(CUDA_ERROR_NOT_FOUND) => self.layout_without_count(name),
            Err(_) => None,
        }
    }

    /// Before CUDA 13.2, only asking for one too many tells how many parameters there are.
    fn layout_without_count(self, name: &str) -> Option<Layout> {
        let layout: Layout = (0..LARGEST_ARGUMENTS).map_while(|i| self.parameter(i)).collect();
        // The answer is alike for no parameters and for no knowledge. A C++ name tells them apart.
        let takes_void = name.starts_with("_Z")
            && name.strip_suffix('v').is_some_and(|rest| !rest.ends_with(['P', 'K']));
        (!layout.is_empty() || takes_void).then_some(layout)
    }
}

impl Call {
    /// `count` must be how many the driver has written.
    pub(in crate::hooks) fn get_kernels(
        &mut self,
        kernels: In<Handle>,
        count: Count<u32>,
        library: Handle,
    ) {
        if logs_work() {
            lock(&LIBRARIES).extend(kernels.each(count).map(|kernel| (kernel, library)));
        }
    }

    /// The driver fills no more of the `room` than the library has kernels.
    pub(in crate::hooks) fn list_kernels(
        &mut self,
        kernels: In<Handle>,
        room: Count<u32>,
        library: Handle,
    ) {
        let count = get(|count| DRIVER.kernel_count(count, library)).unwrap_or(0);
        self.get_kernels(kernels, room.at_most(count), library);
    }

    pub(in crate::hooks) fn unload_library(&mut self, library: Handle) {
        lock(&LIBRARIES).retain(|_, owner| *owner != library);
    }
}
