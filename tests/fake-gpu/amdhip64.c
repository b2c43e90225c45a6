// libamdhip64.so.6: the core of the HIP runtime API. amdhip64.map gives each function its real
// symbol version.
#include "launch.h"
#include "memory.h"
#include <string.h>

enum { INVALID_DEVICE_FUNCTION = 98 };
#define OK(name)                                                                                   \
    int name() { return 0; }
static __thread int device, last_error;
static int noted(int error) { return error ? last_error = error : 0; }
int hipGetLastError(void) {
    int error = last_error;
    last_error = 0;
    return error;
}
const char *hipGetErrorString(int error) {
    return error == OUT_OF_MEMORY ? "out of memory" : error ? "runtime error" : "no error";
}

// Devices
int hipGetDeviceCount(int *count) {
    *count = 2;
    return 0;
}
int hipSetDevice(int ordinal) {
    device = ordinal;
    return 0;
}
int hipGetDevice(int *out) {
    *out = device;
    return 0;
}
int hipDeviceReset(void) {
    rig_reset(device);
    return 0;
}
OK(hipInit)
OK(hipDeviceSynchronize)

// Memory
#define ALLOCATES(name, kind)                                                                      \
    int name(void **out, size_t size) {                                                            \
        return size ? noted(rig_allocate(out, size, device, kind)) : (*out = NULL, 0);             \
    }
#define FREES(name)                                                                                \
    int name(void *address) { return noted(rig_free(address)); }
#define COPIES(name)                                                                               \
    int name(void *to, const void *from, size_t size) { return rig_copy(device, to, from, size); }
    ALLOCATES(hipMalloc, PLAIN) ALLOCATES(hipMallocManaged, MANAGED)
        ALLOCATES(hipMallocAsync, POOLED) FREES(hipFree) FREES(hipFreeAsync) COPIES(hipMemcpy)
            COPIES(hipMemcpy_spt) COPIES(hipMemcpyAsync) COPIES(hipMemcpyWithStream) OK(hipMemset)
                OK(hipMemsetAsync) int hipMemcpyPeer(void *to, int to_device, const void *from,
                                                     int from_device, size_t size) {
    return rig_copy(device, to, from, size);
}
int hipHostMalloc(void **out, size_t size) { return noted(rig_allocate_host(out, size)); }
int hipHostFree(void *address) { return noted(rig_free_host(address)); }
int hipMemGetInfo(size_t *free_bytes, size_t *total) {
    *total = rig_capacity(), *free_bytes = *total - rig_used(device);
    return 0;
}

// Streams and events
#define NEW_HANDLE(name)                                                                           \
    int name(void **out) {                                                                         \
        *out = calloc(1, 8);                                                                       \
        return 0;                                                                                  \
    }
NEW_HANDLE(hipStreamCreate)
NEW_HANDLE(hipStreamCreateWithFlags) NEW_HANDLE(hipStreamCreateWithPriority)
    NEW_HANDLE(hipEventCreate) NEW_HANDLE(hipEventCreateWithFlags) OK(hipStreamDestroy)
        OK(hipStreamQuery) OK(hipStreamSynchronize) OK(hipStreamWaitEvent) OK(hipEventDestroy)
            OK(hipEventQuery)
                OK(hipEventSynchronize) int hipStreamIsCapturing(void *stream, int *status) {
    *status = 0;
    return 0;
}
int hipEventRecord(long *event) {
    *event = rig_clock_ns();
    return 0;
}
int hipEventElapsedTime(float *ms, long *start, long *end) {
    *ms = (*end - *start) / 1e6;
    return 0;
}

// Modules: a function's handle is its name
int hipModuleLoadData(void **module, void *image) {
    *module = image;
    return 0;
}
int hipModuleGetFunction(const char **function, void *module, const char *name) {
    *function = strdup(name);
    return 0;
}
const char *hipKernelNameRef(const char *function) { return function; }
int hipModuleLaunchKernel(const char *function, unsigned x, unsigned y, unsigned z) {
    return rig_launch(device, (long)x * y * z);
}

// The launch protocol that hipcc generates
void **__hipRegisterFatBinary(void **wrapper) { return register_binary(wrapper); }
void __hipRegisterFunction(void **module, const void *stub, char *device_name, const char *name) {
    register_function(module, stub, name);
}
OK(__hipRegisterVar)
OK(__hipUnregisterFatBinary) int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                                            void *stream) {
    pushed = (Config){grid, block, shared, stream};
    return 0;
}
int __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
    return pop(grid, block, shared, stream);
}
const char *hipKernelNameRefByPtr(const void *stub) {
    return *slot(stub) ? (*slot(stub))->name : NULL;
}
int hipLaunchKernel(const void *stub, dim3 grid) {
    return *slot(stub) ? rig_launch(device, (long)grid.x * grid.y * grid.z)
                       : noted(INVALID_DEVICE_FUNCTION);
}
int hipLaunchKernel_spt(const void *stub, dim3 grid) { return hipLaunchKernel(stub, grid); }
