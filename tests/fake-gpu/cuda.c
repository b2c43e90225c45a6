// libcuda.so.1: a double of the documented driver API. Kernels do nothing but advance a clock, and
// copies to the host give zeros. build.py adds the cuGetProcAddress table.
#define _GNU_SOURCE
#include "driver.h"
#include <stdio.h>

// Entry points
extern const struct Row {
    const char *name;
    int flags, since;
    void *function;
} rig_rows[];
int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *status) {
    *out = NULL;
    for (const struct Row *row = rig_rows; row->name; row++)
        if (row->flags == (flags & 2) && row->since <= version && !strcmp(row->name, name))
            *out = row->function;
    if (status) *status = !*out;
    return 0;
}
int cuGetProcAddress(const char *name, void **out, int version, uint64_t flags) {
    cuGetProcAddress_v2(name, out, version, flags, NULL);
    return *out ? 0 : NOT_FOUND;
}

// Devices and contexts
static struct {
    Context context;
    int retains, active;
} primary[MAX_DEVICES];
__thread Context *rig_current;
static __thread Context *beneath;
static void open_context(int device) {
    if (!__sync_fetch_and_add(&rig_self->on[device].contexts, 1))
        rig_self->on[device].opened_ns = wall_ns();
}
static void close_context(int device) { __sync_fetch_and_sub(&rig_self->on[device].contexts, 1); }
OK(cuInit)
OK(cuCtxEnablePeerAccess) OK(cuCtxDisablePeerAccess) int cuDriverGetVersion(int *version) {
    *version = 13000;
    return 0;
}
int cuGetErrorString(int error, const char **text) {
    *text = error == OUT_OF_MEMORY ? "out of memory" : "driver error";
    return 0;
}
int cuGetErrorName(int error, const char **text) { return cuGetErrorString(error, text); }
int cuDeviceGetCount(int *count) {
    *count = device_count();
    return 0;
}
int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}
int cuDeviceGetName(char *name, int size) {
    snprintf(name, size, "Simulated sm_90");
    return 0;
}
int cuDeviceGetUuid_v2(char *uuid, int device) {
    memset(uuid, 7 + device, 16);
    return 0;
}
int cuDeviceGetPCIBusId(char *id, int size, int device) {
    snprintf(id, size, "0000:%02x:00.0", device);
    return 0;
}
int cuDeviceTotalMem_v2(size_t *bytes) {
    *bytes = rig_capacity();
    return 0;
}
int cuDeviceComputeCapability(int *major, int *minor) {
    *major = 9, *minor = 0;
    return 0;
}
int cuDeviceCanAccessPeer(int *can, int device, int peer) {
    *can = device != peer;
    return 0;
}
int cuDeviceGetAttribute(int *value, unsigned attribute) {
    static const int table[160] = {
        [1] = 1024,   1024,          1024,         64,         0x7fffffff,  65535,    65535,
        49152,        [10] = 32,     [12] = 65536, [16] = 132, [39] = 2048, [75] = 9, [81] = 233472,
        [82] = 65536, [97] = 232448, [106] = 32,   [115] = 1};
    *value = attribute < 160 ? table[attribute] : 0;
    return 0;
}
int cuDevicePrimaryCtxRetain(Context **out, int device) {
    __sync_fetch_and_add(&primary[device].retains, 1);
    if (__sync_bool_compare_and_swap(&primary[device].active, 0, 1)) open_context(device);
    primary[device].context.device = device, *out = &primary[device].context;
    return 0;
}
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    *flags = 0, *active = 1;
    return 0;
}
int cuDevicePrimaryCtxReset_v2(int device) {
    rig_reset(device);
    if (__sync_bool_compare_and_swap(&primary[device].active, 1, 0)) close_context(device);
    return 0;
}
int cuDevicePrimaryCtxReset(int device) { return cuDevicePrimaryCtxReset_v2(device); }
int cuDevicePrimaryCtxRelease_v2(int device) {
    if (!primary[device].retains) return INVALID_CONTEXT;
    return __sync_sub_and_fetch(&primary[device].retains, 1) ? 0
                                                             : cuDevicePrimaryCtxReset_v2(device);
}
int cuDevicePrimaryCtxRelease(int device) { return cuDevicePrimaryCtxRelease_v2(device); }
int cuCtxCreate_v2(Context **out, unsigned flags, int device) {
    *(rig_current = *out = malloc(sizeof **out)) = (Context){device};
    open_context(device);
    return 0;
}
int cuCtxCreate_v3(Context **out, void *affinities, int count, unsigned flags, int device) {
    return cuCtxCreate_v2(out, flags, device);
}
int cuCtxCreate_v4(Context **out, void *params, unsigned flags, int device) {
    return cuCtxCreate_v2(out, flags, device);
}
int cuCtxDestroy_v2(Context *context) {
    rig_reset(context->device), close_context(context->device);
    if (rig_current == context) rig_current = NULL;
    return 0;
}
int cuCtxSetCurrent(Context *context) {
    rig_current = context;
    return 0;
}
int cuCtxGetCurrent(Context **out) {
    *out = rig_current;
    return 0;
}
int cuCtxPushCurrent_v2(Context *context) {
    beneath = rig_current, rig_current = context;
    return 0;
}
int cuCtxPopCurrent_v2(Context **out) {
    if (out) *out = rig_current;
    rig_current = beneath, beneath = NULL;
    return 0;
}
int cuCtxGetDevice(int *device) {
    return rig_current ? *device = rig_current->device, 0 : INVALID_CONTEXT;
}
int cuCtxGetDevice_v2(int *device, Context *context) {
    return context ? *device = context->device, 0 : cuCtxGetDevice(device);
}

// Memory
#define ALLOCATES(name, kind)                                                                      \
    int name(void **out, size_t size) {                                                            \
        return rig_current                                                                         \
                   ? rig_check_unsafe() ?: rig_allocate(out, size, rig_current->device, kind)      \
                   : INVALID_CONTEXT;                                                              \
    }
ALLOCATES(cuMemAlloc_v2, PLAIN)
ALLOCATES(cuMemAllocManaged, MANAGED) int cuMemFree_v2(void *address) {
    return rig_check_unsafe() ?: rig_free(address);
}
int cuMemAlloc(unsigned *out, unsigned size) {
    *out = 0x1000;
    return 0;
} // the 32-bit form writes four bytes only
int cuMemAllocPitch_v2(void **out, size_t *pitch, size_t width, size_t height) {
    return cuMemAlloc_v2(out, (*pitch = (width + 511) & -512) * height);
}
int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    if (!rig_current) return INVALID_CONTEXT;
    if (rig_check_unsafe()) return CAPTURE_UNSUPPORTED;
    *total = rig_capacity(), *free_bytes = *total - rig_used(rig_current->device);
    return 0;
}
int cuMemHostAlloc(void **out, size_t size) {
    return rig_check_unsafe() ?: rig_allocate_host(out, size);
}
int cuMemAllocHost_v2(void **out, size_t size) { return cuMemHostAlloc(out, size); }
int cuMemFreeHost(void *address) { return rig_check_unsafe() ?: rig_free_host(address); }
int cuMemHostRegister_v2(void *address, size_t size) { return rig_pin(address, size); }
int cuMemHostUnregister(void *address) { return rig_unpin(address); }
int cuPointerGetAttribute(void *out, int attribute, void *address) {
    enum { MEMORY_TYPE = 2, DEVICE_POINTER = 3, DEVICE_ORDINAL = 9 };
    int owner = rig_device_of(address);
    if (!rig_is_device(address) && !rig_is_pinned(address)) return INVALID_VALUE;
    if (attribute == MEMORY_TYPE)
        return *(int *)out = rig_is_device(address) ? DEVICE_MEMORY : HOST_MEMORY, 0;
    if (attribute == DEVICE_ORDINAL) return *(int *)out = owner < 0 ? current_device() : owner, 0;
    return attribute == DEVICE_POINTER ? *(void **)out = address, 0 : INVALID_VALUE;
}
int cuMemGetAllocationGranularity(size_t *bytes) {
    *bytes = 2 << 20;
    return 0;
}
int cuMemAddressReserve(void **out, size_t size) {
    *out = rig_reserve(size);
    return 0;
}
int cuMemCreate(void **handle, size_t size, const int *properties) {
    return rig_allocate(handle, size, properties[3], PHYSICAL);
}
int cuMemRelease(void *handle) { return rig_free(handle); }
OK(cuMemMap)
OK(cuMemUnmap) OK(cuMemSetAccess) OK(cuMemAddressFree)

    // Copies and memsets
    static int copy(void *to, const void *from, size_t size, Stream *stream) {
    return rig_submit(stream, &(Node){COPY_NODE, .to = to, .from = from, .size = size});
}
static int copy_and_wait(void *to, const void *from, size_t size, Stream *stream) {
    return rig_check_stream_wait(stream) ?: copy(to, from, size, stream);
}
#define COPIES(name)                                                                               \
    ON_DEFAULT_STREAM(name, (void *to, const void *from, size_t size),                             \
                      copy_and_wait(to, from, size, stream))
#define COPIES_ASYNC(name)                                                                         \
    ON_STREAM(name, (void *to, const void *from, size_t size, Stream *stream),                     \
              copy(to, from, size, stream))
COPIES(cuMemcpy)
COPIES(cuMemcpyHtoD_v2) COPIES(cuMemcpyDtoH_v2) COPIES(cuMemcpyDtoD_v2) COPIES_ASYNC(cuMemcpyAsync)
    COPIES_ASYNC(cuMemcpyHtoDAsync_v2) COPIES_ASYNC(cuMemcpyDtoHAsync_v2)
        COPIES_ASYNC(cuMemcpyDtoDAsync_v2)
            ON_DEFAULT_STREAM(cuMemcpyPeer,
                              (void *to, Context *to_context, const void *from,
                               Context *from_context, size_t size),
                              copy_and_wait(to, from, size, stream))
                ON_STREAM(cuMemcpyPeerAsync,
                          (void *to, Context *to_context, const void *from, Context *from_context,
                           size_t size, Stream *stream),
                          copy(to, from, size, stream))
#define SETS(name) ON_DEFAULT_STREAM(name, (void), rig_submit(stream, &(Node){MEMSET_NODE}))
#define SETS_ASYNC(name)                                                                           \
    ON_STREAM(name, (void *to, unsigned value, size_t count, Stream *stream),                      \
              rig_submit(stream, &(Node){MEMSET_NODE}))
                    SETS(cuMemsetD8_v2) SETS(cuMemsetD32_v2) SETS_ASYNC(cuMemsetD8Async)
                        SETS_ASYNC(cuMemsetD32Async)

    // Modules and launches. A PTX module gives its kernels' layouts; any other image leaves them
    // unknown.
    int cuModuleLoadData(char **module, const char *image) {
    *module = strdup(image);
    return 0;
}
int cuModuleLoadDataEx(char **module, const char *image) { return cuModuleLoadData(module, image); }
int cuModuleGetFunction(Kernel **out, const char *module, const char *name) {
    Kernel *kernel = *out = calloc(1, sizeof *kernel);
    kernel->name = strdup(name), kernel->params = LAYOUT_UNKNOWN;
    const char *at = module;
    while ((at = strstr(at, ".entry ")) &&
           (strncmp(at += 7, name, strlen(name)) || !strchr("( \n", at[strlen(name)]))) {
    }
    if (!at) return 0;
    kernel->params = 0;
    for (const char *end = strchr(at, ')');
         (at = strstr(at + 1, ".param .")) && at < end && kernel->params < MAX_PARAMS;
         kernel->params++) {
        int i = kernel->params, size = atoi(at + 9) / 8 ?: 1,
            used = i ? kernel->offset[i - 1] + kernel->size[i - 1] : 0;
        kernel->size[i] = size, kernel->offset[i] = (used + size - 1) & -size;
    }
    return 0;
}
int cuFuncGetName(const char **name, Kernel *kernel) {
    *name = kernel->name;
    return 0;
}
int cuKernelGetName(const char **name, Kernel *kernel) {
    *name = kernel->name;
    return 0;
}
int cuKernelGetFunction(Kernel **out, Kernel *kernel) {
    *out = kernel;
    return 0;
}
int cuFuncGetParamInfo(Kernel *kernel, size_t index, size_t *offset, size_t *size) {
    if (kernel->params == LAYOUT_UNREAD) rig_read_layout(kernel);
    if ((long)index >= kernel->params) return INVALID_VALUE;
    *offset = kernel->offset[index], *size = kernel->size[index];
    return 0;
}
int cuKernelGetParamInfo(Kernel *kernel, size_t index, size_t *offset, size_t *size) {
    return cuFuncGetParamInfo(kernel, index, offset, size);
}
int cuFuncGetAttribute(int *value, int attribute) {
    *value = attribute == 0 ? 1024 : attribute == 4 ? 32 : 0;
    return 0;
}
static int launch(Launch launch, Stream *stream) {
    return rig_submit(stream, &(Node){KERNEL_NODE, launch});
}
ON_STREAM(cuLaunchKernel,
          (Kernel * kernel, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by,
           unsigned bz, unsigned shared, Stream *stream, void **args, void **extra),
          launch((Launch){kernel, {x, y, z}, {bx, by, bz}, shared, args, extra}, stream))
typedef struct {
    unsigned x, y, z, bx, by, bz, shared;
    Stream *stream;
} Config; // CUlaunchConfig
int cuLaunchKernelEx(const Config *c, Kernel *kernel, void **args, void **extra) {
    return cuLaunchKernel(kernel, c->x, c->y, c->z, c->bx, c->by, c->bz, c->shared, c->stream, args,
                          extra);
}
OK(cuModuleUnload) OK(cuFuncSetAttribute)
