//! HIP. On AMD's runtime only `hipDeviceReset` frees memory implicitly: the context calls do not.

use memtrace_format::Direction::{OnDevice, ToDevice, ToHost};
use memtrace_format::Memory::{Array, Device, Imported, Managed, Physical, Pinned, Registered};
use memtrace_format::Ordering::{DeviceSync, EventDestroy, EventRecord, EventSync};
use memtrace_format::Ordering::{StreamSync, StreamWait};
use memtrace_format::{Address, Handle};

use crate::hooks::abi::*;
use crate::hooks::steps::{ARRAY, ArrayShape, Kernel, Launching, NO_EVENT, Transfer, direction};

const DEFAULT: RawStream = RawStream::DEFAULT;

/// A variable's device address is not among the arguments.
const SYMBOL: Address = Address(0);

hooks! {
    layer Hip;

    // Lookup
    hipGetProcAddress(name: Text, function: Out<usize>, version: u32, flags: u64, status: Out<u32>) {
        after hand_out(name, function)
    }
    hipGetDriverEntryPoint | hipGetDriverEntryPoint_spt(
        name: Text, function: Out<usize>, flags: u64, status: Out<u32>
    ) { after hand_out(name, function) }

    // Devices and code
    hipDeviceReset() { before prepare_context_end(); always reset_primary(None) }
    hipModuleLoad(module: Out<Handle>, path: Text) { after load_file(module, path) }
    hipModuleLoadData | hipModuleLoadFatBinary(module: Out<Handle>, image: Address) {
        after load_image(module, image)
    }
    hipModuleLoadDataEx(
        module: Out<Handle>, image: Address, count: u32, options: In<u8>, values: In<u8>
    ) { after load_image(module, image) }
    hipModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) {
        after name_function(function, module, name)
    }
    hipGetFuncBySymbol(function: Out<Handle>, stub: Handle) { after alias_function(function, stub) }
    hipModuleUnload(module: Handle) { before unload(module) }

    // Device, managed and host memory
    hipMalloc(ptr: Out<Address>, size: u64) { always allocate(Device, ptr, size) }
    hipExtMallocWithFlags(ptr: Out<Address>, size: u64, flags: u32) {
        always allocate(Device, ptr, size)
    }
    hipMallocPitch(ptr: Out<Address>, pitch: Out<u64>, width: u64, rows: u64) {
        always allocate_pitched(ptr, pitch, width, rows)
    }
    hipMemAllocPitch(ptr: Out<Address>, pitch: Out<u64>, width: u64, rows: u64, element: u32) {
        always allocate_pitched(ptr, pitch, width, rows)
    }
    hipMalloc3D(pitched: Out<hipPitchedPtr>, extent: hipExtent) { always allocate_3d(pitched, extent) }
    hipMallocManaged(ptr: Out<Address>, size: u64, flags: u32) { always allocate(Managed, ptr, size) }
    hipFree(ptr: Address) { always free(Device, ptr) }
    hipHostMalloc | hipHostAlloc(ptr: Out<Address>, size: u64, flags: u32) {
        always allocate(Pinned, ptr, size)
    }
    hipMallocHost | hipMemAllocHost(ptr: Out<Address>, size: u64) { always allocate(Pinned, ptr, size) }
    hipHostFree | hipFreeHost(ptr: Address) { always free(Pinned, ptr) }
    hipHostRegister(ptr: Address, size: u64, flags: u32) { always register(ptr, size) }
    hipHostUnregister(ptr: Address) { always free(Registered, ptr) }

    // Stream-ordered pools
    hipMallocAsync(ptr: Out<Address>, size: u64, on: RawStream) {
        always allocate_on(on, ptr, size, None)
    }
    hipMallocFromPoolAsync(ptr: Out<Address>, size: u64, pool: Handle, on: RawStream) {
        always allocate_on(on, ptr, size, Some(pool))
    }
    hipFreeAsync(ptr: Address, on: RawStream) { always free_on(on, ptr) }
    hipMemPoolCreate(pool: Out<Handle>, props: In<hipMemPoolProps>) { after create_pool(pool, props) }
    hipMemPoolDestroy(pool: Handle) { before destroy_pool(pool) }
    hipMemPoolTrimTo(pool: Handle, keep: u64) { after review_pools() }
    hipMemPoolSetAttribute(pool: Handle, which: u32, value: In<u8>) { after review_pools() }

    // Arrays
    hipArrayCreate(array: Out<Address>, shape: In<HIP_ARRAY_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    hipArray3DCreate(array: Out<Address>, shape: In<HIP_ARRAY3D_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    hipMipmappedArrayCreate(array: Out<Address>, shape: In<HIP_ARRAY3D_DESCRIPTOR>, levels: u32) {
        always allocate_array(array, shape.get().map(Into::into), levels)
    }
    hipMallocArray(
        array: Out<Address>, channels: In<hipChannelFormatDesc>, width: u64, height: u64, flags: u32
    ) {
        always allocate_array(
            array, ArrayShape::of_channels(channels, hipExtent { width, height, depth: 0 }, flags), 1
        )
    }
    hipMalloc3DArray(
        array: Out<Address>, channels: In<hipChannelFormatDesc>, extent: hipExtent, flags: u32
    ) { always allocate_array(array, ArrayShape::of_channels(channels, extent, flags), 1) }
    hipMallocMipmappedArray(
        array: Out<Address>, channels: In<hipChannelFormatDesc>, extent: hipExtent, levels: u32,
        flags: u32
    ) { always allocate_array(array, ArrayShape::of_channels(channels, extent, flags), levels) }
    hipFreeArray | hipArrayDestroy | hipFreeMipmappedArray | hipMipmappedArrayDestroy(array: Address) {
        always free(Array, array)
    }
    hipCreateTextureObject(
        texture: Out<u64>, resource: In<hipResourceDesc>, sampling: In<u8>, view: In<u8>
    ) { after bind_texture(resource.get().map(|r| (r.resType, r._address))) }

    // Virtual memory
    hipMemCreate(handle: Out<Address>, size: u64, props: In<hipMemAllocationProp>, flags: u64) {
        always create_hip_physical(handle, size, props)
    }
    hipMemRelease(handle: Address) { always free(Physical, handle) }
    hipMemRetainAllocationHandle(handle: Out<Address>, ptr: Address) { after retain(handle) }
    hipMemMap(ptr: Address, size: u64, offset: u64, handle: Address, flags: u64) {
        after map(ptr, size, handle)
    }
    hipMemUnmap(ptr: Address, size: u64) { after unmap(ptr, size) }

    // Sharing
    hipIpcGetMemHandle | hipMemPoolExportPointer(token: Out<u8>, ptr: Address) { after export(ptr) }
    hipMemExportToShareableHandle(token: Out<u8>, handle: Address, kind: u32, flags: u64) {
        after export(handle)
    }
    hipIpcOpenMemHandle(ptr: Out<Address>, token: IpcHandle, flags: u32) { after import(ptr, None) }
    hipIpcCloseMemHandle(ptr: Address) { always free(Imported, ptr) }
    hipMemPoolImportPointer(ptr: Out<Address>, pool: Handle, token: In<u8>) { after import(ptr, None) }
    hipExternalMemoryGetMappedBuffer(
        ptr: Out<Address>, memory: Handle, part: In<hipExternalMemoryBufferDesc>
    ) { after import(ptr, part.cast::<hipExternalMemoryBufferDesc_5>(0).get().map(|part| part.size)) }
    hipMemImportFromShareableHandle(handle: Out<Address>, token: Address, kind: u32) {
        after import_handle(handle)
    }

    // Blocking copies
    hipMemcpy | hipMemcpy_spt(dst: Address, src: Address, size: u64, kind: u32) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(direction(kind), dst, src, size))
    }
    hipMemcpyWithStream(dst: Address, src: Address, size: u64, kind: u32, on: RawStream) {
        before submit_blocking(on); after copy(Transfer::new(direction(kind), dst, src, size))
    }
    hipMemcpyHtoD(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, dst, src, size))
    }
    hipMemcpyDtoH(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, src, size))
    }
    hipMemcpyDtoD(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyPeer(dst: Address, to: u32, src: Address, from: u32, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyToSymbol | hipMemcpyToSymbol_spt(
        symbol: Address, src: Address, size: u64, at: u64, kind: u32
    ) { before submit_blocking(DEFAULT); after copy(Transfer::new(direction(kind), SYMBOL, src, size)) }
    hipMemcpyFromSymbol | hipMemcpyFromSymbol_spt(
        dst: Address, symbol: Address, size: u64, at: u64, kind: u32
    ) { before submit_blocking(DEFAULT); after copy(Transfer::new(direction(kind), dst, SYMBOL, size)) }
    hipMemcpyHtoA(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, ARRAY, src, size))
    }
    hipMemcpyAtoH(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, ARRAY, size))
    }
    hipMemcpyDtoA(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, src, size))
    }
    hipMemcpyAtoD(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, ARRAY, size))
    }
    hipMemcpyAtoA(dst: Handle, to: u64, src: Handle, from: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, ARRAY, size))
    }
    hipMemcpyToArray(array: Handle, x: u64, y: u64, src: Address, size: u64, kind: u32) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(direction(kind), ARRAY, src, size))
    }
    hipMemcpyFromArray | hipMemcpyFromArray_spt(
        dst: Address, array: Handle, x: u64, y: u64, size: u64, kind: u32
    ) { before submit_blocking(DEFAULT); after copy(Transfer::new(direction(kind), dst, ARRAY, size)) }
    hipMemcpy2D | hipMemcpy2D_spt(
        dst: Address, dst_pitch: u64, src: Address, src_pitch: u64, width: u64, rows: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (dst, dst_pitch), (src, src_pitch), width, rows))
    }
    hipMemcpy2DToArray | hipMemcpy2DToArray_spt(
        array: Handle, x: u64, y: u64, src: Address, pitch: u64, width: u64, rows: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (ARRAY, 0), (src, pitch), width, rows))
    }
    hipMemcpy2DFromArray | hipMemcpy2DFromArray_spt(
        dst: Address, pitch: u64, array: Handle, x: u64, y: u64, width: u64, rows: u64, kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (dst, pitch), (ARRAY, 0), width, rows))
    }
    hipMemcpy2DArrayToArray(
        dst: Handle, dst_x: u64, dst_y: u64, src: Handle, x: u64, y: u64, width: u64, rows: u64,
        kind: u32
    ) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::rows(kind, (ARRAY, 0), (ARRAY, 0), width, rows))
    }
    hipMemcpyParam2D | hipDrvMemcpy2DUnaligned(copy: In<hip_Memcpy2D>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }
    hipMemcpy3D | hipMemcpy3D_spt(copy: In<hipMemcpy3DParms>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }
    hipMemcpy3DPeer(copy: In<hipMemcpy3DPeerParms>) { before submit_blocking(DEFAULT); after copy(copy) }
    hipDrvMemcpy3D(copy: In<HIP_MEMCPY3D>) { before submit_blocking(DEFAULT); after copy(copy) }

    // Copies on a stream
    hipMemcpyAsync | hipMemcpyAsync_spt(dst: Address, src: Address, size: u64, kind: u32, on: RawStream) {
        before submit(on); after copy(Transfer::new(direction(kind), dst, src, size))
    }
    hipMemcpyHtoDAsync(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToDevice, dst, src, size))
    }
    hipMemcpyDtoHAsync(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToHost, dst, src, size))
    }
    hipMemcpyDtoDAsync(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyPeerAsync(dst: Address, to: u32, src: Address, from: u32, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    hipMemcpyToSymbolAsync | hipMemcpyToSymbolAsync_spt(
        symbol: Address, src: Address, size: u64, at: u64, kind: u32, on: RawStream
    ) { before submit(on); after copy(Transfer::new(direction(kind), SYMBOL, src, size)) }
    hipMemcpyFromSymbolAsync | hipMemcpyFromSymbolAsync_spt(
        dst: Address, symbol: Address, size: u64, at: u64, kind: u32, on: RawStream
    ) { before submit(on); after copy(Transfer::new(direction(kind), dst, SYMBOL, size)) }
    hipMemcpyHtoAAsync(array: Handle, at: u64, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToDevice, ARRAY, src, size))
    }
    hipMemcpyAtoHAsync(dst: Address, array: Handle, at: u64, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ToHost, dst, ARRAY, size))
    }
    hipMemcpy2DAsync | hipMemcpy2DAsync_spt(
        dst: Address, dst_pitch: u64, src: Address, src_pitch: u64, width: u64, rows: u64, kind: u32,
        on: RawStream
    ) {
        before submit(on);
        after copy(Transfer::rows(kind, (dst, dst_pitch), (src, src_pitch), width, rows))
    }
    hipMemcpy2DToArrayAsync | hipMemcpy2DToArrayAsync_spt(
        array: Handle, x: u64, y: u64, src: Address, pitch: u64, width: u64, rows: u64, kind: u32,
        on: RawStream
    ) { before submit(on); after copy(Transfer::rows(kind, (ARRAY, 0), (src, pitch), width, rows)) }
    hipMemcpy2DFromArrayAsync | hipMemcpy2DFromArrayAsync_spt(
        dst: Address, pitch: u64, array: Handle, x: u64, y: u64, width: u64, rows: u64, kind: u32,
        on: RawStream
    ) { before submit(on); after copy(Transfer::rows(kind, (dst, pitch), (ARRAY, 0), width, rows)) }
    hipMemcpyParam2DAsync(copy: In<hip_Memcpy2D>, on: RawStream) { before submit(on); after copy(copy) }
    hipMemcpy3DAsync | hipMemcpy3DAsync_spt(copy: In<hipMemcpy3DParms>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    hipMemcpy3DPeerAsync(copy: In<hipMemcpy3DPeerParms>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    hipDrvMemcpy3DAsync(copy: In<HIP_MEMCPY3D>, on: RawStream) { before submit(on); after copy(copy) }
    hipMemcpyBatchAsync(
        dsts: In<Address>, srcs: In<Address>, sizes: In<u64>, count: usize, attributes: In<u8>,
        indices: In<u8>, attribute_count: u64, failed: Out<u64>, on: RawStream
    ) { after copy_batch(on, Transfer::each(dsts, srcs, sizes, count)) }
    hipMemcpy3DBatchAsync(
        count: usize, copies: In<hipMemcpy3DBatchOp>, failed: Out<u64>, flags: u64, on: RawStream
    ) { after copy_batch(on, copies.each(count)) }

    // Memsets. Those with a D count elements.
    hipMemset | hipMemset_spt(dst: Address, value: u32, size: u64) { after set(DEFAULT, dst, size) }
    hipMemsetD8(dst: Address, value: u8, count: u64) { after set(DEFAULT, dst, count) }
    hipMemsetD16(dst: Address, value: u16, count: u64) { after set(DEFAULT, dst, 2 * count) }
    hipMemsetD32(dst: Address, value: u32, count: u64) { after set(DEFAULT, dst, 4 * count) }
    hipMemsetAsync | hipMemsetAsync_spt(dst: Address, value: u32, size: u64, on: RawStream) {
        after set(on, dst, size)
    }
    hipMemsetD8Async(dst: Address, value: u8, count: u64, on: RawStream) { after set(on, dst, count) }
    hipMemsetD16Async(dst: Address, value: u16, count: u64, on: RawStream) {
        after set(on, dst, 2 * count)
    }
    hipMemsetD32Async(dst: Address, value: u32, count: u64, on: RawStream) {
        after set(on, dst, 4 * count)
    }
    hipMemset2D | hipMemset2D_spt(dst: Address, pitch: u64, value: u32, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, width, rows)
    }
    hipMemsetD2D8(dst: Address, pitch: u64, value: u8, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, width, rows)
    }
    hipMemsetD2D16(dst: Address, pitch: u64, value: u16, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, 2 * width, rows)
    }
    hipMemsetD2D32(dst: Address, pitch: u64, value: u32, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, 4 * width, rows)
    }
    hipMemset2DAsync | hipMemset2DAsync_spt(
        dst: Address, pitch: u64, value: u32, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, width, rows) }
    hipMemsetD2D8Async(dst: Address, pitch: u64, value: u8, width: u64, rows: u64, on: RawStream) {
        after set_rows(on, dst, pitch, width, rows)
    }
    hipMemsetD2D16Async(dst: Address, pitch: u64, value: u16, width: u64, rows: u64, on: RawStream) {
        after set_rows(on, dst, pitch, 2 * width, rows)
    }
    hipMemsetD2D32Async(dst: Address, pitch: u64, value: u32, width: u64, rows: u64, on: RawStream) {
        after set_rows(on, dst, pitch, 4 * width, rows)
    }
    hipMemset3D | hipMemset3D_spt(dst: hipPitchedPtr, value: u32, extent: hipExtent) {
        after set_box(DEFAULT, dst, extent)
    }
    hipMemset3DAsync | hipMemset3DAsync_spt(
        dst: hipPitchedPtr, value: u32, extent: hipExtent, on: RawStream
    ) { after set_box(on, dst, extent) }

    // Launches by host stub
    hipLaunchKernel | hipLaunchKernel_spt(
        stub: Handle, grid: dim3, block: dim3, params: Params, shared: u64, on: RawStream
    ) {
        before submit(on);
        after launch(Launching::new(Kernel::Stub(stub), grid, block, shared).params(params))
    }
    hipLaunchCooperativeKernel | hipLaunchCooperativeKernel_spt(
        stub: Handle, grid: dim3, block: dim3, params: Params, shared: u32, on: RawStream
    ) {
        before submit(on);
        after launch(Launching::new(Kernel::Stub(stub), grid, block, shared).params(params))
    }
    hipExtLaunchKernel(
        stub: Handle, grid: dim3, block: dim3, params: Params, shared: u64, on: RawStream,
        start: Handle, stop: Handle, flags: u32
    ) {
        before submit(on);
        after order(EventRecord, Some(on), start);
        after launch(Launching::new(Kernel::Stub(stub), grid, block, shared).params(params));
        after order(EventRecord, Some(on), stop)
    }
    hipLaunchKernelExC(config: In<hipLaunchConfig_t>, stub: Handle, params: Params) {
        before submit(config.get().unwrap_or_default().stream);
        after launch(Launching::configured_stub(stub, config).params(params))
    }
    hipLaunchCooperativeKernelMultiDevice | hipExtLaunchMultiKernelMultiDevice(
        launches: In<hipLaunchParams>, count: u32, flags: u32
    ) { after launch_each(launches, count) }
    hipLaunchByPtr(stub: Handle) { after launch(Launching::obsolete(Kernel::Stub(stub), [0; 3])) }

    // Launches by handle. The `Ext` and `Hcc` forms count threads, and have C++ names too.
    hipModuleLaunchKernel(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params, extra: Extra
    ) {
        before submit(on);
        after launch(
            Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared)
                .params(params).extra(extra)
        )
    }
    hipModuleLaunchCooperativeKernel(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params
    ) {
        before submit(on);
        after launch(Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared).params(params))
    }
    hipDrvLaunchKernelEx(config: In<HIP_LAUNCH_CONFIG>, f: Handle, params: Params, extra: Extra) {
        before submit(config.get().unwrap_or_default().hStream);
        after launch(Launching::configured(f, config).params(params).extra(extra))
    }
    hipModuleLaunchCooperativeKernelMultiDevice(
        launches: In<hipFunctionLaunchParams>, count: u32, flags: u32
    ) { after launch_each(launches, count) }
    hipExtModuleLaunchKernel
    | _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u64, on: RawStream,
        params: Params, extra: Extra, start: Handle, stop: Handle, flags: u32
    ) {
        before submit(on);
        after order(EventRecord, Some(on), start);
        after launch(Launching::threads(f, [x, y, z], [bx, by, bz], shared).params(params).extra(extra));
        after order(EventRecord, Some(on), stop)
    }
    hipHccModuleLaunchKernel
    | _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u64, on: RawStream,
        params: Params, extra: Extra, start: Handle, stop: Handle
    ) {
        before submit(on);
        after order(EventRecord, Some(on), start);
        after launch(Launching::threads(f, [x, y, z], [bx, by, bz], shared).params(params).extra(extra));
        after order(EventRecord, Some(on), stop)
    }

    // Capture
    hipStreamBeginCapture | hipStreamBeginCapture_spt(on: RawStream, mode: u32) {
        before prepare_capture(); always begin_capture(on); after start_captured_graph(on)
    }
    hipStreamBeginCaptureToGraph(
        on: RawStream, graph: Handle, nodes: In<u8>, edges: In<u8>, count: u64, mode: u32
    ) { before prepare_capture(); always begin_capture(on) }
    hipStreamEndCapture | hipStreamEndCapture_spt(on: RawStream, graph: Out<Handle>) {
        always end_capture(on)
    }

    // Graphs
    hipGraphCreate(graph: Out<Handle>, flags: u32) { after forget_graph(graph.get()) }
    hipGraphClone(graph: Out<Handle>, original: Handle) { after forget_graph(graph.get()) }
    hipGraphDestroy(graph: Handle) { before forget_graph(Some(graph)) }
    hipGraphAddMemAllocNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, params: In<hipMemAllocNodeParams>
    ) { after add_alloc_node(graph, params) }
    hipGraphAddMemFreeNode | hipDrvGraphAddMemFreeNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, ptr: Address
    ) { after add_free_node(graph, ptr) }
    hipGraphAddNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, params: In<hipGraphNodeParams>
    ) { after add_node(graph, params) }

    // Executable graphs
    hipGraphInstantiate(exec: Out<Handle>, graph: Handle, node: Out<Handle>, log: Address, room: u64) {
        after instantiate(exec, graph, 0)
    }
    hipGraphInstantiateWithFlags(exec: Out<Handle>, graph: Handle, flags: u64) {
        after instantiate(exec, graph, flags)
    }
    hipGraphInstantiateWithParams(
        exec: Out<Handle>, graph: Handle, params: In<hipGraphInstantiateParams>
    ) { after instantiate(exec, graph, params.get().map_or(0, |params| params.flags)) }
    hipGraphExecUpdate(exec: Handle, graph: Handle, node: Out<Handle>, result: Out<u32>) {
        after update_graph(exec, graph)
    }
    hipGraphExecKernelNodeSetParams(exec: Handle, node: Handle, params: In<hipKernelNodeParams>) {
        after update_node(exec, node, params.get())
    }
    hipGraphExecMemcpyNodeSetParams(exec: Handle, node: Handle, copy: In<hipMemcpy3DParms>) {
        after update_copy_node(exec, node, copy)
    }
    hipDrvGraphExecMemcpyNodeSetParams(exec: Handle, node: Handle, copy: In<HIP_MEMCPY3D>, ctx: Handle) {
        after update_copy_node(exec, node, copy)
    }
    hipGraphExecMemcpyNodeSetParams1D(
        exec: Handle, node: Handle, dst: Address, src: Address, size: u64, kind: u32
    ) { after update_copy_node(exec, node, Transfer::new(direction(kind), dst, src, size)) }
    hipGraphExecMemcpyNodeSetParamsToSymbol(
        exec: Handle, node: Handle, symbol: Address, src: Address, size: u64, at: u64, kind: u32
    ) { after update_copy_node(exec, node, Transfer::new(direction(kind), SYMBOL, src, size)) }
    hipGraphExecMemcpyNodeSetParamsFromSymbol(
        exec: Handle, node: Handle, dst: Address, symbol: Address, size: u64, at: u64, kind: u32
    ) { after update_copy_node(exec, node, Transfer::new(direction(kind), dst, SYMBOL, size)) }
    hipGraphExecMemsetNodeSetParams(exec: Handle, node: Handle, params: In<hipMemsetParams>) {
        after update_node(exec, node, params.get())
    }
    hipDrvGraphExecMemsetNodeSetParams(
        exec: Handle, node: Handle, params: In<hipMemsetParams>, ctx: Handle
    ) { after update_node(exec, node, params.get()) }
    hipGraphExecChildGraphNodeSetParams(exec: Handle, node: Handle, child: Handle) {
        after update_node(exec, node, Some(child))
    }
    hipGraphExecNodeSetParams(exec: Handle, node: Handle, params: In<hipGraphNodeParams>) {
        after update_node(exec, node, Some(params))
    }
    hipGraphNodeSetEnabled(exec: Handle, node: Handle, enabled: u32) {
        after enable_node(exec, node, enabled != 0)
    }
    hipGraphLaunch | hipGraphLaunch_spt(exec: Handle, on: RawStream) {
        before submit(on); after launch_graph(exec)
    }
    hipGraphExecDestroy(exec: Handle) { before destroy_exec(exec) }

    // Streams and events
    hipStreamCreate(stream: Out<RawStream>) { after create_stream(stream, 0) }
    hipStreamCreateWithFlags(stream: Out<RawStream>, flags: u32) { after create_stream(stream, flags) }
    hipStreamCreateWithPriority(stream: Out<RawStream>, flags: u32, priority: i32) {
        after create_stream(stream, flags)
    }
    hipExtStreamCreateWithCUMask(stream: Out<RawStream>, count: u32, mask: In<u32>) {
        after create_stream(stream, 0)
    }
    hipStreamDestroy(on: RawStream) { after destroy_stream(on) }
    hipEventCreateWithFlags(event: Out<Handle>, flags: u32) { after create_event(flags) }
    hipEventDestroy(event: Handle) { after order(EventDestroy, None, event) }
    hipEventRecord | hipEventRecord_spt(event: Handle, on: RawStream) {
        after order(EventRecord, Some(on), event)
    }
    hipEventRecordWithFlags(event: Handle, on: RawStream, flags: u32) {
        after order(EventRecord, Some(on), event)
    }
    hipStreamWaitEvent | hipStreamWaitEvent_spt(on: RawStream, event: Handle, flags: u32) {
        after order(StreamWait, Some(on), event)
    }

    // Waits. A query that succeeds orders work as a wait does.
    hipStreamSynchronize | hipStreamSynchronize_spt | hipStreamQuery | hipStreamQuery_spt(
        on: RawStream
    ) { after wait(StreamSync, Some(on), NO_EVENT) }
    hipEventSynchronize | hipEventQuery(event: Handle) { after wait(EventSync, None, event) }
    hipDeviceSynchronize | hipCtxSynchronize() { after wait(DeviceSync, None, NO_EVENT) }

    // Ordering that the log cannot describe
    hipIpcOpenEventHandle(event: Out<Handle>, token: IpcHandle) { after unfollowed() }
    hipStreamWaitValue32(on: RawStream, ptr: Address, value: u32, flags: u32, mask: u32) {
        after unfollowed()
    }
    hipStreamWaitValue64(on: RawStream, ptr: Address, value: u64, flags: u32, mask: u64) {
        after unfollowed()
    }
    hipStreamWriteValue32(on: RawStream, ptr: Address, value: u32, flags: u32) { after unfollowed() }
    hipStreamWriteValue64(on: RawStream, ptr: Address, value: u64, flags: u32) { after unfollowed() }
    hipStreamBatchMemOp(on: RawStream, count: u32, operations: In<u8>, flags: u32) {
        after unfollowed()
    }
    hipWaitExternalSemaphoresAsync | hipSignalExternalSemaphoresAsync(
        semaphores: In<u8>, params: In<u8>, count: u32, on: RawStream
    ) { after unfollowed() }
    hipLaunchHostFunc | hipLaunchHostFunc_spt(on: RawStream, function: Address, data: Address) {
        after unfollowed()
    }
    hipStreamAddCallback | hipStreamAddCallback_spt(
        on: RawStream, function: Address, data: Address, flags: u32
    ) { after unfollowed() }
}
