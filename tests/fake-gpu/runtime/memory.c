// Every kind of memory, and its pools.
#include "core/formats.h"
#include "runtime.h"

cudaError_t cudaMalloc(void **address, size_t bytes) {
    if (bytes) return DRIVER(cuMemAlloc_v2, (CUdeviceptr *)address, bytes);
    *address = NULL;
    return cudaSuccess;
}

cudaError_t cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height) {
    return DRIVER(cuMemAllocPitch_v2, (CUdeviceptr *)address, pitch, width, height, 4);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *out, struct cudaExtent extent) {
    out->xsize = extent.width;
    out->ysize = extent.height;
    return cudaMallocPitch(&out->ptr, &out->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaMallocManaged(void **address, size_t bytes, unsigned flags) {
    return DRIVER(cuMemAllocManaged, (CUdeviceptr *)address, bytes, flags);
}

// Programs free a null pointer to start the context.
cudaError_t cudaFree(void *address) {
    return address ? DRIVER(cuMemFree_v2, address_of(address)) : rig_note(rig_bind_context());
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    return DRIVER(cuMemGetInfo_v2, free_bytes, total_bytes);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *out, const void *address) {
    unsigned managed;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *answers[] = {&out->type, &out->device, &out->devicePointer, &out->hostPointer, &managed};
    cudaError_t error = QUERY(cuPointerGetAttributes, sizeof asked / sizeof *asked, asked, answers,
                              address_of(address));
    if (!error && managed) out->type = cudaMemoryTypeManaged;
    return error;
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
    return rig_resolve_variable((CUdeviceptr *)address, symbol);
}

// Pinned

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags) {
    return DRIVER(cuMemHostAlloc, address, bytes, flags);
}
cudaError_t cudaMallocHost(void **address, size_t bytes) {
    return cudaHostAlloc(address, bytes, 0);
}
cudaError_t cudaFreeHost(void *address) { return DRIVER(cuMemFreeHost, address); }
cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned flags) {
    return DRIVER(cuMemHostRegister_v2, address, bytes, flags);
}
cudaError_t cudaHostUnregister(void *address) { return DRIVER(cuMemHostUnregister, address); }

cudaError_t cudaHostGetDevicePointer(void **address, void *host, unsigned flags) {
    return DRIVER(cuMemHostGetDevicePointer_v2, (CUdeviceptr *)address, host, flags);
}

// Arrays

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                              struct cudaExtent extent, unsigned flags) {
    CUDA_ARRAY3D_DESCRIPTOR description = {extent.width,
                                           extent.height,
                                           extent.depth,
                                           format_of_channel(channels->f, channels->x),
                                           CHANNEL_COUNT(channels),
                                           flags};
    return DRIVER(cuArray3DCreate_v2, (CUarray *)array, &description);
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                            size_t width, size_t height, unsigned flags) {
    return cudaMalloc3DArray(array, channels, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    return array ? DRIVER(cuArrayDestroy, (CUarray)array) : cudaSuccess;
}

// Shared with other processes

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *address) {
    return DRIVER(cuIpcGetMemHandle, (CUipcMemHandle *)handle, address_of(address));
}

cudaError_t cudaIpcOpenMemHandle(void **address, cudaIpcMemHandle_t handle, unsigned flags) {
    return DRIVER(cuIpcOpenMemHandle_v2, (CUdeviceptr *)address, *(CUipcMemHandle *)&handle, flags);
}

cudaError_t cudaIpcCloseMemHandle(void *address) {
    return DRIVER(cuIpcCloseMemHandle, address_of(address));
}

// Pools

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties) {
    return DRIVER(cuMemPoolCreate, pool, (const CUmemPoolProps *)properties);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return DRIVER(cuMemPoolDestroy, pool); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) {
    return DRIVER(cuMemPoolTrimTo, pool, keep);
}
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    return DRIVER(cuDeviceGetDefaultMemPool, pool, device);
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) {
    return DRIVER(cuDeviceGetMemPool, pool, device);
}
cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
    return DRIVER(cuDeviceSetMemPool, device, pool);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    return DRIVER(cuMemPoolGetAttribute, pool, (CUmemPool_attribute)attribute, value);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    return DRIVER(cuMemPoolSetAttribute, pool, (CUmemPool_attribute)attribute, value);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *access,
                                 size_t count) {
    return DRIVER(cuMemPoolSetAccess, pool, (const CUmemAccessDesc *)access, count);
}
