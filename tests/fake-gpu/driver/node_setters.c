// Adding a graph's nodes, and changing them in the graph or in its executable form.
#include "core/graph.h"
#include "driver.h"

// A CUkernel counts only where the function is null.
#define KERNEL_OF(params) ((Handle)(params)->func ?: (params)->kern)
#define LAUNCHING(kernel, params)                                                                  \
    (&(Work){LAUNCH_WORK,                                                                          \
             .launch = LAUNCH(kernel, params, (params)->kernelParams, (params)->extra)})
#define COPYING(params) (&(Work){COPY_WORK, .copy = COPY_3D(params)})
#define FILLING(params)                                                                            \
    (&(Work){FILL_WORK, .fill = {at((params)->dst), (params)->value, (params)->elementSize,        \
                                 (params)->width, (params)->height, (params)->pitch}})
#define CALLING(params) (&(Work){HOST_WORK, .host = {(params)->fn, (params)->userData}})

// Kernels

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params) {
    return graph_add(node, graph, after, count, LAUNCHING(params->func, params));
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *params) {
    return graph_add(node, graph, after, count, LAUNCHING(KERNEL_OF(params), params));
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params) {
    return node_set(node, LAUNCHING(params->func, params));
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params) {
    return node_set(node, LAUNCHING(KERNEL_OF(params), params));
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1 *params) {
    return executable_set_node(executable, node, LAUNCHING(params->func, params));
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *params) {
    return executable_set_node(executable, node, LAUNCHING(KERNEL_OF(params), params));
}

// Copies and memsets

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_MEMCPY3D *params, CUcontext context) {
    return graph_add(node, graph, after, count, COPYING(params));
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *params) {
    return node_set(node, COPYING(params));
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D *params, CUcontext context) {
    return executable_set_node(executable, node, COPYING(params));
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS *params,
                              CUcontext context) {
    return graph_add(node, graph, after, count, FILLING(params));
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params) {
    return node_set(node, FILLING(params));
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS *params, CUcontext context) {
    return executable_set_node(executable, node, FILLING(params));
}

// Memory

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params) {
    return graph_add_allocation(node, graph, after, count, params->bytesize,
                                params->poolProps.location.id, &params->dptr);
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                               size_t count, CUdeviceptr address) {
    return graph_add(node, graph, after, count, &(Work){FREE_WORK, .memory.address = at(address)});
}

// The rest

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, CUgraph child) {
    return graph_add(node, graph, after, count, &(Work){CHILD_GRAPH_WORK, .graph = child});
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                            CUgraph child) {
    return executable_set_node(executable, node, &(Work){CHILD_GRAPH_WORK, .graph = child});
}

CUresult cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                            size_t count, const CUDA_HOST_NODE_PARAMS *params) {
    return graph_add(node, graph, after, count, CALLING(params));
}

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                             size_t count) {
    return graph_add(node, graph, after, count, &(Work){.type = EMPTY_WORK});
}

CUresult cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, CUevent event) {
    return graph_add(node, graph, after, count, &(Work){RECORD_EVENT_WORK, .event = event});
}

CUresult cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 size_t count, CUevent event) {
    return graph_add(node, graph, after, count, &(Work){WAIT_EVENT_WORK, .event = event});
}

// Any type, through one tagged union

static Status describe(Work *out, const CUgraphNodeParams *params) {
    WorkType type = (WorkType)params->type;
    switch (type) {
    case LAUNCH_WORK: return STORE(out, *LAUNCHING(KERNEL_OF(&params->kernel), &params->kernel));
    case COPY_WORK: return STORE(out, *COPYING(&params->memcpy.copyParams));
    case FILL_WORK: return STORE(out, *FILLING(&params->memset));
    case HOST_WORK: return STORE(out, *CALLING(&params->host));
    case CHILD_GRAPH_WORK: return STORE(out, ((Work){type, .graph = params->graph.graph}));
    case EMPTY_WORK: return STORE(out, (Work){.type = type});
    case WAIT_EVENT_WORK: return STORE(out, ((Work){type, .event = params->eventWait.event}));
    case RECORD_EVENT_WORK: return STORE(out, ((Work){type, .event = params->eventRecord.event}));
    case FREE_WORK: return STORE(out, ((Work){type, .memory.address = at(params->free.dptr)}));
    default: return NOT_SUPPORTED;
    }
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *params) {
    if ((WorkType)params->type == ALLOCATE_WORK)
        return graph_add_allocation(node, graph, after, count, params->alloc.bytesize,
                                    params->alloc.poolProps.location.id, &params->alloc.dptr);
    Work work;
    return describe(&work, params) ?: graph_add(node, graph, after, count, &work);
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params) {
    return cuGraphAddNode(node, graph, after, count, params);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params) {
    Work work;
    return describe(&work, params) ?: node_set(node, &work);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                  CUgraphNodeParams *params) {
    Work work;
    return describe(&work, params) ?: executable_set_node(executable, node, &work);
}
