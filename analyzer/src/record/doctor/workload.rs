//! The known work. It runs in a process of its own, under the shim, and keeps its own counts.

use std::ffi::{CStr, c_void};

use cudarc::driver::result::stream::StreamKind;
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdeviceptr, CUfunction, CUstream};
use serde::{Deserialize, Serialize};

pub(super) const KERNEL: &CStr = c"memtrace_doctor";
/// Copies one word. Any driver can compile this for its own GPU.
const PTX: &CStr = c"
.version 6.0
.target sm_50
.address_size 64
.visible .entry memtrace_doctor(.param .u32 unused, .param .u64 to, .param .u64 from)
{
    .reg .b32 word;
    .reg .b64 target, source;
    ld.param.u64 target, [to];
    ld.param.u64 source, [from];
    ld.u32 word, [source];
    st.u32 [target], word;
    ret;
}
";
const MIB: usize = 1 << 20;
const ROUNDS: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(super) shim_is_loaded: bool,
    pub(super) driver_version: Option<i32>,
    pub(super) result: Result<Done, Stop>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Stop {
    NoDriver,
    NoDevice(String),
    Failed(String),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Done {
    pub device_name: String,
    pub allocations: u64,
    pub frees: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
    pub pinned_bytes: u64,
    pub copies: u64,
    /// The two pointers of each launch that was made directly or captured.
    pub arguments: Vec<[u64; 2]>,
    /// Kernels that ran, from graphs too.
    pub launches: u64,
}

pub(crate) fn run(device: u16) -> Outcome {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let shim_is_loaded = maps.contains("/libmemtrace.so");
    // SAFETY: loading NVIDIA's driver runs nothing that depends on this program.
    if !unsafe { sys::is_culib_present() } {
        return Outcome { shim_is_loaded, driver_version: None, result: Err(Stop::NoDriver) };
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    let asked = unsafe { sys::cuDriverGetVersion(&mut version) }.result();
    let driver_version = asked.ok().map(|()| version).filter(|&version| version > 0);
    Outcome { shim_is_loaded, driver_version, result: work(device) }
}

fn work(ordinal: u16) -> Result<Done, Stop> {
    let no_device =
        |error: DriverError| Stop::NoDevice(format!("the driver finds none: {:?}", error.0));
    let count = result::init().and_then(|()| result::device::get_count()).map_err(no_device)?;
    if i32::from(ordinal) >= count {
        return Err(Stop::NoDevice(format!(
            "there is no device {ordinal}: the driver sees {count}"
        )));
    }
    let mut gpu = Gpu::open(ordinal).map_err(failed("starting a context and loading a kernel"))?;
    // Odd sizes, so that rounding would show. The first block is left for the report to find.
    let input = gpu.allocate(3 * MIB + 1, false).map_err(failed("allocating"))?;
    gpu.upload(&input).map_err(failed("copying from pinned memory"))?;
    for round in 0..ROUNDS {
        let output = gpu.allocate(5 * MIB + round, round > 0).map_err(failed("allocating"))?;
        gpu.launch(&output, &input).map_err(failed("launching"))?;
        gpu.replay(&input, &output).map_err(failed("running a graph"))?;
        gpu.download(&output).map_err(failed("copying to the host"))?;
        gpu.free(output).map_err(failed("freeing"))?;
    }
    result::ctx::synchronize().map_err(failed("waiting for the device"))?;
    Ok(gpu.done)
}

fn failed(step: &str) -> impl Fn(DriverError) -> Stop {
    move |error| Stop::Failed(format!("{step} gave {:?}", error.0))
}

/// Device memory that stays live until `Gpu::free` takes it.
struct Block {
    address: CUdeviceptr,
    bytes: usize,
    pooled: bool,
}

/// A current context, with a stream and a kernel that live as long as the process.
struct Gpu {
    stream: CUstream,
    kernel: CUfunction,
    has_pools: bool,
    done: Done,
}

impl Gpu {
    fn open(ordinal: u16) -> Result<Self, DriverError> {
        let device = result::device::get(ordinal.into())?;
        let done = Done { device_name: result::device::get_name(device)?, ..Done::default() };
        // SAFETY: each handle is one that the driver has just given, and the PTX ends in a NUL.
        unsafe {
            result::ctx::set_current(result::primary_ctx::retain(device)?)?;
            let module = result::module::load_data(PTX.as_ptr().cast())?;
            let pools = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
            Ok(Self {
                kernel: result::module::get_function(module, KERNEL.into())?,
                stream: result::stream::create(StreamKind::NonBlocking)?,
                has_pools: result::device::get_attribute(device, pools).is_ok_and(|has| has != 0),
                done,
            })
        }
    }

    fn allocate(&mut self, bytes: usize, from_pool: bool) -> Result<Block, DriverError> {
        let pooled = from_pool && self.has_pools;
        // SAFETY: the stream is live, and so is the block once it is given.
        let address = unsafe {
            let address = match pooled {
                true => result::malloc_async(self.stream, bytes)?,
                false => result::malloc_sync(bytes)?,
            };
            result::memset_d8_async(address, 0, bytes, self.stream)?;
            address
        };
        self.done.allocations += 1;
        self.done.live_bytes += bytes as u64;
        self.done.peak_bytes = self.done.peak_bytes.max(self.done.live_bytes);
        Ok(Block { address, bytes, pooled })
    }

    fn free(&mut self, block: Block) -> Result<(), DriverError> {
        // SAFETY: the block is live and is taken by value, and `download` has waited for its work.
        unsafe {
            match block.pooled {
                true => result::free_async(block.address, self.stream)?,
                false => result::free_sync(block.address)?,
            }
        }
        self.done.frees += 1;
        self.done.live_bytes -= block.bytes as u64;
        Ok(())
    }

    fn upload(&mut self, to: &Block) -> Result<(), DriverError> {
        // SAFETY: both blocks have `to.bytes`, and the host's is freed only after the copy has ended.
        unsafe {
            let host = result::malloc_host(to.bytes, 0)?;
            host.write_bytes(0, to.bytes);
            sys::cuMemcpyHtoDAsync_v2(to.address, host, to.bytes, self.stream).result()?;
            result::stream::synchronize(self.stream)?;
            result::free_host(host)?;
        }
        self.done.copies += 1;
        self.done.pinned_bytes = to.bytes as u64;
        Ok(())
    }

    fn download(&mut self, from: &Block) -> Result<(), DriverError> {
        let mut host = vec![0_u8; from.bytes];
        // SAFETY: both blocks have `from.bytes`, and this copy returns only when it has ended.
        unsafe {
            result::stream::synchronize(self.stream)?;
            result::memcpy_dtoh_sync(&mut host, from.address)?;
        }
        self.done.copies += 1;
        Ok(())
    }

    fn launch(&mut self, to: &Block, from: &Block) -> Result<(), DriverError> {
        let (mut unused, mut target, mut source) = (0_u32, to.address, from.address);
        let mut arguments: [*mut c_void; 3] =
            [(&raw mut unused).cast(), (&raw mut target).cast(), (&raw mut source).cast()];
        let one = (1, 1, 1);
        // SAFETY: the arguments are the kernel's, and it touches one word of two live blocks.
        unsafe { result::launch_kernel(self.kernel, one, one, 0, self.stream, &mut arguments) }?;
        self.done.arguments.push([to.address, from.address]);
        self.done.launches += 1;
        Ok(())
    }

    /// Captures one launch, and runs the graph twice.
    fn replay(&mut self, to: &Block, from: &Block) -> Result<(), DriverError> {
        let global = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        // SAFETY: the stream is live.
        unsafe { result::stream::begin_capture(self.stream, global) }?;
        self.launch(to, from)?;
        // SAFETY: each handle is live until it is destroyed, and the blocks outlast the wait.
        unsafe {
            let graph = result::stream::end_capture(self.stream)?;
            let executable = result::graph::instantiate(graph, sys::CUgraphInstantiate_flags(0))?;
            result::graph::launch(executable, self.stream)?;
            result::graph::launch(executable, self.stream)?;
            result::stream::synchronize(self.stream)?;
            result::graph::exec_destroy(executable)?;
            result::graph::destroy(graph)?;
        }
        // `launch` counted one, although it was only captured.
        self.done.launches += 1;
        Ok(())
    }
}
