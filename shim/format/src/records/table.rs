//! Every record of the log. The commonest come first, because the fast reader tries them in order.
//!
//! A process writes through *lanes*. One thread holds a lane at a time, and within a lane time
//! never runs backwards. A lane defines each id before it uses it, and uses no other lane's but the
//! stack of an earlier `alloc_node` or `create`.

use super::cursor::Cursor;
use super::field::{Field, Sink};
use super::line::{Line, Malformed, records};
use super::values::*;

records! {
    /// A kernel launch that the API accepted. `t` is before the call, and `dur` the time in it.
    Launch = "launch" [t] {
        dur: Nanos,
        stack: StackId,
        dev: u32,
        stream: Stream,
        kernel: KernelId,
        grid: [u32; 3],
        block: [u32; 3],
        /// Dynamic shared memory, in bytes.
        shared: u32,
        /// Words among the arguments that may point into GPU memory. Some are stale.
        ptrs: Pointers,
        /// This many of them, at the end, are where they were in the kernel's last launch.
        unchanged: u32,
        /// Those of them that may be two halves of other values, in a structure's padding.
        doubtful: FewPointers,
        /// The arguments could not be read, so it may have touched anything.
        blind: bool,
        /// Added to a graph, and not run.
        captured: bool,
        /// The `gpu_time` record that will follow, if any.
        timer: u32,
    }

    /// A framework's allocator handed out a block of its pool.
    Tensor = "tensor" [t] {
        stack: StackId,
        dev: u32,
        stream: Stream,
        ptr: Address,
        size: u64,
        /// The size before rounding, where it is known.
        requested: u64,
        /// The pool's own count of reserved bytes, when it differs from the last one logged.
        reserved: Option<u64>,
        pool: PoolId,
        shape: ShapeId,
        /// The innermost module whose `forward` was running.
        layer: LayerId,
        /// Gradients were on, so autograd may keep the tensor.
        grad: bool,
    }

    TensorFree = "tensor_free" [t] {
        stack: StackId,
        dev: u32,
        ptr: Address,
        /// Python's cycle collector was running on this thread.
        gc: bool,
    }

    /// A request to the driver, which failed unless `status` is 0. `t` is after the call.
    Alloc = "alloc" [t] {
        dur: Nanos,
        stack: StackId,
        dev: u32,
        ctx: ContextId,
        kind: Memory,
        /// Only for stream-ordered allocation.
        stream: Option<Stream>,
        ptr: Address,
        size: u64,
        status: u32,
        /// Pinned or imported memory that, like `physical`, has a handle and gets addresses by
        /// `map`.
        mappable: bool,
    }

    /// A free, which failed unless `status` is 0. `t` is before the call.
    Free = "free" [t] {
        dur: Nanos,
        stack: StackId,
        dev: u32,
        /// As far as the call tells: `device` stands for all that `cuMemFree` takes.
        kind: Memory,
        /// Only for a stream-ordered free.
        stream: Option<Stream>,
        ptr: Address,
        status: u32,
        /// No call asked for it: a graph's launch freed its previous allocation, say.
        implied: bool,
    }

    /// A copy that the API accepted. A batch is one record for each of its copies.
    Memcpy = "copy" [t] {
        dur: Nanos,
        stack: StackId,
        dev: u32,
        stream: Stream,
        dir: Direction,
        /// Like `src`, 0 for an array or a HIP symbol, which has no address.
        dst: Address,
        src: Address,
        /// The bytes moved.
        size: u64,
        /// For 2D and 3D: width, rows, then row and layer pitch at `dst`, then those at `src`.
        shape: Vec<u64>,
        /// Words in a small copy to the device that may point into GPU memory.
        ptrs: Vec<Address>,
        /// The synchronous form of the call.
        blocking: bool,
        captured: bool,
        timer: u32,
    }

    Memset = "set" [t] {
        dur: Nanos,
        stack: StackId,
        dev: u32,
        stream: Stream,
        dst: Address,
        size: u64,
        /// For 2D and 3D: width, rows, then row and layer pitch.
        shape: Vec<u64>,
        captured: bool,
    }

    /// `t` is after the call for a host wait, and before it otherwise.
    Order = "order" [t] {
        dur: Nanos,
        dev: u32,
        op: Ordering,
        stream: Stream,
        event: Handle,
    }

    /// A stream, event, graph, module or pool was made. `t` is after the call.
    Create = "create" [t] {
        stack: StackId,
        dev: u32,
        kind: HandleKind,
        handle: Handle,
        /// The same code has been loaded in this context before.
        reload: bool,
    }

    /// The end of what a `create` made. `t` is before the call.
    Destroy = "destroy" [t] {
        /// Like `dev`, as in that record.
        made_by: StackId,
        dev: u32,
        kind: HandleKind,
        /// 0 for those that ended with their context, of which there may be more than one.
        handle: Handle,
        count: u64,
    }

    /// The work that the thread has submitted since its last such record, where that is not logged.
    Ops = "ops" [t] {
        count: u64,
    }

    Scope = "scope" [t] {
        stack: StackId,
        op: ScopeOp,
        source: ScopeSource,
        /// Pairs `start` with `end`. For `push` and `pop`, the NVTX domain.
        id: Handle,
        name: String,
    }

    /// The device's time for the launch, copy or graph with this `timer`. `t` is when it was read.
    GpuTime = "gpu_time" [t] {
        timer: u32,
        /// When the work began, on the log's clock.
        start: Option<Nanos>,
        dur: Nanos,
    }

    /// A launch of an executable graph. What its nodes allocate and free has records of its own.
    GraphLaunch = "graph_launch" [t] {
        dur: Nanos,
        stack: StackId,
        dev: u32,
        stream: Stream,
        exec: Handle,
        timer: u32,
    }

    /// What an executable graph does at each launch, until the next record with the same `exec`.
    Graph in Box = "graph" [t] {
        exec: Handle,
        /// One entry for each kernel node.
        kernels: Vec<KernelId>,
        /// The direction and bytes of each copy node.
        copies: Vec<(Direction, u64)>,
        sets: u32,
        /// Every address that its nodes name.
        ptrs: Vec<Address>,
        blind: bool,
        destroyed: bool,
    }

    /// A graph gained an allocation node. Each launch gives an `alloc` with this stack.
    AllocNode = "alloc_node" [t] {
        stack: StackId,
        ptr: Address,
        size: u64,
    }

    /// A stream capture began or ended.
    Capture = "capture" [t] {
        dev: u32,
        stream: Stream,
        open: bool,
    }

    /// Physical memory was mapped at an address.
    Map = "map" [t] {
        dur: Nanos,
        ptr: Address,
        size: u64,
        handle: Address,
    }

    /// Every mapping in the range ended. `t` is before the call.
    Unmap = "unmap" [t] {
        dur: Nanos,
        ptr: Address,
        size: u64,
    }

    /// A range of addresses that was reserved for mappings was given back. `t` is before the call.
    AddressFree = "address_free" [t] {
        ptr: Address,
        size: u64,
    }

    /// A physical allocation's handle gained a reference.
    Retain = "retain" [t] {
        handle: Address,
    }

    /// Memory can now be used without its address showing: by another process, or through a
    /// texture. `ptr` may be a physical handle.
    Export = "export" [t] {
        ptr: Address,
    }

    /// A context began, or ended and took its plain, managed, pinned and array memory with it.
    Context = "context" [t] {
        stack: StackId,
        dev: u32,
        ctx: ContextId,
        open: bool,
    }

    /// The state of one of the driver's stream-ordered pools, when it changed.
    DriverPool = "driver_pool" [t] {
        dev: u32,
        pool: Handle,
        reserved: Option<u64>,
        used: Option<u64>,
        release_threshold: Option<Handle>,
    }

    /// A framework's allocator gave up on a request.
    TensorOom = "tensor_oom" [t] {
        stack: StackId,
        dev: u32,
        stream: Stream,
        size: u64,
        allocated: u64,
        reserved: u64,
        pool: PoolId,
        shape: ShapeId,
        layer: LayerId,
    }

    /// A call that allocates nothing by name returned out-of-memory.
    CallOom = "call_oom" [t] {
        stack: StackId,
        dev: u32,
        call: String,
    }

    /// The driver's own figure for the whole device.
    Reading = "reading" [t] {
        dev: u32,
        free: u64,
        total: u64,
    }

    /// A device as seen from outside the traced processes.
    DeviceSample in Box = "device_sample" [t] {
        uuid: String,
        pci: String,
        used: Option<u64>,
        total: Option<u64>,
        /// The pid and bytes of each process on the device. Pids are as the source gives them.
        processes: Option<Vec<(u32, u64)>>,
        busy_percent: Option<u32>,
        memory_busy_percent: Option<u32>,
        milliwatts: Option<u32>,
        celsius: Option<u32>,
        clock_mhz: Option<u32>,
        memory_clock_mhz: Option<u32>,
    }

    HostSample = "host_sample" [t] {
        busy_percent: Option<u32>,
        used: Option<u64>,
        total: Option<u64>,
        /// Resident bytes of the traced processes together.
        resident: Option<u64>,
    }

    /// Frames, innermost first: a module and the offset of a return address in it, or Python code
    /// and a line. With no module, the place is the return address itself.
    Stack = "stack" [] {
        id: StackId,
        frames: Vec<(CodeId, Place)>,
    }

    /// The lane will define these stacks again before it next uses them.
    Retired = "retired" [] {
        stacks: Vec<StackId>,
    }

    /// A loaded binary. Offsets into it are addresses as its ELF file gives them.
    Module = "module" [] {
        id: CodeId,
        path: String,
        /// In hexadecimal.
        build_id: String,
    }

    /// A Python function.
    Code = "code" [] {
        id: CodeId,
        function: String,
        file: String,
        /// The class of `self`, in a module's `forward`.
        class: String,
    }

    /// What a tensor was made as. A view of it may look otherwise.
    Shape = "shape" [] {
        id: ShapeId,
        dtype: String,
        dims: Vec<u64>,
    }

    /// One module of a model, as called by one other.
    Layer = "layer" [] {
        id: LayerId,
        parent: LayerId,
        class: String,
        /// The way to it from its parent, such as `layers.3`. Empty if it is no member of that.
        name: String,
        /// The same in each record of one object. 0 stands for any object of the class.
        instance: Handle,
        /// Where its own parameters and buffers were at the time `seen`. Any may be a misreading.
        weights: Vec<Address>,
        seen: Nanos,
    }

    /// The calls at a return address, innermost first. `memtrace-analyze symbolize` adds these.
    Symbol in Box = "symbol" [] {
        /// The `path` and `build_id` of a `module` record.
        module: String,
        build_id: String,
        offset: Place,
        /// A name, a file and a line for each call. Empty or 0 where it is not known.
        functions: Vec<String>,
        files: Vec<String>,
        lines: Vec<u32>,
    }

    Kernel = "kernel" [] {
        id: KernelId,
        /// As the driver gives it, so mangled. Empty if it gives none.
        name: String,
        registers: Option<u32>,
        static_shared: Option<u32>,
        local_bytes: Option<u32>,
        constant_bytes: Option<u32>,
    }

    Device in Box = "device" [] {
        dev: u32,
        /// `cuda` or `hip`.
        api: String,
        name: String,
        uuid: String,
        pci: String,
        total: Option<u64>,
        /// Limits for occupancy, by the names in `docs/log-format.md`.
        limits: Vec<(String, u64)>,
    }

    /// A framework's pool, on every device that its tensors name. The default one needs no record.
    Pool = "pool" [] {
        id: PoolId,
        framework: String,
        /// Where its tensors count, if the memory beneath them does not tell.
        kind: Option<Memory>,
    }

    /// Something learnt about the process, such as the Python or driver version.
    Fact = "fact" [] {
        key: String,
        value: String,
    }

    /// Python's references were walked. The `held` records that follow are what was found.
    Census = "census" [t] {
        dur: Nanos,
        occasion: Occasion,
        objects: u64,
        /// It also walked the libraries' globals and the garbage, and was not cut short.
        whole: bool,
        /// Only each nth tensor of a long row is listed.
        sampled: bool,
    }

    /// Tensors that one path leads to. A long row takes several records.
    Held = "held" [t] {
        path: String,
        /// The function whose local the path starts with, if it does.
        scope: String,
        via: Via,
        /// For each `[*]` of a container: where it is in `path`, and how many items it stands for.
        items: Vec<(u64, u64)>,
        /// The same place for each that is a `deque` with a `maxlen`, and how many items fit.
        limits: Vec<(u64, u64)>,
        /// Most are small views of their storage.
        views: bool,
        /// How many tensors each of `ptrs` stands for, if more than one.
        stride: u64,
        /// Where their storages start.
        ptrs: Vec<Address>,
        /// Those that have a graph, each with the depth of that. A bare `grad_fn` has address 0.
        graphs: Vec<(Address, u64)>,
    }

    /// Something that was not measured, and why.
    Note = "note" [] {
        what: String,
        why: String,
    }

    /// Events are missing from here on.
    Lost = "lost" [t] {
        why: String,
    }

    /// Some calls are not in the log, though recording went on.
    Missed = "missed" [] {
        why: String,
    }

    /// The Python interpreter has begun to shut down, and frees whatever it still holds.
    Teardown = "teardown" [t] {}

    /// The process is exiting or calling `exec`. Late destructors may still add records.
    End = "end" [t] {
        how: Ending,
    }

    /// The log outgrew its budget. From here to `folded`, only some blocks and scopes are left.
    Thinned = "thinned" [t] {
        /// The numbers and times of some of the stretch's records, evenly spaced, and of its last.
        clock: Vec<(u64, u64)>,
    }

    /// Blocks that differ from an earlier `alloc` or `tensor` of the thinned stretch only in time
    /// and address. `fold::Repeats` gives their records back.
    Repeat in Box = "repeat" [t] {
        /// Three numbers a block: which of those records, nanoseconds since the block before (or
        /// `t`), and the distance from the last address of that record, doubled, less 1 if
        /// negative.
        blocks: Vec<u64>,
    }

    /// In the thinned stretch: these addresses are a pool's, and have no memory.
    Vacancy = "vacancy" [t] {
        /// That of the tensors there.
        kind: Memory,
        ptr: Address,
        size: u64,
        pool: PoolId,
    }

    /// In the thinned stretch: from here on, `size` bytes of the tensor at `ptr` have memory.
    Backing = "backing" [t] {
        ptr: Address,
        size: u64,
    }

    /// The totals of the thinned stretch for a device, or for managed or pinned memory.
    FoldedAccount in Box = "folded_account" [t] {
        /// `device`, `managed` or `pinned`.
        kind: Memory,
        dev: u32,
        allocations: u64,
        frees: u64,
        tensors: u64,
        tensor_frees: u64,
        /// The framework pool's reserved bytes at `t`.
        reserved: Option<u64>,
        /// The last that a `tensor` record gave. Later ones leave it out until it changes.
        stated: Option<u64>,
        /// For each window, the least and the most bytes in tensors and blocks that are no
        /// segments.
        demand: Vec<(u64, u64)>,
        /// For each window, the most bytes that were held from the driver.
        driver: Vec<u64>,
        /// A record for a further pool of the device has only that pool's figures.
        pool: PoolId,
    }

    /// What one stack allocated in the thinned stretch, segments aside.
    FoldedStack in Box = "folded_stack" [t] {
        stack: StackId,
        /// The stack of a backward pass that was open on another thread.
        backward: StackId,
        kind: Memory,
        dev: u32,
        blocks: u64,
        bytes: u64,
        /// Time in the calls that allocated and freed them.
        dur: Nanos,
        first: Nanos,
        last: Nanos,
        /// For each window, its least live bytes and blocks. Empty if they are all 0, or if it
        /// never freed anything, since its blocks are then all still in the log.
        lows: Vec<(u64, u64)>,
        /// Its blocks in each window. Empty if they are too few to stand for a loop.
        counts: Vec<u64>,
        /// The longest life of a block that it freed, in records.
        longest: Option<u64>,
    }

    /// How often one call misused one stack's blocks in the same way in the thinned stretch. Each
    /// pair is a stack, and that of a backward pass that was open on another thread.
    FoldedMisuse in Box = "folded_misuse" [t] {
        fault: Fault,
        call: (StackId, StackId),
        count: u64,
        dev: u32,
        /// This field and those below describe the first occurrence.
        ptr: Address,
        /// The block's. 0 if there was none.
        size: u64,
        kind: Memory,
        block_dev: u32,
        made_by: (StackId, StackId),
        freed_by: (StackId, StackId),
        /// The block was a tensor that a graph's pool may have kept.
        beside_graphs: bool,
    }

    FoldedKernel in Box = "folded_kernel" [t] {
        kernel: KernelId,
        /// Of its latest launch.
        stack: StackId,
        launches: u64,
        dur: Nanos,
        gpu_dur: Option<Nanos>,
    }

    /// How often a scope closed, or a mark was set, in the thinned stretch.
    FoldedScope in Box = "folded_scope" [t] {
        stack: StackId,
        /// `push`, `start` or `mark`.
        op: ScopeOp,
        source: ScopeSource,
        /// The NVTX domain of a `push`.
        id: Handle,
        /// The first of the names that differ only in their digits.
        name: String,
        /// When the first began, and when the last ended.
        first: Nanos,
        last: Nanos,
        /// For each window.
        counts: Vec<u64>,
    }

    /// The handles of one kind that one stack has made. A *rise* is a number of live ones that is
    /// higher than any before, and lasts through some work. Places are in `Folded::progress`.
    FoldedHandles in Box = "folded_handles" [t] {
        stack: StackId,
        dev: u32,
        kind: HandleKind,
        created: u64,
        reloads: u64,
        /// How many threads in turn made them, and the latest.
        threads: u64,
        tid: u32,
        /// How many ended with their context.
        expired: u64,
        live: u64,
        /// Where `live` last changed. The fields below do not have that change yet.
        changed: u64,
        high: u64,
        rises: u64,
        last_rise: u64,
        /// The places of up to 64 rises, from the first on, a power of two apart.
        marks: Vec<u64>,
        /// The furthest that it has been below `high`: ever, and before the last rise.
        dip: u64,
        fall: u64,
    }

    /// Ends the thinned stretch, with its totals. Every record after it is in full.
    Folded in Box = "folded" [t] {
        /// The length of each window in the `folded_*` records. The first starts at time 0.
        window: Nanos,
        launches: u64,
        blind_launches: u64,
        copies: u64,
        sets: u64,
        /// Requests that ran out of memory.
        refusals: u64,
        /// Successful frees of an address that was not live.
        unknown_frees: u64,
        /// Allocations at an address that was still live.
        missed_frees: u64,
        /// The work so far, as `handles` counts it.
        progress: u64,
        /// Of allocations and frees, the last was a free.
        after_free: bool,
    }

    /// Puts the `state` chunks of one generation in force, in place of the records that they cover.
    Fold in Box = "fold" [t] {
        generation: u32,
        /// How many `chunk` lines the state has.
        chunks: u32,
        /// For each lane, the index of its first chunk that counts, and the records to skip in it.
        resume: Vec<(u32, (u32, u32))>,
    }

    /// Starts a run of one thread's records, which lasts until the next `chunk` line.
    Chunk = "chunk" [t] {
        lane: u32,
        /// Counts this lane's chunks from 0.
        index: u32,
        tid: u32,
        /// Bytes from the start of this line to the start of the next chunk, as written. A hint.
        length: u64,
        role: Role,
        /// The generation of a `state` or `commit` chunk.
        fold: u32,
    }

    /// The first line of every file.
    Header in Box = "header" [] {
        format: String,
        version: u32,
        /// Shared by all the files of one run.
        run: String,
        host: String,
        pid: u32,
        rank: Option<u32>,
        /// Microseconds since the Unix epoch.
        start_us: u64,
        /// The kernel's boot id and the process's start in clock ticks, which tell a reused pid.
        boot_id: String,
        start_ticks: u64,
        program: String,
        cwd: String,
        /// The settings that were in force, and the few variables that `docs/log-format.md` lists.
        env: Vec<(String, String)>,
        /// Lines were buffered in the process's own memory, so a kill loses the last of them.
        buffered: bool,
        /// The name of the file beside this one that holds the last lines after a kill.
        tail: String,
        /// The file holds samples taken by `record`, and is no traced process.
        sampler: bool,
        /// Its shim writes `create` and `destroy` records.
        handles: bool,
    }
}
