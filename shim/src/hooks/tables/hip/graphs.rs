//! Capture and graphs.

use crate::hooks::tables::*;

hooks! {
    layer Hip;

    // Capture
    hipStreamBeginCapture | hipStreamBeginCapture_spt(on: RawStream, mode: u32) {
        before prepare_capture(); always begin_capture(on); after start_captured_graph(on)
    }
    hipStreamBeginCaptureToGraph(
        on: RawStream, graph: Handle, nodes: In<u8>, edges: In<u8>, count: u64, mode: u32
    ) { before prepare_capture(); always begin_capture(on); after lend_graph(graph) }
    hipStreamEndCapture | hipStreamEndCapture_spt(on: RawStream, graph: Out<Handle>) {
        always end_capture(on); after create_captured(graph)
    }

    // Graphs
    hipGraphCreate(graph: Out<Handle>, flags: u32) {
        after forget_graph(graph.get()); after create(Graph, graph)
    }
    hipGraphClone(graph: Out<Handle>, original: Handle) {
        after forget_graph(graph.get()); after clone_hip_graph(graph, original);
        after create(Graph, graph)
    }
    hipGraphDestroy(graph: Handle) {
        before forget_graph(Some(graph)); before destroy(Graph, graph)
    }
    hipGraphAddMemAllocNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64,
        params: In<hipMemAllocNodeParams>
    ) { after add_alloc_node(graph, params) }
    hipGraphAddMemFreeNode | hipDrvGraphAddMemFreeNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, ptr: Address
    ) { after add_free_node(graph, ptr) }
    hipGraphAddNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, params: In<hipGraphNodeParams>
    ) { after add_node(graph, params); after add_hip_node(node, graph, params) }
    hipGraphNodeSetParams(node: Handle, params: In<hipGraphNodeParams>) {
        after change_hip_node(node, params)
    }
    hipGraphAddChildGraphNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, child: Handle
    ) { after add_hip_child(node, graph, child) }
    hipGraphDestroyNode(node: Handle) { before destroy_hip_node(node) }

    // Copy nodes, which cannot be read back
    hipGraphAddMemcpyNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, copy: In<hipMemcpy3DParms>
    ) { after add_hip_copy(node, graph, copy) }
    hipDrvGraphAddMemcpyNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, copy: In<HIP_MEMCPY3D>,
        ctx: Handle
    ) { after add_hip_copy(node, graph, copy) }
    hipGraphAddMemcpyNode1D(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, dst: Address, src: Address,
        size: u64, kind: u32
    ) { after add_hip_copy(node, graph, Transfer::new(direction(kind), dst, src, size)) }
    hipGraphAddMemcpyNodeToSymbol(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, symbol: Address, src: Address,
        size: u64, at: u64, kind: u32
    ) { after add_hip_copy(node, graph, Transfer::new(direction(kind), SYMBOL, src, size)) }
    hipGraphAddMemcpyNodeFromSymbol(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, dst: Address, symbol: Address,
        size: u64, at: u64, kind: u32
    ) { after add_hip_copy(node, graph, Transfer::new(direction(kind), dst, SYMBOL, size)) }
    hipGraphMemcpyNodeSetParams(node: Handle, copy: In<hipMemcpy3DParms>) {
        after change_hip_copy(node, copy)
    }
    hipDrvGraphMemcpyNodeSetParams(node: Handle, copy: In<HIP_MEMCPY3D>) {
        after change_hip_copy(node, copy)
    }
    hipGraphMemcpyNodeSetParams1D(node: Handle, dst: Address, src: Address, size: u64, kind: u32) {
        after change_hip_copy(node, Transfer::new(direction(kind), dst, src, size))
    }
    hipGraphMemcpyNodeSetParamsToSymbol(
        node: Handle, symbol: Address, src: Address, size: u64, at: u64, kind: u32
    ) { after change_hip_copy(node, Transfer::new(direction(kind), SYMBOL, src, size)) }
    hipGraphMemcpyNodeSetParamsFromSymbol(
        node: Handle, dst: Address, symbol: Address, size: u64, at: u64, kind: u32
    ) { after change_hip_copy(node, Transfer::new(direction(kind), dst, SYMBOL, size)) }

    // Executable graphs
    hipGraphInstantiate(
        exec: Out<Handle>, graph: Handle, node: Out<Handle>, log: Address, room: u64
    ) { after instantiate(exec, graph, 0) }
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
    hipDrvGraphExecMemcpyNodeSetParams(
        exec: Handle, node: Handle, copy: In<HIP_MEMCPY3D>, ctx: Handle
    ) { after update_copy_node(exec, node, copy) }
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
}
