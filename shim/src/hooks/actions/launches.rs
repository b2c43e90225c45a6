//! Kernel launches, and the addresses among their arguments.

use memtrace_format::{Handle, Launch, Pointers};

use super::addresses;
use super::kernel_attributes::LARGEST_ARGUMENTS;
use super::kernels::{self, Kernel, Kernels};
use super::words::{Found, History};
use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::code_objects::Parameter;
use crate::hooks::device::devices;
use crate::hooks::queries::{Api, get};

/// A launch in any of its forms.
pub(in crate::hooks) struct Launching {
    kernel: Kernel,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u64,
    /// `None` where earlier calls set them.
    arguments: Option<Arguments>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Arguments {
    pub params: Params,
    pub extra: Extra,
}

impl Launching {
    #[inline]
    pub(in crate::hooks) fn new<Size: Into<[u32; 3]>>(
        kernel: Kernel,
        grid: Size,
        block: Size,
        shared: impl Into<u64>,
    ) -> Self {
        Self {
            kernel,
            grid: grid.into(),
            block: block.into(),
            shared: shared.into(),
            arguments: None,
        }
    }

    pub(in crate::hooks) fn obsolete(kernel: Kernel, grid: [u32; 3]) -> Self {
        Self::new(kernel, grid, [0; 3], 0u32)
    }

    /// For the forms whose grid is in threads.
    pub(in crate::hooks) fn threads(
        f: Handle,
        threads: [u32; 3],
        block: [u32; 3],
        shared: u64,
    ) -> Self {
        let grid = [0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis].max(1)));
        Self::new(Kernel::Handle(f), grid, block, shared)
    }

    pub(in crate::hooks) fn configured(f: Handle, config: In<CUlaunchConfig>) -> Self {
        let c = config.get().unwrap_or_default();
        let (grid, block) =
            ([c.gridDimX, c.gridDimY, c.gridDimZ], [c.blockDimX, c.blockDimY, c.blockDimZ]);
        Self::new(Kernel::Handle(f), grid, block, c.sharedMemBytes)
    }

    pub(in crate::hooks) fn configured_stub(stub: Handle, config: In<hipLaunchConfig_t>) -> Self {
        let c = config.get().unwrap_or_default();
        Self::new(Kernel::Stub(stub), c.gridDim, c.blockDim, c.dynamicSmemBytes)
    }

    #[inline]
    pub(in crate::hooks) fn params(mut self, params: Params) -> Self {
        self.arguments.get_or_insert_default().params = params;
        self
    }

    #[inline]
    pub(in crate::hooks) fn extra(mut self, extra: Extra) -> Self {
        self.arguments.get_or_insert_default().extra = extra;
        self
    }
}

impl From<CUDA_LAUNCH_PARAMS> for (RawStream, Launching) {
    fn from(p: CUDA_LAUNCH_PARAMS) -> Self {
        let (grid, block) =
            ([p.gridDimX, p.gridDimY, p.gridDimZ], [p.blockDimX, p.blockDimY, p.blockDimZ]);
        let launch = Launching::new(Kernel::Handle(p.function), grid, block, p.sharedMemBytes);
        (p.hStream, launch.params(p.kernelParams))
    }
}

impl From<hipLaunchParams> for (RawStream, Launching) {
    fn from(p: hipLaunchParams) -> Self {
        (
            p.stream,
            Launching::new(Kernel::Stub(p.func), p.gridDim, p.blockDim, p.sharedMem).params(p.args),
        )
    }
}

/// A run of 8-byte words among a kernel's arguments.
#[derive(Clone, Copy)]
struct Words {
    first: In<u64>,
    count: usize,
}

impl Words {
    /// # Safety
    /// The caller of the API has put those bytes there.
    unsafe fn within(start: In<u8>, bytes: std::ops::Range<usize>) -> Self {
        // SAFETY: by this function's contract.
        Self { first: unsafe { start.offset(bytes.start) }, count: bytes.len() / 8 }
    }

    fn each(self) -> impl Iterator<Item = u64> {
        // SAFETY: by the contract of `within`.
        self.first.each(unsafe { Count::new(self.count) })
    }
}

impl Arguments {
    /// Adds the words that may be pointers, each once. False if the arguments cannot be read.
    pub(super) fn scan(self, api: Api, layout: Option<&[Parameter]>, found: &mut Pointers) -> bool {
        let is_readable = self.each_run(api, layout, |words, _| {
            found.extend(words.each().filter_map(addresses::pointer))
        });
        found.sort_unstable();
        found.dedup();
        is_readable
    }

    /// Visits each run of words, with whether it is known to be a structure.
    /// False if the arguments cannot be read.
    #[inline]
    fn each_run(
        self,
        api: Api,
        layout: Option<&[Parameter]>,
        mut visit: impl FnMut(Words, bool),
    ) -> bool {
        if !self.params.is_null() {
            let Some(layout) = layout else { return false };
            // SAFETY: a launch gives a pointer for each of the kernel's parameters.
            let values = self.params.each(unsafe { Count::new(layout.len()) });
            for (value, parameter) in values.zip(layout) {
                // A pointer is aligned within the packed arguments, wherever the caller keeps it.
                let skip = parameter.offset.wrapping_neg() % 8;
                // SAFETY: the driver reads `size` bytes there.
                let words = unsafe { Words::within(value, skip as usize..parameter.size as usize) };
                visit(words, parameter.size > 8);
            }
        } else if !self.extra.is_null() {
            let (buffer, stated) = self.buffer(api);
            let used =
                layout.map(|layout| layout.last().map_or(0, |p| u64::from(p.offset + p.size)));
            let size =
                stated.into_iter().chain(used).min().filter(|&size| size <= LARGEST_ARGUMENTS);
            let Some(size) = size else { return false };
            // SAFETY: the driver reads at least that much of the buffer.
            visit(unsafe { Words::within(buffer, 0..size as usize) }, false);
        }
        true
    }

    /// The buffer that `extra` names, and its stated size.
    fn buffer(self, api: Api) -> (In<u8>, Option<u64>) {
        let end = if api == Api::Hip { HIP_LAUNCH_PARAM_END } else { CU_LAUNCH_PARAM_END };
        let (mut buffer, mut size) = (In::NULL, None);
        // SAFETY: keys and values alternate up to the key that ends the list, where this stops.
        let mut items = self.extra.each(unsafe { Count::new(8) });
        while let Some(key) = items.next() {
            let mut value = || items.next().unwrap_or_default();
            match key.address().0.try_into().ok() {
                Some(key) if key == end => break,
                Some(CU_LAUNCH_PARAM_BUFFER_POINTER) => buffer = value(),
                // SAFETY: this key's value points to a `size_t`.
                Some(CU_LAUNCH_PARAM_BUFFER_SIZE) => size = unsafe { value().offset(0) }.get(),
                _ => break,
            }
        }
        (buffer, size)
    }
}

/// What a lane keeps between launches.
#[derive(Default)]
pub(super) struct Launches {
    pub kernels: Kernels,
    /// What each kernel's arguments have been, by its `number`.
    histories: Vec<History>,
    /// Kept for its capacity.
    found: Found,
    said_unreadable: bool,
}

impl Call {
    pub(in crate::hooks) fn launch(&mut self, launch: Launching) {
        let timer = self.stop_timer();
        self.log_launch(&launch, timer, None);
    }

    /// One launch on each of several devices.
    pub(in crate::hooks) fn launch_each<T>(&mut self, launches: In<T>, count: Count<u32>)
    where
        T: Copy + Into<(RawStream, Launching)>,
    {
        for (stream, launch) in launches.each(count).map(Into::into) {
            self.stream = self.normalise(stream);
            let dev = get(|dev| self.api.stream_device(self.stream, dev));
            self.log_launch(&launch, 0, dev);
        }
    }

    fn log_launch(&mut self, launch: &Launching, timer: u32, dev: Option<u32>) {
        self.claim();
        if !logs_work() {
            return self.count_op(self.stream);
        }
        self.record(|call, lane, place| {
            let dev =
                dev.inspect(|&dev| devices::describe(call.api, dev, lane)).unwrap_or(place.dev);
            let stack = lane.stack();
            lane.with_slot(|state: &mut Launches, lane| {
                let kernel = state.kernels.get(call.api, launch.kernel, dev, call.stream, lane);
                if state.histories.len() <= kernel.number {
                    state.histories.resize_with(kernel.number + 1, History::default);
                }
                let (history, found) = (&mut state.histories[kernel.number], &mut state.found);
                history.prefetch();
                found.clear();
                let mut read = |words: Words, is_structure| {
                    history.read(words.each(), words.count, is_structure, found);
                };
                let scan = |a: Arguments| a.each_run(call.api, kernel.layout.as_deref(), &mut read);
                let blind = !launch.arguments.is_some_and(scan);
                let unchanged = found.finish();
                if blind && !std::mem::replace(&mut state.said_unreadable, true) {
                    kernels::note_unreadable(call.api, lane);
                }
                let record = Launch {
                    t: call.start,
                    dur: call.dur,
                    stack,
                    dev,
                    stream: call.stream,
                    kernel: kernel.id,
                    grid: launch.grid,
                    block: launch.block,
                    shared: launch.shared.try_into().unwrap_or(u32::MAX),
                    ptrs: std::mem::take(&mut found.ptrs),
                    unchanged,
                    doubtful: std::mem::take(&mut found.doubtful),
                    blind,
                    captured: call.captures(call.stream),
                    timer,
                };
                lane.write(&record);
                (found.ptrs, found.doubtful) = (record.ptrs, record.doubtful);
            });
            call.read_memory_if_due(place, lane);
        });
    }
}
