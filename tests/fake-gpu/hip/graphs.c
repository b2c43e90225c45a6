// Building graphs, and their executable forms.
#include "core/graph.h"
#include "hip.h"

hipError_t hipGraphCreate(hipGraph_t *graph, unsigned flags) { return note(graph_create(graph)); }
hipError_t hipGraphClone(hipGraph_t *clone, hipGraph_t graph) {
    return note(graph_clone(clone, graph));
}
hipError_t hipGraphDestroy(hipGraph_t graph) { return note(graph_destroy(GRAPH, graph)); }

hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t *from,
                                   const hipGraphNode_t *to, size_t count) {
    return note(graph_check_nodes(graph, from, count) ?: graph_check_nodes(graph, to, count));
}

// The function is a host stub or a module's function.
static Work launching(const hipKernelNodeParams *params) {
    return (Work){LAUNCH_WORK,
                  .launch = {kernel_of_stub(params->func) ?: params->func,
                             dimensions_of(params->gridDim), dimensions_of(params->blockDim),
                             params->sharedMemBytes, params->kernelParams, params->extra}};
}

static Work copying(Copy copy) { return (Work){COPY_WORK, .copy = copy}; }

static Work filling(const hipMemsetParams *params) {
    return (Work){FILL_WORK, .fill = {params->dst, params->value, params->elementSize,
                                      params->width, params->height, params->pitch}};
}

static hipError_t add(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after,
                      size_t count, Work work) {
    return note(graph_add(node, graph, after, count, &work));
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t *node, hipGraph_t graph,
                                 const hipGraphNode_t *after, size_t count,
                                 const hipKernelNodeParams *params) {
    return add(node, graph, after, count, launching(params));
}

hipError_t hipGraphAddMemcpyNode(hipGraphNode_t *node, hipGraph_t graph,
                                 const hipGraphNode_t *after, size_t count,
                                 const hipMemcpy3DParms *params) {
    return add(node, graph, after, count, copying(copy_3d(params)));
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t *node, hipGraph_t graph,
                                   const hipGraphNode_t *after, size_t count, void *to,
                                   const void *from, size_t bytes, hipMemcpyKind kind) {
    return add(node, graph, after, count, copying(copy_flat(to, from, bytes)));
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t *node, hipGraph_t graph,
                                 const hipGraphNode_t *after, size_t count,
                                 const hipMemsetParams *params) {
    return add(node, graph, after, count, filling(params));
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t *node, hipGraph_t graph,
                                     const hipGraphNode_t *after, size_t count, hipGraph_t child) {
    return add(node, graph, after, count, (Work){CHILD_GRAPH_WORK, .graph = child});
}

hipError_t hipGraphAddEmptyNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after,
                                size_t count) {
    return add(node, graph, after, count, (Work){.type = EMPTY_WORK});
}

#if HIP_MAJOR >= 6
hipError_t hipGraphAddMemAllocNode(hipGraphNode_t *node, hipGraph_t graph,
                                   const hipGraphNode_t *after, size_t count,
                                   hipMemAllocNodeParams *params) {
    return note(graph_add_allocation(node, graph, after, count, params->bytesize,
                                     params->poolProps.location.id, &params->dptr));
}

hipError_t hipGraphAddMemFreeNode(hipGraphNode_t *node, hipGraph_t graph,
                                  const hipGraphNode_t *after, size_t count, void *address) {
    return add(node, graph, after, count, (Work){FREE_WORK, .memory.address = address});
}
#endif

hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t node, const hipKernelNodeParams *params) {
    Work work = launching(params);
    return note(node_set(node, &work));
}

hipError_t hipGraphMemcpyNodeSetParams(hipGraphNode_t node, const hipMemcpy3DParms *params) {
    Work work = copying(copy_3d(params));
    return note(node_set(node, &work));
}

hipError_t hipGraphMemcpyNodeSetParams1D(hipGraphNode_t node, void *to, const void *from,
                                         size_t bytes, hipMemcpyKind kind) {
    Work work = copying(copy_flat(to, from, bytes));
    return note(node_set(node, &work));
}

hipError_t hipGraphDestroyNode(hipGraphNode_t node) { return note(node_destroy(node)); }

// Executable graphs

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *executable, hipGraph_t graph,
                                        unsigned long long flags) {
    return note(executable_create(executable, graph, flags));
}

hipError_t hipGraphInstantiate(hipGraphExec_t *executable, hipGraph_t graph,
                               hipGraphNode_t *error_node, char *log, size_t log_size) {
    return hipGraphInstantiateWithFlags(executable, graph, 0);
}

#if HIP_MAJOR >= 6
hipError_t hipGraphInstantiateWithParams(hipGraphExec_t *executable, hipGraph_t graph,
                                         hipGraphInstantiateParams *params) {
    hipError_t error = hipGraphInstantiateWithFlags(executable, graph, params->flags);
    params->errNode_out = NULL;
    params->result_out = error ? hipGraphInstantiateError : hipGraphInstantiateSuccess;
    return error;
}

hipError_t hipGraphUpload(hipGraphExec_t executable, hipStream_t stream) {
    return note(executable_upload(executable, stream));
}
#endif

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
    return note(graph_destroy(EXECUTABLE, executable));
}

hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph,
                              hipGraphNode_t *error_node, hipGraphExecUpdateResult *result) {
    give(error_node, NULL);
    return note(executable_update(executable, graph, result));
}

static hipError_t change(hipGraphExec_t executable, hipGraphNode_t node, Work work) {
    return note(executable_set_node(executable, node, &work));
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams *params) {
    return change(executable, node, launching(params));
}

hipError_t hipGraphExecMemcpyNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           hipMemcpy3DParms *params) {
    return change(executable, node, copying(copy_3d(params)));
}

hipError_t hipGraphExecMemsetNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipMemsetParams *params) {
    return change(executable, node, filling(params));
}
