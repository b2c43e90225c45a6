//! The CUDA driver. The bare forms that `_v2` replaced in CUDA 3.2 take 32-bit addresses, which no
//! 64-bit context can use, and are left alone.

use memtrace_format::Direction::{ByAddress, OnDevice, ToDevice, ToHost};
use memtrace_format::Memory::{Array, Device, Imported, Managed, Physical, Pinned, Registered};
use memtrace_format::Ordering::{DeviceSync, EventDestroy, EventRecord, EventSync};
use memtrace_format::Ordering::{StreamSync, StreamWait};
use memtrace_format::{Address, Handle};

use crate::hooks::abi::*;
use crate::hooks::steps::{ARRAY, Kernel, Launching, NO_EVENT, Transfer};

const DEFAULT: RawStream = RawStream::DEFAULT;

hooks! {
    layer Driver;

    // Lookup
    cuGetProcAddress(name: Text, function: Out<usize>, version: u32, flags: u64) {
        after hand_out(name, function)
    }
    cuGetProcAddress_v2(name: Text, function: Out<usize>, version: u32, flags: u64, status: Out<u32>) {
        after hand_out(name, function)
    }

    // Contexts and code
    cuCtxCreate_v2(context: Out<Handle>, flags: u32, dev: u32) { after create_context(context, dev) }
    cuCtxCreate_v3(context: Out<Handle>, affinities: In<u8>, count: u32, flags: u32, dev: u32) {
        after create_context(context, dev)
    }
    cuCtxCreate_v4(context: Out<Handle>, params: In<u8>, flags: u32, dev: u32) {
        after create_context(context, dev)
    }
    cuCtxDestroy | cuCtxDestroy_v2(context: Handle) {
        before prepare_context_end(); always destroy_context(context)
    }
    cuCtxAttach(context: Out<Handle>, flags: u32) { after attach_context(context) }
    cuCtxDetach(context: Handle) { before prepare_context_end(); always detach_context(context) }
    cuDevicePrimaryCtxRetain(context: Out<Handle>, dev: u32) {
        before prepare_retain(dev); after retain_primary(dev)
    }
    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(dev: u32) {
        before prepare_context_end(); always release_primary(dev)
    }
    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(dev: u32) {
        before prepare_context_end(); always reset_primary(Some(dev))
    }
    cuModuleUnload | cuLibraryUnload(code: Handle) { before forget_kernels() }

    // These take memory that no call reports, so they are here only for when it runs out.
    cuModuleLoad | cuModuleLoadData | cuModuleLoadFatBinary(module: Out<Handle>, image: Address) {}
    cuModuleLoadDataEx(
        module: Out<Handle>, image: Address, count: u32, options: In<u8>, values: In<u8>
    ) {}
    cuLibraryLoadData | cuLibraryLoadFromFile(
        library: Out<Handle>, image: Address, jit_options: In<u8>, jit_values: In<u8>,
        jit_count: u32, options: In<u8>, values: In<u8>, count: u32
    ) {}
    cuCtxSetLimit(limit: u32, value: u64) {}
    cuGraphUpload | cuGraphUpload_ptsz(exec: Handle, on: RawStream) {}

    // Device, managed and host memory
    cuMemAlloc_v2(ptr: Out<Address>, size: u64) { always allocate(Device, ptr, size) }
    cuMemAllocPitch_v2(ptr: Out<Address>, pitch: Out<u64>, width: u64, rows: u64, element: u32) {
        always allocate_pitched(ptr, pitch, width, rows)
    }
    cuMemAllocManaged(ptr: Out<Address>, size: u64, flags: u32) { always allocate(Managed, ptr, size) }
    cuMemFree_v2(ptr: Address) { always free(Device, ptr) }
    cuMemAllocHost_v2(ptr: Out<Address>, size: u64) { always allocate(Pinned, ptr, size) }
    cuMemHostAlloc(ptr: Out<Address>, size: u64, flags: u32) { always allocate(Pinned, ptr, size) }
    cuMemFreeHost(ptr: Address) { always free(Pinned, ptr) }
    cuMemHostRegister | cuMemHostRegister_v2(ptr: Address, size: u64, flags: u32) {
        always register(ptr, size)
    }
    cuMemHostUnregister(ptr: Address) { always free(Registered, ptr) }

    // Stream-ordered pools
    cuMemAllocAsync | cuMemAllocAsync_ptsz(ptr: Out<Address>, size: u64, on: RawStream) {
        always allocate_on(on, ptr, size, None)
    }
    cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(
        ptr: Out<Address>, size: u64, pool: Handle, on: RawStream
    ) { always allocate_on(on, ptr, size, Some(pool)) }
    cuMemFreeAsync | cuMemFreeAsync_ptsz(ptr: Address, on: RawStream) { always free_on(on, ptr) }
    cuMemPoolCreate(pool: Out<Handle>, props: In<CUmemPoolProps>) { after create_pool(pool, props) }
    cuMemGetDefaultMemPool | cuMemGetMemPool(pool: Out<Handle>, at: In<CUmemLocation>, kind: u32) {
        after locate_pool(pool, at.get(), kind)
    }
    cuMemPoolDestroy(pool: Handle) { before destroy_pool(pool) }
    cuMemPoolTrimTo(pool: Handle, keep: u64) { after review_pools() }
    cuMemPoolSetAttribute(pool: Handle, which: u32, value: In<u8>) { after review_pools() }

    // Arrays
    cuArrayCreate_v2(array: Out<Address>, shape: In<CUDA_ARRAY_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    cuArray3DCreate_v2(array: Out<Address>, shape: In<CUDA_ARRAY3D_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    cuMipmappedArrayCreate(array: Out<Address>, shape: In<CUDA_ARRAY3D_DESCRIPTOR>, levels: u32) {
        always allocate_array(array, shape.get().map(Into::into), levels)
    }
    cuArrayDestroy | cuMipmappedArrayDestroy(array: Address) { always free(Array, array) }
    cuTexObjectCreate(
        texture: Out<u64>, resource: In<CUDA_RESOURCE_DESC>, sampling: In<u8>, view: In<u8>
    ) { after bind_texture(resource.get().map(|r| (r.resType, r._address))) }

    // Virtual memory
    cuMemCreate(handle: Out<Address>, size: u64, props: In<CUmemAllocationProp>, flags: u64) {
        always create_physical(handle, size, props.get().map(|props| props.location))
    }
    cuMemRelease(handle: Address) { always free(Physical, handle) }
    cuMemRetainAllocationHandle(handle: Out<Address>, ptr: Address) { after retain(handle) }
    cuMemMap(ptr: Address, size: u64, offset: u64, handle: Address, flags: u64) {
        after map(ptr, size, handle)
    }
    cuMemUnmap(ptr: Address, size: u64) { after unmap(ptr, size) }

    // Sharing
    cuIpcGetMemHandle | cuMemPoolExportPointer(token: Out<u8>, ptr: Address) { after export(ptr) }
    cuMemExportToShareableHandle(token: Out<u8>, handle: Address, kind: u32, flags: u64) {
        after export(handle)
    }
    cuMemGetHandleForAddressRange(token: Out<u8>, ptr: Address, size: u64, kind: u32, flags: u64) {
        after export(ptr)
    }
    cuIpcOpenMemHandle | cuIpcOpenMemHandle_v2(ptr: Out<Address>, token: IpcHandle, flags: u32) {
        after import(ptr, None)
    }
    cuIpcCloseMemHandle(ptr: Address) { always free(Imported, ptr) }
    cuMemPoolImportPointer(ptr: Out<Address>, pool: Handle, token: In<u8>) { after import(ptr, None) }
    cuExternalMemoryGetMappedBuffer(
        ptr: Out<Address>, memory: Handle, part: In<CUDA_EXTERNAL_MEMORY_BUFFER_DESC>
    ) { after import(ptr, part.get().map(|part| part.size)) }
    cuExternalMemoryGetMappedMipmappedArray(array: Out<Address>, memory: Handle, part: In<u8>) {
        after import(array, Some(0))
    }
    cuMemImportFromShareableHandle(handle: Out<Address>, token: Address, kind: u32) {
        after import_handle(handle)
    }
    cuMulticastCreate(handle: Out<Address>, props: In<u8>) { after import_handle(handle) }
    cuMulticastBindMem(group: Handle, at: u64, handle: Address, from: u64, size: u64, flags: u64) {
        after export(handle)
    }
    cuMulticastBindMem_v2(
        group: Handle, dev: u32, at: u64, handle: Address, from: u64, size: u64, flags: u64
    ) { after export(handle) }
    cuMulticastBindAddr(group: Handle, at: u64, ptr: Address, size: u64, flags: u64) {
        after export(ptr)
    }
    cuMulticastBindAddr_v2(group: Handle, dev: u32, at: u64, ptr: Address, size: u64, flags: u64) {
        after export(ptr)
    }

    // Blocking copies
    cuMemcpy | cuMemcpy_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ByAddress, dst, src, size))
    }
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, dst, src, size))
    }
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, src, size))
    }
    cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds(dst: Address, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    cuMemcpyPeer | cuMemcpyPeer_ptds(dst: Address, to: Handle, src: Address, from: Handle, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, src, size))
    }
    cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToDevice, ARRAY, src, size))
    }
    cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(ToHost, dst, ARRAY, size))
    }
    cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds(array: Handle, at: u64, src: Address, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, src, size))
    }
    cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds(dst: Address, array: Handle, at: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, dst, ARRAY, size))
    }
    cuMemcpyAtoA_v2 | cuMemcpyAtoA_v2_ptds(dst: Handle, to: u64, src: Handle, from: u64, size: u64) {
        before submit_blocking(DEFAULT); after copy(Transfer::new(OnDevice, ARRAY, ARRAY, size))
    }
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds | cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds(
        copy: In<CUDA_MEMCPY2D>
    ) { before submit_blocking(DEFAULT); after copy(copy) }
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds(copy: In<CUDA_MEMCPY3D>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }
    cuMemcpy3DPeer | cuMemcpy3DPeer_ptds(copy: In<CUDA_MEMCPY3D_PEER>) {
        before submit_blocking(DEFAULT); after copy(copy)
    }

    // Copies on a stream
    cuMemcpyAsync | cuMemcpyAsync_ptsz(dst: Address, src: Address, size: u64, on: RawStream) {
        before submit(on); after copy(Transfer::new(ByAddress, dst, src, size))
    }
    cuMemcpyWithAttributesAsync | cuMemcpyWithAttributesAsync_ptsz(
        dst: Address, src: Address, size: u64, attributes: In<u8>, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ByAddress, dst, src, size)) }
    cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz(
        dst: Address, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToDevice, dst, src, size)) }
    cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz(
        dst: Address, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToHost, dst, src, size)) }
    cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(
        dst: Address, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(OnDevice, dst, src, size)) }
    cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz(
        dst: Address, to: Handle, src: Address, from: Handle, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(OnDevice, dst, src, size)) }
    cuMemcpyHtoAAsync_v2 | cuMemcpyHtoAAsync_v2_ptsz(
        array: Handle, at: u64, src: Address, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToDevice, ARRAY, src, size)) }
    cuMemcpyAtoHAsync_v2 | cuMemcpyAtoHAsync_v2_ptsz(
        dst: Address, array: Handle, at: u64, size: u64, on: RawStream
    ) { before submit(on); after copy(Transfer::new(ToHost, dst, ARRAY, size)) }
    cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz(copy: In<CUDA_MEMCPY2D>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz(copy: In<CUDA_MEMCPY3D>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz(copy: In<CUDA_MEMCPY3D_PEER>, on: RawStream) {
        before submit(on); after copy(copy)
    }
    cuMemcpy3DWithAttributesAsync | cuMemcpy3DWithAttributesAsync_ptsz(
        copy: In<CUDA_MEMCPY3D_BATCH_OP>, flags: u64, on: RawStream
    ) { before submit(on); after copy(copy) }
    cuMemcpyBatchAsync | cuMemcpyBatchAsync_ptsz(
        dsts: In<Address>, srcs: In<Address>, sizes: In<u64>, count: usize, attributes: In<u8>,
        indices: In<u8>, attribute_count: u64, failed: Out<u64>, on: RawStream
    ) { after copy_batch(on, Transfer::each(dsts, srcs, sizes, count)) }
    cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz(
        dsts: In<Address>, srcs: In<Address>, sizes: In<u64>, count: usize, attributes: In<u8>,
        indices: In<u8>, attribute_count: u64, on: RawStream
    ) { after copy_batch(on, Transfer::each(dsts, srcs, sizes, count)) }
    cuMemcpy3DBatchAsync | cuMemcpy3DBatchAsync_ptsz(
        count: usize, copies: In<CUDA_MEMCPY3D_BATCH_OP>, failed: Out<u64>, flags: u64, on: RawStream
    ) { after copy_batch(on, copies.each(count)) }
    cuMemcpy3DBatchAsync_v2 | cuMemcpy3DBatchAsync_v2_ptsz(
        count: usize, copies: In<CUDA_MEMCPY3D_BATCH_OP>, flags: u64, on: RawStream
    ) { after copy_batch(on, copies.each(count)) }

    // Memsets, which count elements
    cuMemsetD8_v2 | cuMemsetD8_v2_ptds(dst: Address, value: u8, count: u64) {
        after set(DEFAULT, dst, count)
    }
    cuMemsetD16_v2 | cuMemsetD16_v2_ptds(dst: Address, value: u16, count: u64) {
        after set(DEFAULT, dst, 2 * count)
    }
    cuMemsetD32_v2 | cuMemsetD32_v2_ptds(dst: Address, value: u32, count: u64) {
        after set(DEFAULT, dst, 4 * count)
    }
    cuMemsetD8Async | cuMemsetD8Async_ptsz(dst: Address, value: u8, count: u64, on: RawStream) {
        after set(on, dst, count)
    }
    cuMemsetD16Async | cuMemsetD16Async_ptsz(dst: Address, value: u16, count: u64, on: RawStream) {
        after set(on, dst, 2 * count)
    }
    cuMemsetD32Async | cuMemsetD32Async_ptsz(dst: Address, value: u32, count: u64, on: RawStream) {
        after set(on, dst, 4 * count)
    }
    cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds(dst: Address, pitch: u64, value: u8, width: u64, rows: u64) {
        after set_rows(DEFAULT, dst, pitch, width, rows)
    }
    cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds(
        dst: Address, pitch: u64, value: u16, width: u64, rows: u64
    ) { after set_rows(DEFAULT, dst, pitch, 2 * width, rows) }
    cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds(
        dst: Address, pitch: u64, value: u32, width: u64, rows: u64
    ) { after set_rows(DEFAULT, dst, pitch, 4 * width, rows) }
    cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz(
        dst: Address, pitch: u64, value: u8, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, width, rows) }
    cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz(
        dst: Address, pitch: u64, value: u16, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, 2 * width, rows) }
    cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz(
        dst: Address, pitch: u64, value: u32, width: u64, rows: u64, on: RawStream
    ) { after set_rows(on, dst, pitch, 4 * width, rows) }

    // Launches
    cuLaunchKernel | cuLaunchKernel_ptsz(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params, extra: Extra
    ) {
        before submit(on);
        after launch(
            Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared)
                .params(params).extra(extra)
        )
    }
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz(
        config: In<CUlaunchConfig>, f: Handle, params: Params, extra: Extra
    ) {
        before submit(config.get().unwrap_or_default().hStream);
        after launch(Launching::configured(f, config).params(params).extra(extra))
    }
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params
    ) {
        before submit(on);
        after launch(Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared).params(params))
    }
    cuLaunchCooperativeKernelMultiDevice(launches: In<CUDA_LAUNCH_PARAMS>, count: u32, flags: u32) {
        after launch_each(launches, count)
    }
    cuLaunch(f: Handle) {
        before submit(DEFAULT); after launch(Launching::obsolete(Kernel::Handle(f), [1, 1, 1]))
    }
    cuLaunchGrid(f: Handle, x: u32, y: u32) {
        before submit(DEFAULT); after launch(Launching::obsolete(Kernel::Handle(f), [x, y, 1]))
    }
    cuLaunchGridAsync(f: Handle, x: u32, y: u32, on: RawStream) {
        before submit(on); after launch(Launching::obsolete(Kernel::Handle(f), [x, y, 1]))
    }

    // Capture
    cuStreamBeginCapture | cuStreamBeginCapture_ptsz(on: RawStream) {
        before prepare_capture(); always begin_capture(on); after start_captured_graph(on)
    }
    cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(on: RawStream, mode: u32) {
        before prepare_capture(); always begin_capture(on); after start_captured_graph(on)
    }
    cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz(
        on: RawStream, graph: Handle, nodes: In<u8>, edges: In<u8>, count: u64, mode: u32
    ) { before prepare_capture(); always begin_capture(on) }
    cuStreamBeginRecaptureToGraph | cuStreamBeginRecaptureToGraph_ptsz(
        on: RawStream, mode: u32, graph: Handle, callback: Address, data: Address
    ) { before prepare_capture(); always begin_capture(on); after start_captured_graph(on) }
    cuStreamEndCapture | cuStreamEndCapture_ptsz(on: RawStream, graph: Out<Handle>) {
        always end_capture(on)
    }

    // Graphs. Only memory nodes are followed as they are added: the rest are read at instantiation.
    cuGraphCreate(graph: Out<Handle>, flags: u32) { after forget_graph(graph.get()) }
    cuGraphClone(graph: Out<Handle>, original: Handle) { after forget_graph(graph.get()) }
    cuGraphDestroy(graph: Handle) { before forget_graph(Some(graph)) }
    cuGraphAddMemAllocNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64,
        params: In<CUDA_MEM_ALLOC_NODE_PARAMS>
    ) { after add_alloc_node(graph, params) }
    cuGraphAddMemFreeNode(node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, ptr: Address) {
        after add_free_node(graph, ptr)
    }
    cuGraphAddNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, params: In<CUgraphNodeParams>
    ) { after add_node(graph, params) }
    cuGraphAddNode_v2 | cuGraphAddNode_v3(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, edges: In<u8>, count: u64,
        params: In<CUgraphNodeParams>
    ) { after add_node(graph, params) }

    // Executable graphs
    cuGraphInstantiate | cuGraphInstantiate_v2(
        exec: Out<Handle>, graph: Handle, node: Out<Handle>, log: Address, room: u64
    ) { after instantiate(exec, graph, 0) }
    cuGraphInstantiateWithFlags(exec: Out<Handle>, graph: Handle, flags: u64) {
        after instantiate(exec, graph, flags)
    }
    cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(
        exec: Out<Handle>, graph: Handle, params: In<CUDA_GRAPH_INSTANTIATE_PARAMS>
    ) { after instantiate(exec, graph, params.get().map_or(0, |params| params.flags)) }
    cuGraphExecUpdate(exec: Handle, graph: Handle, node: Out<Handle>, result: Out<u32>) {
        after update_graph(exec, graph)
    }
    cuGraphExecUpdate_v2(exec: Handle, graph: Handle, result: Out<u8>) {
        after update_graph(exec, graph)
    }
    cuGraphExecKernelNodeSetParams(exec: Handle, node: Handle, params: In<CUDA_KERNEL_NODE_PARAMS_v1>) {
        after update_node(exec, node, params.get())
    }
    cuGraphExecKernelNodeSetParams_v2(
        exec: Handle, node: Handle, params: In<CUDA_KERNEL_NODE_PARAMS_v2>
    ) { after update_node(exec, node, params.get()) }
    cuGraphExecMemcpyNodeSetParams(exec: Handle, node: Handle, copy: In<CUDA_MEMCPY3D>, ctx: Handle) {
        after update_copy_node(exec, node, copy)
    }
    cuGraphExecMemsetNodeSetParams(
        exec: Handle, node: Handle, params: In<CUDA_MEMSET_NODE_PARAMS>, ctx: Handle
    ) { after update_node(exec, node, params.get()) }
    cuGraphExecChildGraphNodeSetParams(exec: Handle, node: Handle, child: Handle) {
        after update_node(exec, node, Some(child))
    }
    cuGraphExecNodeSetParams(exec: Handle, node: Handle, params: In<CUgraphNodeParams>) {
        after update_node(exec, node, Some(params))
    }
    cuGraphNodeSetEnabled(exec: Handle, node: Handle, enabled: u32) {
        after enable_node(exec, node, enabled != 0)
    }
    cuGraphLaunch | cuGraphLaunch_ptsz(exec: Handle, on: RawStream) {
        before submit(on); after launch_graph(exec)
    }
    cuGraphExecDestroy(exec: Handle) { before destroy_exec(exec) }

    // Streams and events
    cuStreamCreate(stream: Out<RawStream>, flags: u32) { after create_stream(stream, flags) }
    cuStreamCreateWithPriority(stream: Out<RawStream>, flags: u32, priority: i32) {
        after create_stream(stream, flags)
    }
    cuGreenCtxStreamCreate(stream: Out<RawStream>, context: Handle, flags: u32, priority: i32) {
        after create_stream(stream, flags)
    }
    cuStreamDestroy | cuStreamDestroy_v2(on: RawStream) { after destroy_stream(on) }
    cuEventCreate(event: Out<Handle>, flags: u32) { after create_event(flags) }
    cuEventDestroy | cuEventDestroy_v2(event: Handle) { after order(EventDestroy, None, event) }
    cuEventRecord | cuEventRecord_ptsz(event: Handle, on: RawStream) {
        after order(EventRecord, Some(on), event)
    }
    cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(event: Handle, on: RawStream, flags: u32) {
        after order(EventRecord, Some(on), event)
    }
    cuStreamWaitEvent | cuStreamWaitEvent_ptsz(on: RawStream, event: Handle, flags: u32) {
        after order(StreamWait, Some(on), event)
    }

    // Waits. A query that succeeds orders work as a wait does.
    cuStreamSynchronize | cuStreamSynchronize_ptsz | cuStreamQuery | cuStreamQuery_ptsz(on: RawStream) {
        after wait(StreamSync, Some(on), NO_EVENT)
    }
    cuEventSynchronize | cuEventQuery(event: Handle) { after wait(EventSync, None, event) }
    cuCtxSynchronize() { after wait(DeviceSync, None, NO_EVENT) }
    cuCtxSynchronize_v2(context: Handle) { after wait_for_context(context) }

    // Ordering that the log cannot describe
    cuIpcOpenEventHandle(event: Out<Handle>, token: IpcHandle) { after unfollowed() }
    cuCtxRecordEvent | cuCtxWaitEvent | cuGreenCtxRecordEvent | cuGreenCtxWaitEvent(
        context: Handle, event: Handle
    ) { after unfollowed() }
    cuStreamWaitValue32 | cuStreamWaitValue32_ptsz | cuStreamWaitValue32_v2
    | cuStreamWaitValue32_v2_ptsz | cuStreamWriteValue32 | cuStreamWriteValue32_ptsz
    | cuStreamWriteValue32_v2 | cuStreamWriteValue32_v2_ptsz(
        on: RawStream, ptr: Address, value: u32, flags: u32
    ) { after unfollowed() }
    cuStreamWaitValue64 | cuStreamWaitValue64_ptsz | cuStreamWaitValue64_v2
    | cuStreamWaitValue64_v2_ptsz | cuStreamWriteValue64 | cuStreamWriteValue64_ptsz
    | cuStreamWriteValue64_v2 | cuStreamWriteValue64_v2_ptsz(
        on: RawStream, ptr: Address, value: u64, flags: u32
    ) { after unfollowed() }
    cuStreamBatchMemOp | cuStreamBatchMemOp_ptsz | cuStreamBatchMemOp_v2 | cuStreamBatchMemOp_v2_ptsz(
        on: RawStream, count: u32, operations: In<u8>, flags: u32
    ) { after unfollowed() }
    cuWaitExternalSemaphoresAsync | cuWaitExternalSemaphoresAsync_ptsz
    | cuSignalExternalSemaphoresAsync | cuSignalExternalSemaphoresAsync_ptsz(
        semaphores: In<u8>, params: In<u8>, count: u32, on: RawStream
    ) { after unfollowed() }
    cuLaunchHostFunc | cuLaunchHostFunc_ptsz(on: RawStream, function: Address, data: Address) {
        after unfollowed()
    }
    cuLaunchHostFunc_v2 | cuLaunchHostFunc_v2_ptsz | cuStreamAddCallback | cuStreamAddCallback_ptsz(
        on: RawStream, function: Address, data: Address, flags: u32
    ) { after unfollowed() }
}
