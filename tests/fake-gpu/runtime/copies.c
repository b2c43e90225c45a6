// The copies that have no per-thread twin, and the form that graphs share with 3D copies.
#include "core/formats.h"
#include "runtime.h"

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t bytes, cudaStream_t stream) {
    CUcontext target, source;
    return rig_note(rig_primary_context(&target, to_device)
                        ?: rig_primary_context(&source, from_device))
               ?: DRIVER(cuMemcpyPeerAsync, address_of(to), target, address_of(from), source, bytes,
                         stream);
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device,
                           size_t bytes) {
    CUcontext target, source;
    return rig_note(rig_primary_context(&target, to_device)
                        ?: rig_primary_context(&source, from_device))
               ?: DRIVER(cuMemcpyPeer, address_of(to), target, address_of(from), source, bytes);
}

// Positions and widths count an array's elements, and otherwise bytes.
static size_t element_bytes(cudaArray_t array) {
    CUDA_ARRAY3D_DESCRIPTOR description;
    if (!array || CALL(cuArray3DGetDescriptor_v2, &description, (CUarray)array)) return 1;
    return format_bytes(description.Format) * description.NumChannels;
}

#define SIDE_FIELDS(copy, end)                                                                     \
    .end##XInBytes = copy->end##Pos.x * element_bytes(copy->end##Array),                           \
    .end##Y = copy->end##Pos.y, .end##Z = copy->end##Pos.z,                                        \
    .end##MemoryType = copy->end##Array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED,             \
    .end##Array = (CUarray)copy->end##Array, .end##Device = address_of(copy->end##Ptr.ptr),        \
    .end##Pitch = copy->end##Ptr.pitch, .end##Height = copy->end##Ptr.ysize

CUDA_MEMCPY3D rig_convert_copy(const struct cudaMemcpy3DParms *copy) {
    return (CUDA_MEMCPY3D){SIDE_FIELDS(copy, src), SIDE_FIELDS(copy, dst),
                           .WidthInBytes =
                               copy->extent.width * element_bytes(copy->srcArray ?: copy->dstArray),
                           .Height = copy->extent.height, .Depth = copy->extent.depth};
}
