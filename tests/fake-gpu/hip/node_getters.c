// Reading a graph's nodes.
#include "core/graph.h"
#include "core/module.h"
#include "hip.h"

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t *nodes, size_t *count) {
    return note(graph_list_nodes(graph, nodes, count));
}

// A copy that was given as two addresses and a size. Any other has a pitch or an array.
static bool is_plain_copy(hipGraphNode_t node) {
    const Work *work = node_work(node, COPY_WORK);
    const Copy *copy = work ? &work->copy : NULL;
    return copy && !copy->to.pitch && !copy->from.pitch && !copy->to.array && !copy->from.array;
}

// The types are in the CUDA driver's order, but 5.2 counts from 1, and has one for plain copies.
hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType *out) {
    WorkType type;
#if HIP_MAJOR == 5
    if (is_plain_copy(node)) return note(STORE(out, hipGraphNodeTypeMemcpy1D));
#endif
    return note(node_type(node, &type) ?: STORE(out, hipGraphNodeTypeKernel + type));
}

hipError_t hipGraphKernelNodeGetParams(hipGraphNode_t node, hipKernelNodeParams *params) {
    const Work *work = node_work(node, LAUNCH_WORK);
    if (!work || !params) return note(INVALID_VALUE);
    const Launch *launch = &work->launch;
    const Kernel *kernel = launch->kernel;
    *params = (hipKernelNodeParams){.func = (void *)(kernel->host_stub ?: kernel),
                                    .gridDim = {launch->grid.x, launch->grid.y, launch->grid.z},
                                    .blockDim = {launch->block.x, launch->block.y, launch->block.z},
                                    .sharedMemBytes = launch->shared_bytes,
                                    .kernelParams = launch->arguments};
    return note(OK);
}

static hipPos position_of(const Side *side) {
    return (hipPos){side->x / array_element_bytes(side->array), side->y, side->z};
}
static hipPitchedPtr pointer_of(const Side *side) {
    return (hipPitchedPtr){(void *)side->address, side->pitch, side->pitch, side->height};
}

static hipMemcpyKind kind_of(const Copy *copy) {
    if (side_is_on_device(&copy->from))
        return side_is_on_device(&copy->to) ? hipMemcpyDeviceToDevice : hipMemcpyDeviceToHost;
    return side_is_on_device(&copy->to) ? hipMemcpyHostToDevice : hipMemcpyHostToHost;
}

hipError_t hipGraphMemcpyNodeGetParams(hipGraphNode_t node, hipMemcpy3DParms *params) {
    const Work *work = node_work(node, COPY_WORK);
    if (!work || !params) return note(INVALID_VALUE);
    // A plain copy's node never sets these, and the call still succeeds.
    if (is_plain_copy(node)) {
        memset(params, 0x5a, sizeof *params);
        return note(OK);
    }
    const Copy *copy = &work->copy;
    size_t width = copy->width / array_element_bytes(copy->from.array ?: copy->to.array);
    *params = (hipMemcpy3DParms){(hipArray_t)copy->from.array,
                                 position_of(&copy->from),
                                 pointer_of(&copy->from),
                                 (hipArray_t)copy->to.array,
                                 position_of(&copy->to),
                                 pointer_of(&copy->to),
                                 {width, copy->height, copy->depth},
                                 kind_of(copy)};
    return note(OK);
}

hipError_t hipGraphMemsetNodeGetParams(hipGraphNode_t node, hipMemsetParams *params) {
    const Work *work = node_work(node, FILL_WORK);
    if (!work || !params) return note(INVALID_VALUE);
    const Fill *fill = &work->fill;
    *params = (hipMemsetParams){(void *)fill->address, fill->element_bytes, fill->height,
                                fill->pitch,           fill->value,         fill->width};
    return note(OK);
}

hipError_t hipGraphChildGraphNodeGetGraph(hipGraphNode_t node, hipGraph_t *graph) {
    const Work *work = node_work(node, CHILD_GRAPH_WORK);
    return note(work ? give(graph, work->graph) : INVALID_VALUE);
}

#if HIP_MAJOR >= 6
hipError_t hipGraphMemAllocNodeGetParams(hipGraphNode_t node, hipMemAllocNodeParams *params) {
    const Work *work = node_work(node, ALLOCATE_WORK);
    if (!work || !params) return note(INVALID_VALUE);
    memset(params, 0, sizeof *params);
    params->poolProps.allocType = hipMemAllocationTypePinned;
    params->poolProps.location = (hipMemLocation){hipMemLocationTypeDevice, work->memory.device};
    params->bytesize = work->memory.size;
    return note(give(&params->dptr, work->memory.address));
}

hipError_t hipGraphMemFreeNodeGetParams(hipGraphNode_t node, void *address) {
    const Work *work = node_work(node, FREE_WORK);
    return note(work ? give(address, work->memory.address) : INVALID_VALUE);
}
#endif
