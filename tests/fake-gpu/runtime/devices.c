// Errors, versions and devices.
#include "runtime.h"

static __thread unsigned last_error;

cudaError_t rig_note(unsigned status) {
    if (status && status != cudaErrorNotReady) last_error = status;
    return status;
}

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error) {
    if (error == cudaErrorMemoryAllocation) return "out of memory";
    if (error / 100 == 9) return "stream capture error";
    return error ? "runtime error" : "no error";
}

const char *cudaGetErrorName(cudaError_t error) {
    if (error == cudaErrorMemoryAllocation) return "cudaErrorMemoryAllocation";
    return error ? "cudaErrorUnknown" : "cudaSuccess";
}

cudaError_t cudaDriverGetVersion(int *version) { return QUERY(cuDriverGetVersion, version); }

cudaError_t cudaRuntimeGetVersion(int *version) {
    *version = RUNTIME_MAJOR == 11 ? 11080 : RUNTIME_MAJOR == 12 ? 12090 : 13000;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) { return QUERY(cuDeviceGetCount, count); }

cudaError_t cudaGetDevice(int *device) {
    if (CALL(cuCtxGetDevice, device)) *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    CUcontext context;
    return rig_note(rig_primary_context(&context, device) ?: CALL(cuCtxSetCurrent, context));
}

cudaError_t cudaDeviceReset(void) {
    int device;
    return cudaGetDevice(&device) ?: QUERY(cuDevicePrimaryCtxReset_v2, device);
}

cudaError_t cudaDeviceSynchronize(void) { return DRIVER(cuCtxSynchronize); }
cudaError_t cudaDeviceGetPCIBusId(char *id, int size, int device) {
    return QUERY(cuDeviceGetPCIBusId, id, size, device);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    return QUERY(cuDeviceGetAttribute, value, (CUdevice_attribute)attribute, device);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    return QUERY(cuCtxGetStreamPriorityRange, least, greatest);
}
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    return QUERY(cuDeviceCanAccessPeer, can, device, peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    CUcontext context;
    return rig_note(rig_primary_context(&context, peer))
               ?: DRIVER(cuCtxEnablePeerAccess, context, flags);
}

static int attribute_of(int device, CUdevice_attribute attribute) {
    int value = 0;
    CALL(cuDeviceGetAttribute, &value, attribute, device);
    return value;
}

#if RUNTIME_MAJOR == 12
#undef cudaGetDeviceProperties
#define cudaGetDeviceProperties cudaGetDeviceProperties_v2
#endif

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *out, int device) {
    memset(out, 0, sizeof *out);
#define ATTRIBUTE(name) attribute_of(device, CU_DEVICE_ATTRIBUTE_##name)
    for (int axis = 0; axis < 3; axis++) {
        out->maxThreadsDim[axis] = ATTRIBUTE(MAX_BLOCK_DIM_X + axis);
        out->maxGridSize[axis] = ATTRIBUTE(MAX_GRID_DIM_X + axis);
    }
    out->sharedMemPerBlock = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK);
    out->regsPerBlock = ATTRIBUTE(MAX_REGISTERS_PER_BLOCK);
    out->warpSize = ATTRIBUTE(WARP_SIZE);
    out->memPitch = ATTRIBUTE(MAX_PITCH);
    out->maxThreadsPerBlock = ATTRIBUTE(MAX_THREADS_PER_BLOCK);
    out->totalConstMem = ATTRIBUTE(TOTAL_CONSTANT_MEMORY);
    out->major = ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR);
    out->minor = ATTRIBUTE(COMPUTE_CAPABILITY_MINOR);
    out->multiProcessorCount = ATTRIBUTE(MULTIPROCESSOR_COUNT);
    out->pciBusID = ATTRIBUTE(PCI_BUS_ID);
    out->unifiedAddressing = ATTRIBUTE(UNIFIED_ADDRESSING);
    out->l2CacheSize = ATTRIBUTE(L2_CACHE_SIZE);
    out->maxThreadsPerMultiProcessor = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR);
    out->sharedMemPerMultiprocessor = ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    out->regsPerMultiprocessor = ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR);
    out->sharedMemPerBlockOptin = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    out->maxBlocksPerMultiProcessor = ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR);
    return QUERY(cuDeviceGetName, out->name, sizeof out->name, device)
           ?: QUERY(cuDeviceGetUuid_v2, (CUuuid *)&out->uuid, device)
           ?: QUERY(cuDeviceTotalMem_v2, &out->totalGlobalMem, device);
}
