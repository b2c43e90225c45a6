// Copies, memsets, and the rest of what a stream does with memory.
#include "runtime/runtime.h"

// Runtime 13 leaves the direction to the driver.
static enum cudaMemcpyKind direction(enum cudaMemcpyKind kind) {
    return RUNTIME_MAJOR == 13 ? cudaMemcpyDefault : kind;
}

cudaError_t PTDS(cudaMemcpy)(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    switch (direction(kind)) {
    case cudaMemcpyHostToDevice: return DRIVER(cuMemcpyHtoD_v2, address_of(to), from, bytes);
    case cudaMemcpyDeviceToHost: return DRIVER(cuMemcpyDtoH_v2, to, address_of(from), bytes);
    case cudaMemcpyDeviceToDevice:
        return DRIVER(cuMemcpyDtoD_v2, address_of(to), address_of(from), bytes);
    default: return DRIVER(cuMemcpy, address_of(to), address_of(from), bytes);
    }
}

cudaError_t PTSZ(cudaMemcpyAsync)(void *to, const void *from, size_t bytes,
                                  enum cudaMemcpyKind kind, cudaStream_t stream) {
    switch (direction(kind)) {
    case cudaMemcpyHostToDevice:
        return DRIVER(cuMemcpyHtoDAsync_v2, address_of(to), from, bytes, stream);
    case cudaMemcpyDeviceToHost:
        return DRIVER(cuMemcpyDtoHAsync_v2, to, address_of(from), bytes, stream);
    case cudaMemcpyDeviceToDevice:
        return DRIVER(cuMemcpyDtoDAsync_v2, address_of(to), address_of(from), bytes, stream);
    default: return DRIVER(cuMemcpyAsync, address_of(to), address_of(from), bytes, stream);
    }
}

cudaError_t PTDS(cudaMemcpyToSymbol)(const void *symbol, const void *from, size_t bytes,
                                     size_t offset, enum cudaMemcpyKind kind) {
    CUdeviceptr to;
    return rig_resolve_variable(&to, symbol)
               ?: PTDS(cudaMemcpy)((char *)to + offset, from, bytes, kind);
}

cudaError_t PTDS(cudaMemcpyFromSymbol)(void *to, const void *symbol, size_t bytes, size_t offset,
                                       enum cudaMemcpyKind kind) {
    CUdeviceptr from;
    return rig_resolve_variable(&from, symbol)
               ?: PTDS(cudaMemcpy)(to, (char *)from + offset, bytes, kind);
}

cudaError_t PTSZ(cudaMemcpyToSymbolAsync)(const void *symbol, const void *from, size_t bytes,
                                          size_t offset, enum cudaMemcpyKind kind,
                                          cudaStream_t stream) {
    CUdeviceptr to;
    return rig_resolve_variable(&to, symbol)
               ?: PTSZ(cudaMemcpyAsync)((char *)to + offset, from, bytes, kind, stream);
}

static CUDA_MEMCPY2D copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t height) {
    return (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = address_of(from),
                           .srcPitch = from_pitch,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = address_of(to),
                           .dstPitch = to_pitch,
                           .WidthInBytes = width,
                           .Height = height};
}

cudaError_t PTDS(cudaMemcpy2D)(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                               size_t width, size_t height, enum cudaMemcpyKind kind) {
    CUDA_MEMCPY2D copy = copy_2d(to, to_pitch, from, from_pitch, width, height);
    return DRIVER(cuMemcpy2DUnaligned_v2, &copy);
}

cudaError_t PTSZ(cudaMemcpy2DAsync)(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                    size_t width, size_t height, enum cudaMemcpyKind kind,
                                    cudaStream_t stream) {
    CUDA_MEMCPY2D copy = copy_2d(to, to_pitch, from, from_pitch, width, height);
    return DRIVER(cuMemcpy2DAsync_v2, &copy, stream);
}

cudaError_t PTDS(cudaMemcpy2DToArray)(cudaArray_t to, size_t x, size_t y, const void *from,
                                      size_t pitch, size_t width, size_t height,
                                      enum cudaMemcpyKind kind) {
    CUDA_MEMCPY2D copy = copy_2d(NULL, 0, from, pitch, width, height);
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = (CUarray)to;
    copy.dstXInBytes = x;
    copy.dstY = y;
    return DRIVER(cuMemcpy2DUnaligned_v2, &copy);
}

cudaError_t PTDS(cudaMemcpy3D)(const struct cudaMemcpy3DParms *params) {
    CUDA_MEMCPY3D copy = rig_convert_copy(params);
    return DRIVER(cuMemcpy3D_v2, &copy);
}

cudaError_t PTSZ(cudaMemcpy3DAsync)(const struct cudaMemcpy3DParms *params, cudaStream_t stream) {
    CUDA_MEMCPY3D copy = rig_convert_copy(params);
    return DRIVER(cuMemcpy3DAsync_v2, &copy, stream);
}

// One export whose arguments change with the version.
#if RUNTIME_MAJOR == 12
cudaError_t PTSZ(cudaMemcpyBatchAsync)(void **to, void **from, size_t *sizes, size_t count,
                                       struct cudaMemcpyAttributes *attributes,
                                       size_t *attribute_indexes, size_t attribute_count,
                                       size_t *failed_index, cudaStream_t stream) {
    return DRIVER(cuMemcpyBatchAsync, (CUdeviceptr *)to, (CUdeviceptr *)from, sizes, count,
                  (CUmemcpyAttributes *)attributes, attribute_indexes, attribute_count,
                  failed_index, stream);
}
#elif RUNTIME_MAJOR == 13
cudaError_t PTSZ(cudaMemcpyBatchAsync)(void *const *to, const void *const *from,
                                       const size_t *sizes, size_t count,
                                       struct cudaMemcpyAttributes *attributes,
                                       size_t *attribute_indexes, size_t attribute_count,
                                       cudaStream_t stream) {
    return DRIVER(cuMemcpyBatchAsync_v2, (CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes,
                  count, (CUmemcpyAttributes *)attributes, attribute_indexes, attribute_count,
                  stream);
}
#endif

// Memsets

cudaError_t PTDS(cudaMemset)(void *to, int value, size_t bytes) {
    return DRIVER(cuMemsetD8_v2, address_of(to), value, bytes);
}

cudaError_t PTSZ(cudaMemsetAsync)(void *to, int value, size_t bytes, cudaStream_t stream) {
    return DRIVER(cuMemsetD8Async, address_of(to), value, bytes, stream);
}

cudaError_t PTDS(cudaMemset2D)(void *to, size_t pitch, int value, size_t width, size_t height) {
    return DRIVER(cuMemsetD2D8_v2, address_of(to), pitch, value, width, height);
}

cudaError_t PTSZ(cudaMemset2DAsync)(void *to, size_t pitch, int value, size_t width, size_t height,
                                    cudaStream_t stream) {
    return DRIVER(cuMemsetD2D8Async, address_of(to), pitch, value, width, height, stream);
}

// Pools and managed memory

cudaError_t PTSZ(cudaMallocAsync)(void **address, size_t bytes, cudaStream_t stream) {
    return DRIVER(cuMemAllocAsync, (CUdeviceptr *)address, bytes, stream);
}

cudaError_t PTSZ(cudaMallocFromPoolAsync)(void **address, size_t bytes, cudaMemPool_t pool,
                                          cudaStream_t stream) {
    return DRIVER(cuMemAllocFromPoolAsync, (CUdeviceptr *)address, bytes, pool, stream);
}

cudaError_t PTSZ(cudaFreeAsync)(void *address, cudaStream_t stream) {
    return DRIVER(cuMemFreeAsync, address_of(address), stream);
}

#if RUNTIME_MAJOR == 13
cudaError_t PTSZ(cudaMemPrefetchAsync)(const void *address, size_t bytes,
                                       struct cudaMemLocation location, unsigned flags,
                                       cudaStream_t stream) {
    return DRIVER(cuMemPrefetchAsync_v2, address_of(address), bytes, *(CUmemLocation *)&location,
                  flags, stream);
}
#else
cudaError_t PTSZ(cudaMemPrefetchAsync)(const void *address, size_t bytes, int device,
                                       cudaStream_t stream) {
    return DRIVER(cuMemPrefetchAsync, address_of(address), bytes, device, stream);
}
#endif
