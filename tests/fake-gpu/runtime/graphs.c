#include "runtime.h"

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) {
    return DRIVER(cuGraphCreate, graph, flags);
}
cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) {
    return DRIVER(cuGraphClone, clone, graph);
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return DRIVER(cuGraphDestroy, graph); }
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    return DRIVER(cuGraphGetNodes, graph, nodes, count);
}

static cudaError_t convert_kernel(CUDA_KERNEL_NODE_PARAMS *out,
                                  const struct cudaKernelNodeParams *from) {
    *out = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                     from->gridDim.x,
                                     from->gridDim.y,
                                     from->gridDim.z,
                                     from->blockDim.x,
                                     from->blockDim.y,
                                     from->blockDim.z,
                                     from->sharedMemBytes,
                                     from->kernelParams,
                                     from->extra,
                                     NULL,
                                     NULL};
    return rig_resolve_kernel(RUNTIME_MAJOR == 13 ? (CUfunction *)&out->kern : &out->func,
                              from->func);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *after, size_t count,
                                   const struct cudaKernelNodeParams *params) {
    CUDA_KERNEL_NODE_PARAMS converted;
    return convert_kernel(&converted, params)
               ?: DRIVER(cuGraphAddKernelNode_v2, node, graph, after, count, &converted);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *params) {
    CUDA_KERNEL_NODE_PARAMS converted;
    return convert_kernel(&converted, params)
               ?: DRIVER(cuGraphExecKernelNodeSetParams_v2, executable, node, &converted);
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *after, size_t count,
                                   const struct cudaMemcpy3DParms *params) {
    CUDA_MEMCPY3D converted = rig_convert_copy(params);
    return DRIVER(cuGraphAddMemcpyNode, node, graph, after, count, &converted, NULL);
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *after, size_t count, void *to,
                                     const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    struct cudaMemcpy3DParms copy = {
        .srcPtr.ptr = (void *)from, .dstPtr.ptr = to, .extent = {bytes, 1, 1}};
    return cudaGraphAddMemcpyNode(node, graph, after, count, &copy);
}

// The next two structs are laid out as the driver's are.
cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *after, size_t count,
                                   const struct cudaMemsetParams *params) {
    return DRIVER(cuGraphAddMemsetNode, node, graph, after, count,
                  (const CUDA_MEMSET_NODE_PARAMS *)params, NULL);
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *after, size_t count,
                                     struct cudaMemAllocNodeParams *params) {
    return DRIVER(cuGraphAddMemAllocNode, node, graph, after, count,
                  (CUDA_MEM_ALLOC_NODE_PARAMS *)params);
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                    const cudaGraphNode_t *after, size_t count, void *address) {
    return DRIVER(cuGraphAddMemFreeNode, node, graph, after, count, address_of(address));
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *after, size_t count,
                                       cudaGraph_t child) {
    return DRIVER(cuGraphAddChildGraphNode, node, graph, after, count, child);
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                  const cudaGraphNode_t *after, size_t count) {
    return DRIVER(cuGraphAddEmptyNode, node, graph, after, count);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags) {
    return DRIVER(cuGraphInstantiateWithFlags, executable, graph, flags);
}

#if RUNTIME_MAJOR == 11
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 cudaGraphNode_t *error_node, char *log, size_t log_size) {
    return DRIVER(cuGraphInstantiate_v2, executable, graph, error_node, log, log_size);
}
#else
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}
#endif

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return DRIVER(cuGraphExecDestroy, executable);
}
cudaError_t cudaDeviceGraphMemTrim(int device) { return DRIVER(cuDeviceGraphMemTrim, device); }
