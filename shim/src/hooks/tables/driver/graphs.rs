//! Capture and graphs.

use crate::hooks::tables::*;

hooks! {
    layer Driver;

    // Capture
    cuStreamBeginCapture | cuStreamBeginCapture_ptsz(on: RawStream) {
        before prepare_capture(); always begin_capture(on); after start_captured_graph(on)
    }
    cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(on: RawStream, mode: u32) {
        before prepare_capture(); always begin_capture(on); after start_captured_graph(on)
    }
    cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz(
        on: RawStream, graph: Handle, nodes: In<u8>, edges: In<u8>, count: u64, mode: u32
    ) { before prepare_capture(); always begin_capture(on); after lend_graph(graph) }
    cuStreamBeginRecaptureToGraph | cuStreamBeginRecaptureToGraph_ptsz(
        on: RawStream, mode: u32, graph: Handle, callback: Address, data: Address
    ) {
        before prepare_capture(); always begin_capture(on); after start_captured_graph(on);
        after lend_graph(graph)
    }
    cuStreamEndCapture | cuStreamEndCapture_ptsz(on: RawStream, graph: Out<Handle>) {
        always end_capture(on); after create_captured(graph)
    }

    // Graphs. Only memory nodes are followed as they are added: the rest are read at instantiation.
    cuGraphCreate(graph: Out<Handle>, flags: u32) {
        after forget_graph(graph.get()); after create(Graph, graph)
    }
    cuGraphClone(graph: Out<Handle>, original: Handle) {
        after forget_graph(graph.get()); after create(Graph, graph)
    }
    cuGraphDestroy(graph: Handle) {
        before forget_graph(Some(graph)); before destroy(Graph, graph)
    }
    cuGraphAddMemAllocNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64,
        params: In<CUDA_MEM_ALLOC_NODE_PARAMS>
    ) { after add_alloc_node(graph, params) }
    cuGraphAddMemFreeNode(
        node: Out<Handle>, graph: Handle, nodes: In<u8>, count: u64, ptr: Address
    ) { after add_free_node(graph, ptr) }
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
    cuGraphExecKernelNodeSetParams(
        exec: Handle, node: Handle, params: In<CUDA_KERNEL_NODE_PARAMS_v1>
    ) { after update_node(exec, node, params.get()) }
    cuGraphExecKernelNodeSetParams_v2(
        exec: Handle, node: Handle, params: In<CUDA_KERNEL_NODE_PARAMS_v2>
    ) { after update_node(exec, node, params.get()) }
    cuGraphExecMemcpyNodeSetParams(
        exec: Handle, node: Handle, copy: In<CUDA_MEMCPY3D>, ctx: Handle
    ) { after update_copy_node(exec, node, copy) }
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
}
