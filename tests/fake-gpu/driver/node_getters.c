// Reading a graph's nodes.
#include "core/graph.h"
#include "driver.h"

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    return node_type(node, (WorkType *)type);
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params) {
    const Work *work = node_work(node, LAUNCH_WORK);
    if (!work || !params) return INVALID_VALUE;
    const Launch *launch = &work->launch;
    *params = (CUDA_KERNEL_NODE_PARAMS_v1){(CUfunction)launch->kernel,
                                           launch->grid.x,
                                           launch->grid.y,
                                           launch->grid.z,
                                           launch->block.x,
                                           launch->block.y,
                                           launch->block.z,
                                           launch->shared_bytes,
                                           launch->arguments,
                                           NULL};
    return OK;
}

// A node that was given a CUkernel answers with that, and a null function.
CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params) {
    if (cuGraphKernelNodeGetParams(node, (CUDA_KERNEL_NODE_PARAMS_v1 *)params))
        return INVALID_VALUE;
    params->kern = object_get(KERNEL, params->func);
    params->ctx = NULL;
    if (params->kern) params->func = NULL;
    return OK;
}

static CUmemorytype type_of(const Side *side) {
    if (side->array) return CU_MEMORYTYPE_ARRAY;
    return side_is_on_device(side) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

// Only the field that the memory type names is set.
#define SIDE_FIELDS(end, side)                                                                     \
    .end##XInBytes = (side).x, .end##Y = (side).y, .end##Z = (side).z, .end##Pitch = (side).pitch, \
    .end##Height = (side).height, .end##MemoryType = type_of(&(side)),                             \
    .end##Array = (CUarray)(side).array,                                                           \
    .end##Host = side_is_on_device(&(side)) ? NULL : (void *)(side).address,                       \
    .end##Device = side_is_on_device(&(side)) ? (CUdeviceptr)(side).address : 0

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *params) {
    const Work *work = node_work(node, COPY_WORK);
    if (!work || !params) return INVALID_VALUE;
    const Copy *copy = &work->copy;
    *params =
        (CUDA_MEMCPY3D){SIDE_FIELDS(src, copy->from), SIDE_FIELDS(dst, copy->to),
                        .WidthInBytes = copy->width, .Height = copy->height, .Depth = copy->depth};
    return OK;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *params) {
    const Work *work = node_work(node, FILL_WORK);
    if (!work || !params) return INVALID_VALUE;
    const Fill *fill = &work->fill;
    *params = (CUDA_MEMSET_NODE_PARAMS){(CUdeviceptr)fill->address, fill->pitch, fill->value,
                                        fill->element_bytes,        fill->width, fill->height};
    return OK;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params) {
    const Work *work = node_work(node, ALLOCATE_WORK);
    if (!work || !params) return INVALID_VALUE;
    memset(params, 0, sizeof *params);
    params->poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    params->poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    params->poolProps.location.id = work->memory.device;
    params->bytesize = work->memory.size;
    return give(&params->dptr, work->memory.address);
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address) {
    const Work *work = node_work(node, FREE_WORK);
    return work ? give(address, work->memory.address) : INVALID_VALUE;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph) {
    const Work *work = node_work(node, CHILD_GRAPH_WORK);
    return work ? give(graph, work->graph) : INVALID_VALUE;
}

CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent *event) {
    const Work *work = node_work(node, RECORD_EVENT_WORK);
    return work ? give(event, work->event) : INVALID_VALUE;
}

CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent *event) {
    const Work *work = node_work(node, WAIT_EVENT_WORK);
    return work ? give(event, work->event) : INVALID_VALUE;
}
